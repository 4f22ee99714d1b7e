//! Reads a value into its type, and notices the keys that the type does not have.

use std::cell::{Cell, RefCell};

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{
    DeserializeOwned, Deserializer, Expected, IntoDeserializer, MapAccess, Unexpected, Visitor,
};
use serde_json::{Error, Map, Value};

/// The one of `known` that `word` is probably a slip for.
pub(crate) fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.get(..word.floor_char_boundary(100))?.to_lowercase();
    let distances =
        known.into_iter().map(|it| (strsim::osa_distance(&word, &it.to_lowercase()), it));
    distances.filter(|(distance, it)| *distance <= (it.len() / 4).min(2)).min().map(|(_, it)| it)
}

/// A key that a type does not have.
pub(super) struct Unknown {
    pub path: String,
    /// The key that was probably meant.
    pub meant: Option<&'static str>,
}

/// The value or what is wrong with it, and the unknown keys that were met on the way.
pub(super) fn parse<T: DeserializeOwned>(value: &Value) -> (Result<T, String>, Vec<Unknown>) {
    let notes = Notes { place: Cell::new(value), unknown: RefCell::default() };
    let path = |place| path_to(value, place).unwrap_or_default().trim_start_matches('.').to_owned();
    let parsed = T::deserialize(Checked { value, notes: &notes });
    let parsed = parsed.map_err(|error| explain(&path(notes.place.get()), &error.to_string()));
    let unknown = notes.unknown.into_inner().into_iter();
    (parsed, unknown.map(|(place, meant)| Unknown { path: path(place), meant }).collect())
}

/// The field and what is wrong with it. serde would also quote a text, which may be a secret.
fn explain(path: &str, problem: &str) -> String {
    let Some((found, expected)) =
        problem.strip_prefix("invalid type: ").and_then(|it| it.rsplit_once(", expected "))
    else {
        return if path.is_empty() { problem.to_owned() } else { format!("{path}: {problem}") };
    };
    let found = found.split([' ', '`']).next().unwrap_or_default();
    let fix = match (found, expected) {
        ("integer" | "floating" | "boolean", "a string") => "put it in quotes".to_owned(),
        (_, "i32" | "i64" | "u32") => "write a whole number, without quotes".to_owned(),
        ("map", "a sequence") => "write a list, with a dash before each item".to_owned(),
        ("sequence", _) => "it cannot be a list".to_owned(),
        _ => format!("expected {expected}"),
    };
    format!("{path}: {fix}")
}

/// Few keys are unknown or wrong, so their paths are looked up afterwards.
fn path_to(value: &Value, place: &Value) -> Option<String> {
    match value {
        _ if std::ptr::eq(value, place) => Some(String::new()),
        Value::Object(fields) => {
            fields.iter().find_map(|(key, it)| Some(format!(".{key}{}", path_to(it, place)?)))
        }
        Value::Array(items) => {
            items.iter().zip(0..).find_map(|(it, n)| Some(format!("[{n}]{}", path_to(it, place)?)))
        }
        _ => None,
    }
}

struct Notes<'de> {
    /// What is being read. `serde_path_to_error` would add megabytes of code for Kubernetes' types.
    place: Cell<&'de Value>,
    /// The value under each unknown key, and the key that was probably meant.
    unknown: RefCell<Vec<(&'de Value, Option<&'static str>)>>,
}

#[derive(Clone, Copy)]
struct Checked<'a, 'de> {
    value: &'de Value,
    notes: &'a Notes<'de>,
}

impl<'de> Checked<'_, 'de> {
    /// Ends a list or a map, which is where a missing field is noticed.
    fn end<T>(self) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || {
            self.notes.place.set(self.value);
            None
        })
    }

    fn entries(self, fields: &'de Map<String, Value>) -> impl MapAccess<'de, Error = Error> {
        let entries = fields.iter().map(move |(key, value)| (key.as_str(), Self { value, ..self }));
        MapDeserializer::new(entries.chain(self.end()))
    }

    fn note_unknown(self, fields: &'de Map<String, Value>, known: &'static [&'static str]) {
        let absent = || known.iter().copied().filter(|name| !fields.contains_key(*name));
        // Some types leave out the first two, and people keep their anchors under the last.
        let is_unknown = |key: &str| {
            !known.contains(&key)
                && !["apiVersion", "kind"].contains(&key)
                && !key.starts_with("x-")
        };
        let mut noted = self.notes.unknown.borrow_mut();
        let room = MOST_UNKNOWN.saturating_sub(noted.len());
        let unknown = fields.iter().filter(|(key, _)| is_unknown(key)).take(room);
        noted.extend(unknown.map(|(key, value)| (value, closest(key, absent()))));
    }
}

impl<'de> IntoDeserializer<'de, Error> for Checked<'_, 'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self.notes.place.set(self.value);
        self
    }
}

/// More would only take time.
const MOST_UNKNOWN: usize = 20;

impl<'de> Deserializer<'de> for Checked<'_, 'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let checked = |value| Self { value, ..self };
        match self.value {
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.iter().map(checked).chain(self.end())))
            }
            Value::Object(fields) => visitor.visit_map(self.entries(fields)),
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // serde would take a list for the fields in their order.
        let Some(fields) = self.value.as_object() else {
            return Err(mismatch(self.value, &visitor));
        };
        self.note_unknown(fields, known);
        visitor.visit_map(self.entries(fields))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.value.deserialize_enum(name, known, visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map identifier ignored_any
    }
}

fn mismatch(value: &Value, expected: &dyn Expected) -> Error {
    let found = if value.is_array() { Unexpected::Seq } else { Unexpected::Other("scalar") };
    serde::de::Error::invalid_type(found, expected)
}
