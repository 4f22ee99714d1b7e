#![doc = include_str!("../README.md")]

mod cache;
mod cooldowns;
mod refusals;

pub use cache::{Freshness, PriceCache, PriceSource};
pub use cooldowns::Cooldowns;
pub use refusals::{Pauses, Refusal, Refusals};
