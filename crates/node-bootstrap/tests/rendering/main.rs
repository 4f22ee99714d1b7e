//! What is rendered, read back with other parsers and with the makers' own programs.
#![allow(clippy::unwrap_used)]

mod case;
mod cloud_config;
mod hostile;
mod kubeadm;
mod makers;
mod rancher;
mod scripts;
mod talos;
