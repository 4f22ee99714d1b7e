#![doc = include_str!("../README.md")]

mod input;
mod manifests;
mod plan;

pub use input::InputError;
pub use plan::{Format, PlanArgs, Report, Verdict, plan, snapshot};
