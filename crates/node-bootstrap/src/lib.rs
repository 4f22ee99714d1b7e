//! Writes the user data that joins a Hetzner server to a cluster. It does no I/O.
//!
//! ```
//! use node_bootstrap::{Cluster, Join};
//! use nodeclass_types::{Bootstrap, Distribution, HCloudNodeClassSpec, ImageFamily};
//!
//! let mut class = HCloudNodeClassSpec::new(vec!["hel1".into()], 1, ImageFamily::Ubuntu);
//! let server = Some("https://10.0.0.2:6443".into());
//! class.bootstrap = Some(Bootstrap { server, ..Bootstrap::new(Distribution::K3s) });
//! let join = Join {
//!     class: &class,
//!     user_data: Some("#cloud-config\ntimezone: UTC"),
//!     cluster: &Cluster { version: "v1.34.3+k3s1".into(), ..Cluster::default() },
//!     network: None,
//!     token: Some(node_bootstrap::Token::Shared("s3cret")),
//!     node_name: "default-x7k2p",
//!     taints: &[],
//! };
//! let user_data = join.render()?;
//! assert!(user_data.expose().contains("karpenter.sh/unregistered:NoExecute"));
//! # Ok::<(), node_bootstrap::Error>(())
//! ```
//!
//! Nothing that a user wrote is ever put into a script. It goes into YAML as a value, and where a
//! program would split that value again, it is refused unless it is one word.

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
