//! One id type for each kind of resource.

use std::{fmt, num::ParseIntError, str::FromStr};

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($name:ident: $what:literal),+ $(,)?) => {$(
        #[doc = concat!("The id of ", $what, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )+};
}

ids! {
    ActionId: "an action",
    FirewallId: "a firewall",
    ImageId: "an image",
    LoadBalancerId: "a load balancer",
    LocationId: "a location",
    NetworkId: "a private network",
    PlacementGroupId: "a placement group",
    ServerId: "a server",
    ServerTypeId: "a server type",
    SshKeyId: "an SSH key",
    VolumeId: "a volume",
}
