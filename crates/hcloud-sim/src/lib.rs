#![doc = include_str!("../README.md")]

mod billing;
mod bucket;
mod call;
mod catalog;
mod config;
mod control;
mod faults;
mod gateway;
mod labels;
mod project;
mod refusal;
mod simulator;

pub use billing::{Invoice, InvoiceLine, Rate, charge};
pub use catalog::{Architecture, ServerType, Stock};
pub use config::{Config, Quotas};
pub use faults::{Effect, Fault};
pub use gateway::Exchange;
pub use labels::Labels;
pub use project::{
    FIREWALL_ID, ForeignServer, Image, NETWORK_ID, Resource, ResourceKind, SSH_KEY_ID, ServerInfo,
    ServerStatus, Stats,
};
pub use simulator::{Error, Simulator};
