//! The finished CustomResourceDefinitions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;

use crate::{CapacityBuffer, NodeClaim, NodeOverlay, NodePool};

/// The CRDs of NodePool and NodeClaim, ready to install.
///
/// Use these rather than the derived `crd()`, under which the API server would store a `null`
/// instead of dropping or defaulting it.
pub fn crds() -> Vec<CustomResourceDefinition> {
    finished_crds(vec![NodePool::crd(), NodeClaim::crd()])
}

/// The same for NodeOverlay and CapacityBuffer, which only the feature gates of those names need.
pub fn gated_crds() -> Vec<CustomResourceDefinition> {
    finished_crds(vec![NodeOverlay::crd(), CapacityBuffer::crd()])
}

/// Derived CRDs with the same corrections, for the node classes of other providers.
pub fn finished_crds(mut crds: Vec<CustomResourceDefinition>) -> Vec<CustomResourceDefinition> {
    crds.iter_mut()
        .flat_map(|crd| &mut crd.spec.versions)
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
        .for_each(finish);
    crds
}

fn finish(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(finish);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        finish(item);
    }
    // The derive strips the types from an `anyOf`, so a quantity gets them here.
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties
        && value.x_kubernetes_int_or_string == Some(true)
    {
        let of_type = |name: &str| JSONSchemaProps {
            type_: Some(name.to_owned()),
            ..JSONSchemaProps::default()
        };
        value.any_of = Some(vec![of_type("integer"), of_type("string")]);
    }
}
