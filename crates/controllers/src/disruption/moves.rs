//! The steps that concern a node which is to go.

use cloud_provider::HourlyPrice;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::conditions::Status;
use karpenter_types::names::condition::DISRUPTION_REASON;
use karpenter_types::{DisruptionReason, NodeClaim};
use kube::ResourceExt;
use operator_runtime::control::{self, Event};
use planner::{Blocker, Failure, Phase, Role, Start};

use crate::closing::{Closed, set_tainted};
use crate::context::{Context, Result};
use crate::index::pod;
use crate::objects::deleted;
use crate::telemetry::Move;
use crate::termination::is_drained;
use crate::view::View;
use crate::{eviction, surge, telemetry};

pub(super) enum Outcome {
    Done,
    /// Not now, for this reason.
    Refused(String),
    CalledOff(Failure),
}

/// Its methods take positions in the view.
pub(super) struct Mover<'a> {
    pub context: &'a Context,
    pub view: &'a View,
}

impl Mover<'_> {
    pub(super) async fn close(&self, start: &Start, kind: Move) -> Result<Outcome> {
        let Start { node: position, reason, saving } = *start;
        let Some((claim, node)) = self.current(position).await? else {
            return Ok(Outcome::Done);
        };
        let closed = Closed::new(self.context, node).await?;
        if let Some(failure) = objection(&claim, &closed, reason) {
            kind.failed_validation();
            return Ok(Outcome::CalledOff(failure));
        }
        // The audit may have written to it meanwhile.
        let Some((mut claim, _)) = self.current(position).await? else { return Ok(Outcome::Done) };
        self.context
            .set_condition(&mut claim, DISRUPTION_REASON, Status::True, reason.as_str(), "")
            .await?;
        if self.view.snapshot.nodes[position].phase != Phase::Moving {
            tracing::info!(nodeclaim = claim.name_any(), reason = reason.as_str(), is_replaced = kind.is_replaced, %saving, "starting a move");
            kind.started(self.context, &self.view.snapshot, position);
        }
        if saving > HourlyPrice::default() {
            let message = format!("Moving its pods saves {saving} an hour");
            self.tell(&claim, node, Event::normal("ConsolidationApproved", message));
        }
        Ok(Outcome::Done)
    }

    pub(super) async fn evict(&self, position: usize, residents: &[usize]) -> Result<Outcome> {
        let planned = &self.view.snapshot.nodes[position];
        let Some(((claim, node), reason)) =
            self.current(position).await?.zip(planned.disrupted_for)
        else {
            return Ok(Outcome::Done);
        };
        let closed = Closed::new(self.context, node).await?;
        match closed.protection() {
            Some(blocker) if is_overruled(&claim, &blocker, reason) => return Ok(Outcome::Done),
            Some(blocker) => return Ok(Outcome::CalledOff(Failure::Blocked(blocker))),
            None => {}
        }
        let mut outcome = Outcome::Done;
        for resident in residents.iter().map(|&index| &planned.residents[index]) {
            let Some(pod) = eviction::find(&closed.pods, resident) else { continue };
            let message = eviction::with_its_node(reason.as_str());
            if let Err(why) = eviction::evict(self.context, pod, reason.as_str(), message).await {
                outcome = Outcome::Refused(eviction::report_refusal(self.context, node, pod, &why));
            }
        }
        Ok(outcome)
    }

    pub(super) async fn remove(
        &self,
        position: usize,
        reason: DisruptionReason,
    ) -> Result<Outcome> {
        let Some((claim, node)) = self.current(position).await? else { return Ok(Outcome::Done) };
        let closed = Closed::new(self.context, node).await?;
        if let Some(failure) = objection(&claim, &closed, reason) {
            return Ok(Outcome::CalledOff(failure));
        }
        let is_left =
            |each: &&Pod| keeps_node(each) && is_drained(each, self.context.settings.stuck_pod);
        if let Some(left) =
            closed.pods.iter().find(is_left).filter(|_| !has_deadline(&claim, reason))
        {
            return Ok(Outcome::Refused(format!(
                "the pod {} is still there",
                pod::full_name(left)
            )));
        }
        self.context.delete_claim(&claim, telemetry::name_of(reason)).await?;
        let why = match reason {
            DisruptionReason::Empty => "it is empty",
            DisruptionReason::Underutilized => "its pods run for less elsewhere",
            DisruptionReason::Drifted => "it has drifted",
        };
        self.tell(
            &claim,
            node,
            Event::normal("DisruptionTerminating", format!("Removing the node, as {why}")),
        );
        Ok(Outcome::Done)
    }

    pub(super) async fn reopen(
        &self,
        position: usize,
        failure: Option<&Failure>,
    ) -> Result<Outcome> {
        let Some((claim, node)) = self.current(position).await? else { return Ok(Outcome::Done) };
        set_tainted(self.context, node, false).await?;
        self.context.remove_condition(&claim, DISRUPTION_REASON).await?;
        if let Some(failure) = failure {
            tracing::info!(nodeclaim = claim.name_any(), why = %failure, "called off a move");
            Move::called_off(self.context, &self.view.snapshot.nodes[position]);
            self.tell(
                &claim,
                node,
                Event::warning("DisruptionCalledOff", format!("The node stays, as {failure}")),
            );
        }
        Ok(Outcome::Done)
    }

    /// The claim as of now, and its Node. `None` once their termination has taken over.
    async fn current(&self, position: usize) -> Result<Option<(NodeClaim, &Node)>> {
        let member = &self.view.members[position];
        let Some((seen, node)) = member.claim.as_deref().zip(member.node.as_deref()) else {
            return Ok(None);
        };
        let claim = control::get_opt(&self.context.api::<NodeClaim>(), &seen.name_any()).await?;
        Ok(claim.filter(|it| it.uid() == seen.uid() && deleted(it).is_none()).zip(Some(node)))
    }

    fn tell(&self, claim: &NodeClaim, node: &Node, event: Event) {
        self.context.publish(claim, event.clone());
        self.context.publish(node, event);
    }
}

pub(super) fn keeps_node(pod: &Pod) -> bool {
    (pod::role(pod) == Role::Workload && !pod::eviction_cost(pod).is_negligible())
        || (surge::stands_aside(pod) && deleted(pod).is_none() && !pod::has_finished(pod))
}

fn has_deadline(claim: &NodeClaim, reason: DisruptionReason) -> bool {
    reason == DisruptionReason::Drifted && claim.spec.termination_grace_period.is_some()
}

fn is_overruled(claim: &NodeClaim, blocker: &Blocker, reason: DisruptionReason) -> bool {
    has_deadline(claim, reason) && !blocker.stops_drift(true)
}

/// What the fresh look has against the move.
fn objection(claim: &NodeClaim, closed: &Closed, reason: DisruptionReason) -> Option<Failure> {
    let blocker = closed.protection().filter(|blocker| !is_overruled(claim, blocker, reason));
    let is_occupied = reason == DisruptionReason::Empty && closed.pods.iter().any(keeps_node);
    blocker.map(Failure::Blocked).or(is_occupied.then_some(Failure::Occupied))
}
