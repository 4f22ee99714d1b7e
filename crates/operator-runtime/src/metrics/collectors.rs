//! Gauges that are worked out at each scrape, so that a series ends when its object does.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::io::{self, Read};
use std::sync::Arc;

use flate2::Compression;
use flate2::bufread::DeflateDecoder;
use flate2::write::DeflateEncoder;
use metrics_exporter_prometheus::formatting::sanitize_label_value;
use parking_lot::Mutex;

use super::Family;

/// How much text is compressed, or sent, at a time.
const PIECE: usize = 16 << 10;

type Collector = Box<dyn Fn(&mut Page) + Send>;

/// The functions that fill a [`Page`], shared by its clones.
#[derive(Clone, Default)]
pub struct Collectors(Arc<Mutex<Vec<Collector>>>);

impl Collectors {
    /// Has `collect` called at every scrape.
    pub fn add(&self, collect: impl Fn(&mut Page) + Send + 'static) {
        self.0.lock().push(Box::new(collect));
    }

    /// What the collectors write, followed by what they leave of the `recorded` series.
    pub(super) fn render_with(&self, recorded: &str) -> impl Iterator<Item = Vec<u8>> + use<> {
        let mut page = Page::default();
        self.0.lock().iter().for_each(|collect| collect(&mut page));
        let Page { mut text, ended } = page;
        let goes_on = |line: &&str| !line.split(['{', ',', '}']).any(|it| ended.contains(it));
        text.recent.extend(recorded.split_inclusive('\n').filter(goes_on));
        text.into_pieces()
    }
}

impl fmt::Debug for Collectors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Collectors")
    }
}

/// One scrape.
#[derive(Debug, Default)]
pub struct Page {
    text: Text,
    /// Each as `name="value"`.
    ended: HashSet<String>,
}

impl Page {
    /// Opens `family`, which a page may have only once.
    pub fn gauge<'a>(&'a mut self, family: &'a Family) -> Gauge<'a> {
        Gauge { text: &mut self.text, family, has_heading: false }
    }

    /// Leaves out the counters and histograms that have this label, as its object has gone.
    pub fn end(&mut self, label: &str, value: &str) {
        self.ended.insert(format!("{label}=\"{value}\""));
    }
}

/// With thousands of pods a page has megabytes, which repeat themselves. So it waits compressed.
#[derive(Debug, Default)]
struct Text {
    earlier: Option<DeflateEncoder<Vec<u8>>>,
    recent: String,
}

// Nothing here can fail, as it is all in memory.
impl Text {
    /// Where to add the next line.
    fn end(&mut self) -> &mut String {
        if self.recent.len() >= PIECE {
            let start = || DeflateEncoder::new(Vec::new(), Compression::fast());
            _ = io::Write::write_all(
                self.earlier.get_or_insert_with(start),
                self.recent.as_bytes(),
            );
            self.recent.clear();
        }
        &mut self.recent
    }

    fn into_pieces(self) -> impl Iterator<Item = Vec<u8>> {
        let earlier = self.earlier.and_then(|it| it.finish().ok());
        let mut earlier = earlier.map(|bytes| DeflateDecoder::new(io::Cursor::new(bytes)));
        let next = move || {
            let mut piece = vec![0; PIECE];
            let length = earlier.as_mut()?.read(&mut piece).ok().filter(|length| *length > 0)?;
            piece.truncate(length);
            Some(piece)
        };
        std::iter::from_fn(next).chain([self.recent.into_bytes()])
    }
}

/// The series of one gauge on a [`Page`].
#[derive(Debug)]
pub struct Gauge<'a> {
    text: &'a mut Text,
    family: &'a Family,
    has_heading: bool,
}

impl Gauge<'_> {
    /// Adds a series, with a value for each of the family's labels.
    pub fn set(&mut self, values: &[&str], value: f64) {
        self.set_with(values, &[], value);
    }

    /// Likewise, with further labels by name.
    pub fn set_with(&mut self, values: &[&str], more: &[(&str, &str)], value: f64) {
        let Family { name, labels, help, .. } = self.family;
        debug_assert_eq!(labels.len(), values.len(), "{name}");
        let text = self.text.end();
        // Writing to a string cannot fail.
        if !std::mem::replace(&mut self.has_heading, true) {
            _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} gauge");
        }
        text.push_str(name);
        let pairs = labels.iter().copied().zip(values.iter().copied()).chain(more.iter().copied());
        let mut before = '{';
        for (label, value) in pairs {
            _ = write!(text, "{before}{label}=\"{}\"", sanitize_label_value(value));
            before = ',';
        }
        _ = writeln!(text, "{} {value}", if before == ',' { "}" } else { "" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::Kind;

    const SIZE: Family = Family { name: "size", kind: Kind::Gauge, labels: &["pool"], help: "Big" };

    #[test]
    fn a_page_has_only_what_exists_now_and_values_stay_text() {
        let (collectors, pools) = (Collectors::default(), Arc::new(Mutex::new(vec!["a\"\n", "b"])));
        let seen = Arc::clone(&pools);
        collectors.add(move |page| {
            let mut size = page.gauge(&SIZE);
            seen.lock().iter().for_each(|pool| size.set(&[pool], 1.5));
            page.end("pool", "c");
        });
        let recorded = "made{pool=\"c\"} 1\nmade{x=\"y\",pool=\"c\"} 1\nmade{pool=\"cc\"} 1\n";
        assert_eq!(
            rendered(&collectors, recorded),
            "# HELP size Big\n# TYPE size gauge\nsize{pool=\"a\\\"\\n\"} 1.5\nsize{pool=\"b\"} 1.5\n\
             made{pool=\"cc\"} 1\n"
        );
        pools.lock().clear();
        assert_eq!(rendered(&collectors, ""), "");
    }

    #[test]
    fn a_long_page_comes_out_whole() {
        let (collectors, names) =
            (Collectors::default(), || (0..20_000).map(|it| format!("pöol-{it}")));
        collectors.add(move |page| {
            let mut size = page.gauge(&SIZE);
            names().for_each(|name| size.set(&[&name], 1.0));
        });
        let lines = names().map(|name| format!("size{{pool=\"{name}\"}} 1"));
        assert!(
            rendered(&collectors, "last 1\n")
                .lines()
                .skip(2)
                .eq(lines.chain(["last 1".to_owned()]))
        );
    }

    fn rendered(collectors: &Collectors, recorded: &str) -> String {
        String::from_utf8(collectors.render_with(recorded).flatten().collect()).unwrap()
    }
}
