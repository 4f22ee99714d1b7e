//! The provider's settings.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use scheduling_requirements::keys;

/// A Cluster in a management cluster, written as `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterRef {
    namespace: String,
    name: String,
}

/// Text that names no Cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "give the Cluster's namespace and name, each of up to 63 lower-case letters, digits, '-' and '.'"
)]
pub struct InvalidClusterRef;

impl ClusterRef {
    /// The Cluster `name` in `namespace`. Spaces around either are dropped.
    pub fn new(namespace: &str, name: &str) -> Result<Self, InvalidClusterRef> {
        let checked = |text: &str| {
            let text = text.trim();
            let is_valid = !text.is_empty()
                && keys::validate_value(text).is_ok()
                && !text.contains(|c: char| c.is_ascii_uppercase() || c == '_');
            is_valid.then(|| text.to_owned()).ok_or(InvalidClusterRef)
        };
        Ok(Self { namespace: checked(namespace)?, name: checked(name)? })
    }

    /// Where the Cluster and all its objects are.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The Cluster's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for ClusterRef {
    type Err = InvalidClusterRef;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (namespace, name) = text.split_once('/').ok_or(InvalidClusterRef)?;
        Self::new(namespace, name)
    }
}

impl fmt::Display for ClusterRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The settings of a [`ClusterApiProvider`](crate::ClusterApiProvider).
#[derive(Clone, Debug)]
pub struct Config {
    /// The Cluster that gets the Machines.
    pub cluster: ClusterRef,
    /// How often the Cluster, its blueprints and our Machines are read.
    pub refresh: Duration,
    /// How often a Machine that is starting is looked at.
    pub machine_poll: Duration,
    /// How long a Machine may take to get its provider id.
    pub start_timeout: Duration,
    /// How long a Machine without a provider id must have existed before it is swept for want of a claim.
    pub order_settles: Duration,
    /// How long an offering is left alone after a first failure. That doubles three times.
    pub sold_out_for: Duration,
}

impl Config {
    /// The defaults.
    pub fn new(cluster: ClusterRef) -> Self {
        Self {
            cluster,
            refresh: Duration::from_secs(30),
            machine_poll: Duration::from_secs(5),
            start_timeout: Duration::from_mins(20),
            order_settles: Duration::from_mins(1),
            sold_out_for: Duration::from_mins(5),
        }
    }

    /// The durations by name, to be set from a command line.
    pub fn timings(&mut self) -> Vec<(&'static str, &mut Duration)> {
        vec![
            ("server-list", &mut self.refresh),
            ("action-poll", &mut self.machine_poll),
            ("server-start", &mut self.start_timeout),
            ("order-settles", &mut self.order_settles),
            ("sold-out", &mut self.sold_out_for),
        ]
    }
}
