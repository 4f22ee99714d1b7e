//! How a class names images and the project's other resources.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::or_default;

/// Which image servers boot.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.ids) || !(has(self.version) || has(self.selector))",
    "message": "ids leaves nothing for version or selector to choose; remove them",
}, {
    "rule": "self.family != 'custom' || has(self.ids) || (has(self.selector) && size(self.selector) > 0)",
    "message": "the family custom needs ids or a selector",
}]))]
pub struct ImageSelector {
    /// The operating system: one of Hetzner's `ubuntu` or `debian` images, a `talos` snapshot in the
    /// project, or a `custom` snapshot of anything else.
    pub family: ImageFamily,
    /// A version that the image's description must name, such as `24.04`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Labels that the image must all have. With these, only the project's snapshots are searched.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub selector: BTreeMap<String, String>,
    /// The very images to use, whatever their descriptions: one id for each architecture.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 2), inner(range(min = 1)))]
    pub ids: Vec<i64>,
}

impl ImageSelector {
    /// The newest image of `family`.
    pub fn newest(family: ImageFamily) -> Self {
        Self { family, version: None, selector: BTreeMap::new(), ids: Vec::new() }
    }

    /// Whether it asks for more than a family, so that nodes should follow the image that it finds.
    pub fn is_pinned(&self) -> bool {
        self.version.as_ref().is_some_and(|version| !version.is_empty())
            || !self.selector.is_empty()
            || !self.ids.is_empty()
    }
}

/// The operating system of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImageFamily {
    /// Talos Linux.
    Talos,
    /// Ubuntu.
    Ubuntu,
    /// Debian.
    Debian,
    /// Any other.
    Custom,
}

impl ImageFamily {
    /// The spelling in a class.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Talos => "talos",
            Self::Ubuntu => "ubuntu",
            Self::Debian => "debian",
            Self::Custom => "custom",
        }
    }
}

/// Finds resources of the Hetzner project by name, by labels, or by both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.name) || (has(self.labels) && size(self.labels) > 0)",
    "message": "give a name or labels",
}]))]
pub struct ResourceSelector {
    /// The exact name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Labels that it must all have.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl ResourceSelector {
    /// Whether it finds a resource with this name and these labels. An empty selector finds none.
    pub fn matches(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        *self != Self::default()
            && self.name.as_ref().is_none_or(|wanted| wanted == name)
            && self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}
