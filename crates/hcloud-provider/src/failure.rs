//! What Hetzner's errors mean for a launch.

use cloud_provider::ProviderError;
use hcloud_api::{Error, ErrorCode};

pub(crate) const UNAUTHORIZED: &str = "HCloudUnauthorized";

/// Why a create was refused, or why one of its actions failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// This type cannot be had in this location for a while.
    SoldOut,
    /// No host is free outside the group. Another group may help, else it is sold out.
    Placement,
    /// The placement group is full or gone.
    Group,
    /// A server of this name exists, or the name cannot be a server's.
    Name,
    /// The next claim would probably get the same answer: the quota, the token, a full network.
    Other,
}

impl Refusal {
    pub(crate) fn of(error: &Error) -> Self {
        let Some(error) = error.api() else {
            return if matches!(error, Error::Label(_)) { Self::Name } else { Self::Other };
        };
        let text = error.to_string();
        let says = |words: &[&str]| words.iter().any(|words| text.contains(words));
        match error.code {
            ErrorCode::ResourceUnavailable
            | ErrorCode::InvalidServerType
            | ErrorCode::Maintenance => Self::SoldOut,
            ErrorCode::PlacementError => Self::Placement,
            ErrorCode::UniquenessError => Self::Name,
            _ if error.details.fields.iter().any(|field| field.name == "name") => Self::Name,
            _ if says(&[
                "unsupported location",
                "location for server type",
                "image disk is bigger",
            ]) =>
            {
                Self::SoldOut
            }
            _ if says(&["placement group", "placement_group"]) => Self::Group,
            _ => Self::Other,
        }
    }
}

/// `error` for a condition or event, under the Go provider's reason where it has one.
pub(crate) fn describe(error: &Error, otherwise: &'static str) -> ProviderError {
    let (reason, fix) = match error.code() {
        Some(ErrorCode::ResourceLimitExceeded) => {
            ("ProjectQuotaExceeded", "; ask Hetzner for a higher limit")
        }
        Some(ErrorCode::Unauthorized) => (UNAUTHORIZED, "; check HCLOUD_TOKEN"),
        Some(ErrorCode::Forbidden) => {
            ("HCloudForbidden", "; HCLOUD_TOKEN needs read and write access")
        }
        Some(ErrorCode::TokenReadonly) => {
            ("HCloudTokenReadOnly", "; HCLOUD_TOKEN needs write access")
        }
        Some(ErrorCode::PrivateNetOnlyServer) => ("PrivateNetOnlyServer", ""),
        Some(ErrorCode::NoSubnetAvailable) => {
            ("NoSubnetAvailable", "; the network is full or in another zone")
        }
        _ => (otherwise, ""),
    };
    ProviderError::new(reason, format!("{error}{fix}"))
}
