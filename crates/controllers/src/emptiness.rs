//! Removes the nodes that the planner finds empty, after making sure that they still are.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::conditions::Status;
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use karpenter_types::names::condition::DISRUPTION_REASON;
use karpenter_types::names::taint::DISRUPTED;
use karpenter_types::{DisruptionReason, NodeClaim};
use kube::ResourceExt;
use kube::runtime::reflector::ObjectRef;
use operator_runtime::control::{Event, patch};
use planner::{RemovalPolicy, Role, Verdict};
use scheduling_requirements::keys;
use serde_json::json;

use crate::context::{Context, Freshness, Result};
use crate::index::pod::{self, Protection};
use crate::objects::{self, deleted, disrupted_taints, has_taint};
use crate::view::{self, View};

const CONCURRENT_REMOVALS: usize = 8;
const IDLE_POLLS: u32 = 5;
const PAID_REPEAT: Duration = Duration::from_mins(15);

pub(crate) async fn run(context: &Context) {
    // The Nodes that we have tainted, until the watch shows it. A budget must count them.
    let mut unseen: Vec<Node> = Vec::new();
    loop {
        // A node may be kept empty for an hour, which is not worth a snapshot on every poll.
        let is_removing = context.claims.find(|claim| deleted(claim).is_some()).is_some();
        let polls = if is_removing || !unseen.is_empty() { 1 } else { IDLE_POLLS };
        tokio::time::sleep(context.settings.poll * polls).await;
        unseen.retain(|before| {
            let cached = context.nodes.get(&ObjectRef::from_obj(before));
            cached.is_some_and(|node| node.uid() == before.uid() && !has_taint(&node, DISRUPTED))
        });
        if unseen.is_empty() {
            reopen_abandoned(context).await;
            unseen = pass(context).await;
        }
    }
}

/// Returns the Nodes that it has started to remove.
async fn pass(context: &Context) -> Vec<Node> {
    if !has_candidates(context) {
        return Vec::new();
    }
    let view = View::take(context).await;
    let settings = context.settings;
    let policy = RemovalPolicy {
        grace: settings.empty_grace,
        billing_period: context.provider.billing_period().filter(|_| settings.billing_aware),
        billing_margin: settings.billing_margin,
    };
    let now = Timestamp::now();
    let empty =
        view::decide(&view.snapshot, move |all| planner::empty_nodes(all, policy, now)).await;

    let mut chosen = Vec::new();
    for each in empty {
        let member = &view.members[each.node];
        let (Some(claim), Some(node)) = (&member.claim, &member.node) else { continue };
        let blocked =
            |why| Event::normal("DisruptionBlocked", format!("The node is empty, but {why}"));
        let event = match each.verdict {
            Verdict::Remove => {
                chosen.push((claim, node));
                continue;
            }
            Verdict::NotYet | Verdict::Needed => continue,
            Verdict::Protected => {
                blocked("it or a pod on it is marked karpenter.sh/do-not-disrupt")
            }
            Verdict::OverBudget => {
                blocked("its pool's disruption budgets allow no more at present")
            }
            Verdict::PaidFor => {
                let message = "The node is empty, and is kept until the time that is paid for ends";
                Event::normal("Unconsolidatable", message).repeat_after(PAID_REPEAT)
            }
        };
        context.publish(&**claim, event);
    }
    let removals = stream::iter(chosen).map(async |(claim, node)| {
        let log = |error: &_| tracing::warn!(node = node.name_any(), %error, "cannot remove an empty node yet");
        remove(context, claim, node).await.inspect_err(log).ok().flatten()
    });
    removals.buffer_unordered(CONCURRENT_REMOVALS).filter_map(std::future::ready).collect().await
}

/// Spares a busy cluster the cost of a snapshot on every poll.
fn has_candidates(context: &Context) -> bool {
    let mut index = context.index.lock();
    index.retain_nodes(|name| context.nodes.get(&ObjectRef::new(name)).is_some());
    let busy: HashSet<_> =
        index.pods().filter_map(|(_, pod)| Some(pod.occupied()?.as_str())).collect();
    let is_idle = |node: &Node| {
        node.labels().contains_key(keys::INITIALIZED)
            && deleted(node).is_none()
            && !busy.contains(node.name_any().as_str())
    };
    context.nodes.find(is_idle).is_some()
}

/// Taints `node` and returns it, unless it is protected or has a pod that `is_wanted`. The taint
/// comes first and the look second, so that no pod can slip in between the look and the delete.
pub(crate) async fn close_if_empty(
    context: &Context,
    node: &Node,
    is_wanted: impl Fn(&Pod) -> bool,
) -> Result<Option<Node>> {
    let node = set_tainted(context, node, true).await?;
    let now = Timestamp::now();
    let pods = context.pods_on(&node, Freshness::Exact).await?;
    let is_needed = pods.iter().any(|each| is_wanted(each) || Protection::of(each).holds_at(now));
    if is_needed || objects::annotation(&node, DO_NOT_DISRUPT) == Some("true") {
        return set_tainted(context, &node, false).await.map(|_| None);
    }
    Ok(Some(node))
}

async fn remove(context: &Context, claim: &NodeClaim, node: &Node) -> Result<Option<Node>> {
    let is_workload = |each: &Pod| pod::role(each) == Role::Workload;
    let Some(node) = close_if_empty(context, node, is_workload).await? else { return Ok(None) };
    let (mut claim, reason) = (claim.clone(), DisruptionReason::Empty.as_str());
    context.set_condition(&mut claim, DISRUPTION_REASON, Status::True, reason, "").await?;
    context.delete_claim(&claim, "empty").await?;
    let event = Event::normal("DisruptionTerminating", "Removing the node, as it is empty");
    context.publish(&claim, event.clone());
    context.publish(&node, event);
    Ok(Some(node))
}

/// Undoes a removal that a failure or a restart cut short before it deleted the claim.
async fn reopen_abandoned(context: &Context) {
    for node in
        context.nodes.state_filter(|node| has_taint(node, DISRUPTED) && deleted(node).is_none())
    {
        for claim in context.claims_of(&node).iter().filter(|claim| deleted(&***claim).is_none()) {
            if let Err(error) = reopen(context, claim, &node).await {
                tracing::warn!(node = node.name_any(), %error, "cannot lift a leftover taint yet");
            }
        }
    }
}

async fn reopen(context: &Context, seen: &NodeClaim, node: &Node) -> Result<()> {
    let current = context.api::<NodeClaim>().get_opt(&seen.name_any()).await?;
    let Some(claim) = current.filter(|claim| deleted(claim).is_none()) else { return Ok(()) };
    context.remove_condition(&claim, DISRUPTION_REASON).await?;
    set_tainted(context, node, false).await.map(drop)
}

pub(crate) async fn set_tainted(context: &Context, node: &Node, tainted: bool) -> Result<Node> {
    Ok(patch(&context.api(), node, json!({"spec": {"taints": disrupted_taints(node, tainted)}}))
        .await?)
}
