//! Builds [`Node`]s from a parser's events, with aliases and merge keys resolved.

use std::collections::HashMap;

use granit_parser::{Event, Marker, Parser, ScalarStyle, StrInput};

use super::{Map, Node, Scalar, Style};

/// A Secret holds no more.
const MAX_INPUT_BYTES: usize = 1 << 20;
/// Of text, and of one [`NODE_BYTES`] for each value, counting each copy that an anchor makes.
const MAX_EXPANDED_BYTES: usize = 8 << 20;
const NODE_BYTES: usize = 32;
const MAX_DEPTH: usize = 64;
/// A key may have 1,024 characters as it is written, and an escape has up to ten.
const MAX_KEY_CHARS: usize = 1000;

/// What is wrong, without any value from the text.
type Result<T> = std::result::Result<T, String>;

/// Each document that is not empty.
pub(crate) fn read_all(text: &str) -> Result<Vec<Map>> {
    if text.len() > MAX_INPUT_BYTES {
        return Err(format!("it has {} bytes; the limit is {MAX_INPUT_BYTES}", text.len()));
    }
    let mut reader = Reader {
        parser: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
        place: Marker::default(),
        anchors: HashMap::new(),
        expanded: 0,
        deepest: 0,
    };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            Event::StreamEnd { .. } => return Ok(documents),
            event if event.is_node() => match reader.node(event, 0)? {
                Node::Map(map) => documents.push(map),
                node if node.is_null() => {}
                _ => return Err(reader.problem("write a mapping of keys to values")),
            },
            _ => {}
        }
    }
}

/// An empty text is an empty mapping.
pub(crate) fn read_one(text: &str) -> Result<Map> {
    let mut documents = read_all(text)?;
    if documents.len() > 1 {
        return Err("it has several YAML documents; merge them into one".into());
    }
    Ok(documents.pop().unwrap_or_default())
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    place: Marker,
    anchors: HashMap<usize, Anchored>,
    expanded: usize,
    /// The greatest depth within the node that is being read.
    deepest: usize,
}

struct Anchored {
    node: Node,
    bytes: usize,
    height: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        loop {
            let event = self.parser.next_event().ok_or_else(|| self.problem("it ends too soon"))?;
            let (event, span) = event.map_err(|error| {
                self.place = *error.marker();
                self.problem(&format!("it is not valid YAML: {}", error.info()))
            })?;
            self.place = span.start;
            if !matches!(event, Event::Comment { .. }) {
                return Ok(event);
            }
        }
    }

    fn problem(&self, what: &str) -> String {
        format!("line {}, column {}: {what}", self.place.line(), self.place.col() + 1)
    }

    fn count(&mut self, bytes: usize, depth: usize) -> Result<()> {
        self.expanded += bytes;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.problem(&format!("it nests more than {MAX_DEPTH} levels")));
        }
        if self.expanded > MAX_EXPANDED_BYTES {
            return Err(self.problem("it has too many values, counting each alias in full"));
        }
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node> {
        let (before, deepest) = (self.expanded, std::mem::take(&mut self.deepest));
        self.count(NODE_BYTES + event.scalar().map_or(0, |(text, _)| text.len()), depth)?;
        let anchor = event.anchor_id();
        let tag = match event.tag().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
            None => None,
            Some(Some(name)) if name.chars().all(|c| c.is_ascii_lowercase()) => {
                Some(name.into_owned())
            }
            Some(_) => {
                return Err(
                    self.problem("it has an unknown tag; put a value that starts with ! in quotes")
                );
            }
        };
        let node = match event {
            Event::Scalar { value: text, style, .. } => {
                let untagged = if matches!(style, ScalarStyle::Plain { .. }) {
                    Style::Plain
                } else {
                    Style::Text
                };
                Node::Scalar(Scalar {
                    text: text.into_owned(),
                    style: tag.map_or(untagged, Style::Tagged),
                })
            }
            Event::SequenceStart { .. } => Node::List(self.list(depth + 1)?),
            Event::MappingStart { .. } => Node::Map(self.map(depth + 1)?),
            other => {
                let anchored = other.alias_id().and_then(|id| self.anchors.get(&id));
                let Anchored { node, bytes, height } =
                    anchored.ok_or_else(|| self.problem("an alias is inside its own anchor"))?;
                let (node, bytes, depth) = (node.clone(), *bytes, depth + height);
                self.count(bytes, depth)?;
                node
            }
        };
        if let Some(id) = anchor {
            let (bytes, height) = (self.expanded - before, self.deepest - depth);
            self.count(bytes, depth)?;
            self.anchors.insert(id, Anchored { node: node.clone(), bytes, height });
        }
        self.deepest = self.deepest.max(deepest);
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Vec<Node>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Map> {
        let (mut map, mut inherited) = (Map::default(), Vec::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => break,
                event => match self.node(event, depth)? {
                    Node::Scalar(key) if key.to_string().len() <= MAX_KEY_CHARS => key,
                    _ => return Err(self.problem("a key must be a short text")),
                },
            };
            if map.0.contains_key(&key) {
                return Err(
                    self.problem(&format!("the key {:?} is there twice; keep one", key.text))
                );
            }
            let event = self.next()?;
            match self.node(event, depth)? {
                value if key.text != "<<" || key.style != Style::Plain => {
                    _ = map.0.insert(key, value);
                }
                Node::List(parents) => inherited.extend(parents),
                parent => inherited.push(parent),
            }
        }
        for parent in inherited {
            let Node::Map(parent) = parent else { return Err(self.problem("<< takes mappings")) };
            for (key, value) in parent.0 {
                map.0.entry(key).or_insert(value);
            }
        }
        Ok(map)
    }
}
