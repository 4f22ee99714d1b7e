//! Splits files into Kubernetes objects of any kind.

use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::Options;

use crate::{InputError, input};

/// A file and an object in it, for messages.
#[derive(Clone, Debug)]
pub(crate) struct Place(String);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

pub(super) struct Object {
    pub id: Id,
    /// False if it has only a `generateName`.
    pub is_named: bool,
    pub place: Place,
    value: Value,
}

pub(super) fn read_all(file: &Path, objects: &mut Vec<Object>) -> Result<(), InputError> {
    // No snippet: the lines around a mistake may belong to a Secret.
    let documents = serde_saphyr::from_multiple_with_options::<Value>(
        &input::read(file)?,
        options(),
    )
    .map_err(|error| {
        InputError::new(file.display(), format_args!("not valid YAML: {}", error.without_snippet()))
    })?;
    for (index, document) in documents.into_iter().enumerate() {
        add(file, index + 1, document, objects)?;
    }
    Ok(())
}

fn options() -> Options {
    // The size of the file bounds these already. The limits on depth and on aliases stay.
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn add(
    file: &Path,
    document: usize,
    mut value: Value,
    objects: &mut Vec<Object>,
) -> Result<(), InputError> {
    if value.is_null() {
        return Ok(());
    }
    let malformed = |problem: &str| {
        InputError::new(format_args!("{}: document {document}", file.display()), problem)
    };
    let (Some(api_version), Some(kind)) = (value["apiVersion"].as_str(), value["kind"].as_str())
    else {
        return Err(malformed("not a Kubernetes object: it needs apiVersion and kind"));
    };
    if kind == "List" {
        let items =
            if let Value::Array(items) = value["items"].take() { items } else { Vec::new() };
        return items.into_iter().try_for_each(|item| add(file, document, item, objects));
    }
    let metadata = &value["metadata"];
    let text = |key: &str| metadata[key].as_str().filter(|text| !text.is_empty());
    let id = Id {
        group: group_of(api_version),
        kind: kind.to_owned(),
        namespace: text("namespace").unwrap_or("default").to_owned(),
        name: text("name").or(text("generateName")).unwrap_or_default().to_owned(),
    };
    let name = if id.name.is_empty() { &format!("in document {document}") } else { &id.name };
    let place = Place(format!("{}: {kind} {name}", file.display()));
    objects.push(Object { id, is_named: text("name").is_some(), place, value });
    Ok(())
}

fn group_of(api_version: &str) -> String {
    api_version.split_once('/').map_or("", |(group, _)| group).to_owned()
}

impl Object {
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        let parsed = serde_path_to_error::deserialize(&self.value)
            .map_err(|error| InputError::new(&self.place, error))?;
        if self.id.name.is_empty() {
            return Err(InputError::new(&self.place, "metadata.name is missing"));
        }
        Ok(parsed)
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = Id> {
        let references = self.value["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        references.filter_map(|owner| {
            Some(Id {
                group: group_of(owner["apiVersion"].as_str()?),
                kind: owner["kind"].as_str()?.to_owned(),
                namespace: self.id.namespace.clone(),
                name: owner["name"].as_str()?.to_owned(),
            })
        })
    }
}
