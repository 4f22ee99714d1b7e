#![doc = include_str!("../README.md")]

mod capacity;
mod class;
mod config;
mod conformance;
mod crds;
mod delete;
mod failure;
mod inventory;
mod join_tokens;
mod labels;
mod launch;
mod ownership;
mod price_list;
mod provider;
mod quotas;
mod sizes;
mod telemetry;
mod token_file;
mod upkeep;

pub use config::Config;
pub use crds::crds;
pub use labels::{CLASS_KIND, CSI_DRIVER, InvalidZoneLabel, ZoneLabel, vocabulary};
pub use ownership::{ClusterName, InvalidClusterName};
pub use price_list::{PriceList, TARIFF};
pub use provider::{HcloudProvider, StartError};
pub use telemetry::{FAMILIES, request_observer};
pub use token_file::{TokenFile, TokenFileError};
