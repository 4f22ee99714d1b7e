#![doc = include_str!("../README.md")]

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
pub use config::{Config, ConfigError, DEFAULT_ENDPOINT, Fence, Observer, RequestReport};
pub use error::{ApiError, Error, ErrorCode, ErrorDetails, FieldError, Limit, Origin};
pub use labels::{InvalidLabel, LabelSelector, Labels, validate_label};
pub use model::*;
pub use price::{InvalidPrice, Price};
pub use rate_limit::{Priority, RateLimit};
pub use secret::{InvalidToken, Token, UserData};
