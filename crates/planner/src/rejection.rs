//! Why a pod stays pending, in words that a user can act on.

use std::fmt;

use cloud_provider::convert::InvalidField;
use scheduling_requirements::{
    Mismatch, Quantity, Requirement, Requirements, SmolStr, Taint, TooFewValues, resources,
};

use crate::{HostPort, VolumeProblem};

/// Why no node can be found or bought for a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// No node could help.
    Pod(Unplannable),
    /// Each pool, by name, has a reason not to take it.
    Pools(Vec<(SmolStr, PoolRejection)>),
}

impl Rejection {
    /// Whether one of the cloud's quotas keeps a pool from buying for the pod.
    pub fn is_for_quota(&self) -> bool {
        let is_quota = |(_, why): &(SmolStr, _)| matches!(why, PoolRejection::Quota(_));
        matches!(self, Self::Pools(pools) if pools.iter().any(is_quota))
    }

    /// Whether removing a node of `pool` could make a place for one that runs the pod.
    pub fn needs_a_place_in(&self, pool: &str) -> bool {
        let at_limit = |(name, why): &(SmolStr, PoolRejection)| match why {
            PoolRejection::PoolLimit { .. } => name == pool,
            PoolRejection::Quota(_) => true,
            _ => false,
        };
        matches!(self, Self::Pools(pools) if pools.iter().any(at_limit))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(why) => why.fmt(f),
            Self::Pools(pools) if pools.is_empty() => f.write_str("there is no NodePool"),
            Self::Pools(pools) => {
                let each = pools.iter().map(|(name, why)| format!("NodePool {name}: {why}"));
                f.write_str(&each.collect::<Vec<_>>().join("; "))
            }
        }
    }
}

/// What keeps a pod from being planned at all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Unplannable {
    /// It uses dynamic resource allocation.
    #[error("resource claims are not supported")]
    ResourceClaim,
    /// One of its volumes cannot be had.
    #[error("the PersistentVolumeClaim {0} {1}")]
    Volume(SmolStr, VolumeProblem),
    /// One of its fields cannot be read.
    #[error("spec.{0}")]
    Invalid(InvalidField),
}

/// A rule between pods that leaves no place for one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TopologyRule {
    /// The nodes lack the key of a spread or of an affinity term.
    #[error("new nodes would not have the label {0}, which the pod uses as a topologyKey")]
    MissingKey(SmolStr),
    /// A topology spread constraint.
    #[error(
        "the pod would exceed the maxSkew of its spread over {0} wherever a node can be bought"
    )]
    Spread(SmolStr),
    /// Required pod affinity.
    #[error(
        "the pod's affinity needs a matching pod in the same {0}, and a new node would have none"
    )]
    Affinity(SmolStr),
    /// The pod's required anti-affinity.
    #[error("the pod's anti-affinity rules out every {0} in which a node can be bought")]
    AntiAffinity(SmolStr),
    /// Other pods' required anti-affinity.
    #[error("the anti-affinity of other pods rules out every {0} in which a node can be bought")]
    Repelled(SmolStr),
    /// A port that is taken on every node.
    #[error("a DaemonSet already uses the host port {0}")]
    HostPort(HostPort),
    /// Each rule could be met, but not along with the rest of the plan.
    #[error("no node meets the pod's rules together with those of the other pending pods")]
    Combined,
}

/// Why one pool cannot launch a node for a pod.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PoolRejection {
    /// The pool launches nothing at present.
    #[error("{0}")]
    Unusable(String),
    /// The pool has `replicas`.
    #[error("it has a fixed number of nodes, so pods add none")]
    Static,
    /// The pool's nodes are not what it promises.
    #[error(
        "nodes that were bought for this pod did not take it, so it is paused for a while: \
         compare their taints and labels with the pool's"
    )]
    Barred,
    /// The pod would be repelled.
    #[error("the pod does not tolerate the taint {0}")]
    Taint(Taint),
    /// The pool's requirements rule the pod out.
    #[error(transparent)]
    Requirements(Mismatch),
    /// The pool's requirements leave nothing that its class can launch.
    #[error("no instance type of its node class meets its requirements")]
    NoOffering,
    /// None of the pool's nodes would have a label that the pod needs.
    #[error("the pod needs {key} {wanted}, and new nodes would have [{}]", offered.join(", "))]
    Label {
        /// The label.
        key: SmolStr,
        /// What the pod needs.
        wanted: Requirement,
        /// The values that are possible along with the pod's other requirements.
        offered: Vec<SmolStr>,
    },
    /// The pod's volumes are out of reach.
    #[error("the pod's volume needs a node with {0}, and none that suits the pod would have that")]
    Volume(Requirements),
    /// A rule between pods.
    #[error(transparent)]
    Topology(TopologyRule),
    /// The pod is too large.
    #[error(
        "the pod needs {} of {resource}, and the most that an allowed instance type has free is {}",
        resources::format(resource, *needed),
        resources::format(resource, *most)
    )]
    TooLarge {
        /// What it needs too much of.
        resource: SmolStr,
        /// How much it needs.
        needed: Quantity,
        /// The most that is free, after DaemonSets, where its other requests fit.
        most: Quantity,
    },
    /// Everything that would do is sold out.
    #[error("every instance type that fits the pod is sold out")]
    SoldOut,
    /// The pod leaves the pool too little choice.
    #[error(transparent)]
    MinValues(TooFewValues),
    /// Another node would exceed the pool's limits.
    #[error("a node for the pod would exceed spec.limits.{resource}")]
    PoolLimit {
        /// The limit.
        resource: SmolStr,
    },
    /// The cloud, or one of the cluster's limits, allows no more such nodes.
    #[error("{0}")]
    Quota(String),
}
