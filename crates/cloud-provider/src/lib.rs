//! What the autoscaler needs from a cloud: priced [`Offering`]s to plan with, and a
//! [`CloudProvider`] that launches and deletes machines.
//!
//! ```
//! use cloud_provider::Vocabulary;
//! use scheduling_requirements::{Requirement, Requirements, keys};
//!
//! // A cloud where one zone has two names.
//! let vocabulary = Vocabulary {
//!     zone_spellings: vec![vec!["nbg1".into(), "nbg1-dc3".into()]],
//!     ..Vocabulary::default()
//! };
//! let pool = Requirements::from_iter([(keys::ZONE, Requirement::one_of(["nbg1"]))]);
//! let resolved = vocabulary.resolve(&pool);
//! assert_eq!(resolved.to_string(), "topology.kubernetes.io/zone In [nbg1, nbg1-dc3]");
//! ```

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
pub use vocabulary::{Vocabulary, VolumeCounts};
