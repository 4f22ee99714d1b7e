//! The settings of a simulated project.

use std::time::Duration;

use crate::{Architecture, Image};

/// The settings of a [`Simulator`](crate::Simulator).
#[derive(Clone, Debug)]
pub struct Config {
    /// The text of a saved `GET /server_types` answer, in which `available: false` means really
    /// sold out. Default: the recorded price list, with everything current in stock.
    pub catalog: Option<String>,
    /// The most servers in the network, or 0 for no limit. Default: 100.
    pub network_server_limit: usize,
    /// From an accepted create to a running server. Default: 500 ms.
    pub create_time: Duration,
    /// From an accepted delete until name and quota are free. Default: 300 ms.
    pub delete_time: Duration,
    /// How long the answer to a refused create takes. Default: no time.
    pub refusal_time: Duration,
    /// The token that is accepted at first. Default: 64 random characters.
    pub token: String,
    /// The account's limits. Default: none.
    pub quotas: Quotas,
    /// The account's currency. It changes no figure. Default: EUR.
    pub currency: String,
    /// Default: Ubuntu 24.04, a Talos snapshot and Debian 13, each for both architectures.
    pub images: Vec<Image>,
    /// The size of the request bucket. Default: 3600.
    pub rate_limit: u32,
    /// The time in which the bucket gains one request. Default: 1 s.
    pub refill_interval: Duration,
    /// Whether to keep every request for [`Simulator::exchanges`](crate::Simulator::exchanges).
    pub record_exchanges: bool,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            catalog: None,
            network_server_limit: 100,
            create_time: Duration::from_millis(500),
            delete_time: Duration::from_millis(300),
            refusal_time: Duration::ZERO,
            token: random_secret(64),
            quotas: Quotas::default(),
            currency: "EUR".to_owned(),
            images: [Architecture::X86, Architecture::Arm]
                .into_iter()
                .flat_map(|arch| [Image::ubuntu("24.04", arch), Image::talos("v1.11.5", arch)])
                .chain([Architecture::X86, Architecture::Arm].map(|arch| Image::debian("13", arch)))
                .collect(),
            rate_limit: 3600,
            refill_interval: Duration::from_secs(1),
            record_exchanges: false,
        }
    }
}

/// An account's limits, which no endpoint shows. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quotas {
    /// Servers of any type.
    pub servers: Option<u32>,
    /// Public addresses. IPv4 and IPv6 count one each.
    pub primary_ips: Option<u32>,
    /// Cores of all dedicated types together.
    pub dedicated_cores: Option<u32>,
}

pub(crate) fn random_secret(length: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(length).collect()
}
