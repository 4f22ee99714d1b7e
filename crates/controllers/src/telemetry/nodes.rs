//! The series of each Node.

use std::collections::{BTreeMap, HashMap};

use cloud_provider::convert;
use k8s_openapi::api::core::v1::Node;
use operator_runtime::metrics::Page;
use planner::Role;
use scheduling_requirements::{Quantity, Resources, keys};

use super::families::{
    ALLOCATABLE, DAEMON_LIMITS, DAEMON_REQUESTS, NODE_AGE, OVERHEAD, POD_LIMITS, POD_REQUESTS,
    UTILIZATION,
};
use super::{resource_type, set_amounts};
use crate::context::Context;
use crate::objects::{created, label, name, since};

#[derive(Default)]
struct Load {
    requests: Resources,
    limits: Resources,
}

struct Row<'a> {
    node: &'a Node,
    labels: [&'a str; 3],
    well_known: Vec<(&'a str, &'a str)>,
    allocatable: Resources,
    overhead: Resources,
    pods: Load,
    daemons: Load,
}

pub(super) fn collect(context: &Context, page: &mut Page) {
    let vocabulary = context.provider.vocabulary();
    let mut keys: BTreeMap<_, _> =
        vocabulary.well_known.iter().map(|key| (label_name(key), key)).collect();
    // Some keys are the user's, and one bad or repeated name would fail the whole scrape.
    keys.retain(|name, _| {
        name.starts_with(char::is_alphabetic) && !ALLOCATABLE.labels.contains(&name.as_str())
    });
    let nodes = context.nodes.state();
    let mut rows: HashMap<_, _> =
        nodes.iter().map(|node| (name(&**node), Row::new(node, &keys))).collect();
    for (_, pod) in context.index.lock().pods() {
        let Some(row) = pod.node.as_deref().and_then(|node| rows.get_mut(node)) else { continue };
        let daemons = (pod.role == Role::Daemon).then_some(&mut row.daemons);
        for load in daemons.into_iter().chain([&mut row.pods]) {
            load.requests.add(&pod.shape.requests);
            load.limits.add(&pod.details.limits);
        }
    }

    let mut each = |family, of: for<'a> fn(&'a Row) -> &'a Resources| {
        let mut gauge = page.gauge(family);
        for row in rows.values() {
            set_amounts(&mut gauge, &row.labels, &row.well_known, of(row));
        }
    };
    each(&ALLOCATABLE, |row| &row.allocatable);
    each(&OVERHEAD, |row| &row.overhead);
    each(&POD_REQUESTS, |row| &row.pods.requests);
    each(&POD_LIMITS, |row| &row.pods.limits);
    each(&DAEMON_REQUESTS, |row| &row.daemons.requests);
    each(&DAEMON_LIMITS, |row| &row.daemons.limits);

    let (mut age, mut room, mut used) =
        (page.gauge(&NODE_AGE), Resources::default(), Resources::default());
    for row in rows.values() {
        age.set_with(&row.labels, &row.well_known, since(created(row.node)).as_secs_f64());
        room.add(&row.allocatable);
        used.add(&row.pods.requests);
    }
    let mut utilization = page.gauge(&UTILIZATION);
    for (name, room) in room.iter().filter(|(_, room)| *room > Quantity::ZERO) {
        utilization.set(&[&resource_type(name)], 100.0 * used.get(name).as_f64() / room.as_f64());
    }
}

impl<'a> Row<'a> {
    fn new(node: &'a Node, keys: &'a BTreeMap<String, &str>) -> Self {
        let status = node.status.as_ref();
        let amounts = |list: Option<_>| {
            convert::resources("", list.into_iter().flatten()).unwrap_or_default()
        };
        let allocatable = amounts(status.and_then(|it| it.allocatable.as_ref()));
        let phase = status.and_then(|it| it.phase.as_deref()).unwrap_or_default();
        Self {
            node,
            labels: [name(node), phase, text(is_managed(node))],
            well_known: keys
                .iter()
                .filter_map(|(it, key)| Some((&**it, label(node, key)?)))
                .collect(),
            overhead: amounts(status.and_then(|it| it.capacity.as_ref())).minus(&allocatable),
            allocatable,
            pods: Load::default(),
            daemons: Load::default(),
        }
    }
}

pub(super) fn is_managed(node: &Node) -> bool {
    label(node, keys::NODE_POOL).is_some()
}

pub(super) fn text(value: bool) -> &'static str {
    if value { "true" } else { "false" }
}

/// `node.kubernetes.io/instance-type` is `instance_type`.
fn label_name(key: &str) -> String {
    key.rsplit('/').next().unwrap_or(key).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
