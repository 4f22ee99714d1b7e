//! Deletes the machines that are certainly ours and that no claim stands for, and reports the rest.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cloud_provider::Machine;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use kube::api::ListParams;
use operator_runtime::control::{Unreadable, list};
use tokio::time::Instant;

use crate::closing::{close_if_empty, set_tainted};
use crate::context::{Context, Result};
use crate::index::pod;
use crate::objects::{claim_provider_id, name, node_provider_id};

/// In each window, this many orphans are deleted at most, or else a tenth of the fleet.
const LEAST_ALLOWANCE: u32 = 3;
const UNCLAIMED: &str = "UnclaimedMachine";

pub(super) struct Orphans {
    /// By provider id. A restart starts each grace period again, which errs on the safe side.
    first_seen: HashMap<String, Instant>,
    /// Deletions are spaced evenly from the start of the process, so no restart adds to them.
    last_deletion: Instant,
}

impl Orphans {
    pub(super) fn new() -> Self {
        Self { first_seen: HashMap::new(), last_deletion: Instant::now() }
    }

    pub(super) async fn collect(&mut self, context: &Context) {
        let (settings, claims) = (&context.settings, context.claims.state());
        let named: HashSet<_> = claims.iter().filter_map(|claim| name_of_machine(claim)).collect();
        let mut machines = context.provider.machines();
        let fleet = machines.iter().filter(|machine| machine.is_certainly_ours).count();
        let allowance = u32::try_from(fleet / 10).unwrap_or(u32::MAX).max(LEAST_ALLOWANCE);
        machines.retain(|machine| !names(machine).any(|name| named.contains(name)));
        self.first_seen.retain(|id, _| machines.iter().any(|machine| machine.provider_id == *id));

        for machine in &machines {
            let seen =
                *self.first_seen.entry(machine.provider_id.clone()).or_insert_with(Instant::now);
            let node = node_of(context, machine);
            let is_due = seen.elapsed() >= settings.orphan_grace
                && self.last_deletion.elapsed() > settings.orphan_window / allowance;
            let obstacle = match () {
                () if !machine.is_certainly_ours => {
                    "it may be that of another cluster with this name".into()
                }
                () if !settings.collects_orphans => "ORPHAN_GC_ENABLED is false".into(),
                () if is_in_use(context, node.as_deref().map_or(machine.name.as_str(), name)) => {
                    "it runs pods: drain its Node".into()
                }
                () if !is_due => continue,
                () => match delete(context, machine, node.as_deref()).await {
                    Ok(true) => {
                        self.last_deletion = Instant::now();
                        continue;
                    }
                    Ok(false) => "it is in use".into(),
                    Err(error) => error.to_string(),
                },
            };
            self.first_seen.remove(&machine.provider_id);
            report(context, machine, &obstacle);
        }
    }
}

fn node_of(context: &Context, machine: &Machine) -> Option<Arc<Node>> {
    context.nodes.find(|node| match node_provider_id(node) {
        Some(id) => id == machine.provider_id,
        None => node.name_any() == machine.name,
    })
}

/// A claim that has its machine stands for no second one of the same name.
fn name_of_machine(claim: &NodeClaim) -> Option<&str> {
    claim_provider_id(claim).or(claim.metadata.name.as_deref())
}

/// Each way in which a claim can name `machine`.
fn names(machine: &Machine) -> impl Iterator<Item = &str> {
    [&machine.provider_id, &machine.name].into_iter().chain(&machine.claim).map(String::as_str)
}

fn is_in_use(context: &Context, node: &str) -> bool {
    let index = context.index.lock();
    index.pods().any(|(_, pod)| pod.node.as_deref() == Some(node) && pod.daemon_set.is_none())
}

fn report(context: &Context, Machine { name, provider_id, .. }: &Machine, why: &str) {
    let message = format!(
        "{name} ({provider_id}) has no NodeClaim and is billed, but is not deleted, as {why}"
    );
    context.warn_of_cluster(UNCLAIMED, &message);
}

/// Says whether a fresh look still showed `machine` to be an unused orphan.
async fn delete(context: &Context, machine: &Machine, node: Option<&Node>) -> Result<bool> {
    let stands_for_it = |claim: std::result::Result<NodeClaim, Box<Unreadable>>| {
        let named = claim.as_ref().map_or_else(|it| it.metadata.name.as_deref(), name_of_machine);
        names(machine).any(|each| Some(each) == named).then_some(())
    };
    if !list(&context.client, ListParams::default(), stands_for_it).await?.is_empty() {
        return Ok(false);
    }
    let is_wanted =
        |each: &Pod| !pod::has_finished(each) && pod::owner(each, "DaemonSet").is_none();
    let closed = match node {
        Some(node) => match close_if_empty(context, node, is_wanted).await? {
            None => return Ok(false),
            closed => closed,
        },
        None => None,
    };
    if let Err(error) = context.provider.delete_orphan(&machine.provider_id).await {
        if let Some(node) = &closed {
            set_tainted(context, node, false).await?;
        }
        return Err(error.into());
    }
    let Machine { name, provider_id, .. } = machine;
    context.warn_of_cluster(
        "OrphanDeleted",
        &format!("Deleting {name} ({provider_id}), which has no NodeClaim"),
    );
    Ok(true)
}
