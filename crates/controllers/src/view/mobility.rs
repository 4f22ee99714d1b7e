//! What disruption needs to know beyond placing: prices, drift, and what holds each pod.

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{HourlyPrice, Price};
use foldhash::HashMap;
use jiff::Timestamp;
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use karpenter_types::names::condition::{DISRUPTION_REASON, DRIFTED};
use karpenter_types::{DisruptionReason, conditions};
use operator_runtime::control::Event;
use planner::{Blocker, Declined, Mobility, Role, Surge, Volumes, WorkloadId};
use scheduling_requirements::SmolStr;

use super::Member;
use crate::context::Context;
use crate::extras::Extras;
use crate::index::pod::{Origin, Protection};
use crate::index::{Index, Key, PodEntry};
use crate::objects::{annotation, claim_conditions, reached, since};
use crate::pod_budgets::PodBudgets;
use crate::{surge, take_over};

/// On a claim or its Node: the net price of an hour, where that is not the listed one.
const HOURLY_PRICE: &str = "karpenter.hetzner.cloud/hourly-price";
const REPEAT: Duration = Duration::from_hours(1);
/// What holds an event back is remembered for this long, also after its pod has gone.
const LONGEST_QUIET: Duration = Duration::from_hours(24);

pub(super) struct Assessor<'a> {
    context: &'a Context,
    extras: &'a Extras,
    now: Timestamp,
    workloads: HashMap<WorkloadId, Revisions>,
    /// The end of the grace period of each node that is in one.
    inherited: HashMap<SmolStr, Timestamp>,
}

struct Revisions {
    first: u64,
    are_several: bool,
    newest_pod: Timestamp,
    newest_unready: Option<Timestamp>,
}

impl<'a> Assessor<'a> {
    pub(super) fn new(context: &'a Context, index: &Index, extras: &'a Extras) -> Self {
        let (mut workloads, now) = (HashMap::default(), Timestamp::now());
        for (_, pod) in index.pods() {
            let Origin::Replica { workload, revision, .. } = pod.origin else { continue };
            let new = Revisions {
                first: revision,
                are_several: false,
                newest_pod: pod.created,
                newest_unready: None,
            };
            let seen = workloads.entry(workload).or_insert(new);
            seen.are_several |= seen.first != revision;
            seen.newest_pod = seen.newest_pod.max(pod.created);
            let is_unready = pod.role == Role::Workload && !pod.is_ready;
            let since =
                if pod.is_terminating { Some(now) } else { is_unready.then_some(pod.created) };
            seen.newest_unready = seen.newest_unready.max(since);
        }
        Self { context, extras, now, workloads, inherited: HashMap::default() }
    }

    pub(super) fn describe(&mut self, member: &Member, node: &mut planner::Node) {
        let Some(claim) = member.claim.as_deref() else { return };
        let grace = take_over::grace_of(self.context, claim);
        self.inherited.extend(grace.map(|end| (node.name.clone(), end)));
        node.drifted_since = reached(claim, DRIFTED);
        node.has_deadline = claim.spec.termination_grace_period.is_some();
        let recorded = conditions::find(claim_conditions(claim), DISRUPTION_REASON);
        node.disrupted_for = recorded.and_then(|condition| {
            DisruptionReason::ALL.into_iter().find(|reason| reason.as_str() == condition.reason)
        });
        let Some(bill) = self.context.provider.bill(claim) else { return };
        let on_node = member.node.as_deref().and_then(|node| annotation(node, HOURLY_PRICE));
        let price = match on_node.or(annotation(claim, HOURLY_PRICE)).map(str::parse::<HourlyPrice>)
        {
            None => bill.price,
            Some(Ok(price)) => Price::Known(price),
            Some(Err(error)) => {
                let message = format!("The annotation {HOURLY_PRICE} is ignored: {error}");
                self.context
                    .publish(claim, Event::warning("InvalidPrice", message).repeat_after(REPEAT));
                // Whoever wrote it knows that the list is wrong.
                Price::AtMost(bill.price.amount())
            }
        };
        (node.billed_since, node.price, node.billed) =
            (bill.since, Some(price), bill.price.amount());
    }

