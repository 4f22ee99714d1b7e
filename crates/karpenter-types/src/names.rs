//! The annotations, taints, finalizer and condition types that Karpenter defines.

/// The API group of NodePool and NodeClaim.
pub const GROUP: &str = "karpenter.sh";

/// Keeps a claim and its Node until the node is drained and the instance is gone.
pub const TERMINATION_FINALIZER: &str = "karpenter.sh/termination";

/// Annotation keys.
pub mod annotation {
    /// On a Pod or Node: holds off voluntary disruption.
    pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
    /// On a pool and its claims: the hash of the template.
    pub const NODEPOOL_HASH: &str = "karpenter.sh/nodepool-hash";
    /// The algorithm of [`NODEPOOL_HASH`]. Hashes of different versions are never compared.
    pub const NODEPOOL_HASH_VERSION: &str = "karpenter.sh/nodepool-hash-version";
    /// On a claim: the deadline of its drain, in RFC 3339.
    pub const TERMINATION_TIMESTAMP: &str = "karpenter.sh/nodeclaim-termination-timestamp";
    /// On a claim: `"true"` if a `minValues` was lowered for it, else `"false"`.
    pub const MIN_VALUES_RELAXED: &str = "karpenter.sh/nodeclaim-min-values-relaxed";
    /// On a claim: an overlay changed the price it was chosen by.
    pub const PRICE_OVERLAY_APPLIED: &str = "karpenter.sh/price-overlay-applied";
    /// On a claim: an overlay changed the capacity it was chosen by.
    pub const CAPACITY_OVERLAY_APPLIED: &str = "karpenter.sh/capacity-overlay-applied";
    /// On a claim: the dynamic resource drivers that its pods ask for.
    pub const REQUESTED_DRA_DRIVERS: &str = "karpenter.sh/requested-dra-drivers";
}

/// Taint keys. Neither taint has a value.
pub mod taint {
    /// With `NoSchedule`: the node is about to be drained.
    pub const DISRUPTED: &str = "karpenter.sh/disrupted";
    /// With `NoExecute`: the node has joined, but lacks the labels and taints of its claim.
    pub const UNREGISTERED: &str = "karpenter.sh/unregistered";
}

/// Condition types.
pub mod condition {
    /// Sums up an object's other conditions; see [`roll_up_ready`](crate::conditions::roll_up_ready).
    pub const READY: &str = "Ready";

    /// The claim has an instance.
    pub const LAUNCHED: &str = "Launched";
    /// The claim's Node has joined and has its labels and taints.
    pub const REGISTERED: &str = "Registered";
    /// The claim's Node is Ready and has lost its startup taints.
    pub const INITIALIZED: &str = "Initialized";
    /// What a claim's [`READY`] is made from.
    pub const CLAIM_READY_INPUTS: &[&str] = &[LAUNCHED, REGISTERED, INITIALIZED];
    /// The claim has been quiet for `consolidateAfter`. True or absent, never False.
    pub const CONSOLIDATABLE: &str = "Consolidatable";
    /// The claim no longer matches its pool or class. True or absent, never False.
    pub const DRIFTED: &str = "Drifted";
    /// The claim is being disrupted, for the condition's reason. True or absent, never False.
    pub const DISRUPTION_REASON: &str = "DisruptionReason";
    /// The claim's Node has no more pods to evict.
    pub const DRAINED: &str = "Drained";
    /// The claim's Node has no more volumes attached.
    pub const VOLUMES_DETACHED: &str = "VolumesDetached";
    /// The cloud has been asked to delete the claim's instance.
    pub const INSTANCE_TERMINATING: &str = "InstanceTerminating";
    /// The claim's Node has about the capacity that was expected.
    pub const CONSISTENT_STATE_FOUND: &str = "ConsistentStateFound";

    /// The pool passes the checks that its schema cannot express.
    pub const VALIDATION_SUCCEEDED: &str = "ValidationSucceeded";
    /// The pool's node class exists and is Ready.
    pub const NODE_CLASS_READY: &str = "NodeClassReady";
    /// What a pool's [`READY`] is made from.
    pub const POOL_READY_INPUTS: &[&str] = &[VALIDATION_SUCCEEDED, NODE_CLASS_READY];
    /// The pool's recent claims have registered. For information only.
    pub const NODE_REGISTRATION_HEALTHY: &str = "NodeRegistrationHealthy";
}
