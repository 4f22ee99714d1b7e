//! Writes [`Node`]s in ASCII, with each scalar on one line, so that YAML 1.1 and 1.2 read the same.

use std::fmt::{self, Display, Formatter, Write};

use super::{Map, Node, Scalar, Style};

/// Words that some reader takes for something other than text.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub(crate) fn write(map: &Map) -> String {
    fmt::from_fn(|out| write_map(out, map, 0)).to_string()
}

/// The cursor is where the first key goes.
fn write_map(out: &mut Formatter, map: &Map, indent: usize) -> fmt::Result {
    if map.0.is_empty() {
        return out.write_str("{}\n");
    }
    for (position, (key, value)) in map.0.iter().enumerate() {
        write!(out, "{:1$}{key}:", "", if position == 0 { 0 } else { indent })?;
        match value {
            Node::Map(inner) if !inner.0.is_empty() => write!(out, "\n{:1$}", "", indent + 2)?,
            Node::List(items) if !items.is_empty() => write!(out, "\n{:1$}", "", indent + 2)?,
            _ => out.write_char(' ')?,
        }
        write_node(out, value, indent + 2)?;
    }
    Ok(())
}

fn write_node(out: &mut Formatter, node: &Node, indent: usize) -> fmt::Result {
    match node {
        Node::Scalar(scalar) => writeln!(out, "{scalar}"),
        Node::Map(map) => write_map(out, map, indent),
        Node::List(items) if items.is_empty() => out.write_str("[]\n"),
        Node::List(items) => items.iter().enumerate().try_for_each(|(position, item)| {
            write!(out, "{:1$}- ", "", if position == 0 { 0 } else { indent })?;
            write_node(out, item, indent + 2)
        }),
    }
}

impl Display for Scalar {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let text = &self.text;
        let is_of =
            |marks: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        let is_bare = match &self.style {
            // What is not such a word is text to every reader, with or without quotes.
            Style::Plain => {
                is_of("_.+-:~/")
                    && (text == "~" || text.contains(|c: char| c.is_ascii_alphanumeric()))
                    && !text.ends_with(':')
            }
            Style::Text => {
                is_of("_.-/")
                    && text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
                    && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
            }
            Style::Tagged(tag) => write!(out, "!!{tag} ").map(|()| false)?,
        };
        if is_bare {
            return out.write_str(text);
        }
        out.write_char('"')?;
        for character in text.chars() {
            match character {
                '"' | '\\' => write!(out, "\\{character}"),
                '\n' => out.write_str("\\n"),
                ' '..='~' => out.write_char(character),
                '\0'..='\u{ffff}' => write!(out, "\\u{:04x}", u32::from(character)),
                _ => write!(out, "\\U{:08x}", u32::from(character)),
            }?;
        }
        out.write_char('"')
    }
}
