//! The Hetzner Cloud API, simulated over HTTP on loopback.
//!
//! It is as awkward as the real one: actions finish later and may fail, lists come in pages, stock
//! flags lie, and every request drains a bucket. It shares no code with the client, so that the
//! two can disagree. `docs/simulator.md` lists the behaviour and the control endpoints.
//!
//! ```
//! use hcloud_sim::{Config, Effect, Fault, Simulator, Stock};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), hcloud_sim::Error> {
//! let sim = Simulator::start(Config::default()).await?;
//! sim.set_stock("cx23", "fsn1", Stock::SoldOut)?;
//! sim.inject(Fault::once("POST", "/servers", Effect::LoseAnswer));
//! println!("HCLOUD_ENDPOINT={} HCLOUD_TOKEN={}", sim.endpoint(), sim.token());
//! assert!(sim.servers().is_empty());
//! # Ok(())
//! # }
//! ```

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
