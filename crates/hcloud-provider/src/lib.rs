//! Hetzner Cloud behind the cloud-provider trait.
