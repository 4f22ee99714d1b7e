//! The finished CustomResourceDefinition.

use k8s_openapi::Resource;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::schema::StructuralSchemaRewriter;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::json;

use crate::HCloudNodeClass as Class;

/// The CRD of HCloudNodeClass, ready to install.
#[expect(
    clippy::expect_used,
    clippy::missing_panics_doc,
    reason = "takes no input, and code generation runs it"
)]
pub fn crd() -> CustomResourceDefinition {
    let column = |name, type_, path| json!({"name": name, "type": type_, "jsonPath": path});
    let definition = json!({
        "metadata": {"name": format!("{}.{}", Class::URL_PATH_SEGMENT, Class::GROUP)},
        "spec": {
            "group": Class::GROUP,
            "scope": "Cluster",
            "names": {
                "kind": Class::KIND,
                "singular": Class::KIND.to_lowercase(),
                "plural": Class::URL_PATH_SEGMENT,
                "shortNames": ["hcnc"],
                "categories": ["karpenter"],
            },
            "versions": [{
                "name": Class::VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#),
                    column("Age", "date", ".metadata.creationTimestamp"),
                ],
                "schema": {"openAPIV3Schema": schema()},
            }],
        },
    });
    serde_json::from_value(definition).expect("the definition has the shape of a CRD")
}

fn schema() -> Schema {
    SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(StructuralSchemaRewriter)
        // The API server stores a `null` in a nullable field instead of dropping or defaulting it.
        .with_transform(RecursiveTransform(|schema: &mut Schema| drop(schema.remove("nullable"))))
        .into_generator()
        .into_root_schema_for::<Class>()
}
