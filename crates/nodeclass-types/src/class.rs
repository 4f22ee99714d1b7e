//! The root of the resource. It is written out because kube's derive cannot make `spec` optional.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::{ClusterResourceScope, Metadata, Resource};
use schemars::JsonSchema;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use crate::{HCloudNodeClassSpec, HCloudNodeClassStatus, names};

/// How servers are created on Hetzner Cloud: where, from which image, in which network, and how they join.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
pub struct HCloudNodeClass {
    /// The name, labels and so on.
    #[schemars(skip)]
    pub metadata: ObjectMeta,
    /// The settings of new servers. A class without them is accepted, but cannot be used.
    pub spec: Option<HCloudNodeClassSpec>,
    /// Whether what the class names exists in the Hetzner project.
    pub status: Option<HCloudNodeClassStatus>,
}

impl HCloudNodeClass {
    /// A class with this name and no status.
    pub fn new(name: &str, spec: HCloudNodeClassSpec) -> Self {
        let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
        Self { metadata, spec: Some(spec), status: None }
    }
}

impl Resource for HCloudNodeClass {
    const API_VERSION: &'static str = "karpenter.hetzner.cloud/v1";
    const GROUP: &'static str = names::GROUP;
    const KIND: &'static str = names::KIND;
    const VERSION: &'static str = "v1";
    const URL_PATH_SEGMENT: &'static str = "hcloudnodeclasses";
    type Scope = ClusterResourceScope;
}

impl Metadata for HCloudNodeClass {
    type Ty = ObjectMeta;

    fn metadata(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn metadata_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Serialize for HCloudNodeClass {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("apiVersion", Self::API_VERSION)?;
        object.serialize_entry("kind", Self::KIND)?;
        object.serialize_entry("metadata", &self.metadata)?;
        if let Some(spec) = &self.spec {
            object.serialize_entry("spec", spec)?;
        }
        if let Some(status) = &self.status {
            object.serialize_entry("status", status)?;
        }
        object.end()
    }
}

// Annotations are left out: `kubectl apply` keeps a copy of the spec in one, user data included.
impl fmt::Debug for HCloudNodeClass {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct(Self::KIND)
            .field("name", &self.metadata.name)
            .field("generation", &self.metadata.generation)
            .field("spec", &self.spec)
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn debug_output_hides_user_data_in_the_spec_and_in_kubectls_copy() {
        let spec = json!({
            "locations": ["hel1"], "networkID": 1, "imageSelector": {"family": "talos"}, "userData": "s3cret",
        });
        let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": spec.to_string()});
        let class = HCloudNodeClass::deserialize(
            json!({"metadata": {"annotations": applied}, "spec": spec}),
        )
        .unwrap();

        let printed = format!("{class:#?}");
        assert!(printed.contains("hel1") && !printed.contains("s3cret"), "{printed}");
        assert_eq!(class.spec.unwrap().user_data.unwrap().expose(), "s3cret");
    }
}
