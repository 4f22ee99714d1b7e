#![doc = include_str!("../README.md")]

mod blueprint;
mod catalog;
mod class;
mod config;
mod launch;
mod listing;
mod machine;
mod management;
mod names;
mod origin;
mod parts;
mod provider;
mod shape;
mod status;
#[cfg(test)]
mod tests;
mod upkeep;

pub use catalog::{Catalog, Remark, UNITS};
pub use class::{
    CLASS_KIND, ClusterAPINodeClass, ClusterAPINodeClassSpec, ClusterAPINodeClassStatus, crd, crds,
};
pub use config::{ClusterRef, Config, InvalidClusterRef};
pub use listing::Listing;
pub use machine::Machine;
pub use management::Management;
pub use names::{CLUSTER_NOTE, FAILURE_DOMAIN, MACHINE_DEPLOYMENT};
pub use provider::{ClusterApiProvider, StartError};
