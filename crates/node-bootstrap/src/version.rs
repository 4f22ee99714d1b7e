//! Which Kubernetes release a node runs.

use semver::Version;

use crate::Join;
use crate::error::{Field, Result};

pub(crate) const VERSION: Field = Field("spec.bootstrap.version");
/// How many minor releases a kubelet may be behind its API server.
const MOST_SKEW: u64 = 3;

pub(crate) fn parse(text: &str) -> Option<Version> {
    text.strip_prefix('v')?.parse().ok()
}

/// Without a vendor's suffixes, such as `1.34.3`.
pub(crate) fn core(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

impl Join<'_> {
    pub(crate) fn control_plane_version(&self) -> Result<Version> {
        parse(&self.cluster.version).ok_or_else(|| {
            VERSION.invalid(format_args!("the API server reports {:?}", self.cluster.version))
        })
    }

    /// `spec.bootstrap.version`, if it is set.
    pub(crate) fn pinned_version(&self) -> Result<Option<Version>> {
        let Some(text) = &self.bootstrap()?.version else { return Ok(None) };
        let version =
            parse(text).ok_or_else(|| VERSION.invalid("write a whole release, such as v1.34.3"))?;
        self.check_skew(&version, VERSION).map(|()| Some(version))
    }

    pub(crate) fn version(&self) -> Result<Version> {
        self.pinned_version()?.map_or_else(|| self.control_plane_version(), Ok)
    }

    pub(crate) fn check_skew(&self, version: &Version, field: Field) -> Result<()> {
        let (version, newest) = (core(version), core(&self.control_plane_version()?));
        let oldest = Version::new(newest.major, newest.minor.saturating_sub(MOST_SKEW), 0);
        if (&oldest..=&newest).contains(&&version) {
            return Ok(());
        }
        let how = if version > newest { "newer than" } else { "too far behind" };
        Err(field.invalid(format_args!(
            "Kubernetes v{version} is {how} the control plane; choose from v{oldest} to v{newest}"
        )))
    }
}
