//! The client and the simulator, each checked against the other.
#![allow(clippy::unwrap_used, clippy::panic)]

mod actions;
mod catalog;
mod control;
mod failures;
mod harness;
mod limits;
mod openapi;
mod servers;
