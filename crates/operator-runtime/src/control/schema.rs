use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::{Api, Client, ResourceExt};

use crate::metrics::CRD_OUTDATED;

const NAMED: usize = 3;

/// How the cluster's copy of `ours` falls short of it, if it does, in words and as a metric.
///
/// Helm never upgrades a CRD, and the API server silently drops the fields that its copy lacks.
pub async fn check_crd(
    client: Client,
    ours: &CustomResourceDefinition,
) -> kube::Result<Option<String>> {
    let name = ours.name_any();
    let installed = Api::<CustomResourceDefinition>::all(client).get_opt(&name).await?;
    let problem = match installed.map(|installed| missing(ours, &installed)).as_deref() {
        None => Some(format!("the CRD {name} is not installed")),
        Some([]) => None,
        Some(missing) => {
            let (named, rest) = missing.split_at(missing.len().min(NAMED));
            let rest =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            Some(format!("the CRD {name} is older than ours, and lacks {}{rest}", named.join(", ")))
        }
    };
    CRD_OUTDATED.set(&[&name], problem.is_some().into());
    Ok(problem)
}

fn missing(ours: &CustomResourceDefinition, installed: &CustomResourceDefinition) -> Vec<String> {
    let mut found = Vec::new();
    for version in &ours.spec.versions {
        let theirs = installed.spec.versions.iter().find(|it| it.name == version.name && it.served);
        let schemas =
            [Some(version), theirs].map(|it| it?.schema.as_ref()?.open_api_v3_schema.as_ref());
        match schemas {
            [Some(ours), Some(theirs)] => compare("", ours, theirs, &mut found),
            _ => found.push(format!("the version {}", version.name)),
        }
    }
    found
}

fn compare(path: &str, ours: &JSONSchemaProps, theirs: &JSONSchemaProps, found: &mut Vec<String>) {
    if let Some(allowed) = &theirs.enum_ {
        let refused = ours.enum_.iter().flatten().filter(|value| !allowed.contains(value));
        found.extend(refused.map(|value| format!("{path}={}", value.0)));
    }
    for (name, ours) in ours.properties.iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match theirs.properties.as_ref().and_then(|all| all.get(name)) {
            Some(theirs) => compare(&path, ours, theirs, found),
            None => found.push(path),
        }
    }
    if let (
        Some(JSONSchemaPropsOrArray::Schema(ours)),
        Some(JSONSchemaPropsOrArray::Schema(theirs)),
    ) = (&ours.items, &theirs.items)
    {
        compare(&format!("{path}[]"), ours, theirs, found);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_what_the_installed_copy_lacks_counts() {
        let crd = |version, spec: Value| -> CustomResourceDefinition {
            let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": spec}}}});
            let versions = json!([{"name": version, "served": true, "schema": schema}]);
            serde_json::from_value(json!({"spec": {"versions": versions}})).unwrap()
        };
        let old = json!({"os": {"enum": ["a"]}, "disks": {"items": {"properties": {}}}});
        let new =
            json!({"os": {"enum": ["a", "b"]}, "disks": {"items": {"properties": {"size": {}}}}});
        let (beta, old, new) = (crd("v1beta1", new.clone()), crd("v1", old), crd("v1", new));
        assert_eq!(missing(&new, &old), ["spec.disks[].size", "spec.os=\"b\""]);
        assert_eq!(missing(&old, &new), [""; 0]);
        assert_eq!(missing(&new, &beta), ["the version v1"]);
    }
}
