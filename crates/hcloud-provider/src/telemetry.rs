//! The provider's metrics, under the Go provider's names where it has them.

use std::time::Duration;

use hcloud_api::{Error, ErrorCode, Observer};
use pricing_cache::Freshness;

const CREATE_BUCKETS: &[f64] = &[1.0, 5.0, 10.0, 20.0, 30.0, 60.0, 120.0];

operator_runtime::families! {
    CREATES: Counter "karpenter_hetzner_server_create_total" ["result"]
        "Orders for a server that ended in success or error";
    CREATE_ERRORS: Counter "karpenter_hetzner_server_create_errors_total" ["code"]
        "Failed orders, by Hetzner's error code or other";
    CREATE_DURATION: Histogram(CREATE_BUCKETS) "karpenter_hetzner_server_create_duration_seconds" []
        "From an order until its server has started";
    DELETES: Counter "karpenter_hetzner_server_delete_total" ["result"]
        "Requests to delete a server that ended in success or error";
    DELETE_ERRORS: Counter "karpenter_hetzner_server_delete_errors_total" ["code"]
        "Failed requests to delete a server, by Hetzner's error code or other";
    CALLS: Counter "karpenter_hetzner_hcloud_api_calls_total" ["operation", "result"]
        "The orders and deletes again, as server_create and server_delete";
    ORPHANS: Counter "karpenter_hetzner_orphaned_servers_reclaimed_total" []
        "Servers that were deleted for having no NodeClaim";
    DRIFTS: Counter "karpenter_hetzner_drift_detected_total" ["reason"]
        "Servers that were found to differ from their class";
    IMAGE_ERRORS: Counter "karpenter_hetzner_image_resolution_errors_total" []
        "Checks of a class in which Hetzner could not be asked for its images";
    PRICES: Counter "karpenter_hetzner_instance_type_cache_total" ["result"]
        "Uses of the price list: hit, miss, or stale when it could not be refreshed";
    REQUESTS: Counter "karpenter_hetzner_hcloud_requests_total" ["method", "route", "code"]
        "Requests to Hetzner. The code is the HTTP status, or empty if no answer came";
    LIMIT: Gauge "karpenter_hetzner_hcloud_ratelimit_limit" []
        "The size of the project's budget of requests";
    REMAINING: Gauge "karpenter_hetzner_hcloud_ratelimit_remaining" []
        "What was left of it at the last answer, for all the project's clients together";
    RESERVED: Gauge "karpenter_hetzner_hcloud_ratelimit_reserved" []
        "The part that is left to other clients. The operator slows down when no more remains";
    RESET: Gauge "karpenter_hetzner_hcloud_ratelimit_reset_timestamp_seconds" []
        "When the budget would be full again";
}

const CREATE: &str = "server_create";
const DELETE: &str = "server_delete";
const SUCCESS: &str = "success";
const ERROR: &str = "error";

/// Counts the requests of a client with this `reserve_percent`, and exports the project's budget.
pub fn request_observer(reserve_percent: u8) -> Observer {
    Observer::new(move |report| {
        let code = report.status.map_or_default(|status| status.to_string());
        REQUESTS.count(&[report.method, report.route, &code]);
        if let Some(budget) = report.rate_limit {
            let limit = f64::from(budget.limit);
            LIMIT.set(&[], limit);
            REMAINING.set(&[], budget.remaining.into());
            RESERVED.set(&[], limit * f64::from(reserve_percent) / 100.0);
            if let Some(reset) = budget.reset {
                RESET.set(&[], reset.as_duration().as_secs_f64());
            }
        }
    })
}

pub(crate) fn start() {
    for result in [SUCCESS, ERROR] {
        CREATES.start(&[result]);
        DELETES.start(&[result]);
        CALLS.start(&[CREATE, result]);
        CALLS.start(&[DELETE, result]);
    }
}

pub(crate) fn server_created(took: Duration) {
    CREATES.count(&[SUCCESS]);
    CALLS.count(&[CREATE, SUCCESS]);
    CREATE_DURATION.observe(&[], took);
}

pub(crate) fn server_not_created(error: &Error) {
    CREATES.count(&[ERROR]);
    CALLS.count(&[CREATE, ERROR]);
    CREATE_ERRORS.count(&[code(error)]);
}

pub(crate) fn server_deleted(error: Option<&Error>) {
    let result = if error.is_none() { SUCCESS } else { ERROR };
    DELETES.count(&[result]);
    CALLS.count(&[DELETE, result]);
    if let Some(error) = error {
        DELETE_ERRORS.count(&[code(error)]);
    }
}

pub(crate) fn prices_served(freshness: Freshness) {
    PRICES.count(&[match freshness {
        Freshness::Fetched => "miss",
        Freshness::Cached => "hit",
        Freshness::Stale => "stale",
    }]);
}

/// Only codes that we know, so that the API cannot make up series.
fn code(error: &Error) -> &str {
    let known = error.code().filter(|code| !matches!(code, ErrorCode::Other(_)));
    known.map_or("other", ErrorCode::as_str)
}
