#![doc = include_str!("../README.md")]

mod cluster;
mod command;
mod doctor;
mod explain;
mod features;
mod hetzner;
mod input;
mod manifests;
mod objects;
mod plan;
mod provider;
mod purge;
mod servers;
mod shadow;
mod text;
mod top;

pub use cluster::{ClusterApiArgs, ClusterArgs, LookArgs, save};
pub use command::{Command, Format, Report, Verdict};
pub use doctor::{DoctorArgs, doctor};
pub use explain::{ExplainArgs, Subject, explain};
pub use features::FeatureArgs;
pub use hetzner::{HetznerArgs, PriceArgs};
pub use input::InputError;
pub use manifests::validate;
pub use plan::{PlanArgs, plan, snapshot};
pub use provider::Provider;
pub use purge::{PurgeArgs, purge};
pub use shadow::{FAMILIES, shadow};
pub use text::Screen;
pub use top::{TopArgs, top};
