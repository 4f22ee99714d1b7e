//! The algebra and the quantities against naive models, on seeded random input.
#![allow(clippy::unwrap_used)]

mod quantities;
mod requirements;
mod syntax;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}
