use std::borrow::Cow;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::core::{ApiResource, DynamicObject, DynamicResourceScope, ObjectMeta};
use serde::de::{
    Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess,
    Visitor,
};
use serde_json::{Map, Value};

/// Far more than any kind needs, and less than where serde_json would refuse the whole answer.
const MOST_NESTING: usize = 64;

/// An object of any kind as JSON, without its managed fields. Any JSON will do, so one bad object
/// spoils no list and stalls no watch.
///
/// kube's own guard fails on bad metadata, and has all of a watch compiled again for each kind.
#[derive(Clone, Debug)]
pub struct Raw {
    /// Its name, namespace, UID, version and time of deletion.
    metadata: ObjectMeta,
    /// Text takes a tenth of the memory of a tree.
    json: String,
}

/// An object that does not fit its type. The parser's message is not kept, as it may quote a secret.
#[derive(Clone, Debug)]
pub struct Unreadable {
    /// Its name, namespace, UID, version and time of deletion.
    pub metadata: ObjectMeta,
    /// The path of the first field that is wrong.
    pub field: String,
}

impl Raw {
    pub(super) fn new(json: &Value) -> Self {
        let text = |key| json["metadata"][key].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: text("name"),
            namespace: text("namespace"),
            uid: text("uid"),
            resource_version: text("resourceVersion"),
            deletion_timestamp: text("deletionTimestamp").and_then(|it| it.parse().ok()).map(Time),
            ..ObjectMeta::default()
        };
        Self { metadata, json: json.to_string() }
    }

    /// The object as a `K`.
    pub fn read<K: DeserializeOwned>(self) -> Result<K, Box<Unreadable>> {
        serde_json::from_str(&self.json).or_else(|_| {
            let corrected = self.json().to_string();
            serde_json::from_str(&corrected).map_err(|error| {
                Box::new(Unreadable {
                    metadata: self.metadata,
                    field: field_at(&corrected, error.column()),
                })
            })
        })
    }

    /// Its JSON, in which the last days of the year 9999 have been brought forward to readable ones.
    pub fn json(&self) -> Value {
        let mut json = serde_json::from_str(&self.json).unwrap_or_default();
        bring_forward(&mut json);
        json
    }
}

/// The path of the value at which reading one line of `json` has stopped. Keeping track of paths
/// while reading would have each kind compiled twice, so the text is cut off there and read again.
#[cold]
fn field_at(json: &str, column: usize) -> String {
    let read = json.get(..json.floor_char_boundary(column)).unwrap_or_default();
    let rest_of_literal =
        read.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "+-.".contains(c));
    let cut = if rest_of_literal.len() < read.len() {
        rest_of_literal
    } else {
        read.strip_suffix(['"', '}', ']', '{', '[']).unwrap_or(read)
    };
    // No value or key begins with this, so the second reading stops there too.
    let spoilt = format!("{cut}?");
    let again = serde_path_to_error::deserialize::<_, Value>(
        &mut serde_json::Deserializer::from_str(&spoilt),
    );
    again.err().map_or_default(|error| error.path().to_string().trim_end_matches(".?").to_owned())
}

/// Kubernetes accepts times up to the end of 9999, which people write for "never", but jiff stops
/// a day short of that.
fn bring_forward(value: &mut Value) {
    match value {
        Value::String(text) if text.starts_with("9999-12-3") => {
            text.replace_range(.."9999-12-3".len(), "9999-01-3");
        }
        Value::Array(items) => items.iter_mut().for_each(bring_forward),
        Value::Object(fields) => fields.values_mut().for_each(bring_forward),
        _ => {}
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Lean { depth: 0, is_metadata: false }.deserialize(deserializer).map(|json| Self::new(&json))
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(type_: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(type_)
    }

    fn group(type_: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(type_)
    }

    fn version(type_: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(type_)
    }

    fn plural(type_: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(type_)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Reads any JSON, passing over managed fields and whatever is nested too deeply.
#[derive(Clone, Copy)]
struct Lean {
    depth: usize,
    is_metadata: bool,
}

impl<'de> DeserializeSeed<'de> for Lean {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MOST_NESTING {
            return IgnoredAny::deserialize(deserializer).map(|_| Value::Null);
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_they_are {
    ($($method:ident: $type:ty),+) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })+
    };
}

impl<'de> Visitor<'de> for Lean {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    as_they_are!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let inner = Self { depth: self.depth + 1, is_metadata: false };
        std::iter::from_fn(|| items.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            if self.is_metadata && key == "managedFields" {
                entries.next_value::<IgnoredAny>()?;
                continue;
            }
            let is_metadata = self.depth == 0 && key == "metadata";
            fields
                .insert(key, entries.next_value_seed(Self { depth: self.depth + 1, is_metadata })?);
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use kube::ResourceExt;
    use kube::core::WatchEvent;

    use super::*;

    fn pod(metadata: &str, rest: &str) -> Raw {
        let object = format!(r#"{{"metadata": {{"name": "a", {metadata}}}, {rest}}}"#);
        let line = format!(r#"{{"type": "ADDED", "object": {object}}}"#);
        let WatchEvent::Added(pod) = serde_json::from_str(&line).unwrap() else { panic!() };
        pod
    }

    #[test]
    fn no_nesting_and_no_managed_field_keeps_an_object_from_being_read() {
        let deep = format!("{}1{}", r#"{"f:a":"#.repeat(5000), "}".repeat(5000));
        let managed = format!(r#""managedFields": [{{"time": "soon", "fieldsV1": {deep}}}]"#);
        let labels = r#""labels": {"managedFields": "stays"}"#;
        let read = pod(&format!("{managed}, {labels}"), &format!(r#""new": {deep}"#))
            .read::<Pod>()
            .unwrap();
        assert_eq!(read.metadata.managed_fields, None);
        assert_eq!(read.labels()["managedFields"], "stays");
    }

    #[test]
    fn the_end_of_time_is_read_as_a_little_earlier() {
        let read = pod(r#""uid": "1""#, r#""status": {"startTime": "9999-12-31T23:59:59Z"}"#);
        let time = read.read::<Pod>().unwrap().status.unwrap().start_time.unwrap();
        assert_eq!(time.0.to_string(), "9999-01-31T23:59:59Z");
    }

    #[test]
    fn an_object_that_does_not_fit_keeps_its_name_and_version_and_names_the_field() {
        let version = r#""resourceVersion": "7""#;
        for (metadata, rest, field) in [
            (version, r#""spec": {"containers": [{"name": 1}]}"#, "spec.containers[0].name"),
            (&*format!(r#"{version}, "labels": []"#), r#""spec": {}"#, "metadata.labels"),
            (version, r#""spec": {"hostNetwork": "ä", "z": 1}"#, "spec.hostNetwork"),
            (version, r#""spec": {"priority": -1.5e3}"#, "spec.priority"),
            (version, r#""spec": {"nodeName": true}"#, "spec.nodeName"),
            (version, r#""spec": {"nodeName": {"a": 1}}"#, "spec.nodeName"),
            (version, r#""spec": {"volumes": [{"name": "a"}, 5]}"#, "spec.volumes[1]"),
            (version, r#""status": {"startTime": "soon", "z": 1}"#, "status.startTime"),
            (version, r#""status": {"startTime": "soon"}"#, "status.startTime"),
        ] {
            let read = pod(metadata, rest);
            assert_eq!((&*read.name_any(), read.resource_version().as_deref()), ("a", Some("7")));
            assert_eq!(read.read::<Pod>().unwrap_err().field, field);
        }
    }
}
