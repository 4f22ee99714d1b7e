//! Checks a pool or a class against its CRD, as the API server would.

use std::sync::LazyLock;

use cloud_provider::convert::InvalidField;
use jiff::civil::DateTime;
use kube_cel::ErrorKind;
use serde_json::{Value, json};

static CRDS: LazyLock<Value> = LazyLock::new(|| json!(hcloud_provider::crds()));

/// Why the API server would refuse to create `object` with its `spec`. An object of a kind that is
/// not one of our CRDs passes.
pub fn validate(object: &Value) -> Result<(), InvalidField> {
    let mut crds = CRDS.as_array().into_iter().flatten();
    let Some(crd) = crds.find(|crd| crd["spec"]["names"]["kind"] == object["kind"]) else {
        return Ok(());
    };
    let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    if object["spec"]["replicas"].as_i64() > Some(i32::MAX.into()) {
        return Err(InvalidField::new("spec.replicas", "the scale subresource holds only 32 bits"));
    }
    object.get("spec").map_or(Ok(()), |spec| check("spec", schema, &mut spec.clone()))
}

/// Also fills in the defaults, which the rules of the levels above may rely on.
fn check(path: &str, schema: &Value, value: &mut Value) -> Result<(), InvalidField> {
    if let Value::Object(fields) = value {
        let known = schema["properties"].as_object();
        fields.retain(|key, value| {
            !value.is_null() && known.is_none_or(|known| known.contains_key(key))
        });
        for (key, default) in
            known.into_iter().flatten().filter_map(|(key, it)| Some((key, it.get("default")?)))
        {
            fields.entry(key).or_insert_with(|| default.clone());
        }
    }
    if let Some(problem) = breach(schema, value) {
        return Err(InvalidField::new(path, problem));
    }
    for (index, item) in value.as_array_mut().into_iter().flatten().enumerate() {
        check(&format!("{path}[{index}]"), &schema["items"], item)?;
    }
    for (key, field) in value.as_object_mut().into_iter().flatten() {
        let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
        check(&format!("{path}.{key}"), schema, field)?;
    }
    check_rules(schema, value).map_err(|problem| InvalidField::new(path, problem))
}

/// The value is never quoted, as it may be user data.
fn breach(schema: &Value, value: &Value) -> Option<String> {
    let (type_, size) = match value {
        Value::String(text) => ("string", Some(("Length", "characters", text.chars().count()))),
        Value::Array(items) => ("array", Some(("Items", "items", items.len()))),
        Value::Object(fields) => ("object", Some(("Properties", "entries", fields.len()))),
        Value::Number(number) if !number.is_f64() => ("integer", None),
        Value::Bool(_) => ("boolean", None),
        Value::Number(_) | Value::Null => ("number", None),
    };
    if schema["x-kubernetes-int-or-string"] == true && !["integer", "string"].contains(&type_) {
        return Some("write a whole number, or put it in quotes".to_owned());
    }
    if let Some(wanted) = schema["type"].as_str().filter(|wanted| *wanted != type_) {
        return Some(format!("it must be of the type {wanted}"));
    }
    let has_format = |format: &&str| match *format {
        "int32" => value.as_i64().is_some_and(|it| i32::try_from(it).is_ok()),
        "int64" => value.is_i64(),
        // The API server is lax about what follows the seconds.
        "date-time" => {
            value.as_str().and_then(|it| it.get(..19)?.parse::<DateTime>().ok()).is_some()
        }
        _ => true,
    };
    if let Some(format) = schema["format"].as_str().filter(|it| !has_format(it)) {
        return Some(format!("it is not a valid {format}"));
    }
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        let allowed: Vec<_> = allowed.iter().filter_map(Value::as_str).collect();
        return Some(format!("use one of {}", allowed.join(", ")));
    }
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(key) = required.find(|key| value.get(key).is_none()) {
        return Some(format!("{key} is missing"));
    }
    let (keyword, unit, amount) = match size {
        Some((keyword, unit, size)) => {
            (keyword, unit, u32::try_from(size).unwrap_or(u32::MAX).into())
        }
        None => ("imum", "", value.as_f64().unwrap_or_default()),
    };
    for (end, words, sign) in [("min", "least", -1.0), ("max", "most", 1.0)] {
        if let Some(bound) =
            schema[format!("{end}{keyword}")].as_f64().filter(|it| (amount - it) * sign > 0.0)
        {
            return Some(format!("the {words} is {bound} {unit}").trim_end().to_owned());
        }
    }
    let items = value.as_array().filter(|_| schema["x-kubernetes-list-type"] == "set");
    if items.is_some_and(|items| items.iter().enumerate().any(|(n, it)| items[..n].contains(it))) {
        return Some("it has an item twice".to_owned());
    }
    let (text, pattern) = value.as_str().zip(schema["pattern"].as_str())?;
    let is_refused = regex::Regex::new(pattern).is_ok_and(|pattern| !pattern.is_match(text));
    let meaning = schema["description"].as_str().map_or_default(|it| format!(". {it}"));
    is_refused.then(|| format!("it must match {pattern}{meaning}"))
}

/// One level at a time, since compiling a rule takes longer than most plans.
fn check_rules(schema: &Value, value: &Value) -> Result<(), String> {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    let rules: Vec<_> =
        rules.filter(|it| it["rule"].as_str().is_some_and(|it| !it.contains("oldSelf"))).collect();
    if rules.is_empty() {
        return Ok(());
    }
    let mut level = outline(schema);
    level["x-kubernetes-validations"] = json!(rules);
    let errors = kube_cel::validate(&level, value, None).err();
    let mut broken = errors.into_iter().flat_map(kube_cel::ValidationErrors::into_vec);
    // The other kinds are limits of the library, and no fault of the object.
    let kinds = [ErrorKind::ValidationFailure, ErrorKind::EvaluationError];
    broken.find(|it| kinds.contains(&it.kind)).map_or(Ok(()), |it| Err(it.message))
}

/// `schema` with only what tells a map's keys from an object's fields, whose names a rule sees escaped.
fn outline(schema: &Value) -> Value {
    let part = |(key, it): (&String, &Value)| {
        let kept = match key.as_str() {
            "type" => it.clone(),
            "items" | "additionalProperties" => outline(it),
            "properties" => it.as_object()?.iter().map(|(name, it)| (name, outline(it))).collect(),
            _ => return None,
        };
        Some((key.clone(), kept))
    };
    schema.as_object().into_iter().flatten().filter_map(part).collect()
}
