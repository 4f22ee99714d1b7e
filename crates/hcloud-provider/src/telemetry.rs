//! The provider's metrics, under the Go provider's names where it has them.

use std::time::Duration;

use hcloud_api::{Error, ErrorCode, Observer};
use metrics::{counter, gauge, histogram};
use pricing_cache::Freshness;

const CREATE_DURATION: &str = "karpenter_hetzner_server_create_duration_seconds";

/// The buckets of each histogram that needs its own.
pub const HISTOGRAM_BUCKETS: &[(&str, &[f64])] =
    &[(CREATE_DURATION, &[1.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0])];

/// Counts a client's requests and exports what is left of the project's allowance.
pub fn request_observer() -> Observer {
    Observer::new(|report| {
        let labels = [
            ("method", report.method.to_owned()),
            ("route", report.route.to_owned()),
            ("code", report.status.map(|status| status.to_string()).unwrap_or_default()),
        ];
        counter!("karpenter_hetzner_hcloud_requests_total", &labels).increment(1);
        if let Some(allowance) = report.rate_limit {
            gauge!("karpenter_hetzner_hcloud_ratelimit_limit").set(allowance.limit);
            gauge!("karpenter_hetzner_hcloud_ratelimit_remaining").set(allowance.remaining);
        }
    })
}

pub(crate) fn server_created(took: Duration) {
    counter!("karpenter_hetzner_server_create_total", "result" => "success").increment(1);
    histogram!(CREATE_DURATION).record(took);
}

pub(crate) fn server_not_created(error: &Error) {
    counter!("karpenter_hetzner_server_create_total", "result" => "error").increment(1);
    counter!("karpenter_hetzner_server_create_errors_total", "code" => code(error)).increment(1);
}

pub(crate) fn server_deleted(error: Option<&Error>) {
    let result = if error.is_none() { "success" } else { "error" };
    counter!("karpenter_hetzner_server_delete_total", "result" => result).increment(1);
    if let Some(error) = error {
        counter!("karpenter_hetzner_server_delete_errors_total", "code" => code(error))
            .increment(1);
    }
}

pub(crate) fn orphan_reclaimed() {
    counter!("karpenter_hetzner_orphaned_servers_reclaimed_total").increment(1);
}

pub(crate) fn drift_detected(reason: &'static str) {
    counter!("karpenter_hetzner_drift_detected_total", "reason" => reason).increment(1);
}

pub(crate) fn prices_served(freshness: Freshness) {
    let result = match freshness {
        Freshness::Fetched => "miss",
        Freshness::Cached => "hit",
        Freshness::Stale => "stale",
    };
    counter!("karpenter_hetzner_instance_type_cache_total", "result" => result).increment(1);
}

/// Only codes that we know, so that the API cannot make up series.
fn code(error: &Error) -> String {
    let known = error.code().filter(|code| !matches!(code, ErrorCode::Other(_)));
    known.map_or("other", ErrorCode::as_str).to_owned()
}
