//! The API reference, as Markdown.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde_json::Value;

use super::crd::{Crd, Field, items, text};

const INTRODUCTION: &str = "\
# API reference

All kinds are cluster-scoped, and `kubectl get karpenter` lists them together. `kubectl explain` shows the
same descriptions. In a path, `[]` stands for each item of a list and `{}` for each value of a map. A quantity is an
integer or a string such as `500m` or `2Gi`. A duration is made of whole hours, minutes and seconds, such as `1h30m`.
";

/// Each bound, and the words around its number.
const BOUNDS: [(&str, &str, &str); 7] = [
    ("minimum", "at least ", ""),
    ("maximum", "at most ", ""),
    ("minLength", "length at least ", ""),
    ("maxLength", "length at most ", ""),
    ("minItems", "", " or more items"),
    ("maxItems", "at most ", " items"),
    ("maxProperties", "at most ", " entries"),
];

pub(super) fn render(crds: &[Crd]) -> Result<String, fmt::Error> {
    let mut page = format!("{INTRODUCTION}\n");
    for crd in crds {
        writeln!(page, "- [{}](#{})", crd.kind(), crd.kind().to_lowercase())?;
    }
    for crd in crds {
        let fields = crd.fields();
        let Some((root, fields)) = fields.split_first() else { continue };
        writeln!(page, "\n## {}\n\n{}\n", crd.kind(), text(&root.schema["description"]))?;
        write!(page, "API version: `{}/{}`.", crd.group(), text(&crd.version()["name"]))?;
        for name in items(&crd.names()["shortNames"]) {
            write!(page, " Short name: `{}`.", text(name))?;
        }
        page.push('\n');
        write_fields(&mut page, crd.kind(), fields)?;
        write_rules(&mut page, crd.kind(), fields)?;
        write_patterns(&mut page, crd.kind(), fields)?;
    }
    Ok(page)
}

fn write_fields(page: &mut String, kind: &str, fields: &[Field]) -> fmt::Result {
    writeln!(
        page,
        "\n### {kind} fields\n\n| Field | Type | Constraints | Description |\n| --- | --- | --- | --- |"
    )?;
    // Items and values are described in the row of their list or map.
    for field in fields.iter().filter(|field| !field.path.ends_with([']', '}'])) {
        let mut constraints = Vec::new();
        match field.schema.get("default") {
            Some(default) => constraints.push(format!("default {}", code(default))),
            None if field.required => constraints.push("required".to_owned()),
            None => {}
        }
        constraints.extend(limits(field.schema));
        for inner in [&field.schema["items"], &field.schema["additionalProperties"]] {
            constraints.extend(limits(inner).iter().map(|limit| format!("each {limit}")));
        }
        let (type_name, description) =
            (type_name(field.schema), text(&field.schema["description"]));
        writeln!(
            page,
            "| {} | {type_name} | {} | {description} |",
            name(field),
            constraints.join("; ")
        )?;
    }
    Ok(())
}

fn write_rules(page: &mut String, kind: &str, fields: &[Field]) -> fmt::Result {
    if fields.iter().all(|field| field.rules().next().is_none()) {
        return Ok(());
    }
    writeln!(
        page,
        "\n### {kind} rules\n\n| Field | Message when the rule is broken |\n| --- | --- |"
    )?;
    for field in fields {
        for rule in field.rules() {
            writeln!(page, "| {} | {} |", name(field), rule.message)?;
        }
    }
    Ok(())
}

fn write_patterns(page: &mut String, kind: &str, fields: &[Field]) -> fmt::Result {
    let mut names_by_pattern = BTreeMap::<&str, Vec<String>>::new();
    for field in fields.iter().filter(|field| field.schema["type"] != "array") {
        if let Some(pattern) = field.schema["pattern"].as_str() {
            names_by_pattern.entry(pattern).or_default().push(name(field));
        }
    }
    writeln!(page, "\n### {kind} patterns\n\n| Fields | Must match |\n| --- | --- |")?;
    for (pattern, names) in names_by_pattern {
        writeln!(page, "| {} | `{}` |", names.join(", "), pattern.replace('|', r"\|"))?;
    }
    Ok(())
}

fn name(field: &Field) -> String {
    format!("`{}`", field.path.split_once('.').map_or("", |(_kind, rest)| rest))
}

fn code(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("`{value}`"), |string| format!("`{string}`"))
}

fn type_name(schema: &Value) -> String {
    if let Some(item) = schema.get("items") {
        format!("list of {}", type_name(item))
    } else if let Some(value) = schema.get("additionalProperties") {
        format!("map of {}", type_name(value))
    } else if schema["x-kubernetes-int-or-string"] == true {
        "quantity".to_owned()
    } else if schema["format"] == "date-time" {
        "time".to_owned()
    } else {
        text(&schema["type"]).to_owned()
    }
}

fn limits(schema: &Value) -> Vec<String> {
    let mut limits = Vec::new();
    if let Some(values) = schema["enum"].as_array() {
        limits.push(format!("one of {}", values.iter().map(code).collect::<Vec<_>>().join(", ")));
    }
    for (keyword, before, after) in BOUNDS {
        let applies = !keyword.ends_with("Length") || schema["type"] == "string";
        limits.extend(
            schema.get(keyword).filter(|_| applies).map(|bound| format!("{before}{bound}{after}")),
        );
    }
    if schema["x-kubernetes-list-type"] == "set" {
        limits.push("no repeats".to_owned());
    }
    limits
}
