//! The provider's metrics, under the Go provider's names where it has them.

use std::time::Duration;

use hcloud_api::Observer;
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

pub(crate) fn server_created(succeeded: bool, took: Duration) {
    counter!("karpenter_hetzner_server_create_total", "result" => result(succeeded)).increment(1);
    if succeeded {
        histogram!(CREATE_DURATION).record(took);
    }
}

pub(crate) fn server_deleted(succeeded: bool) {
    counter!("karpenter_hetzner_server_delete_total", "result" => result(succeeded)).increment(1);
}

pub(crate) fn prices_served(freshness: Freshness) {
    let result = match freshness {
        Freshness::Fetched => "miss",
        Freshness::Cached => "hit",
        Freshness::Stale => "stale",
    };
    counter!("karpenter_hetzner_instance_type_cache_total", "result" => result).increment(1);
}

fn result(succeeded: bool) -> &'static str {
    if succeeded { "success" } else { "error" }
}
