//! Cluster API's CRDs: stand-ins that accept any field, or the real ones from a folder.

use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use super::{ApiVersion, BOOTSTRAP, CORE, INFRASTRUCTURE};

const KINDS: [(&str, &str); 9] = [
    (CORE, "Cluster"),
    (CORE, "Machine"),
    (CORE, "MachineDeployment"),
    (BOOTSTRAP, "KubeadmConfig"),
    (BOOTSTRAP, "KubeadmConfigTemplate"),
    (INFRASTRUCTURE, "HCloudMachine"),
    (INFRASTRUCTURE, "HCloudMachineTemplate"),
    (INFRASTRUCTURE, "OpenStackMachine"),
    (INFRASTRUCTURE, "OpenStackMachineTemplate"),
];

/// Each serves one version, as there is no conversion webhook.
pub(super) fn all(
    version: ApiVersion,
    folder: Option<&Path>,
) -> Result<Vec<CustomResourceDefinition>> {
    let one = |(group, kind): (&str, &str)| {
        let (version, plural) = (version.of(group), format!("{}s", kind.to_lowercase()));
        let mut crd: Value = match folder {
            Some(folder) => {
                let file = folder.join(format!("{group}_{plural}.yaml"));
                let text = std::fs::read_to_string(&file)
                    .with_context(|| format!("cannot read {}", file.display()))?;
                serde_saphyr::from_str(&text)?
            }
            None => json!({
                "metadata": {"name": format!("{plural}.{group}")},
                "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [{
                    "name": version,
                    "served": true,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }]},
            }),
        };
        let versions = crd["spec"]["versions"].as_array_mut().context("a CRD has no versions")?;
        versions.retain(|it| it["name"] == version);
        versions.first_mut().context("a CRD lacks the version")?["storage"] = true.into();
        Ok(serde_json::from_value(crd)?)
    };
    KINDS.into_iter().map(one).collect()
}
