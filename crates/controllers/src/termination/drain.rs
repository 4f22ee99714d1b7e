//! Evicts a node's pods in tiers, respecting what protects them until the deadline.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use planner::PodShape;
use scheduling_requirements::Labels;

use crate::context::{Context, Freshness, Result};
use crate::eviction;
use crate::index::pod::{self, Protection};
use crate::objects::{after, deleted, since};

const CONCURRENT_EVICTIONS: usize = 4;
const DEFAULT_GRACE_SECONDS: i64 = 30;

pub(super) struct Drain<'a> {
    pub node: &'a Node,
    pub started: Timestamp,
    pub deadline: Option<Timestamp>,
    /// Why the node goes, if we chose it.
    pub reason: Option<String>,
}

/// What to do with one pod now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Wait,
    Evict,
    /// Delete it whatever protects it, with this many seconds to stop.
    Delete(u32),
}

impl Drain<'_> {
    /// Does what is due. Returns what the drain is waiting for, or `None` when it is over.
    pub(super) async fn step(&self, context: &Context) -> Result<Option<String>> {
        let awaited = async |freshness| -> Result<Vec<Pod>> {
            let mut pods = context.pods_on(self.node, freshness).await?;
            pods.retain(|pod| is_drained(pod, context.settings.stuck_pod));
            Ok(pods)
        };
        let mut pods = awaited(Freshness::Cached).await?;
        let is_early = since(self.started) < context.settings.min_drain;
        if pods.is_empty() && !is_early {
            pods = awaited(Freshness::Exact).await?;
        }
        let current_tier = pods.iter().map(tier).min().unwrap_or_default();
        let is_due =
            |pod: &Pod| action(pod, current_tier, self.deadline, Timestamp::now()) != Action::Wait;
        let _turn = match context.draining.try_acquire() {
            // Only a node with pods to send off queues, and it holds none meanwhile.
            Err(_) if pods.iter().any(is_due) => {
                drop(pods);
                let turn = context.draining.acquire().await;
                pods = awaited(Freshness::Exact).await?;
                turn.ok()
            }
            turn => turn.ok(),
        };
        let Some(first) = pods.iter().min_by_key(|pod| tier(pod)) else {
            return Ok(is_early.then(|| "waiting for pods that may be on their way".to_owned()));
        };

        let now = Timestamp::now();
        let act = |pod| self.carry_out(context, pod, action(pod, tier(first), self.deadline, now));
        stream::iter(&pods).for_each_concurrent(CONCURRENT_EVICTIONS, act).await;
        Ok(Some(format!("waiting for {} pods, such as {}", pods.len(), pod::full_name(first))))
    }

    async fn carry_out(&self, context: &Context, pod: &Pod, action: Action) {
        let outcome = match action {
            Action::Wait if Protection::of(pod).holds_at(Timestamp::now()) => {
                Err(format!("it is marked {DO_NOT_DISRUPT}"))
            }
            Action::Wait => Ok(()),
            Action::Evict => {
                let reason = self.reason.as_deref().unwrap_or("Forceful Termination");
                eviction::evict(context, pod, reason, eviction::with_its_node(reason)).await
            }
            Action::Delete(seconds) => eviction::delete(context, pod, seconds).await,
        };
        if let Err(why) = outcome {
            eviction::report_refusal(context, self.node, pod, &why);
        }
    }
}

/// Whether a drain removes `pod` and waits for it.
pub(crate) fn is_drained(pod: &Pod, stuck_after: Duration) -> bool {
    let shape = pod
        .spec
        .as_ref()
        .and_then(|spec| PodShape::new("", &Labels::new(), spec, None).ok())
        .unwrap_or_default();
    let is_stuck = deleted(pod).is_some_and(|due| since(due) > stuck_after);
    shape.is_drained() && !is_stuck && !pod::has_finished(pod) && !pod::is_static(pod)
}

