//! A real Kubernetes control plane with simulated kubelets and Hetzner, for tests.
//!
//! Everything listens on loopback and stops when it is dropped, or when the process that started it dies.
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
mod control_plane;
pub mod download;
mod eventually;
pub mod guard;
mod port;
mod process;

pub use control_plane::ControlPlane;
pub use eventually::eventually;
