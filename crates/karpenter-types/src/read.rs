//! Deserialisers that make an object read the way the API server treats it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads `null`, which is what a YAML key with no value is, like an absent field.
pub(crate) fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// The API server accepts times that do not exist, such as one with the offset `+99:99`. Reading
/// those as absent keeps one odd field from hiding a whole object.
pub(crate) fn if_readable<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    Ok(T::deserialize(Value::deserialize(deserializer)?).ok())
}

/// Leaves out a condition whose time cannot be read (see [`if_readable`]); its owner sets it again.
pub(crate) fn conditions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Condition>, D::Error> {
    let entries: Vec<Value> = or_default(deserializer)?;
    Ok(entries.into_iter().filter_map(|entry| Condition::deserialize(entry).ok()).collect())
}
