//! Metrics in Prometheus's text format.

mod collectors;
mod family;

use std::time::Duration;

use metrics_exporter_prometheus::{BuildError, Matcher, PrometheusBuilder, PrometheusHandle};

pub use self::collectors::{Collectors, Gauge, Page};
pub use self::family::{Family, Kind, USUAL_BUCKETS};

const QUANTILES: &[f64] = &[0.0, 0.5, 0.9, 0.99, 1.0];
/// A summary covers three of these.
const SUMMARY_STEP: Duration = Duration::from_secs(200);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(5);

crate::families! {
    LEADER: Gauge "leader_election_master_status" ["name"]
        "1 while this replica holds the Lease of this name";
    CRD_OUTDATED: Gauge "operator_crd_outdated" ["name"]
        "1 if the installed CRD is missing or older than the operator's";
}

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
    /// Installs the process's recorder, for this crate's families and the given ones. What was
    /// recorded before is lost.
    pub fn install(families: &[&[Family]]) -> Result<Self, MetricsError> {
        let families = || families.iter().copied().chain([FAMILIES]).flatten();
        let mut builder =
            PrometheusBuilder::new().set_quantiles(QUANTILES)?.set_bucket_duration(SUMMARY_STEP)?;
        for family in families() {
            if let Kind::Histogram(bounds) = family.kind {
                builder =
                    builder.set_buckets_for_metric(Matcher::Full(family.name.into()), bounds)?;
            }
        }
        let handle = builder.install_recorder()?;
        for family @ &Family { name, kind, labels, help } in families() {
            match kind {
                Kind::Counter => metrics::describe_counter!(name, help),
                Kind::Gauge => metrics::describe_gauge!(name, help),
                Kind::Histogram(_) | Kind::Summary => metrics::describe_histogram!(name, help),
            }
            if matches!(kind, Kind::Counter) && labels.is_empty() {
                family.start(&[]);
            }
        }
        Ok(Self { handle })
    }

    /// What `collectors` report now, and everything that has been recorded.
    pub fn render(&self, collectors: &Collectors) -> String {
        String::from_utf8_lossy(&self.render_in_pieces(collectors).flatten().collect::<Vec<_>>())
            .into_owned()
    }

    pub(crate) fn render_in_pieces(
        &self,
        collectors: &Collectors,
    ) -> impl Iterator<Item = Vec<u8>> + use<> {
        collectors.render_with(&self.handle.render())
    }

    /// Folds samples into their buckets, forever. Without it they pile up when nobody scrapes.
    pub(crate) async fn keep_up(&self) {
        loop {
            tokio::time::sleep(UPKEEP_INTERVAL).await;
            self.handle.run_upkeep();
        }
    }
}
