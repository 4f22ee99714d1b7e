//! What can be bought, where, and at what price.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error as _};

use crate::{LocationId, Price, ServerTypeId};

/// The answer to `GET /server_types`, for reading one that was saved to a file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ServerTypeList {
    /// The types on this page.
    pub server_types: Vec<ServerType>,
    /// Tells whether the answer is only one page of several.
    #[serde(default, deserialize_with = "super::or_default")]
    pub meta: Meta,
}

/// What a list says about itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Meta {
    /// Absent from lists that have no pages.
    pub pagination: Option<Pagination>,
}

impl Meta {
    /// The page after this one, unless this is the last.
    pub fn next_page(self) -> Option<u32> {
        self.pagination?.next_page
    }
}

/// The place of one page in a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Pagination {
    /// `None` on the last page.
    pub next_page: Option<u32>,
}

/// A size of server.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ServerType {
    /// Its id.
    pub id: ServerTypeId,
    /// Such as `cx23`.
    pub name: String,
    /// Virtual CPUs.
    #[serde(deserialize_with = "whole_number")]
    pub cores: u32,
    /// Nominal memory in GB. The kernel sees less.
    pub memory: f64,
    /// Local disk in GB.
    pub disk: f64,
    /// Whether the cores are shared with other customers.
    pub cpu_type: CpuType,
    /// The instruction set.
    pub architecture: Architecture,
    /// Such as `cost_optimized`.
    pub category: Option<String>,
    /// List prices. They outlive an offering: see [`ServerType::offerings`].
    #[serde(default, deserialize_with = "super::or_default")]
    pub prices: Vec<LocationPrice>,
    /// Where the type is or was sold.
    #[serde(default, deserialize_with = "super::or_default")]
    pub locations: Vec<ServerTypeLocation>,
}

impl ServerType {
    /// The list price in a location, even if the type is retired there.
    pub fn price_in(&self, location: &str) -> Option<&LocationPrice> {
        self.prices.iter().find(|price| price.location == location)
    }

    /// The locations that sell this type at `now`, in stock or not, each with its price.
    pub fn offerings(
        &self,
        now: Timestamp,
    ) -> impl Iterator<Item = (&ServerTypeLocation, &LocationPrice)> {
        self.locations
            .iter()
            .filter(move |location| !location.is_retired(now))
            .filter_map(|location| Some((location, self.price_in(&location.name)?)))
    }
}

/// The API declares counts as numbers, so `2.0` is as good as `2`.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let number = f64::deserialize(deserializer)?;
    number.to_string().parse().map_err(|_| D::Error::custom(format!("{number:?} is not a count")))
}

open_enum! {
    /// Whether a server has its cores to itself.
    CpuType { Shared = "shared", Dedicated = "dedicated" }
}

open_enum! {
    /// An instruction set.
    Architecture { X86 = "x86", Arm = "arm" }
}

/// The standing of a server type in one location.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ServerTypeLocation {
    /// Such as `fsn1`.
    pub name: String,
    /// Whether it is in stock. Only a hint: creates succeed and fail against it.
    #[serde(default = "in_stock")]
    pub available: bool,
    /// Set once the type's end is announced here.
    pub deprecation: Option<Deprecation>,
}

fn in_stock() -> bool {
    true
}

impl ServerTypeLocation {
    /// Whether the type can no longer be bought here.
    pub fn is_retired(&self, now: Timestamp) -> bool {
        self.deprecation.is_some_and(|deprecation| deprecation.has_passed(now))
    }
}

/// The announced end of a server type or image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Deprecation {
    /// When it was announced.
    pub announced: Timestamp,
    /// The last moment at which it can be used for a new server.
    pub unavailable_after: Timestamp,
}

impl Deprecation {
    /// Whether the end has come.
    pub fn has_passed(&self, now: Timestamp) -> bool {
        now > self.unavailable_after
    }
}

/// What something costs in one location.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct LocationPrice {
    /// Such as `fsn1`.
    pub location: String,
    /// For each started hour.
    pub price_hourly: Amount,
    /// The most that is billed in a calendar month.
    pub price_monthly: Amount,
}

/// A price without and with VAT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Amount {
    /// Without VAT.
    pub net: Price,
    /// With VAT.
    pub gross: Price,
}

/// A site with servers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Location {
    /// Its id.
    pub id: LocationId,
    /// Such as `fsn1`.
    pub name: String,
    /// Such as `eu-central`. A private network reaches one zone.
    pub network_zone: String,
}

/// The account's currency, and the prices that server types do not carry.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Pricing {
    /// An ISO 4217 code.
    pub currency: String,
    /// Prices of public addresses. IPv6 is free and may be absent.
    #[serde(default, deserialize_with = "super::or_default")]
    pub primary_ips: Vec<PrimaryIpPricing>,
}

impl Pricing {
    /// What a public IPv4 address adds to a server in this location.
    pub fn primary_ipv4(&self, location: &str) -> Option<&LocationPrice> {
        self.primary_ips
            .iter()
            .filter(|pricing| pricing.kind == IpVersion::V4)
            .flat_map(|pricing| &pricing.prices)
            .find(|price| price.location == location)
    }
}

/// The prices of one kind of public address.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PrimaryIpPricing {
    /// The kind of address.
    #[serde(rename = "type")]
    pub kind: IpVersion,
    /// Its price in each location.
    pub prices: Vec<LocationPrice>,
}

open_enum! {
    /// A kind of public address.
    IpVersion { V4 = "ipv4", V6 = "ipv6" }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_and_values_are_tolerated() {
        let list: ServerTypeList = serde_json::from_value(json!({"server_types": [{
            "id": 1, "name": "rv1", "cores": 2.0, "memory": 0.5, "disk": 20, "gpus": [1],
            "cpu_type": "burst", "architecture": "riscv", "prices": null,
            "locations": [{"name": "fsn1"}],
        }]}))
        .unwrap();
        let server_type = &list.server_types[0];
        assert_eq!(server_type.cores, 2);
        assert_eq!(server_type.architecture, Architecture::Other("riscv".into()));
        assert!(server_type.locations[0].available);
        assert_eq!(server_type.offerings(Timestamp::UNIX_EPOCH).count(), 0, "it has no price");
    }
}
