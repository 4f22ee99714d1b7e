//! The recorder behind the `metrics` macros.

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};

/// In seconds: from a quick API call to a long drain.
const DEFAULT_BUCKETS: &[f64] = &[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0,
    1800.0, 3600.0,
];

const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

/// The process's metrics. [`Server::serve`](crate::Server::serve) publishes them and does their upkeep.
#[derive(Clone, Debug)]
pub struct Metrics {
    handle: PrometheusHandle,
}

/// A list of buckets is empty, or the process already has a recorder.
#[derive(Debug, thiserror::Error)]
#[error("cannot set up metrics")]
pub struct MetricsError(#[from] BuildError);

impl Metrics {
    /// Installs the process's recorder. What was recorded before is lost.
    ///
    /// `buckets` gives ascending upper bounds for histograms by their full name. All others get
    /// bounds from 5 ms to an hour.
    pub fn install(buckets: &[(&str, &[f64])]) -> Result<Self, MetricsError> {
        let mut builder = PrometheusBuilder::new().set_buckets(DEFAULT_BUCKETS)?;
        for (name, bounds) in buckets {
            builder = builder.set_buckets_for_metric(Matcher::Full((*name).to_owned()), bounds)?;
        }
        Ok(Self { handle: builder.install_recorder()? })
    }

    /// Everything recorded so far, in Prometheus's text format.
    pub fn render(&self) -> String {
        self.handle.render()
    }

    /// Folds samples into their buckets, forever. Without it they pile up when nobody scrapes.
    pub(crate) async fn keep_up(&self) {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            self.handle.run_upkeep();
        }
    }
}
