//! What Hetzner's errors mean. A refused request and a failed action are read alike.

use cloud_provider::ProviderError;
use hcloud_api::{Error, ErrorCode};

pub(crate) const UNAUTHORIZED: &str = "HCloudUnauthorized";
pub(crate) const GROUPS_FULL: &str = "PlacementGroupsFull";

/// Why an order came to nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    SoldOut(Shortage),
    /// No host is free outside the placement group or, without one, at all.
    Placement,
    /// The placement group is full or gone.
    Group,
    /// A server of this name exists, or the name cannot be a server's.
    Name,
    /// The account may have no more of something.
    Quota(Allowance),
    /// The private network has no address to give.
    NetworkFull,
    /// Something that the order names is gone.
    Missing,
    /// The token is unknown, or may not do this.
    Token,
    RateLimit,
    /// The class asks for something that cannot be had.
    Setting,
    /// The API does not understand us, and will not on a second try.
    Malformed,
    /// It may well work in a moment.
    Passing,
}

/// How far a stock-out reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shortage {
    /// The type, in this location.
    Offering,
    /// The same, probably for long.
    Unsupported,
    /// Every type in this location.
    Location,
    /// The same, probably not for long.
    Maintenance,
    /// The type everywhere, so our price list is out of date.
    Type,
    /// The type with this image.
    Disk,
    /// The same, perhaps not for long: its servers do not start.
    Boot,
}

/// What a quota of the account counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Allowance {
    Servers,
    PrimaryIps,
    DedicatedCores,
    SharedCores,
}

impl Refusal {
    pub(crate) fn of(error: &Error) -> Self {
        use ErrorCode as Code;
        let Some(api) = error.api() else {
            return match error {
                // The class's labels have been checked, so it is the claim's name.
                Error::Label(_) => Self::Name,
                Error::UserDataTooLarge(_) => Self::Setting,
                _ => Self::Passing,
            };
        };
        let text = api.to_string().to_lowercase().replace('_', " ");
        let says = |words| text.contains(words);
        match &api.code {
            Code::JsonError | Code::MethodNotAllowed | Code::DeprecatedApiEndpoint => {
                Self::Malformed
            }
            Code::Unauthorized | Code::Forbidden | Code::TokenReadonly => Self::Token,
            Code::RateLimitExceeded => Self::RateLimit,
            Code::Maintenance => Self::SoldOut(Shortage::Maintenance),
            Code::ResourceLimitExceeded => Self::Quota(match () {
                () if says("primary ip") => Allowance::PrimaryIps,
                () if says("dedicated") => Allowance::DedicatedCores,
                () if says("core") => Allowance::SharedCores,
                () => Allowance::Servers,
            }),
            Code::ResourceUnavailable if says("location disabled") => {
                Self::SoldOut(Shortage::Location)
            }
            Code::ResourceUnavailable => Self::SoldOut(Shortage::Offering),
            Code::InvalidServerType => Self::SoldOut(Shortage::Type),
            Code::PlacementError => Self::Placement,
            Code::UniquenessError => Self::Name,
            Code::NoSubnetAvailable | Code::IpNotAvailable => Self::NetworkFull,
            _ if says("image disk is bigger") => Self::SoldOut(Shortage::Disk),
            _ if says("unsupported location") || says("location for server type") => {
                Self::SoldOut(Shortage::Unsupported)
            }
            Code::ServiceError | Code::NotFound | Code::InvalidInput if says("placement group") => {
                Self::Group
            }
            Code::InvalidInput if api.details.fields.iter().any(|it| it.name == "name") => {
                Self::Name
            }
            Code::NotFound => Self::Missing,
            Code::InvalidInput
            | Code::UnsupportedError
            | Code::NetworksOverlap
            | Code::PrivateNetOnlyServer
            | Code::ServerNotStopped
            | Code::AlreadyInPlacementGroup
            | Code::ResourceLocked => Self::Setting,
            Code::Other(code) if code.starts_with("primary_ip_") => Self::Setting,
            _ => Self::Passing,
        }
    }
}

/// `error` for a condition or event, under the Go provider's reason where it has one.
pub(crate) fn describe(error: &Error, otherwise: &'static str) -> ProviderError {
    use ErrorCode as Code;
    let (reason, fix) = match (error.code(), Refusal::of(error)) {
        (Some(Code::Unauthorized), _) => (UNAUTHORIZED, "; check the Hetzner token"),
        (Some(Code::Forbidden), _) => {
            ("HCloudForbidden", "; the token needs read and write access")
        }
        (Some(Code::TokenReadonly), _) => ("HCloudTokenReadOnly", "; the token needs write access"),
        (Some(Code::PrivateNetOnlyServer), _) => ("PrivateNetOnlyServer", ""),
        (Some(Code::Protected), _) => {
            ("ServerProtected", "; lift it, and the server will be deleted")
        }
        (Some(Code::ResourceLocked), _) => ("HCloudLocked", "; ask Hetzner's support to unlock it"),
        (_, Refusal::Quota(_)) => ("ProjectQuotaExceeded", "; ask Hetzner for a higher limit"),
        (_, Refusal::NetworkFull) => {
            ("NoSubnetAvailable", "; the network is full or in another zone")
        }
        (_, Refusal::RateLimit) => {
            ("HCloudRateLimited", "; the project's requests are used up for the moment")
        }
        (_, Refusal::Group) => (GROUPS_FULL, ""),
        (_, Refusal::Malformed) => ("HCloudRequestRejected", "; the operator may need an upgrade"),
        _ => (otherwise, ""),
    };
    ProviderError::new(reason, format!("{error}{fix}"))
}
