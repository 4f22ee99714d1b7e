//! Why a pod is pending.

use k8s_openapi::api::core::v1::Pod;
use planner::{Node, Plan, PodGroup, PodShape, Rejection, Snapshot, provision};
use scheduling_requirements::Labels;
use serde::Serialize;

use super::{field, not_found};
use crate::cluster::Fleet;
use crate::objects::{Kind, Object};
use crate::servers::Money;
use crate::text::{Page, some_of};
use crate::{Format, InputError};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    namespace: &'a str,
    name: &'a str,
    currency: &'a str,
    status: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    scheduler_message: Option<String>,
    /// What becomes of its wish for a move without downtime.
    #[serde(skip_serializing_if = "Option::is_none")]
    surge: Option<String>,
    /// The keys that it is spread over, although it has no constraint of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    default_spreads: Vec<&'a str>,
    pools: Vec<PoolAnswer>,
}

/// What one pool would do for this pod alone.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolAnswer {
    name: String,
    can_launch: bool,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    hourly_cost: Option<Money>,
}

pub(super) fn find<'a>(
    objects: &'a [Object],
    name: &str,
    namespace: Option<&str>,
) -> Result<&'a Object, InputError> {
    let name = name.strip_prefix("pod/").unwrap_or(name);
    let (namespace, name) =
        name.split_once('/').map_or((namespace, name), |(namespace, name)| (Some(namespace), name));
    let pods = objects
        .iter()
        .filter(|it| it.id.kind == Kind::Pod && namespace.is_none_or(|own| it.id.namespace == own));
    match pods.clone().filter(|it| it.id.name == name).collect::<Vec<_>>()[..] {
        [pod] => Ok(pod),
        [] => Err(not_found("pod", name, pods.map(|it| it.id.name.as_str()))),
        ref several => {
            let namespaces = some_of(several.iter().map(|it| &it.id.namespace));
            Err(InputError::new(
                format_args!("pod {name}"),
                format_args!("choose its namespace with -n, from {namespaces}"),
            ))
        }
    }
}

pub(super) fn explain(
    object: &Object,
    fleet: &Fleet,
    currency: &str,
    format: Format,
    mut page: Page,
) -> Result<String, InputError> {
    let (pod, id, snapshot): (Pod, _, _) = (object.stored()?, &object.id, &fleet.snapshot);
    let group = snapshot
        .pending
        .iter()
        .position(|it| it.name == id.name && it.pod.namespace == id.namespace);
    let (status, message) = match group {
        Some(group) => in_plan(fleet, &provision(snapshot), group, currency),
        None => shut_out(fleet, object, &pod).unwrap_or_else(|| outside_plan(object, &pod)),
    };
    let mut residents = snapshot.nodes.iter().flat_map(|node| &node.residents);
    let resident = residents.find(|it| {
        it.pod.namespace == id.namespace
            && it.mobility.as_ref().is_some_and(|it| it.name == id.name)
    });
    let planned = group.map(|it| &snapshot.pending[it].pod).or(resident.map(|it| &it.pod));
    let has_own =
        pod.spec.iter().flat_map(|it| &it.topology_spread_constraints).any(|it| !it.is_empty());
    let spreads = planned.filter(|_| !has_own).into_iter().flat_map(|it| &it.shape.spreads);
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let refusal = conditions.find(|it| it.type_ == "PodScheduled" && it.status != "True");
    let explanation = Explanation {
        namespace: &id.namespace,
        name: &id.name,
        currency,
        status,
        message,
        scheduler_message: refusal.and_then(|it| it.message.clone()),
        surge: resident.and_then(|it| Some(it.mobility.as_ref()?.surge.as_ref()?.to_string())),
        default_spreads: spreads.map(|it| it.term.topology_key.as_str()).collect(),
        pools: group.map_or_default(|group| by_pool(snapshot, &snapshot.pending[group], currency)),
    };
    Ok(format.render(&explanation, || {
        page.heading(format_args!("{}/{} {}.", id.namespace, id.name, explanation.message));
        let pools: Vec<_> =
            explanation.pools.iter().map(|it| format!("{}: {}", it.name, it.message)).collect();
        page.list("Each pool, for this pod alone", &pools);
        let spreads = Some(&explanation.default_spreads).filter(|it| !it.is_empty());
        let fields = [
            ("Scheduler", explanation.scheduler_message.clone()),
            ("Spread", spreads.map(|keys| format!("over {}, by default", some_of(keys)))),
            ("In a move", explanation.surge.clone()),
        ];
        for (position, (name, text)) in
            fields.into_iter().filter_map(|(name, it)| Some((name, it?))).enumerate()
        {
            if position == 0 {
                page.gap();
            }
            field(&mut page, name, text);
        }
        page.finish()
    }))
}

