//! Closes a Node to new pods. The taint comes first and the look at its pods second, so that none
//! can slip in between that look and what follows.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use karpenter_types::names::taint::DISRUPTED;
use operator_runtime::control::{get, patch};
use planner::Blocker;
use serde_json::json;

use crate::context::{Context, Freshness, Result};
use crate::index::pod::{self, Protection};
use crate::objects::{annotation, disrupted_taints, has_taint};

/// A tainted Node, with its pods as of a moment later.
pub(crate) struct Closed {
    pub node: Node,
    pub pods: Vec<Pod>,
}

impl Closed {
    pub(crate) async fn new(context: &Context, node: &Node) -> Result<Self> {
        let node = set_tainted(context, node, true).await?;
        Ok(Self { pods: context.pods_on(&node, Freshness::Exact).await?, node })
    }

    /// The `do-not-disrupt` that applies, if any does.
    pub(crate) fn protection(&self) -> Option<Blocker> {
        if annotation(&self.node, DO_NOT_DISRUPT) == Some("true") {
            return Some(Blocker::Node);
        }
        let protected =
            self.pods.iter().find(|each| Protection::of(each).holds_at(Timestamp::now()));
        protected.map(|each| Blocker::Pod(pod::full_name(each)))
    }
}

/// Taints `node` and returns it, unless it is protected or has a pod that `is_wanted`.
pub(crate) async fn close_if_empty(
    context: &Context,
    node: &Node,
    is_wanted: impl Fn(&Pod) -> bool,
) -> Result<Option<Node>> {
    let closed = Closed::new(context, node).await?;
    if closed.protection().is_some() || closed.pods.iter().any(is_wanted) {
        return set_tainted(context, &closed.node, false).await.map(|_| None);
    }
    Ok(Some(closed.node))
}

/// Returns the Node as it is now. It goes by a fresh read, as kubelets write to their Nodes too.
pub(crate) async fn set_tainted(context: &Context, seen: &Node, tainted: bool) -> Result<Node> {
    let api = context.api::<Node>();
    let current = get(&api, seen.metadata.name.as_deref().unwrap_or_default()).await?;
    let is_same = current.metadata.uid == seen.metadata.uid;
    if is_same && has_taint(&current, DISRUPTED) == tainted {
        return Ok(current);
    }
    // A namesake is not touched: the write then fails with a conflict.
    let node = if is_same { &current } else { seen };
    Ok(patch(&api, node, json!({"spec": {"taints": disrupted_taints(node, tainted)}})).await?)
}
