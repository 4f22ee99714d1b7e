//! A dated copy of Hetzner's price list, for work without a token.
//!
//! It lists retired offerings too, and its `available` flags are those of the day it was taken.

use crate::{Price, ServerType, ServerTypeList};

/// The answer to `GET /server_types`.
pub const SERVER_TYPES_JSON: &str = include_str!("../data/server_types.json");
/// The day of the recording.
pub const DATE: &str = "2026-11-18";
/// The currency of every price here.
pub const CURRENCY: &str = "EUR";
/// The net price of a primary IPv4 address for an hour, in every location.
pub const PRIMARY_IPV4_HOURLY: Price = Price::from_nanos(800_000);
/// The most that a primary IPv4 address costs in a month, net.
pub const PRIMARY_IPV4_MONTHLY: Price = Price::from_nanos(500_000_000);
/// Each location with its network zone, which `GET /server_types` does not tell.
pub const NETWORK_ZONES: [(&str, &str); 6] = [
    ("fsn1", "eu-central"),
    ("nbg1", "eu-central"),
    ("hel1", "eu-central"),
    ("ash", "us-east"),
    ("hil", "us-west"),
    ("sin", "ap-southeast"),
];

/// The most hours that a server is billed for in a calendar month.
pub const BILLED_HOURS: u32 = 624;

/// Each location with the zone that Hetzner's cloud controller manager writes for it. Any other
/// location stands for itself.
pub const DATACENTERS: [(&str, &str); 6] = [
    ("fsn1", "fsn1-dc14"),
    ("nbg1", "nbg1-dc3"),
    ("hel1", "hel1-dc2"),
    ("ash", "ash-dc1"),
    ("hil", "hil-dc1"),
    ("sin", "sin-dc1"),
];

/// Parses [`SERVER_TYPES_JSON`].
pub fn server_types() -> Result<Vec<ServerType>, serde_json::Error> {
    serde_json::from_str::<ServerTypeList>(SERVER_TYPES_JSON).map(|list| list.server_types)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retired_offering_keeps_its_price_but_is_not_offered() {
        let types = server_types().unwrap();
        let cpx11 = types.iter().find(|server_type| server_type.name == "cpx11").unwrap();
        let offered_on = |day: &str| -> Vec<&str> {
            let now = format!("{day}T00:00:00Z").parse().unwrap();
            cpx11.offerings(now).map(|(location, _)| location.name.as_str()).collect()
        };
        assert_eq!(offered_on(DATE), ["ash", "hil"]);
        assert_eq!(offered_on("2025-12-31").len(), 6);
        assert_eq!(cpx11.price_in("fsn1").unwrap().price_hourly.net.to_string(), "0.0088");
    }
}
