//! A real Kubernetes control plane with simulated kubelets and Hetzner, for tests.
//!
//! A [`ControlPlane`] is a cluster without nodes. A [`Sandbox`] adds a Hetzner project whose
//! servers join it, and an [`Operator`] runs against that. Everything listens on loopback and
//! stops when it is dropped, or when the process that started it dies.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! let cluster = testkit::ControlPlane::start_api_only().await?;
//! cluster.kubectl(&["create", "namespace", "shop"]).await?;
//! assert!(cluster.kubectl(&["get", "namespaces"]).await?.contains("shop"));
//! # Ok(())
//! # }
//! ```

pub mod binaries;
pub mod checker;
mod cluster_api;
mod control_plane;
pub mod download;
mod eventually;
pub mod guard;
mod nodes;
mod operator;
mod port;
mod process;
mod relay;
mod rest;
mod sandbox;
mod usage;
mod web;

pub use cluster_api::{ApiVersion, ClusterApi};
pub use control_plane::{AuditedRequest, ControlPlane};
pub use eventually::eventually;
pub use http::Method;
pub use nodes::{Boot, Death, NodeConfig, ZoneLabel, user_data_text};
pub use operator::{Operator, OperatorCommand};
pub use relay::{HeldWrite, Mishap, Relay, WatchFault, Write};
pub use sandbox::{CLUSTER_NAME, Sandbox, SandboxConfig};
pub use usage::Usage;
pub use web::Answer;
