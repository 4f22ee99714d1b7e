//! Shows on a claim when its pods last changed, and whether that is `consolidateAfter` ago.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use karpenter_types::names::condition::{CONSOLIDATABLE, INITIALIZED};
use karpenter_types::{NodeClaim, conditions};
use operator_runtime::control::patch_status;
use serde_json::json;

use crate::context::{Context, Result};
use crate::objects::{self, claim_conditions, reached, since};

/// Where no wait depends on it, the time is written only this often.
const COARSE: Duration = Duration::from_mins(10);

pub(super) async fn update(
    context: &Context,
    claim: &mut NodeClaim,
    wait: Option<Duration>,
) -> Result<()> {
    let Some((status, started)) = claim.status.as_ref().zip(reached(claim, INITIALIZED)) else {
        return Ok(());
    };
    let node = status.node_name.as_deref().unwrap_or_default();
    let (event, quiet_since) = {
        let index = context.index.lock();
        (index.last_pod_event(node), index.quiet_since(node).max(started))
    };
    let mut list = claim_conditions(claim).to_vec();
    if wait.is_some_and(|wait| since(quiet_since) >= wait) {
        conditions::set_true(&mut list, CONSOLIDATABLE, objects::stamp(claim));
    } else {
        conditions::remove(&mut list, CONSOLIDATABLE);
    }
    let written = status.last_pod_event_time.as_ref().map(|time| time.0);
    let step =
        if wait.is_some_and(|wait| !wait.is_zero()) { Duration::from_secs(1) } else { COARSE };
    let event =
        event.filter(|event| written.is_none_or(|time| *event >= objects::after(time, step)));
    if event.is_some() || list != claim_conditions(claim) {
        let changes = json!({"conditions": list, "lastPodEventTime": event.or(written).map(Time)});
        *claim = patch_status(&context.api(), claim, changes).await?;
    }
    Ok(())
}
