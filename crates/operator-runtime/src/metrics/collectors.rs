//! Gauges that are worked out at each scrape, so that a series ends when its object does.

use std::collections::HashSet;
use std::fmt::{self, Write};
use std::sync::Arc;

use metrics_exporter_prometheus::formatting::sanitize_label_value;
use parking_lot::Mutex;

use super::Family;

/// A page has megabytes. In small pieces it reuses the memory that other work has freed.
const PIECE: usize = 16 << 10;
/// A longer one merely makes its piece grow.
const LONGEST_LINE: usize = 1 << 10;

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
    pub(super) fn render_with(&self, recorded: &str) -> Vec<String> {
        let mut page = Page::default();
        self.0.lock().iter().for_each(|collect| collect(&mut page));
        let Page { mut pieces, ended } = page;
        let goes_on = |line: &&str| !line.split(['{', ',', '}']).any(|it| ended.contains(it));
        pieces.push(recorded.split_inclusive('\n').filter(goes_on).collect());
        pieces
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
    pieces: Vec<String>,
    /// Each as `name="value"`.
    ended: HashSet<String>,
}

impl Page {
    /// Opens `family`, which a page may have only once.
    pub fn gauge<'a>(&'a mut self, family: &'a Family) -> Gauge<'a> {
        Gauge { pieces: &mut self.pieces, family, has_heading: false }
    }

    /// Leaves out the counters and histograms that have this label, as its object has gone.
    pub fn end(&mut self, label: &str, value: &str) {
        self.ended.insert(format!("{label}=\"{value}\""));
    }
}

/// The series of one gauge on a [`Page`].
#[derive(Debug)]
pub struct Gauge<'a> {
    pieces: &'a mut Vec<String>,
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
        if self.pieces.last().is_none_or(|last| last.len() + LONGEST_LINE > PIECE) {
            self.pieces.push(String::with_capacity(PIECE));
        }
        let Some(text) = self.pieces.last_mut() else { return };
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
            collectors.render_with(recorded).concat(),
            "# HELP size Big\n# TYPE size gauge\nsize{pool=\"a\\\"\\n\"} 1.5\nsize{pool=\"b\"} 1.5\n\
             made{pool=\"cc\"} 1\n"
        );
        pools.lock().clear();
        assert_eq!(collectors.render_with("").concat(), "");
    }
}
