#![doc = include_str!("../README.md")]

mod billing;
pub mod convert;
mod error;
mod machine;
mod offering;
mod provider;
mod quota;
mod vocabulary;

pub use billing::{Bill, Price, Tariff};
pub use error::{LaunchError, ProviderError};
pub use machine::{Annotations, Conformance, Deletion, Instance, Machine, Marks, NodeSize};
pub use offering::{HourlyPrice, InvalidPrice, Offering, Stock};
pub use provider::{Change, ClassKind, ClassReadiness, CloudProvider, NodeClassState};
pub use quota::{Quota, QuotaUnit};
pub use vocabulary::{PREFERRED_TYPE, Vocabulary, VolumeCounts};
