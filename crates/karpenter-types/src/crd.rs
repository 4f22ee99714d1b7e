//! The finished CustomResourceDefinitions.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;

use crate::{NodeClaim, NodePool};

/// The CRDs of NodePool and NodeClaim, ready to install.
///
/// Use these rather than the derived `crd()`, under which the API server would store a `null`
/// instead of dropping or defaulting it.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![NodePool::crd(), NodeClaim::crd()];
    crds.iter_mut()
        .flat_map(|crd| &mut crd.spec.versions)
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
        .for_each(forbid_null);
    crds
}

fn forbid_null(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(forbid_null);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        forbid_null(item);
    }
}
