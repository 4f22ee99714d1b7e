//! Logging, probes, metrics, shutdown and the parts of a [control] loop, for any Kubernetes operator.
//!
//! ```
//! use operator_runtime::{Metrics, Readiness, Server, logging, shutdown_on_signal};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! logging::init("info".parse()?)?;
//! let shutdown = shutdown_on_signal();
//! let metrics = Metrics::install(&[("boot_duration_seconds", &[10.0, 30.0, 60.0])])?;
//! let readiness = Readiness::default();
//! let pods_listed = readiness.gate("pods");
//!
//! let server = Server::bind("127.0.0.1:0".parse()?, "127.0.0.1:0".parse()?).await?;
//! let serving = tokio::spawn(server.serve(metrics, readiness, shutdown.clone()));
//! pods_listed.open();
//!
//! shutdown.cancel();
//! serving.await?;
//! # Ok(())
//! # }
//! ```

mod backoff;
pub mod control;
pub mod logging;
mod prometheus;
mod readiness;
mod server;
mod shutdown;

pub use tokio_util::sync::CancellationToken;

pub use crate::backoff::Backoff;
pub use crate::prometheus::{Metrics, MetricsError};
pub use crate::readiness::{Gate, Readiness};
pub use crate::server::{BindError, Server};
pub use crate::shutdown::shutdown_on_signal;
