//! Schema fragments that several fields share. Patterns and bounds must stay equal to Karpenter's,
//! which `cargo xtask vendor-core-crds` checks.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

pub(crate) const LABEL_KEY: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*(\/))?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$";
pub(crate) const LABEL_VALUE: &str = r"^(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?$";
const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";
const CONDITION_TYPE: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
const CONDITION_REASON: &str = r"[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?";

/// Adds a CEL rule after those that `schema` already has.
pub(crate) fn add_rule(schema: &mut Schema, rule: &str, message: &str) {
    let rules = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([]));
    if let Value::Array(rules) = rules {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

/// A schemars transform that adds one CEL rule.
pub(crate) fn rule(rule: &'static str, message: &'static str) -> impl FnMut(&mut Schema) {
    move |schema| add_rule(schema, rule, message)
}

/// Makes a merge replace the whole list.
pub(crate) fn atomic(list: &mut Schema) {
    list.insert("x-kubernetes-list-type".into(), "atomic".into());
}

/// The label keys that a user may not choose, as (CEL condition on `key`, message). The pool label
/// is forbidden in a pool only: every claim that a pool makes has it.
pub(crate) fn label_key_rules(key: &str, in_pool: bool) -> Vec<(String, &'static str)> {
    let mut rules = vec![
        (
            format!(
                "!{key}.matches('^[^/]*karpenter[.]sh(/|$)') \
                 || {key} == 'karpenter.sh/capacity-type' || {key} == 'karpenter.sh/nodepool'"
            ),
            "keys under karpenter.sh are reserved, apart from karpenter.sh/capacity-type; use a domain of your own",
        ),
        (
            format!("{key} != 'kubernetes.io/hostname'"),
            "kubernetes.io/hostname is only known once a node exists; remove it",
        ),
    ];
    if in_pool {
        rules.push((
            format!("{key} != 'karpenter.sh/nodepool'"),
            "karpenter.sh/nodepool is always the name of the pool; remove it",
        ));
    }
    rules
}

pub(crate) fn resource_list(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {
            "pattern": QUANTITY,
            "x-kubernetes-int-or-string": true,
        },
    })
}

pub(crate) fn time(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "format": "date-time"})
}

/// The schema of a list of conditions in which each has a reason and a message.
pub fn pool_conditions(_: &mut SchemaGenerator) -> Schema {
    conditions(
        json!({"minLength": 1, "pattern": format!("^{CONDITION_REASON}$")}),
        &["lastTransitionTime", "message", "reason", "status", "type"],
    )
}

/// Unlike a pool's, a claim's conditions may lack a reason and a message.
pub(crate) fn claim_conditions(_: &mut SchemaGenerator) -> Schema {
    conditions(
        json!({"pattern": format!("^({CONDITION_REASON}|)$")}),
        &["lastTransitionTime", "status", "type"],
    )
}

fn conditions(mut reason: Value, required: &[&str]) -> Schema {
    reason["description"] = "The cause of the status, as one CamelCase word.".into();
    reason["type"] = "string".into();
    reason["maxLength"] = 1024.into();
    json_schema!({
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {
            "type": "object",
            "required": required,
            "properties": {
                "type": {
                    "description": "What the condition is about.",
                    "type": "string", "maxLength": 316, "pattern": CONDITION_TYPE,
                },
                "status": {
                    "description": "Whether the condition holds.",
                    "type": "string", "enum": ["True", "False", "Unknown"],
                },
                "reason": reason,
                "message": {
                    "description": "The cause of the status, for people.",
                    "type": "string", "maxLength": crate::conditions::MAX_MESSAGE_LENGTH,
                },
                "lastTransitionTime": {
                    "description": "When `status` took its present value.",
                    "type": "string", "format": "date-time",
                },
                "observedGeneration": {
                    "description": "The `metadata.generation` that was judged.",
                    "type": "integer", "format": "int64", "minimum": 0,
                },
            },
        },
    })
}
