//! A claim and its Node as one node of the snapshot.

use std::sync::Arc;

use cloud_provider::convert;
use foldhash::HashMap;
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
use crate::{repair, spending, steering};

/// On a claim: the pods that it was bought for, as a list of [`planner::Reservation`]s.
pub(crate) const RESERVATIONS: &str = "karpenter.hetzner.cloud/planned-pods";

/// On a claim: the claims that it was bought to replace, with commas between, until that is over.
pub(crate) const REPLACES: &str = "karpenter.hetzner.cloud/replaces";

pub(crate) fn reservations(claim: &NodeClaim) -> Vec<planner::Reservation> {
    let entries = annotation(claim, RESERVATIONS).unwrap_or_default().split(',');
    entries.filter_map(|each| each.parse().ok()).collect()
}

/// The objects behind one node of a snapshot. At least one of the two is there.
#[derive(Debug)]
pub struct Member {
    /// Its claim, if it is ours.
    pub claim: Option<Arc<NodeClaim>>,
    /// Its Node, once it has joined.
    pub node: Option<Arc<Node>>,
}

/// Each Node as the planner sees it, kept until the Node changes, which is seldom.
#[derive(Default)]
pub(crate) struct ConvertedNodes(HashMap<usize, (Arc<Node>, planner::Node)>);

impl ConvertedNodes {
    fn get(&mut self, node: &Arc<Node>) -> planner::Node {
        let entry = self.0.entry(Arc::as_ptr(node).addr());
        entry.or_insert_with(|| (Arc::clone(node), planner::Node::new(node))).1.clone()
    }

    /// Drops the versions that nothing else holds any more.
    pub(super) fn sweep(&mut self) {
        self.0.retain(|_, (node, _)| Arc::strong_count(node) > 1);
    }
}

impl Member {
    /// Our claims and all Nodes, oldest first.
    pub(super) fn all(context: &Context) -> Vec<Self> {
        let all = context.nodes.state();
        let positions = |key: fn(&Node) -> Option<&str>| -> HashMap<&str, usize> {
            all.iter()
                .zip(0..)
                .filter_map(|(node, position)| Some((key(node)?, position)))
                .collect()
        };
        let (by_id, by_name) =
            (positions(objects::node_provider_id), positions(|node| node.metadata.name.as_deref()));
        let mut unclaimed: Vec<_> = all.iter().cloned().map(Some).collect();
        let mut members = Vec::new();
        for claim in context.our_claims().into_iter().filter(|it| !spending::is_held(it)) {
            let id = objects::claim_provider_id(&claim);
            // Until both sides have their provider id, the name keeps it from counting twice.
            let namesake = || {
                let position = by_name.get(claim.metadata.name.as_deref()?)?;
                (id.is_none() || objects::node_provider_id(&all[*position]).is_none())
                    .then_some(position)
            };
            let node = id
                .and_then(|id| by_id.get(id))
                .or_else(namesake)
                .and_then(|&position| unclaimed[position].take());
            members.push(Self { claim: Some(claim), node });
        }
        members.extend(
            unclaimed.into_iter().flatten().map(|node| Self { claim: None, node: Some(node) }),
        );
        members.sort_by_cached_key(|member| match (&member.claim, &member.node) {
            (Some(claim), _) => Some((created(&**claim), claim.name_any())),
            (None, node) => node.as_ref().map(|node| (created(&**node), node.name_any())),
        });
        members
    }

    pub(super) fn convert(
        &self,
        context: &Context,
        offerings: &OfferingMemory,
        seen: &mut ConvertedNodes,
    ) -> planner::Node {
        let (node, real) = (self.node.as_deref(), self.node.as_ref().map(|node| seen.get(node)));
        let Some(claim) = self.claim.as_deref() else {
            return real.unwrap_or_default();
        };

        let has = |key| node.is_some_and(|node| label(node, key) == Some("true"));
        let mut converted = match real.filter(|_| has(keys::REGISTERED)) {
            Some(real) if has(keys::INITIALIZED) => real,
            registered => as_it_will_be(context, claim, registered, offerings),
        };
        // A node that is held has not begun to take pods.
        converted
            .taints
            .retain(|taint| node.is_none_or(|node| !steering::is_ours(node, &taint.key)));
        if converted.phase == Phase::Running && node.is_some_and(steering::is_held) {
            converted.phase = Phase::Starting;
        }
        let is_leaving =
            deleted(claim).is_some() || node.is_some_and(|node| deleted(node).is_some());
        let has_run = reached(claim, INITIALIZED).is_some();
        converted.phase = match node {
            // Its Node was removed by force, so its pods have lost their place already.
            None if reached(claim, REGISTERED).is_some() && has_run => Phase::Closed,
            Some(node) if !is_leaving && objects::has_taint(node, DISRUPTED) => Phase::Moving,
            _ if !is_leaving => converted.phase,
            None if objects::claim_provider_id(claim).is_none() => Phase::Abandoned,
            _ if has_run && reached(claim, INSTANCE_TERMINATING).is_none() => Phase::Draining,
            _ => Phase::Closed,
        };
        converted.name = claim.name_any().into();
        converted.pool = label(claim, keys::NODE_POOL).map(Into::into);
        converted.reservations = reservations(claim);
        let replaced = annotation(claim, REPLACES).into_iter().flat_map(|names| names.split(','));
        converted.replaces = replaced.map(Into::into).collect();
        converted.running_since = reached(claim, INITIALIZED).unwrap_or_else(jiff::Timestamp::now);
        converted.quiet_since = converted.running_since;
        // The earliest that billing can have begun, until the machine says better.
        converted.billed_since = created(claim);
        converted.expires_at =
            claim.spec.expire_after.duration().map(|life| objects::after(created(claim), life));
        converted.health = repair::health(claim, node);
        converted.is_clearing = node.and_then(steering::cordon::since).is_some();
        if spending::is_limited(context) {
            converted.billed = spending::price_of(context, offerings, claim);
        }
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
    registered: Option<planner::Node>,
    offerings: &OfferingMemory,
) -> planner::Node {
    let phase = if objects::launch_has_failed(claim) { Phase::Stalled } else { Phase::Starting };
    let mut expected = planner::Node { phase, ..planner::Node::default() };

    let class = &claim.spec.node_class_ref.name;
    let choices = context.provider.vocabulary().choices(claim, offerings.listed(class));
    if let Some(offering) = choices.unwrap_or_default().first() {
        expected.labels = Arc::new(offering.labels.clone());
        expected.capacity = offering.capacity.clone();
        expected.allocatable = offering.allocatable.clone();
    }
    if let Some(status) = claim.status.as_ref().filter(|status| !status.capacity.is_empty()) {
        expected.capacity = amounts(Some(&status.capacity));
        expected.allocatable = amounts(Some(&status.allocatable));
    }
    Arc::make_mut(&mut expected.labels).extend(labels(claim.labels()));
    if let Some(room) = offerings.room(class, &expected.labels) {
        expected.allocatable = room.clone();
    }
    expected.taints = claim.spec.taints.iter().map(convert::taint).collect();

    if let Some(real) = registered {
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
    planner::Node::add_started_labels(Arc::make_mut(&mut expected.labels), &claim.name_any());
    expected
}
