//! Kubernetes objects from files or a cluster, each cut down to what planning reads.

mod keys;
mod kind;
mod stream;
mod trim;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cloud_provider::convert::InvalidField;
use scheduling_requirements::SmolStr;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::keys::closest;
pub(crate) use self::kind::Kind;
pub(crate) use self::stream::parse_yaml;
pub(crate) use self::trim::shareable;
use crate::text::Warnings;
use crate::{InputError, input};

/// The label that tells one rollout of a Deployment from another.
pub(crate) const TEMPLATE_HASH: &str = "pod-template-hash";

/// Ten times a dump of a large cluster. What is kept of a pod takes about a kilobyte.
const MAX_OBJECTS: usize = 500_000;
const MAX_KEPT_MEBIBYTES: usize = 256;

/// With these, a kustomization's folder is not what it would apply.
const KUSTOMIZE_EDITS: [&str; 9] = [
    "components",
    "helmCharts",
    "namePrefix",
    "nameSuffix",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
    "replicas",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id {
    pub kind: Kind,
    /// Empty for a kind that has none.
    pub namespace: SmolStr,
    pub name: SmolStr,
}

#[derive(Clone)]
pub(crate) struct Object {
    pub id: Id,
    /// False if it has only a `generateName`.
    pub is_named: bool,
    /// Whether the namespace in its id is only the default.
    pub lacks_namespace: bool,
    /// Nearest first, as far as the object itself shows them.
    pub owners: Vec<Id>,
    /// A file, or the cluster.
    source: Arc<str>,
    document: usize,
    json: Arc<str>,
}

/// What has been read so far.
#[derive(Default)]
struct Found {
    objects: Vec<Object>,
    file: Arc<str>,
    document: usize,
    is_in_folder: bool,
    kept_bytes: usize,
    /// Also those of kinds that do not matter.
    seen: usize,
    /// The files that have something other than Kubernetes objects.
    strays: Vec<Arc<str>>,
    /// The kinds that have a pod template, but that we do not know.
    uncounted: BTreeSet<String>,
}

/// The objects of the kinds that matter in these files and folders, in their order.
pub(crate) fn read(paths: &[PathBuf], warnings: &mut Warnings) -> Result<Vec<Object>, InputError> {
    let mut found = Found::default();
    for path in paths {
        found.is_in_folder = path.is_dir();
        let files = if found.is_in_folder { input::files_in(path)? } else { vec![path.clone()] };
        let before = found.seen;
        files.iter().try_for_each(|file| found.read(file))?;
        if found.seen == before {
            warnings.note("found no object, so check the export, in", path.display());
        }
    }
    if found.seen == 0 {
        let names: Vec<_> = paths.iter().map(|file| file.display().to_string()).collect();
        return Err(InputError::new(
            names.join(", "),
            "there is no object in it: did the export fail?",
        ));
    }
    found.strays.dedup();
    warnings.list("passed over what is no Kubernetes object in", &found.strays);
    warnings.list("cannot count the pods of these kinds", &found.uncounted);
    Ok(found.objects)
}

impl Found {
    fn read(&mut self, file: &Path) -> Result<(), InputError> {
        (self.file, self.document) = (file.display().to_string().into(), 0);
        let text = input::open(file, input::MAX_FILE_MEBIBYTES)?;
        stream::read(text, self).map_err(|problem| InputError::new(file.display(), problem))
    }

    fn add(&mut self, mut value: Value) -> Result<(), String> {
        let (kind, document) = (value["kind"].as_str().unwrap_or_default(), self.document);
        let is_list = kind == "List" || (kind.ends_with("List") && value["items"].is_array());
        if is_list || value.is_array() {
            let items = if is_list { value["items"].take() } else { value };
            let items = if let Value::Array(items) = items { items } else { Vec::new() };
            return items.into_iter().try_for_each(|item| self.add(item));
        }
        let name = Path::new(&*self.file).file_stem();
        let is_kustomization =
            kind == "Kustomization" || name.is_some_and(|it| it == "kustomization");
        if self.is_in_folder
            && is_kustomization
            && let Some(edit) = kustomize_edit(&value)
        {
            return Err(format!(
                "its {edit} would be missed: pipe the output of `kubectl kustomize` to `plan -f -`"
            ));
        }
        let Some(api_version) = value["apiVersion"].as_str().filter(|_| !kind.is_empty()) else {
            let has_half = value.get("spec").is_some()
                && (value.get("apiVersion").is_some() || !kind.is_empty());
            if self.is_in_folder && !has_half {
                self.strays.extend((!is_kustomization).then(|| Arc::clone(&self.file)));
                return Ok(());
            }
            let fix = if value.to_string().contains('\u{a0}') {
                "replace its no-break spaces, which copying from a web page leaves"
            } else {
                "it needs apiVersion and kind"
            };
            return Err(format!("document {document}: not a Kubernetes object: {fix}"));
        };
        self.seen += 1;
        let Some(kind) =
            Kind::of(api_version, kind).map_err(|it| format!("document {document}: {it}"))?
        else {
            if value.pointer("/spec/template/spec/containers").is_some() {
                self.uncounted.insert(kind.to_owned());
            }
            return Ok(());
        };
        trim::drop_bulk(kind, &mut value);
        let object = Object { document, ..Object::new(kind, &value, Arc::clone(&self.file)) };
        self.kept_bytes += object.json.len();
        self.objects.push(object);
        if self.objects.len() > MAX_OBJECTS || self.kept_bytes > MAX_KEPT_MEBIBYTES << 20 {
            return Err(format!(
                "this makes over {MAX_OBJECTS} objects or {MAX_KEPT_MEBIBYTES} MiB that matter: plan fewer at a time"
            ));
        }
        Ok(())
    }
}

/// For a setting, in which no key may be unknown.
pub(crate) fn parse_strictly<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    let (parsed, unknown) = keys::parse(value);
    let Some(keys::Unknown { path, meant }) = unknown.first() else { return parsed };
    let hint = meant.map_or("remove it".to_owned(), |meant| format!("did you mean {meant}?"));
    Err(format!("{path} is not a field: {hint}"))
}

