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
mod read_only;
mod remains;
mod reset;
mod sizes;
mod telemetry;
mod token_file;
mod upkeep;

pub use class::{ClassCheck, check_class, without_user_data};
pub use config::Config;
pub use crds::{CRD_FIX, crds, required_crds};
pub use labels::{CLASS_KIND, CSI_DRIVER, InvalidZoneLabel, ZoneLabel, location, vocabulary};
pub use ownership::{ClusterName, InvalidClusterName};
pub use price_list::{PriceList, TARIFF};
pub use provider::{HcloudProvider, StartError};
pub use read_only::ReadOnlyProvider;
pub use remains::{RemainingServer, Remains};
pub use telemetry::{FAMILIES, request_observer};
pub use token_file::{MissingToken, TokenFile, TokenFileError, find_token};
