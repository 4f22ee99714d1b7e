//! The provider's settings.

use std::time::Duration;

use pricing_cache::Pauses;

use crate::ClusterName;

/// The settings of a [`HcloudProvider`](crate::HcloudProvider).
#[derive(Clone, Debug)]
pub struct Config {
    /// The name under which servers are labelled.
    pub cluster_name: ClusterName,
    /// The namespace of a `tokenSecretRef` that names none. `None` is the Kubernetes client's.
    pub namespace: Option<String>,
    /// How many servers a private network holds, if it is limited.
    pub network_server_limit: Option<u32>,
    /// How long after an unanswered order its server might still appear.
    pub order_settles: Duration,
    /// How long a server may take to start. One from a large snapshot takes minutes.
    pub start_timeout: Duration,
    /// How long a server that has started may take to join, which its token must outlast.
    pub registration_timeout: Duration,
    /// How long an offering is left alone after a first refusal. That doubles three times.
    pub sold_out_for: Duration,
    /// The first pause after any other refusal that will not pass by itself. It doubles six times.
    pub refused_for: Duration,
    /// How often the cluster's servers are listed.
    pub server_list: Duration,
    /// How long an empty placement group is kept.
    pub group_grace: Duration,
    /// How often a ready node class is checked again.
    pub class_recheck: Duration,
}

impl Config {
    /// The defaults.
    pub fn new(cluster_name: ClusterName) -> Self {
        Self {
            cluster_name,
            namespace: None,
            registration_timeout: Duration::from_mins(15),
            network_server_limit: Some(100),
            order_settles: Duration::from_mins(1),
            start_timeout: Duration::from_mins(20),
            refused_for: Duration::from_secs(5),
            server_list: Duration::from_mins(3),
            group_grace: Duration::from_secs(10),
            sold_out_for: Duration::from_mins(5),
            class_recheck: Duration::from_mins(5),
        }
    }

    /// For a refusal that will not pass by itself.
    pub(crate) fn lasting_pauses(&self) -> Pauses {
        Pauses { first: self.refused_for, longest: self.refused_for.saturating_mul(64) }
    }

    /// The durations by name, to be set from a command line.
    pub fn timings(&mut self) -> Vec<(&'static str, &mut Duration)> {
        vec![
            ("order-settles", &mut self.order_settles),
            ("server-start", &mut self.start_timeout),
            ("refused", &mut self.refused_for),
            ("server-list", &mut self.server_list),
            ("group-grace", &mut self.group_grace),
            ("sold-out", &mut self.sold_out_for),
            ("class-recheck", &mut self.class_recheck),
        ]
    }
}
