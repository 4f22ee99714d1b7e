//! A price list that refreshes itself and survives outages, and a memory of what was sold out.
//!
//! Time is an argument, and the source is a trait, so this works with any cloud and any runtime.
//!
//! ```
//! use std::time::{Duration, Instant};
//!
//! use pricing_cache::{Cooldowns, Freshness, PriceCache, PriceSource};
//!
//! struct Shop;
//!
//! impl PriceSource for Shop {
//!     type List = Vec<(&'static str, u32)>;
//!     type Error = String;
//!
//!     async fn fetch(&self) -> Result<Self::List, String> {
//!         Ok(vec![("small", 4), ("large", 16)])
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), String> {
//! let prices = PriceCache::new(Shop, Duration::from_hours(1), Duration::from_secs(30));
//! let sold_out = Cooldowns::new(Duration::from_mins(5));
//! sold_out.start("small", Instant::now());
//!
//! let (list, freshness) = prices.get(Instant::now).await?;
//! let in_stock = list.iter().find(|(name, _)| !sold_out.is_active(name, Instant::now()));
//! assert_eq!((in_stock, freshness), (Some(&("large", 16)), Freshness::Fetched));
//! # Ok(())
//! # }
//! ```

mod cache;
mod cooldowns;

pub use cache::{Freshness, PriceCache, PriceSource};
pub use cooldowns::Cooldowns;
