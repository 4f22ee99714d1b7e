//! The cluster at one step of a plan, and the rules that concern a single node.

use k8s_openapi::api::core::v1::{Node, Pod, Taint};

use super::objects::{is_deleting, name, node_name, pod_key};
use super::{Cluster, Rule, Violation, amounts, matching, ports, volumes};

pub(super) const CORDON: &str = "node.kubernetes.io/unschedulable";

/// A pod on a node.
#[derive(Clone, Copy)]
pub(super) struct Seat<'a> {
    pub(super) pod: &'a Pod,
    pub(super) node: &'a Node,
}

impl Seat<'_> {
    pub(super) fn broke(self, rule: Rule) -> Violation {
        Violation::Refused { pod: pod_key(self.pod), node: name(self.node).to_owned(), rule }
    }
}

#[derive(Clone)]
pub(super) struct State<'a> {
    pub(super) cluster: &'a Cluster,
    pub(super) nodes: Vec<&'a Node>,
    pub(super) seats: Vec<Seat<'a>>,
    /// Whether the minimum of a hostname spread is 0 whatever the nodes hold.
    pub(super) expects_empty_node: bool,
}

impl<'a> State<'a> {
    /// The nodes that have joined and are staying, with their unfinished pods.
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        let nodes: Vec<_> = cluster.nodes.iter().filter(|node| !is_deleting(*node)).collect();
        let seats = cluster.pods.iter().filter_map(|pod| {
            let node = nodes.iter().find(|node| Some(name(**node)) == node_name(pod))?;
            let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
            (!matches!(phase, Some("Succeeded" | "Failed"))).then_some(Seat { pod, node })
        });
        Self { cluster, seats: seats.collect(), nodes, expects_empty_node: false }
    }

    pub(super) fn pods_on(&self, node: &Node) -> Vec<&'a Pod> {
        self.seats.iter().filter(|it| name(it.node) == name(node)).map(|it| it.pod).collect()
    }

    /// Every refusal but those of spreads and pod affinity.
    pub(super) fn node_refusals(&self, seat: Seat) -> Vec<Rule> {
        let Seat { pod, node } = seat;
        let others = self.pods_on(node);
        let mut rules = Vec::new();

        let allocatable = node.status.as_ref().and_then(|status| status.allocatable.as_ref());
        for resource in amounts::requested(pod) {
            let used = others.iter().chain([&pod]).map(|pod| amounts::request(pod, resource));
            if used.sum::<i128>() > amounts::supply(allocatable, resource) {
                rules.push(Rule::Room(resource.to_owned()));
            }
        }
        if !matching::wants(pod, node) {
            rules.push(Rule::NodeAffinity);
        }
        let cordon = Taint { key: CORDON.into(), effect: "NoSchedule".into(), ..Taint::default() };
        let is_cordoned = node.spec.as_ref().is_some_and(|it| it.unschedulable == Some(true));
        let cordon = (is_cordoned && !matching::tolerates(pod, &cordon)).then_some(&cordon);
        let taint = matching::blocking_taint(pod, node).or(cordon);
        rules.extend(taint.map(|taint| Rule::Taint(taint.key.clone())));
        rules.extend(others.iter().find_map(|other| ports::clash(pod, other)).map(Rule::HostPort));
        rules.extend(volumes::refusals(self, seat));
        rules
    }
}
