//! A typed client for the Hetzner Cloud API.