/// Lower goes first, so that applications stop while the agents that they rely on still run.
fn tier(pod: &Pod) -> (bool, bool) {
    let class = pod.spec.as_ref().and_then(|spec| spec.priority_class_name.as_deref());
    (matches!(class, Some("system-cluster-critical" | "system-node-critical")), pod::is_daemon(pod))
}

fn action(
    pod: &Pod,
    current_tier: (bool, bool),
    deadline: Option<Timestamp>,
    now: Timestamp,
) -> Action {
    if let Some(deadline) = deadline {
        let grace = pod.spec.as_ref().and_then(|spec| spec.termination_grace_period_seconds);
        let grace = Duration::from_secs(grace.unwrap_or(DEFAULT_GRACE_SECONDS).unsigned_abs());
        // Never zero, which would drop the pod from the API while its containers still run.
        let left = deadline.duration_since(now).as_secs().max(1);
        let is_due = match deleted(pod) {
            Some(due) => due.duration_since(now).as_secs() > left,
            None => after(now, grace) >= deadline,
        };
        if is_due {
            // The API server counts a new grace period from the first deletion.
            let granted = pod.metadata.deletion_grace_period_seconds.unwrap_or(0);
            let used = deleted(pod)
                .map_or(0, |due| granted.saturating_sub(due.as_second() - now.as_second()));
            return Action::Delete(left.saturating_add(used.max(0)).try_into().unwrap_or(u32::MAX));
        }
    }
    let may_go =
        tier(pod) == current_tier && deleted(pod).is_none() && !Protection::of(pod).holds_at(now);
    if may_go { Action::Evict } else { Action::Wait }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn pod(metadata: &Value, spec: &Value) -> Pod {
        serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn later_tiers_and_protected_pods_wait_until_their_grace_period_meets_the_deadline() {
        let none = json!({});
        let plain = pod(&none, &none);
        let daemon = pod(&json!({"ownerReferences": [{"kind": "DaemonSet"}]}), &none);
        let critical = pod(&none, &json!({"priorityClassName": "system-node-critical"}));
        let protected =
            pod(&json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}}), &none);
        assert!(tier(&plain) < tier(&daemon) && tier(&daemon) < tier(&critical));

        let decide = |pod, now| action(pod, tier(&plain), Some(at(100)), at(now));
        assert_eq!(decide(&plain, 0), Action::Evict);
        for pod in [&daemon, &critical, &protected] {
            assert_eq!(action(pod, tier(&plain), None, at(1000)), Action::Wait);
            assert_eq!(decide(pod, 69), Action::Wait);
            assert_eq!(decide(pod, 70), Action::Delete(30));
            assert_eq!(decide(pod, 500), Action::Delete(1));
        }
    }

    #[test]
    fn a_terminating_pod_is_hurried_only_if_it_would_outlast_the_deadline() {
        let due = |second| pod(&json!({"deletionTimestamp": at(second)}), &json!({}));
        assert_eq!(action(&due(100), (false, false), Some(at(100)), at(60)), Action::Wait);
        assert_eq!(action(&due(300), (false, false), Some(at(100)), at(60)), Action::Delete(40));
        // It was deleted at 10, and the API server counts from then.
        let slow = json!({"deletionTimestamp": at(300), "deletionGracePeriodSeconds": 290});
        let slow = pod(&slow, &json!({}));
        assert_eq!(action(&slow, (false, false), Some(at(100)), at(60)), Action::Delete(90));
    }

    #[test]
    fn static_tolerating_and_stuck_pods_are_left_alone() {
        let (none, minute) = (json!({}), Duration::from_mins(1));
        assert!(is_drained(&pod(&none, &none), minute));
        assert!(!is_drained(&pod(&json!({"ownerReferences": [{"kind": "Node"}]}), &none), minute));
        assert!(!is_drained(
            &pod(&none, &json!({"tolerations": [{"operator": "Exists"}]})),
            minute
        ));
        assert!(!is_drained(&pod(&json!({"deletionTimestamp": at(0)}), &none), minute));
    }
}
