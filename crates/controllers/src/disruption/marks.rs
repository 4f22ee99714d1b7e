//! The soft taint that keeps new and evicted pods off the nodes that will go next.

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;
use operator_runtime::control::{OrGone, patch};
use serde_json::json;

use super::CONCURRENT_NODES;
use crate::context::Context;
use crate::objects::{deleted, has_taint, taints};
use crate::view::View;

/// With `PreferNoSchedule`.
pub(crate) const AVOID: &str = "karpenter.hetzner.cloud/retiring";

/// Marks the nodes in `avoid`, which is sorted, and no others.
pub(super) async fn update(context: &Context, view: &View, avoid: &[usize]) {
    let wrong = view.members.iter().enumerate().filter_map(|(position, member)| {
        let node = member.node.as_deref().filter(|node| deleted(*node).is_none())?;
        let is_wanted = avoid.binary_search(&position).is_ok();
        (has_taint(node, AVOID) != is_wanted).then_some((node, is_wanted))
    });
    let write = async |(node, is_wanted): (&Node, bool)| {
        let ours = Taint {
            key: AVOID.to_owned(),
            effect: "PreferNoSchedule".to_owned(),
            ..Taint::default()
        };
        let others = taints(node).iter().filter(|taint| taint.key != AVOID);
        let all: Vec<_> = others.chain(is_wanted.then_some(&ours)).collect();
        if let Err(error) =
            patch(&context.api(), node, json!({"spec": {"taints": all}})).await.or_gone()
        {
            tracing::debug!(node = node.name_any(), %error, "cannot change a node's mark yet");
        }
    };
    stream::iter(wrong).for_each_concurrent(CONCURRENT_NODES, write).await;
}