fn in_plan(fleet: &Fleet, plan: &Plan, group: usize, currency: &str) -> (&'static str, String) {
    let has_it = |pods: &[planner::Placement]| pods.iter().any(|it| it.group == group);
    if let Some(fit) = plan.fits.iter().find(|fit| has_it(&fit.pods)) {
        let state = if fleet.snapshot.nodes[fit.node].phase.is_coming() {
            ", which is still starting"
        } else {
            ""
        };
        return ("HasRoom", format!("has room on {}{state}", fleet.name(fit.node)));
    }
    if let Some(launch) = plan.launches.iter().find(|launch| has_it(&launch.pods)) {
        let pool = &fleet.snapshot.pools[launch.pool].name;
        return (
            "GetsNode",
            format!("would get {}, from the pool {pool}", purchase(launch, currency)),
        );
    }
    let reason =
        plan.unplaced.iter().find(|it| it.pods.group == group).map(|it| it.reason.as_ref());
    let why = match reason {
        Some(Rejection::Pools(pools)) if !pools.is_empty() => {
            "no pool can launch a node for it".to_owned()
        }
        other => other.map_or_default(ToString::to_string),
    };
    ("NoNode", format!("stays pending, as {why}"))
}

/// For the pod of a DaemonSet that its node has no room for.
fn shut_out(fleet: &Fleet, object: &Object, pod: &Pod) -> Option<(&'static str, String)> {
    let owner = object.owners.iter().find(|owner| owner.kind == Kind::DaemonSet)?;
    let (owner, spec) = (format!("{}/{}", owner.namespace, owner.name), pod.spec.as_ref()?);
    let shape =
        PodShape::new("", &Labels::new(), spec, None).ok().filter(|_| spec.node_name.is_none())?;
    let is_its = |it: &Node| {
        it.shut_out.iter().any(|it| it.daemon_set == owner) && shape.may_run_on(&it.labels, &[])
    };
    let position = fleet.snapshot.nodes.iter().position(is_its)?;
    Some((
        "ShutOut",
        format!("has no room on {}: {}", fleet.name(position), super::clearing(fleet, position)?),
    ))
}

fn outside_plan(object: &Object, pod: &Pod) -> (&'static str, String) {
    let (spec, status) =
        (pod.spec.clone().unwrap_or_default(), pod.status.clone().unwrap_or_default());
    let gates: Vec<_> = spec.scheduling_gates.iter().flatten().map(|gate| &gate.name).collect();
    let is_daemon = object.owners.iter().any(|owner| owner.kind == Kind::DaemonSet);
    let not_ours = |why: &str| ("NotPlanned", format!("gets no node from the operator, as {why}"));
    match (spec.node_name, status.phase.as_deref(), status.nominated_node_name) {
        (_, Some("Succeeded" | "Failed"), _) => not_ours("it has finished"),
        _ if pod.metadata.deletion_timestamp.is_some() => not_ours("it is being deleted"),
        (Some(node), Some("Pending"), _) => (
            "Bound",
            format!("has the node {node}, whose kubelet has yet to start it: see its events"),
        ),
        (Some(node), ..) => ("Bound", format!("runs on {node}")),
        _ if is_daemon => not_ours("it is a DaemonSet's, and can run only on its own node"),
        _ if !gates.is_empty() => {
            not_ours(&format!("it waits at the scheduling gate {}", some_of(gates)))
        }
        (.., Some(node)) => not_ours(&format!("kube-scheduler is clearing {node} for it")),
        _ => not_ours(&format!(
            "{} has not marked it Unschedulable",
            spec.scheduler_name.as_deref().unwrap_or("its scheduler")
        )),
    }
}

fn by_pool(snapshot: &Snapshot, group: &PodGroup, currency: &str) -> Vec<PoolAnswer> {
    let mut alone =
        Snapshot { pending: vec![group.clone()], buffers: Vec::new(), ..snapshot.clone() };
    for pool in &mut alone.pools {
        pool.replicas = pool.replicas.and(Some(0));
    }
    for node in &mut alone.nodes {
        (node.allocatable, node.reservations) = Default::default();
    }
    let answer = |(position, pool): (usize, &planner::Pool)| {
        for (other, each) in alone.pools.iter_mut().enumerate() {
            each.unusable =
                if other == position { pool.unusable.clone() } else { Some(String::new()) };
        }
        let plan = provision(&alone);
        let message =
            match (plan.launches.first(), plan.unplaced.first().map(|it| it.reason.as_ref())) {
                (Some(launch), _) => format!("can launch {}", purchase(launch, currency)),
                (_, Some(Rejection::Pools(pools))) => {
                    pools.iter().find(|(name, _)| *name == pool.name)?.1.to_string()
                }
                _ => return None,
            };
        let hourly_cost = plan.launches.first().map(|launch| Money(launch.offering.price));
        Some(PoolAnswer {
            name: pool.name.to_string(),
            can_launch: hourly_cost.is_some(),
            message,
            hourly_cost,
        })
    };
    snapshot.pools.iter().enumerate().filter_map(answer).collect()
}

fn purchase(launch: &planner::Launch, currency: &str) -> String {
    let offering = &launch.offering;
    let overlaid =
        offering.list_price.map_or_default(|it| format!(" by a NodeOverlay, and billed at {it}"));
    format!(
        "a {} in {} for {} {currency} an hour{overlaid}",
        offering.instance_type, offering.location, offering.price
    )
}
