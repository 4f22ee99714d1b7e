//! The names that belong to HCloudNodeClass.

/// The API group, as in a pool's `nodeClassRef.group`.
pub const GROUP: &str = "karpenter.hetzner.cloud";
/// The kind, as in a pool's `nodeClassRef.kind`.
pub const KIND: &str = "HCloudNodeClass";

/// Keeps a class until no claim uses it.
pub const TERMINATION_FINALIZER: &str = "karpenter.hetzner.cloud/termination";

/// Annotation keys.
pub mod annotation {
    /// On a claim: the hash of its class as it was at the launch.
    pub const NODECLASS_HASH: &str = "karpenter.hetzner.cloud/nodeclass-hash";
    /// The algorithm of [`NODECLASS_HASH`]. Hashes of different versions are never compared.
    pub const NODECLASS_HASH_VERSION: &str = "karpenter.hetzner.cloud/nodeclass-hash-version";
    /// On a claim: the Secrets of its join tokens that have yet to be deleted, as `id/uid,...`.
    pub const JOIN_TOKENS: &str = "karpenter.hetzner.cloud/join-tokens";
}

/// Condition types.
pub mod condition {
    /// The network and its subnet exist, if the class names them.
    pub const NETWORK_READY: &str = "NetworkReady";
    /// Each location exists, and the network has a subnet in its zone.
    pub const LOCATIONS_READY: &str = "LocationsReady";
    /// The firewalls and SSH keys exist.
    pub const RESOURCES_READY: &str = "ResourcesReady";
    /// The Secret with the user data, if one is named, can be read.
    pub const USER_DATA_READY: &str = "UserDataReady";
    /// The join that `bootstrap` asks for, if any, can be written and fits in the user data.
    pub const BOOTSTRAP_READY: &str = "BootstrapReady";
    /// An image was found for at least one architecture.
    pub const IMAGES_READY: &str = "ImagesReady";
    /// What a class's `Ready` is made from.
    pub const READY_INPUTS: &[&str] = &[
        NETWORK_READY,
        LOCATIONS_READY,
        RESOURCES_READY,
        USER_DATA_READY,
        BOOTSTRAP_READY,
        IMAGES_READY,
    ];
}