/// What makes a kustomization differ from the files in its folder.
fn kustomize_edit(value: &Value) -> Option<&'static str> {
    let is_elsewhere = |path: &str| {
        path.starts_with('/') || ["..", ":", "github.com"].iter().any(|it| path.contains(it))
    };
    let reaches_out = |field: &&str| {
        value[field].as_array().into_iter().flatten().filter_map(Value::as_str).any(is_elsewhere)
    };
    let edit = KUSTOMIZE_EDITS.into_iter().find(|field| value.get(field).is_some());
    edit.or_else(|| ["resources", "bases"].into_iter().find(reaches_out))
}

impl Object {
    pub(crate) fn new(kind: Kind, value: &Value, source: Arc<str>) -> Self {
        let text = |key: &str| value["metadata"][key].as_str().filter(|text| !text.is_empty());
        let namespace =
            if kind.is_namespaced() { text("namespace").unwrap_or("default") } else { "" };
        let id = |kind, name: &str| Id { kind, namespace: namespace.into(), name: name.into() };
        let references = value["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let owners = references.filter_map(|owner| {
            let kind = Kind::of(owner["apiVersion"].as_str()?, owner["kind"].as_str()?).ok()??;
            Some(id(kind, owner["name"].as_str()?))
        });
        let mut owners: Vec<_> = owners.collect();
        // A Deployment names each of its ReplicaSets after itself and this hash.
        if let Some(hash) = value["metadata"]["labels"][TEMPLATE_HASH].as_str()
            && let Some(set) = owners.iter().find(|owner| owner.kind == Kind::ReplicaSet)
            && let Some(name) = set.name.strip_suffix(hash).and_then(|it| it.strip_suffix('-'))
        {
            owners.push(id(Kind::Deployment, name));
        }
        Self {
            id: id(kind, text("name").or(text("generateName")).unwrap_or_default()),
            is_named: text("name").is_some(),
            lacks_namespace: kind.is_namespaced() && text("namespace").is_none(),
            owners,
            source,
            document: 0,
            json: value.to_string().into(),
        }
    }

    /// Puts it in `namespace` if it names none.
    pub(crate) fn default_to(&mut self, namespace: &str) {
        for id in self.owners.iter_mut().chain([&mut self.id]).filter(|_| self.lacks_namespace) {
            id.namespace = namespace.into();
        }
    }

    /// A copy with the same id.
    pub(crate) fn edited(&self, edit: impl FnOnce(&mut Value)) -> Self {
        let mut value = self.value();
        edit(&mut value);
        Self { json: value.to_string().into(), ..self.clone() }
    }

    /// Whether it is of the same document as `other`, as the items of a list are.
    pub(crate) fn is_beside(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.document == other.document
    }

    /// Whether a change to its template replaces its pods.
    pub(crate) fn rolls_out(&self) -> bool {
        let spec = &self.value()["spec"];
        matches!(self.id.kind, Kind::Deployment | Kind::StatefulSet)
            && spec["paused"] != true
            && spec["updateStrategy"]["type"] != "OnDelete"
    }

    /// Whether it has come from an API server.
    pub(crate) fn is_stored(&self) -> bool {
        self.value()["metadata"]["uid"].is_string()
    }

    pub(crate) fn json(&self) -> &str {
        &self.json
    }

    pub(crate) fn value(&self) -> Value {
        // We wrote it, from a value that is not nested too deeply to be read.
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// For what an API server has written. Unknown keys are those of a newer release.
    pub(crate) fn stored<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        keys::parse(&self.value()).0.map_err(|problem| self.error(problem))
    }

    /// For what a person may have written. A key that is probably misspelt is an error.
    pub(crate) fn parse<T: DeserializeOwned>(
        &self,
        warnings: &mut Warnings,
    ) -> Result<T, InputError> {
        let (parsed, unknown) = keys::parse(&self.value());
        if let Some((path, meant)) = unknown.iter().find_map(|it| Some((&it.path, it.meant?))) {
            return Err(self.error(format_args!("{path} is not a field: did you mean {meant}?")));
        }
        let parsed = parsed.map_err(|problem| self.error(problem))?;
        if self.id.name.is_empty() {
            return Err(self.error("metadata.name is missing"));
        }
        for keys::Unknown { path, .. } in unknown {
            warnings.note(
                "ignored unknown fields, so check their indentation",
                format!("{path} in {} {}", self.id.kind, self.id.name),
            );
        }
        Ok(parsed)
    }

    pub(crate) fn error(&self, problem: impl fmt::Display) -> InputError {
        let Self { id: Id { kind, name, .. }, source, document, .. } = self;
        let name = if name.is_empty() { &format!("in document {document}") } else { name.as_str() };
        InputError::new(format_args!("{source}: {kind} {name}"), problem)
    }

    pub(crate) fn invalid(&self, error: &InvalidField) -> InputError {
        self.error(error)
    }
}
