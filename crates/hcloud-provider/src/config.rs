//! The provider's settings.

use std::time::Duration;

use crate::ClusterName;

/// The settings of a [`HcloudProvider`](crate::HcloudProvider).
#[derive(Clone, Debug)]
pub struct Config {
    /// The name under which servers are labelled.
    pub cluster_name: ClusterName,
    /// How many servers a private network holds, if it is limited.
    pub network_server_limit: Option<u32>,
    /// How long after an unanswered order its server might still appear.
    pub order_settles: Duration,
    /// How long a server may take to start. One from a large snapshot takes minutes.
    pub start_timeout: Duration,
    /// How often an adopted server is asked whether it has started.
    pub adoption_poll: Duration,
    /// How long an offering that was refused is left alone.
    pub sold_out_for: Duration,
    /// How often a ready node class is checked again.
    pub class_recheck: Duration,
}

impl Config {
    /// The defaults.
    pub fn new(cluster_name: ClusterName) -> Self {
        Self {
            cluster_name,
            network_server_limit: Some(100),
            order_settles: Duration::from_mins(1),
            start_timeout: Duration::from_mins(20),
            adoption_poll: Duration::from_secs(5),
            sold_out_for: Duration::from_mins(5),
            class_recheck: Duration::from_mins(5),
        }
    }

    /// The durations by name, to be set from a command line.
    pub fn timings(&mut self) -> Vec<(&'static str, &mut Duration)> {
        vec![
            ("order-settles", &mut self.order_settles),
            ("server-start", &mut self.start_timeout),
            ("adoption-poll", &mut self.adoption_poll),
            ("sold-out", &mut self.sold_out_for),
            ("class-recheck", &mut self.class_recheck),
        ]
    }
}
