//! The typed calls of [`Client`](crate::Client).

mod catalog;
mod project;
mod servers;

pub use catalog::ImageFilter;
pub use servers::{CreateServer, CreatedServer, MAX_USER_DATA_BYTES};
