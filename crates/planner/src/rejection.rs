//! Why a pod stays pending, in words that a user can act on.

use std::fmt;

use scheduling_requirements::{
    Mismatch, Quantity, Requirement, SmolStr, Taint, TooFewValues, resources,
};

use crate::UnsupportedRule;

/// Why no node can be found or bought for a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// The pod has a rule that the planner cannot honour.
    Unsupported(UnsupportedRule),
    /// Each pool, by name, has a reason not to take it.
    Pools(Vec<(SmolStr, PoolRejection)>),
}

impl Rejection {
    /// Whether removing another node could make room for the pod.
    pub fn is_at_limit(&self) -> bool {
        let at_limit = |(_, why): &(_, PoolRejection)| {
            matches!(why, PoolRejection::PoolLimit { .. } | PoolRejection::NodeLimit(_))
        };
        matches!(self, Self::Pools(pools) if pools.iter().any(at_limit))
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(rule) => rule.fmt(f),
            Self::Pools(pools) if pools.is_empty() => f.write_str("there is no NodePool"),
            Self::Pools(pools) => {
                let each = pools.iter().map(|(name, why)| format!("NodePool {name}: {why}"));
                f.write_str(&each.collect::<Vec<_>>().join("; "))
            }
        }
    }
}

/// Why one pool cannot launch a node for a pod.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PoolRejection {
    /// The pool launches nothing at present.
    #[error("{0}")]
    Unusable(String),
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
    /// The cluster has as many nodes as it may.
    #[error("the cluster is at its limit of {0} servers")]
    NodeLimit(u32),
}
