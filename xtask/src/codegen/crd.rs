//! A CRD as plain JSON, so that no keyword is lost to a type that does not know it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Crd(pub(crate) Value);

/// One place in a schema.
pub(crate) struct Field<'a> {
    /// Starts with the kind. `[]` stands for a list's items and `{}` for a map's values.
    pub(crate) path: String,
    pub(crate) schema: &'a Value,
    pub(crate) required: bool,
}

/// A CEL rule.
pub(crate) struct Rule<'a> {
    pub(crate) text: &'a str,
    pub(crate) message: &'a str,
}

impl Crd {
    /// Every CRD that the chart installs.
    pub(crate) fn ours() -> Result<Vec<Self>> {
        hcloud_provider::crds().into_iter().map(Self::of).collect()
    }

    pub(crate) fn of(crd: CustomResourceDefinition) -> Result<Self> {
        Ok(Self::new(serde_json::to_value(crd)?))
    }

    pub(crate) fn read(file: &Path) -> Result<Self> {
        let parse = || anyhow::Ok(serde_saphyr::from_str(&fs::read_to_string(file)?)?);
        Ok(Self::new(parse().with_context(|| format!("cannot read {}", file.display()))?))
    }

    fn new(mut document: Value) -> Self {
        tidy(&mut document);
        // The order must not depend on whether a build turns on serde_json's `preserve_order`.
        document.sort_all_objects();
        Self(document)
    }

    pub(crate) fn to_yaml(&self) -> Result<String> {
        Ok(serde_saphyr::to_string(&self.0)?)
    }

    pub(crate) fn names(&self) -> &Value {
        &self.0["spec"]["names"]
    }

    pub(crate) fn kind(&self) -> &str {
        text(&self.names()["kind"])
    }

    pub(crate) fn group(&self) -> &str {
        text(&self.0["spec"]["group"])
    }

    /// The first version; ours have no other.
    pub(crate) fn version(&self) -> &Value {
        &self.0["spec"]["versions"][0]
    }

    pub(crate) fn file_name(&self) -> String {
        format!("{}_{}.yaml", self.group(), text(&self.names()["plural"]))
    }

    /// Every place in the schema, parents first, without the fields that the API server adds to any kind.
    pub(crate) fn fields(&self) -> Vec<Field<'_>> {
        let schema = &self.version()["schema"]["openAPIV3Schema"];
        let mut fields = Vec::new();
        walk(Field { path: self.kind().to_owned(), schema, required: true }, &mut fields);
        let implicit =
            ["apiVersion", "kind", "metadata"].map(|name| format!("{}.{name}", self.kind()));
        fields.retain(|field| !implicit.contains(&field.path));
        fields
    }
}

impl<'a> Field<'a> {
    pub(crate) fn rules(&self) -> impl Iterator<Item = Rule<'a>> + use<'a> {
        items(&self.schema["x-kubernetes-validations"])
            .iter()
            .map(|rule| Rule { text: text(&rule["rule"]), message: text(&rule["message"]) })
    }
}

/// The string, or an empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The list, or an empty one.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn walk<'a>(field: Field<'a>, found: &mut Vec<Field<'a>>) {
    let (path, parent) = (field.path.clone(), field.schema);
    found.push(field);
    for (name, schema) in parent["properties"].as_object().into_iter().flatten() {
        let required = items(&parent["required"]).iter().any(|entry| entry == name);
        walk(Field { path: format!("{path}.{name}"), schema, required }, found);
    }
    for (keyword, suffix) in [("items", "[]"), ("additionalProperties", "{}")] {
        if let Some(schema) = parent.get(keyword) {
            walk(Field { path: format!("{path}{suffix}"), schema, required: false }, found);
        }
    }
}

/// Undoes what the Rust types bring along: line breaks of doc comments, and `1.0` for a bound of 1.
fn tidy(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            if let Some(Value::String(description)) = entries.get_mut("description") {
                *description = description.replace('\n', " ");
            }
            entries.values_mut().for_each(tidy);
        }
        Value::Array(entries) => entries.iter_mut().for_each(tidy),
        Value::Number(number) => {
            if let Some(Ok(whole)) = number.to_string().strip_suffix(".0").map(str::parse) {
                *number = whole;
            }
        }
        _ => {}
    }
}
