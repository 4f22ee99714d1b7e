//! A metric's name, labels and meaning, stated once for the code, the scrape and the docs.

use std::time::Duration;

use metrics::Label;

/// In seconds: from a quick API call to a long drain.
pub const USUAL_BUCKETS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0,
    1800.0, 3600.0,
];

/// The series of one name. Its methods take a value for each of its labels, in order.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// Its full name.
    pub name: &'static str,
    /// Its type.
    pub kind: Kind,
    /// The names of its labels.
    pub labels: &'static [&'static str],
    /// What it measures.
    pub help: &'static str,
}

/// The type of a [`Family`].
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// It only grows.
    Counter,
    /// It is a present value.
    Gauge,
    /// It counts samples up to each of these ascending bounds.
    Histogram(&'static [f64]),
    /// It gives quantiles of the last ten minutes.
    Summary,
}

impl Kind {
    /// Prometheus's word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram(_) => "histogram",
            Self::Summary => "summary",
        }
    }
}

impl Family {
    /// Adds one to a counter.
    pub fn count(&self, values: &[&str]) {
        metrics::counter!(self.name, self.labelled(values)).increment(1);
    }

    /// Shows a counter at zero, without which Prometheus would miss its first step.
    pub fn start(&self, values: &[&str]) {
        metrics::counter!(self.name, self.labelled(values)).increment(0);
    }

    /// Sets a gauge whose series lasts as long as the process. For one that belongs to an object,
    /// see [`Collectors`](super::Collectors).
    pub fn set(&self, values: &[&str], value: f64) {
        metrics::gauge!(self.name, self.labelled(values)).set(value);
    }

    /// Gives a histogram or summary a sample.
    pub fn observe(&self, values: &[&str], took: Duration) {
        metrics::histogram!(self.name, self.labelled(values)).record(took);
    }

    fn labelled(&self, values: &[&str]) -> Vec<Label> {
        debug_assert_eq!(self.labels.len(), values.len(), "{}", self.name);
        let pairs = self.labels.iter().zip(values);
        pairs.map(|(name, value)| Label::new(*name, (*value).to_owned())).collect()
    }
}

/// Declares a constant for each [`Family`], and `FAMILIES`, which lists them.
#[macro_export]
macro_rules! families {
    ($($constant:ident: $kind:ident $(($bounds:expr))? $name:literal $labels:tt $help:literal;)*) => {
        $(pub(crate) const $constant: $crate::metrics::Family = $crate::metrics::Family {
            name: $name,
            kind: $crate::metrics::Kind::$kind $(($bounds))?,
            labels: &$labels,
            help: $help,
        };)*

        /// Every metric of this crate.
        pub const FAMILIES: &[$crate::metrics::Family] = &[$($constant),*];
    };
}
