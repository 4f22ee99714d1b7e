//! Hetzner Cloud behind the [`cloud_provider::CloudProvider`] trait.
//!
//! [`HcloudProvider`] needs a cluster and a token. What a node class would be offered needs neither:
//!
//! ```
//! use hcloud_provider::{PriceList, ZoneLabel};
//! use nodeclass_types::{HCloudNodeClassSpec, ImageFamily};
//!
//! let class = HCloudNodeClassSpec::new(vec!["hel1".into()], 1, ImageFamily::Ubuntu);
//! let now = "2027-01-01T00:00:00Z".parse()?;
//! let offerings = PriceList::built_in()?.offerings(&class, ZoneLabel::Datacenter, now)?;
//! let cx53 = offerings.iter().find(|offering| offering.instance_type == "cx53").unwrap();
//! // The server and its IPv4 address.
//! assert_eq!(cx53.price.to_string(), "0.0481");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod capacity;
mod class;
mod config;
mod conformance;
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
mod upkeep;

pub use config::Config;
pub use labels::{CLASS_KIND, CSI_DRIVER, InvalidZoneLabel, ZoneLabel, vocabulary};
pub use ownership::{ClusterName, InvalidClusterName};
pub use price_list::{PriceList, TARIFF};
pub use provider::{HcloudProvider, StartError};
pub use telemetry::{HISTOGRAM_BUCKETS, request_observer};
