//! Deletes the nodes that static pools have too many of.

use std::collections::BTreeSet;

use karpenter_types::NodeClaim;
use kube::ResourceExt;
use operator_runtime::control::Event;
use scheduling_requirements::keys;

use crate::context::{Context, Result};
use crate::objects::{annotation, deleted, label};
use crate::view::{REPLACES, View};

/// `surplus` has their positions in `view`.
pub(super) async fn delete(context: &Context, view: &View, surplus: &[usize]) -> Result<()> {
    let claims: Vec<_> =
        surplus.iter().filter_map(|&it| view.members[it].claim.as_deref()).collect();
    if claims.is_empty() {
        return Ok(());
    }
    // A deletion that the watch has not shown yet would be made a second time, of another node.
    let pools: BTreeSet<_> = claims.iter().map(|claim| label(*claim, keys::NODE_POOL)).collect();
    let counted = |claim: &NodeClaim| {
        let counts = deleted(claim).is_none() && pools.contains(&label(claim, keys::NODE_POOL));
        counts.then(|| (claim.uid(), annotation(claim, REPLACES).is_some()))
    };
    let listed = context.list_claims().await?;
    let listed: BTreeSet<_> = listed.iter().filter_map(counted).collect();
    if listed != view.members.iter().filter_map(|it| counted(it.claim.as_deref()?)).collect() {
        return Ok(());
    }
    for claim in claims {
        let message = "Removing the node, as its pool has more than spec.replicas";
        context.publish(claim, Event::normal("DisruptionTerminating", message));
        context.delete_claim(claim, "deprovisioned").await?;
    }
    Ok(())
}
