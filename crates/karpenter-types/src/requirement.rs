//! Requirements on the labels of a node.

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{read, schema};

/// Limits the values that one label of a node may have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeRequirement {
    /// The key of the label.
    #[schemars(length(max = 316), pattern(schema::LABEL_KEY))]
    pub key: String,
    /// How the label is compared with `values`.
    pub operator: Operator,
    /// A set for `In` and `NotIn`; one integer for `Gt`, `Lt`, `Gte` and `Lte`; otherwise nothing.
    #[serde(default, deserialize_with = "read::or_default", skip_serializing_if = "Vec::is_empty")]
    // String limits do nothing on a list, but Karpenter's schema has them there.
    #[schemars(transform = schema::atomic, extend("maxLength" = 63, "pattern" = schema::LABEL_VALUE))]
    pub values: Vec<String>,
    /// How many different values of this label the instance types left to a claim must offer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 50), transform = without_format)]
    pub min_values: Option<u32>,
}

/// How a requirement compares a label with its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
    /// The label is an integer above the value.
    Gt,
    /// The label is an integer below the value.
    Lt,
    /// The label is an integer not below the value.
    Gte,
    /// The label is an integer not above the value.
    Lte,
}

impl Operator {
    /// The spelling in the Kubernetes API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::In => "In",
            Self::NotIn => "NotIn",
            Self::Exists => "Exists",
            Self::DoesNotExist => "DoesNotExist",
            Self::Gt => "Gt",
            Self::Lt => "Lt",
            Self::Gte => "Gte",
            Self::Lte => "Lte",
        }
    }
}

fn without_format(schema: &mut Schema) {
    schema.remove("format");
}

pub(crate) fn validate_in_pool(list: &mut Schema) {
    validate(list, true);
    validate_min_values(list);
}

pub(crate) fn validate_in_claim(list: &mut Schema) {
    validate(list, false);
    validate_min_values(list);
}

/// An overlay chooses nothing, so its requirements have no `minValues`.
pub(crate) fn validate_in_overlay(list: &mut Schema) {
    validate(list, false);
    schema::add_rule(
        list,
        "self.all(r, r.operator != 'NotIn' || (has(r.values) && size(r.values) > 0))",
        "the operator NotIn needs at least one value",
    );
    if let Some(Value::Object(fields)) = list.pointer_mut("/items/properties") {
        fields.remove("minValues");
    }
}

fn validate_min_values(list: &mut Schema) {
    schema::add_rule(
        list,
        "self.all(r, r.operator != 'In' || !has(r.minValues) || (has(r.values) && r.minValues <= size(r.values)))",
        "minValues is above the number of values given to In; lower it or add values",
    );
}

fn validate(list: &mut Schema, in_pool: bool) {
    schema::atomic(list);
    list.insert("maxItems".into(), 100.into());
    schema::add_rule(
        list,
        "self.all(r, r.operator != 'In' || (has(r.values) && size(r.values) > 0))",
        "the operator In needs at least one value",
    );
    schema::add_rule(
        list,
        "self.all(r, !(r.operator in ['Gt', 'Lt', 'Gte', 'Lte']) \
         || (has(r.values) && size(r.values) == 1 && int(r.values[0]) >= 0))",
        "the operators Gt, Lt, Gte and Lte need exactly one value, an integer of 0 or more",
    );
    let key = list.pointer_mut("/items/properties/key");
    if let Some(key) = key.and_then(|key| <&mut Schema>::try_from(key).ok()) {
        for (rule, message) in schema::label_key_rules("self", in_pool) {
            schema::add_rule(key, &rule, message);
        }
    }
}
