//! What can be wrong with a plan.

/// A reason for kube-scheduler to keep a pod off a node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// Too little of this resource is left.
    Room(String),
    /// The node fails the `nodeSelector` or the required node affinity.
    NodeAffinity,
    /// The taint with this key is not tolerated. A cordon counts as its taint.
    Taint(String),
    /// This port of the node is taken.
    HostPort(i32),
    /// This claim cannot be used anywhere.
    UnusableClaim(String),
    /// The volume of this claim cannot be had on the node.
    VolumeReach(String),
    /// The node can attach no more volumes of this driver.
    AttachLimit(String),
    /// The spread over this key would be too uneven, or the node lacks the key.
    Spread(String),
    /// No pod that it must be near is there.
    Affinity,
    /// A pod that it must avoid shares the node's value of this key.
    AntiAffinity(String),
    /// A pod that must avoid it shares the node's value of this key.
    Repelled(String),
}

/// A fault in a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// A pending pod is not placed or reported exactly once.
    Miscounted {
        /// The pod.
        pod: String,
        /// How often the plan lists it.
        times: usize,
    },
    /// The plan lists a pod that is not pending.
    NotPending {
        /// The pod.
        pod: String,
    },
    /// A pod's node does not exist, or is being deleted.
    NoSuchNode {
        /// The pod.
        pod: String,
        /// The node.
        node: String,
    },
    /// A planned pod, or a DaemonSet's pod on a new node, is refused. For the rules between pods,
    /// this is what stopped the order that got furthest.
    Refused {
        /// The pod.
        pod: String,
        /// Its node.
        node: String,
        /// Why.
        rule: Rule,
    },
    /// A new node names no pool that exists.
    NoSuchPool {
        /// The node.
        node: String,
    },
    /// A new node fails a requirement of its pool, or lacks one of its labels or taints.
    UnlikePool {
        /// The node.
        node: String,
        /// The key of the requirement, label or taint.
        key: String,
    },
    /// The new nodes take a pool past a limit.
    OverLimit {
        /// The pool.
        pool: String,
        /// The resource, or `nodes`.
        resource: String,
    },
    /// No order was found, but there were too many to try them all.
    Undecided,
}
