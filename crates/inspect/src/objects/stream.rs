//! Reads a stream of YAML or JSON one object at a time, so that a dump of a cluster is never held whole.

use std::cell::RefCell;
use std::fmt;
use std::io::{self, BufReader, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::{DuplicateKeyPolicy, Options};

use super::Found;
use crate::input::MAX_FILE_MEBIBYTES;

/// Ten times what etcd stores.
const MAX_OBJECT_MEBIBYTES: usize = 16;
/// What a value counts as, apart from its text.
const VALUE_BYTES: usize = 32;
const MAX_DEPTH: usize = 64;
/// Without aliases, no file comes near this.
const MAX_GROWTH: usize = 50;
/// A file is JSON if this much of it is.
const HEAD_BYTES: u64 = 1 << 20;

/// The parser gives a stream's documents no way to share state with their reader or their caller.
#[derive(Default)]
struct Progress {
    found: Found,
    object: Size,
    file: Size,
    /// What we have refused, which the parser would call a syntax error.
    refusal: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    read: usize,
    /// In memory, with aliases expanded.
    expanded: usize,
}

thread_local!(static PROGRESS: RefCell<Progress> = RefCell::default());

/// Adds the objects in `text` to `found`. An error says what is wrong, and quotes nothing.
pub(super) fn read(text: impl Read, found: &mut Found) -> Result<(), String> {
    PROGRESS.set(Progress { found: std::mem::take(found), ..Progress::default() });
    let outcome = read_documents(Metered(text));
    let progress = PROGRESS.take();
    *found = progress.found;
    progress.refusal.map_or(outcome, Err)
}

/// JSON is YAML too, but its own parser is much faster, and takes objects one after another as `jq` prints them.
fn read_documents(mut text: impl Read) -> Result<(), String> {
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(|error| error.to_string())?;
    let mut values = serde_json::Deserializer::from_slice(&head).into_iter::<IgnoredAny>();
    let is_cut = head.len() as u64 == HEAD_BYTES;
    let is_json = values.all(|value| value.map_or_else(|error| is_cut && error.is_eof(), |_| true));
    let mut text = BufReader::with_capacity(1 << 16, head.chain(text));
    if is_json && !head.trim_ascii().is_empty() {
        let mut documents = serde_json::Deserializer::from_reader(text).into_iter();
        let outcome = documents.try_for_each(|it| it.map(|Document| ()));
        return outcome.map_err(|error| format!("not valid JSON: {error}"));
    }
    let mut documents = serde_saphyr::read_with_options(&mut text, options());
    // No snippet: the lines around a mistake may belong to a Secret.
    let outcome = documents.try_for_each(|it| it.map(|Document| ()));
    outcome.map_err(|error| format!("not valid YAML: {}", error.without_snippet()))
}

/// One small document, such as a flag's value.
pub(crate) fn parse_yaml(text: &str) -> Result<Value, String> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::Error };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| format!("not valid YAML: {}", error.without_snippet()))
}

fn options() -> Options {
    serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        emit_comments: false,
        // The size of the file bounds what is lifted here. The limits on aliases stay.
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_depth: MAX_DEPTH,
            max_total_scalar_bytes: usize::try_from(MAX_FILE_MEBIBYTES << 20).unwrap_or(usize::MAX),
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn refuse(problem: String) -> String {
    PROGRESS.with_borrow_mut(|progress| progress.refusal.get_or_insert(problem).clone())
}

fn charge(more: Size) -> Result<(), String> {
    let (object, file) = PROGRESS.with_borrow_mut(|Progress { object, file, .. }| {
        for size in [&mut *object, &mut *file] {
            size.read += more.read;
            size.expanded += more.expanded;
        }
        (*object, *file)
    });
    if object.read.max(object.expanded) > MAX_OBJECT_MEBIBYTES << 20 {
        Err(refuse(format!(
            "one object, with any aliases expanded, is larger than {MAX_OBJECT_MEBIBYTES} MiB"
        )))
    } else if file.expanded > MAX_GROWTH.saturating_mul(file.read + (1 << 20)) {
        Err(refuse(format!("its aliases make it over {MAX_GROWTH} times as large")))
    } else {
        Ok(())
    }
}

fn expand<E: de::Error>(bytes: usize) -> Result<(), E> {
    charge(Size { read: 0, expanded: bytes }).map_err(E::custom)
}

struct Metered<R>(R);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer).inspect_err(|error| drop(refuse(error.to_string())))?;
        charge(Size { read: count, expanded: 0 }).map_err(io::Error::other).map(|()| count)
    }
}

fn hand_over<E: de::Error>(value: Value) -> Result<(), E> {
    let added = PROGRESS.with_borrow_mut(|progress| {
        progress.object = Size::default();
        progress.found.add(value)
    });
    added.map_err(|problem| E::custom(refuse(problem)))
}

struct Document;

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        PROGRESS.with_borrow_mut(|progress| progress.found.document += 1);
        hand_over(Node::Top.deserialize(deserializer)?).map(|()| Self)
    }
}

/// Where a value is, which decides whether its items are objects of their own.
#[derive(Clone, Copy)]
enum Node<'a> {
    Top,
    /// Under a document's `items`, with those of its fields that came before.
    Items(&'a Map<String, Value>),
    Inner,
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        expand(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("plain data")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64);

    /// kubectl takes `3.0` for a whole number too.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.to_string().parse::<i64>().map_or_else(|_| number.into(), Value::from))
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        expand(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(mut item) = items.next_element_seed(Node::Inner)? {
            // The API's own lists, such as a PodList, name their items' kind only once.
            if let (Self::Items(list), Some(fields)) = (self, item.as_object_mut())
                && let Some(kind) =
                    list.get("kind").and_then(|it| it.as_str()?.strip_suffix("List"))
                && !kind.is_empty()
            {
                fields.entry("kind").or_insert(kind.into());
                fields.entry("apiVersion").or_insert(list.get("apiVersion").cloned().into());
            }
            match self {
                Self::Top | Self::Items(_) if item["kind"].is_string() => hand_over(item)?,
                // A template leaves these where a block has rendered nothing.
                _ if item.is_null() => {}
                _ => kept.push(item),
            }
        }
        Ok(kept.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let (mut fields, is_top) = (Map::new(), matches!(self, Self::Top));
        while let Some(key) = entries.next_key::<String>()? {
            expand(VALUE_BYTES + key.len())?;
            // Deeper down the last one wins, as it does for Helm.
            if is_top
                && fields.contains_key(&key)
                && ["apiVersion", "kind", "metadata", "spec"].contains(&&*key)
            {
                let document = PROGRESS.with_borrow(|progress| progress.found.document);
                let problem = format!(
                    "document {document} has {key} twice: put a line with --- between two objects"
                );
                return Err(de::Error::custom(refuse(problem)));
            }
            let node = if is_top && key == "items" { Node::Items(&fields) } else { Node::Inner };
            match entries.next_value_seed(node)? {
                Value::Null => fields.remove(&key),
                value => fields.insert(key, value),
            };
        }
        Ok(fields.into())
    }
}
