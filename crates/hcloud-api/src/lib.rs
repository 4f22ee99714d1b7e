//! A typed client for the Hetzner Cloud API.
//!
//! [`Client`] pages through lists, retries reads, leaves part of the project's rate limit to
//! its other clients, and polls the actions of all its callers together.
//! It never repeats a write: after a failed one,
//! [`Error::may_have_taken_effect`] tells whether to look before trying again. The token, user data
//! and root passwords reach no error and no `Debug` output.
//!
//! ```
//! use hcloud_api::{Client, Config, LabelSelector, Token};
//!
//! async fn count_workers(token: Token) -> Result<usize, Box<dyn std::error::Error>> {
//!     let client = Client::new(token, Config::default())?;
//!     let workers = LabelSelector::new().equals("role", "worker")?;
//!     Ok(client.list_servers(&workers).await?.len())
//! }
//!
//! // A recorded price list needs no token.
//! let catalog = hcloud_api::recorded::server_types()?;
//! let cx53 = catalog.iter().find(|server_type| server_type.name == "cx53").unwrap();
//! assert_eq!(cx53.price_in("fsn1").unwrap().price_hourly.net.to_string(), "0.0473");
//! # Ok::<(), serde_json::Error>(())
//! ```

mod calls;
mod client;
mod config;
mod endpoint;
mod error;
mod labels;
mod model;
mod poller;
mod price;
mod rate_limit;
pub mod recorded;
mod request;
mod secret;
mod transport;

pub use calls::{CreateServer, CreatedServer, ImageFilter, MAX_USER_DATA_BYTES};
pub use client::Client;
pub use config::{Config, ConfigError, DEFAULT_ENDPOINT, Observer, RequestReport};
pub use error::{ApiError, Error, ErrorCode, ErrorDetails, FieldError, Limit, Origin};
pub use labels::{InvalidLabel, LabelSelector, Labels, validate_label};
pub use model::*;
pub use price::{InvalidPrice, Price};
pub use rate_limit::{Priority, RateLimit};
pub use secret::{InvalidToken, Token, UserData};
