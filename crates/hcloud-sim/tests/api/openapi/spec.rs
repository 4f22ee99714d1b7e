//! Hetzner's OpenAPI document as a judge of exchanges.

use hcloud_sim::Exchange;
use serde_json::{Value, json};

pub(super) struct Spec(Value);

impl Spec {
    pub(super) fn load() -> Self {
        let Ok(path) = std::env::var("HCLOUD_OPENAPI") else {
            panic!("set HCLOUD_OPENAPI to a copy of https://docs.hetzner.cloud/cloud.spec.json")
        };
        let mut spec: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        adjust(&mut spec["paths"]);

        // The schema says strings, but the text beside it also allows ids, as integers.
        let create = &mut spec["paths"]["/servers"]["post"]["requestBody"];
        let keys = &mut create["content"]["application/json"]["schema"]["properties"]["ssh_keys"];
        assert!(keys["description"].as_str().unwrap().contains("`integer`"));
        keys["items"]["type"] = json!(["string", "integer"]);
        Self(spec)
    }

    /// The path template and the operation that an exchange belongs to.
    pub(super) fn operation(&self, exchange: &Exchange) -> Option<(String, &Value)> {
        let segments = exchange.path.split('/');
        let segments = segments.map(|text| if text.parse::<u64>().is_ok() { "{id}" } else { text });
        let template = segments.collect::<Vec<_>>().join("/");
        let operation = self.0["paths"][&template].get(exchange.method.to_lowercase())?;
        Some((template, operation))
    }

    pub(super) fn check_request(&self, exchange: &Exchange) -> Result<(), String> {
        let (_, operation) = self.operation(exchange).ok_or("no such operation")?;
        let mut schema = json!({"properties": {}, "additionalProperties": false});
        let mut required = Vec::new();
        let parameters = operation["parameters"].as_array().into_iter().flatten();
        for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
            let name = parameter["name"].as_str().unwrap();
            schema["properties"][name] = parameter["schema"].clone();
            required.extend((parameter["required"] == true).then_some(name));
        }
        schema["required"] = json!(required);
        validate(&schema, &typed_query(&exchange.query, &schema["properties"]))?;
        check_body(&operation["requestBody"], exchange.request.as_ref())
    }

    pub(super) fn check_answer(&self, exchange: &Exchange) -> Result<(), String> {
        let status = exchange.status.ok_or("no answer")?;
        let response = match self.operation(exchange) {
            Some((_, operation)) if status < 400 => operation["responses"].get(status.to_string()),
            Some((_, operation)) => operation["responses"].get(format!("{}xx", status / 100)),
            None => {
                self.0["paths"]["/servers"]["get"]["responses"].get(format!("{}xx", status / 100))
            }
        };
        check_body(response.ok_or("undocumented status")?, exchange.response.as_ref())
    }
}

/// Forbids undocumented fields, and applies the API's changes since July 2026: images and server
/// types lost `deprecated`, and images gained `deprecation`.
fn adjust(node: &mut Value) {
    match node {
        Value::Array(items) => items.iter_mut().for_each(adjust),
        Value::Object(fields) => fields.values_mut().for_each(adjust),
        _ => {}
    }
    let Some(properties) = node.get_mut("properties").and_then(Value::as_object_mut) else {
        return;
    };
    if properties.remove("deprecated").is_some() {
        properties.entry("deprecation").or_insert(json!({"type": ["object", "null"]}));
        node["required"].as_array_mut().unwrap().retain(|name| name != "deprecated");
    }
    node.as_object_mut().unwrap().entry("additionalProperties").or_insert(false.into());
}

/// The query as an object, each text read as the type that its parameter declares.
fn typed_query(query: &[(String, String)], parameters: &Value) -> Value {
    let mut object = json!({});
    for (name, text) in query {
        let schema = &parameters[name];
        let value = match schema.get("items").unwrap_or(schema)["type"].as_str() {
            Some("string") => json!(text),
            _ => serde_json::from_str(text).unwrap_or(json!(text)),
        };
        match &mut object[name] {
            Value::Array(values) => values.push(value),
            slot if schema["type"] == "array" => *slot = json!([value]),
            slot => *slot = value,
        }
    }
    object
}

fn check_body(declared: &Value, body: Option<&Value>) -> Result<(), String> {
    match (declared["content"]["application/json"].get("schema"), body) {
        (Some(schema), Some(body)) => validate(schema, body),
        (None, None) => Ok(()),
        (Some(_), None) => Err("the body is missing".into()),
        (None, Some(_)) => Err("there should be no body".into()),
    }
}

fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    let validator = jsonschema::validator_for(schema).unwrap();
    validator.validate(value).map_err(|error| format!("{}: {error}", error.instance_path()))
}
