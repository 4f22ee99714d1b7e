//! Closes a Node to all but DaemonSets, whose pods always tolerate a cordon.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use operator_runtime::control::{OrGone, patch};
use serde_json::json;

use crate::context::{Context, Result};
use crate::objects::annotation;

/// On a Node: when we cordoned it. A cordon without this is someone else's, and stays.
const CORDONED: &str = "karpenter.hetzner.cloud/cordoned";
/// How a cordon shows among a Node's taints.
pub(super) const TAINT: &str = "node.kubernetes.io/unschedulable";

/// When we cordoned `node`, if we have.
pub(crate) fn since(node: &Node) -> Option<Timestamp> {
    Some(annotation(node, CORDONED)?.parse().unwrap_or_default())
}

pub(crate) async fn set(context: &Context, node: &Node) -> Result<()> {
    if node.spec.as_ref().is_none_or(|spec| spec.unschedulable != Some(true))
        || since(node).is_some()
    {
        let changes = json!({
            "metadata": {"annotations": {CORDONED: Timestamp::now().to_string()}},
            "spec": {"unschedulable": true},
        });
        patch(&context.api(), node, changes).await?;
    }
    Ok(())
}

pub(crate) async fn lift(context: &Context, node: &Node) {
    let changes =
        json!({"metadata": {"annotations": {CORDONED: null}}, "spec": {"unschedulable": null}});
    if let Err(error) = patch(&context.api(), node, changes).await.or_gone() {
        tracing::warn!(node = node.name_any(), %error, "cannot lift a cordon yet");
    }
}
