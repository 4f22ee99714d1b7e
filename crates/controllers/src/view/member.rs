//! A claim and its Node as one node of the snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use cloud_provider::convert;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::names::condition::{INITIALIZED, INSTANCE_TERMINATING, REGISTERED};
use karpenter_types::names::taint::DISRUPTED;
use karpenter_types::{NodeClaim, ResourceList};
use kube::ResourceExt;
use planner::Phase;
use scheduling_requirements::{Quantity, Resources, keys, labels};

use super::OfferingMemory;
use crate::context::Context;
use crate::objects::{self, annotation, created, deleted, label, reached};
use crate::steering;

/// On a claim: the pods that it was bought for, as a list of [`planner::Reservation`]s.
pub(crate) const RESERVATIONS: &str = "karpenter.hetzner.cloud/planned-pods";

/// At least one of the two is there.
pub(crate) struct Member {
    pub claim: Option<Arc<NodeClaim>>,
    pub node: Option<Arc<Node>>,
}

impl Member {
    /// Our claims and all Nodes, oldest first.
    pub(super) fn all(context: &Context) -> Vec<Self> {
        let mut nodes: HashMap<_, _> =
            context.nodes.state().into_iter().map(|node| (node.name_any(), node)).collect();
        let names: HashMap<_, _> = (nodes.iter())
            .filter_map(|(name, node)| {
                Some((objects::node_provider_id(node)?.to_owned(), name.clone()))
            })
            .collect();
        let mut members = Vec::new();
        for claim in context.our_claims() {
            let id = objects::claim_provider_id(&claim);
            let node = match id.and_then(|id| names.get(id)) {
                Some(name) => nodes.remove(name),
                // Until both sides have their provider id, the name keeps it from counting twice.
                None => (nodes.get(&claim.name_any()))
                    .is_some_and(|node| id.is_none() || objects::node_provider_id(node).is_none())
                    .then(|| nodes.remove(&claim.name_any()))
                    .flatten(),
            };
            members.push(Self { claim: Some(claim), node });
        }
        members.extend(nodes.into_values().map(|node| Self { claim: None, node: Some(node) }));
        members.sort_by_cached_key(|member| match (&member.claim, &member.node) {
            (Some(claim), _) => Some((created(&**claim), claim.name_any())),
            (None, node) => node.as_ref().map(|node| (created(&**node), node.name_any())),
        });
        members
    }

    pub(super) fn convert(&self, context: &Context, offerings: &OfferingMemory) -> planner::Node {
        let node = self.node.as_deref();
        let Some(claim) = self.claim.as_deref() else {
            return node.map(planner::Node::new).unwrap_or_default();
        };

        let registered = node.filter(|node| label(*node, keys::REGISTERED) == Some("true"));
        let mut converted = match registered {
            Some(node) if label(node, keys::INITIALIZED) == Some("true") => {
                planner::Node::new(node)
            }
            _ => as_it_will_be(context, claim, registered, offerings),
        };
        // A node that is held has not begun to take pods.
        converted.taints.retain(|taint| !steering::is_ours(&taint.key));
        if converted.phase == Phase::Running && node.is_some_and(steering::is_held) {
            converted.phase = Phase::Starting;
        }
        let is_leaving = deleted(claim).is_some()
            || node
                .is_some_and(|node| deleted(node).is_some() || objects::has_taint(node, DISRUPTED));
        let has_run = reached(claim, INITIALIZED).is_some();
        converted.phase = match node {
            // Its Node was removed by force, so its pods have lost their place already.
            None if reached(claim, REGISTERED).is_some() && has_run => Phase::Closed,
            _ if !is_leaving => converted.phase,
            _ if has_run && reached(claim, INSTANCE_TERMINATING).is_none() => Phase::Draining,
            _ => Phase::Closed,
        };
        converted.name = claim.name_any().into();
        converted.pool = label(claim, keys::NODE_POOL).map(Into::into);
        let reservations = annotation(claim, RESERVATIONS).unwrap_or_default().split(',');
        converted.reservations = reservations.filter_map(|each| each.parse().ok()).collect();
        converted.quiet_since = reached(claim, INITIALIZED).unwrap_or_else(jiff::Timestamp::now);
        // The earliest that billing can have begun, so a removal is never late for the hour's end.
        converted.billed_since = created(claim);
        converted
    }
}

fn amounts(list: Option<&ResourceList>) -> Resources {
    convert::resources("", list.into_iter().flatten()).unwrap_or_default()
}

/// A node that is on its way, from the best source for each part: the offering that its claim
/// stands for, then what the launch recorded, then the Node once that has registered.
fn as_it_will_be(
    context: &Context,
    claim: &NodeClaim,
    node: Option<&Node>,
    offerings: &OfferingMemory,
) -> planner::Node {
    let phase = if objects::launch_has_failed(claim) { Phase::Stalled } else { Phase::Starting };
    let mut expected = planner::Node { phase, ..planner::Node::default() };

    let class = &claim.spec.node_class_ref.name;
    let choices = context.provider.vocabulary().choices(claim, offerings.listed(class));
    if let Some(offering) = choices.unwrap_or_default().first() {
        expected.labels = offering.labels.clone();
        expected.capacity = offering.capacity.clone();
        expected.allocatable = offering.allocatable.clone();
    }
    if let Some(status) = claim.status.as_ref().filter(|status| !status.capacity.is_empty()) {
        expected.capacity = amounts(Some(&status.capacity));
        expected.allocatable = amounts(Some(&status.allocatable));
    }
    expected.labels.extend(labels(claim.labels()));
    if let Some(instance_type) = expected.labels.get(keys::INSTANCE_TYPE) {
        expected.allocatable = offerings.room(class, instance_type, &expected.allocatable);
    }
    expected.taints = claim.spec.taints.iter().map(convert::taint).collect();

    if let Some(real) = node.map(planner::Node::new) {
        let startup: Vec<_> = claim.spec.startup_taints.iter().map(convert::taint).collect();
        expected.labels = real.labels;
        expected.taints = real.taints;
        expected.taints.retain(|taint| {
            !taint.is_ephemeral() && !startup.iter().any(|each| each.same_as(taint))
        });
        // Zero means that a device plugin has not reported yet.
        for (name, amount) in real.allocatable.iter().filter(|(_, amount)| *amount > Quantity::ZERO)
        {
            expected.allocatable.set(name, amount);
        }
    }
    planner::Node::add_started_labels(&mut expected.labels, &claim.name_any());
    expected
}
