//! The pods of a snapshot: on their nodes, or in need of one.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use planner::{Phase, PodGroup, Resident, Role, ShutOut, Volumes};
use scheduling_requirements::SmolStr;

use super::Member;
use super::mobility::Assessor;
use crate::clearing::Displaced;
use crate::context::Context;
use crate::extras::{Extras, Spreader};
use crate::index::{Index, Key, PodEntry};
use crate::objects::since;

/// After this long a node's pods are settled.
const NEW_FOR: Duration = Duration::from_mins(3);

/// Puts the bound pods on their nodes, and returns those that need a node, oldest first.
pub(super) fn add(
    context: &Context,
    (index, extras, displaced): (&Index, &Extras, &Displaced),
    members: &[Member],
    nodes: &mut [planner::Node],
    assessor: Option<&Assessor>,
) -> (Vec<(Key, Arc<PodEntry>)>, Vec<PodGroup>) {
    let positions: HashMap<&str, usize> = (members.iter().enumerate())
        .filter_map(|(position, member)| {
            Some((member.node.as_ref()?.metadata.name.as_deref()?, position))
        })
        .collect();
    for (name, &position) in &positions {
        nodes[position].quiet_since = nodes[position].quiet_since.max(index.quiet_since(name));
        nodes[position].volume_limits = context.lookups.volume_limits(name);
    }

    let (mut waiting, mut mounted, now) = (Vec::new(), BTreeSet::new(), Timestamp::now());
    let budgets = LazyCell::new(|| context.lookups.pod_budgets());
    let mut spreader = Spreader::new(&context.settings.features.default_spreads, extras);
    for (key, pod) in index.shared_pods() {
        let Some(name) = &pod.node else {
            waiting.extend((pod.role == Role::Workload).then_some((key, pod)));
            if let Some(&position) = pod.shut_out_of().and_then(|name| positions.get(name.as_str()))
            {
                let (daemon, node) =
                    (shut_out(index, key, pod, &nodes[position]), &mut nodes[position]);
                node.shut_out.push(daemon);
                node.shut_out.sort_by(|a, b| a.daemon_set.cmp(&b.daemon_set));
            }
            continue;
        };
        let Some(&position) = positions.get(name.as_str()) else { continue };
        let (node, is_protected) = (&mut nodes[position], pod.protection.holds_at(now));
        let mobility = assessor.and_then(|it| it.assess(key, pod, node, &budgets));
        if node.phase == Phase::Running && pod.role == Role::Workload && displaced.contains_key(key)
        {
            node.hold_for_clearing();
            waiting.push((key, pod));
            continue;
        }
        node.residents.push(Resident {
            // Only a pod that may move needs its own rules.
            pod: if mobility.is_some() { spreader.pod(key, pod) } else { pod.for_planner(key) },
            mobility,
            role: pod.role,
            is_terminating: pod.is_terminating,
        });
        mounted.extend(pod.claims.iter().map(|claim| (position, &key.namespace, claim)));
        let is_kept = || {
            is_protected
                || (!pod.is_terminating && budgets.forbid_for_good(&key.namespace, &pod.labels))
        };
        if node.phase.is_leaving() && pod.is_reschedulable && !is_kept() {
            waiting.push((key, pod));
        }
    }
    for (position, namespace, claim) in mounted {
        for (driver, count) in Volumes::resolve(&context.lookups, namespace, [claim]).counts {
            *nodes[position].volumes.entry(driver).or_default() += count;
        }
    }

    // kube-scheduler nominates a pod when it preempts others for it. We do so without evicting any.
    let is_being_cleared = |name: &SmolStr| {
        positions.get(name.as_str()).is_some_and(|&position| {
            nodes[position].residents.iter().any(|each| each.is_terminating)
        })
    };
    waiting.retain(|(_, pod)| {
        !pod.waiting.as_ref().and_then(|it| it.nominated.as_ref()).is_some_and(is_being_cleared)
    });
    // kube-scheduler retries pods in the order in which it last refused them, as their versions show.
    let version = |pod: &PodEntry| {
        pod.waiting.as_ref().and_then(|it| it.resource_version.parse::<u64>().ok())
    };
    waiting.sort_by_cached_key(|(key, pod)| (pod.created, version(pod), *key));
    let planned = waiting.into_iter().map(|(key, pod)| {
        let group = PodGroup {
            name: key.name.clone(),
            pod: spreader.pod(key, pod),
            volumes: Volumes::resolve(&context.lookups, &key.namespace, &pod.claims),
            architecture: displaced.get(key).cloned().flatten(),
            count: 1,
        };
        ((key.clone(), Arc::clone(pod)), group)
    });
    planned.unzip()
}

/// A DaemonSet that does not tolerate the hold gets its pod only when a node opens, in a race with
/// every pending pod.
fn shut_out(index: &Index, key: &Key, pod: &PodEntry, node: &planner::Node) -> ShutOut {
    let owner = key.sibling(pod.daemon_set.as_deref().unwrap_or_default());
    let was_planned = index.daemon_set_created(&owner).is_some_and(|at| at <= node.running_since);
    ShutOut {
        daemon_set: owner.full_name(),
        name: key.name.clone(),
        requests: pod.shape.requests.clone(),
        lost_race: (was_planned && since(node.running_since) < NEW_FOR)
            .then_some(pod.details.priority),
    }
}
