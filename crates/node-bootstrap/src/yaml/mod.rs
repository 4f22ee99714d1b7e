//! YAML that is edited without being interpreted.
//!
//! cloud-init reads YAML 1.1, and Talos reads a scalar by the type of its field. So `0644`, `1.10`
//! and `no` mean different things to them and to any typed reader here, and are kept as written.

mod read;
mod write;

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use indexmap::IndexMap;
use serde_json::Value;

pub(crate) use self::read::{read_all, read_one};
pub(crate) use self::write::write;
use crate::error::{Field, REMOVE, Result};

#[derive(Clone, PartialEq)]
pub(crate) enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Map),
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Map(IndexMap<Scalar, Node>);

/// Two are equal if their text is.
#[derive(Clone)]
pub(crate) struct Scalar {
    text: String,
    style: Style,
}

#[derive(Clone, PartialEq)]
enum Style {
    /// Without quotes: its reader decides what it is.
    Plain,
    Text,
    /// With one of YAML's own tags, such as `binary`.
    Tagged(String),
}

impl Node {
    fn is_null(&self) -> bool {
        matches!(self, Self::Scalar(Scalar { text, style: Style::Plain })
            if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }

    pub(crate) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Scalar(scalar) if !self.is_null() => Some(&scalar.text),
            _ => None,
        }
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    /// For a setting that takes a list, or one value in place of a list.
    pub(crate) fn one_or_many(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }
}

/// To every method, a null is the same as no entry.
impl Map {
    pub(crate) fn of(object: Value) -> Self {
        if let Node::Map(map) = object.into() { map } else { Self::default() }
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        self.0.iter().filter(|(_, node)| !node.is_null()).map(|(key, node)| (&*key.text, node))
    }

    pub(crate) fn get(&self, path: &[&str]) -> Option<&Node> {
        let (key, parents) = path.split_last()?;
        let parent = parents.iter().try_fold(self, |map, key| map.0.get(*key)?.as_map())?;
        parent.0.get(*key).filter(|node| !node.is_null())
    }

    pub(crate) fn text(&self, path: &[&str]) -> Option<&str> {
        self.get(path)?.as_text()
    }

    pub(crate) fn items(&self, path: &[&str]) -> &[Node] {
        if let Some(Node::List(items)) = self.get(path) { items } else { &[] }
    }

    /// The mapping under `key`, if there is one.
    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        if let Node::Map(map) = self.0.get_mut(key)? { Some(map) } else { None }
    }

    /// The mappings in the list under `key`.
    pub(crate) fn maps_in(&mut self, key: &str) -> impl Iterator<Item = &mut Self> + use<'_> {
        let items = if let Some(Node::List(items)) = self.0.get_mut(key) {
            &mut items[..]
        } else {
            &mut []
        };
        items.iter_mut().filter_map(|item| if let Node::Map(map) = item { Some(map) } else { None })
    }

    /// Returns what was there.
    pub(crate) fn set(&mut self, key: &str, value: Value) -> Option<Node> {
        self.0.insert(Scalar::text(key), value.into()).filter(|node| !node.is_null())
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Node> {
        self.0.shift_remove(key).filter(|node| !node.is_null())
    }

    /// The mapping at `path`, which is made if need be.
    pub(crate) fn map(&mut self, path: &[&str], field: Field) -> Result<&mut Self> {
        path.iter().try_fold(self, |map, key| {
            match map.or_insert(key, Node::Map(Self::default())) {
                Node::Map(inner) => Ok(inner),
                _ => Err(field.invalid(format_args!("{key} must be a mapping"))),
            }
        })
    }

    /// The list under `key`, which is made if need be.
    pub(crate) fn list(&mut self, key: &str, field: Field) -> Result<&mut Vec<Node>> {
        match self.or_insert(key, Node::List(Vec::new())) {
            Node::List(items) => Ok(items),
            _ => Err(field.invalid(format_args!("{key} must be a list"))),
        }
    }

    fn or_insert(&mut self, key: &str, empty: Node) -> &mut Node {
        let node = self.0.entry(Scalar::text(key)).or_insert_with(|| Value::Null.into());
        if node.is_null() {
            *node = empty;
        }
        node
    }

    /// Takes in what the user wrote in `field`. Their items follow ours, and no value replaces one.
    pub(crate) fn merge(&mut self, theirs: Self, field: Field) -> Result<()> {
        self.merge_within("", theirs, field)
    }

    fn merge_within(&mut self, parents: &str, theirs: Self, field: Field) -> Result<()> {
        for (key, theirs) in theirs.0 {
            let Some(ours) = self.0.get_mut(&key) else {
                self.0.insert(key, theirs);
                continue;
            };
            let path = format!("{parents}{}", key.text);
            match (ours, theirs) {
                (ours, theirs) if theirs.is_null() || *ours == theirs => {}
                (Node::Map(ours), Node::Map(theirs)) => {
                    ours.merge_within(&format!("{path}."), theirs, field)?;
                }
                (Node::List(ours), Node::List(theirs)) => ours.extend(theirs),
                (Node::Map(_), _) => return Err(field.clash(path, "make it a mapping")),
                (Node::List(_), _) => return Err(field.clash(path, "make it a list")),
                (Node::Scalar(_), _) => return Err(field.clash(path, REMOVE)),
            }
        }
        Ok(())
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self::Scalar(Scalar { text, style: Style::Text }),
            Value::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Value::Object(entries) => {
                let entry = |(key, value): (String, Value)| (Scalar::text(&key), value.into());
                Self::Map(Map(entries.into_iter().map(entry).collect()))
            }
            other => Self::Scalar(Scalar { text: other.to_string(), style: Style::Plain }),
        }
    }
}

impl Scalar {
    fn text(text: &str) -> Self {
        Self { text: text.to_owned(), style: Style::Text }
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl Borrow<str> for Scalar {
    fn borrow(&self) -> &str {
        &self.text
    }
}
