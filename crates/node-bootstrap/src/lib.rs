#![doc = include_str!("../README.md")]

mod authority;
mod cloud_config;
mod error;
mod join;
mod kubeadm;
mod kubelet;
mod rancher;
mod size;
mod talos;
mod token;
mod version;
mod yaml;

pub use error::Error;
pub use join::{Cluster, Join, Network, Token};
pub use size::{MAX_BYTES, Rendered};
pub use token::BootstrapToken;
