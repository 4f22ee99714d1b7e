//! The Hetzner Cloud API, simulated over HTTP.
