//! A price list that refreshes itself and survives outages, and a memory of what was sold out.
//!
//! Time is an argument, and the source is a trait, so this works with any cloud and any runtime.
//!
//! ```
//! use std::time::{Duration, Instant};
//!
//! use pricing_cache::{Freshness, Pauses, PriceCache, PriceSource, Refusals};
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
//! let sold_out = Refusals::new(Duration::from_hours(1));
//! let pauses = Pauses { first: Duration::from_mins(5), longest: Duration::from_mins(40) };
//! sold_out.record("small", (), pauses, Instant::now());
//!
//! let (list, freshness) = prices.get(Instant::now).await?;
//! let is_sold_out = |name| sold_out.get(name, Instant::now()).is_some_and(|it| it.is_paused);
//! let in_stock = list.iter().find(|(name, _)| !is_sold_out(name));
//! assert_eq!((in_stock, freshness), (Some(&("large", 16)), Freshness::Fetched));
//! # Ok(())
//! # }
//! ```

mod cache;
mod cooldowns;
mod refusals;

pub use cache::{Freshness, PriceCache, PriceSource};
pub use cooldowns::Cooldowns;
pub use refusals::{Pauses, Refusal, Refusals};
