//! The most that the user lets all pools have together.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use cloud_provider::{HourlyPrice, Quota, QuotaUnit};

/// A cloud's cap on a month's hours is for each server, so a fleet whose servers are replaced can
/// pay for every hour of the longest month.
const HOURS_OF_A_MONTH: u64 = 744;
const MICROS_PER_CENT: u64 = 10_000;

/// Bounds on the servers that the operator runs, whatever their pool and phase.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterLimits {
    /// On their number.
    pub servers: Option<NonZeroU32>,
    /// On their cost.
    pub monthly_cost: Option<MonthlyCost>,
}

/// A net amount for a month, exact to a hundredth of the account's currency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MonthlyCost(NonZeroU32);

/// Text that is no [`MonthlyCost`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "write an amount from 0.01 to 1000000, with no currency, no separator of thousands and at most two decimals, such as 1250.50"
)]
pub struct InvalidMonthlyCost;

impl FromStr for MonthlyCost {
    type Err = InvalidMonthlyCost;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Three decimals are refused, as 1.250 is a thousand times more in much of Europe.
        let (units, cents) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        let are_cents = cents.len() <= 2 && cents.bytes().all(|byte| byte.is_ascii_digit());
        let cents = format!("{units}{cents:0<2}").parse().ok().filter(|_| are_cents);
        cents.filter(|it: &NonZeroU32| it.get() <= 100_000_000).map(Self).ok_or(InvalidMonthlyCost)
    }
}

impl fmt::Display for MonthlyCost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0.get() / 100, self.0.get() % 100)
    }
}

impl MonthlyCost {
    /// The most that may be spent in each hour.
    pub fn hourly(self) -> HourlyPrice {
        HourlyPrice::from_nanos(u64::from(self.0.get()) * MICROS_PER_CENT / HOURS_OF_A_MONTH * 1000)
    }
}

impl ClusterLimits {
    /// What they leave beside servers at the prices `taken`.
    pub fn quotas(self, taken: &[HourlyPrice]) -> Vec<Quota> {
        let quota = |unit, limit: u64, taken: u64, message| {
            let limit = limit.saturating_sub(taken).try_into().unwrap_or(u32::MAX);
            Quota { unit, message, is_own: true, ..Quota::on_cluster(limit) }
        };
        let servers = self.servers.map(|limit| {
            let message =
                format!("another server would exceed CLUSTER_SERVER_LIMIT, which is {limit}");
            quota(QuotaUnit::Nodes, limit.get().into(), taken.len() as u64, message)
        });
        let money = self.monthly_cost.map(|limit| {
            let message = format!(
                "another server would exceed CLUSTER_MONTHLY_LIMIT, which is {limit} a month or {} an hour",
                limit.hourly()
            );
            let taken = taken.iter().map(|price| price.micros()).sum();
            quota(QuotaUnit::Micros, limit.hourly().micros(), taken, message)
        });
        servers.into_iter().chain(money).collect()
    }

    /// The limit that one more server at `price` would exceed, beside those at the prices `taken`.
    pub fn refusal(self, taken: &[HourlyPrice], price: HourlyPrice) -> Option<String> {
        let is_exceeded = |quota: &Quota| {
            u64::from(quota.limit)
                < if quota.unit == QuotaUnit::Micros { price.micros() } else { 1 }
        };
        self.quotas(taken).into_iter().find(is_exceeded).map(|quota| quota.message)
    }
}