    /// Also notes on `node` if the pod keeps it from being disrupted.
    pub(super) fn assess(
        &self,
        key: &Key,
        pod: &PodEntry,
        node: &mut planner::Node,
        budgets: &PodBudgets,
    ) -> Option<Arc<Mobility>> {
        node.pool.as_ref()?;
        self.explain_protection(key, pod);
        let keeps_node = pod.role == Role::Workload && !pod.cost.is_negligible();
        let grace = || self.inherited.get(&node.name).filter(|_| keeps_node).copied();
        let surge = self.surge(key, pod);
        let blocker = self.blocker(key, pod, budgets, surge == Some(Surge::Granted));
        let blocker = blocker.or_else(|| grace().map(Blocker::Inherited));
        if let Some(blocker) = &blocker {
            node.blocker = node.blocker.take().into_iter().chain([blocker.clone()]).min();
        }
        let (workload, precedes_successor) = match pod.origin {
            Origin::Replica { workload, is_stateful, .. } => (Some(workload), is_stateful),
            Origin::Nothing | Origin::Other => (None, false),
        };
        (pod.role != Role::Daemon).then(|| {
            Arc::new(Mobility {
                name: key.name.clone(),
                volumes: Volumes::resolve(&self.context.lookups, &key.namespace, &pod.claims),
                cost: pod.cost,
                is_ready: pod.is_ready,
                workload,
                unready_replica: workload.and_then(|it| self.workloads.get(&it)?.newest_unready),
                precedes_successor,
                priority: pod.details.priority,
                blocker,
                surge,
            })
        })
    }

    /// Also warns a pod that asks in vain, long before it matters.
    fn surge(&self, key: &Key, pod: &PodEntry) -> Option<Surge> {
        let surge = surge::judge(self.context, self.extras, key, pod)?;
        if let Surge::Declined(why) = &surge
            && *why != Declined::NotReady
        {
            let event = Event::warning("SurgeDeclined", format!("In a move, {surge}"));
            self.context
                .pod_events
                .publish(key.pod_reference(&pod.uid), event.repeat_after(REPEAT));
        }
        Some(surge)
    }

    fn blocker(
        &self,
        key: &Key,
        pod: &PodEntry,
        budgets: &PodBudgets,
        surges: bool,
    ) -> Option<Blocker> {
        if surges && pod.details.surge.has_just_failed(self.context) {
            return Some(Blocker::Surge(key.full_name()));
        }
        if pod.protection.holds_at(self.now) {
            return Some(Blocker::Pod(key.full_name()));
        }
        let is_evicted = match pod.role {
            Role::Workload => true,
            Role::Daemon => !pod.is_terminating && pod.shape.is_drained(),
            Role::Incidental | Role::Placeholder => false,
        };
        let is_rolling = |workload| {
            let revisions = self.workloads.get(&workload).filter(|it| it.are_several);
            revisions.is_some_and(|it| since(it.newest_pod) < self.context.settings.rollout)
        };
        let of_origin = || match pod.origin {
            Origin::Replica { workload, .. } if is_rolling(workload) => {
                Some(Blocker::Rollout(key.full_name()))
            }
            Origin::Nothing if !pod.cost.is_negligible() => Some(Blocker::Unowned(key.full_name())),
            _ => None,
        };
        is_evicted.then(|| budgets.blocker(key, pod, surges).or_else(of_origin)).flatten()
    }

    fn explain_protection(&self, key: &Key, pod: &PodEntry) {
        let event = match pod.protection {
            Protection::Invalid => Event::warning(
                "InvalidDoNotDisruptAnnotation",
                format!("{DO_NOT_DISRUPT} is ignored: write \"true\", or a duration such as 1h30m"),
            ),
            Protection::Until(end) if self.now < end => {
                let event = Event::normal(
                    "DoNotDisruptUntil",
                    format!("The pod is not evicted before {end}"),
                );
                let once = end.duration_since(self.now).unsigned_abs().min(LONGEST_QUIET);
                self.context
                    .pod_events
                    .publish(key.pod_reference(&pod.uid), event.repeat_after(once));
                return;
            }
            Protection::Until(end) if since(end) < REPEAT => Event::normal(
                "DoNotDisruptGracePeriodElapsed",
                "The pod may be evicted from now on",
            ),
            Protection::Until(_) | Protection::None | Protection::Always => return,
        };
        self.context.pod_events.publish(key.pod_reference(&pod.uid), event.repeat_after(REPEAT));
    }
}
