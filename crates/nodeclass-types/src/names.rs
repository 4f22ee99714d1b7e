//! The names that belong to HCloudNodeClass.

/// The API group, as in a pool's `nodeClassRef.group`.
pub const GROUP: &str = "karpenter.hetzner.cloud";
/// The kind, as in a pool's `nodeClassRef.kind`.
pub const KIND: &str = "HCloudNodeClass";

/// Condition types.
pub mod condition {
    /// The network exists.
    pub const NETWORK_READY: &str = "NetworkReady";
    /// Each location exists, and the network has a subnet in its zone.
    pub const LOCATIONS_READY: &str = "LocationsReady";
    /// The firewalls and SSH keys exist.
    pub const RESOURCES_READY: &str = "ResourcesReady";
    /// The Secret with the user data, if one is named, can be read.
    pub const USER_DATA_READY: &str = "UserDataReady";
    /// An image was found for at least one architecture.
    pub const IMAGES_READY: &str = "ImagesReady";
    /// What a class's `Ready` is made from.
    pub const READY_INPUTS: &[&str] =
        &[NETWORK_READY, LOCATIONS_READY, RESOURCES_READY, USER_DATA_READY, IMAGES_READY];
}
