//! A plan for programs. Fields may be added, but none is ever renamed or removed.

use hcloud_api::recorded::CURRENCY;
use planner::{Placement, Plan, Snapshot};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    currency: &'a str,
    hourly_cost: f64,
    lower_bound: f64,
    nodes: Vec<Node<'a>>,
    unplaced: Vec<Unplaced<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "the names are the format")]
struct Node<'a> {
    node_pool: &'a str,
    instance_type: &'a str,
    location: &'a str,
    hourly_cost: f64,
    pods: Vec<Pods<'a>>,
}

#[derive(Serialize)]
struct Pods<'a> {
    namespace: &'a str,
    workload: &'a str,
    count: u32,
}

#[derive(Serialize)]
struct Unplaced<'a> {
    #[serde(flatten)]
    pods: Pods<'a>,
    reason: String,
}

pub(super) fn render(snapshot: &Snapshot, plan: &Plan) -> String {
    let pods = |placement: &Placement| {
        let group = &snapshot.pending[placement.group];
        Pods { namespace: &group.pod.namespace, workload: &group.name, count: placement.count }
    };
    let nodes = plan.launches.iter().map(|launch| Node {
        node_pool: &snapshot.pools[launch.pool].name,
        instance_type: &launch.offering.instance_type,
        location: &launch.offering.location,
        hourly_cost: launch.offering.price.as_f64(),
        pods: launch.pods.iter().map(pods).collect(),
    });
    let unplaced = plan
        .unplaced
        .iter()
        .map(|each| Unplaced { pods: pods(&each.pods), reason: each.reason.to_string() });
    let document = Document {
        currency: CURRENCY,
        hourly_cost: plan.hourly_cost().as_f64(),
        lower_bound: plan.lower_bound.as_f64(),
        nodes: nodes.collect(),
        unplaced: unplaced.collect(),
    };
    // Plain structs with string keys cannot fail to serialise.
    serde_json::to_string_pretty(&document).unwrap_or_default() + "\n"
}
