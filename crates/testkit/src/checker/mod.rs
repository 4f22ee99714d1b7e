//! Judges a plan by kube-scheduler's rules, slowly and without any of the planner's code.
//!
//! A plan is valid if there is an order of its pods in which the scheduler's filters accept each
//! on its node. Pods for running nodes may go before the other nodes join, which they all do at
//! once, with their DaemonSets' pods. Nodes that are being deleted, and their pods, do not count.
//!
//! ```
//! use serde_json::{from_value, json};
//! use testkit::checker::{Cluster, Proposal, Rule, Violation, check};
//!
//! let node = json!({"metadata": {"name": "one"}, "status": {"allocatable": {"pods": "0"}}});
//! let pod = json!({"metadata": {"namespace": "shop", "name": "web"}});
//! let cluster = Cluster {
//!     nodes: vec![from_value(node)?],
//!     pods: vec![from_value(pod)?],
//!     ..Cluster::default()
//! };
//! let (pod, node) = ("shop/web".to_owned(), "one".to_owned());
//! let plan = Proposal { placed: vec![(pod.clone(), node.clone())], ..Proposal::default() };
//! let rule = Rule::Room("pods".into());
//! assert_eq!(check(&cluster, &plan), Err(vec![Violation::Refused { pod, node, rule }]));
//! # Ok::<(), serde_json::Error>(())
//! ```

mod amounts;
mod daemons;
mod matching;
mod neighbours;
mod objects;
mod order;
mod pools;
mod ports;
mod state;
mod violation;
mod volumes;

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::storage::v1::{CSINode, StorageClass};
use karpenter_types::NodePool;

pub use self::daemons::daemon_pods;
pub use self::objects::pod_key;
use self::objects::{name, node_name};
pub use self::order::Order;
use self::state::{Seat, State};
pub use self::violation::{Rule, Violation};

/// The objects that bear on scheduling.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// The nodes that have joined.
    pub nodes: Vec<Node>,
    /// The nodes that are on their way, as they will be. They have no pods yet.
    pub starting: Vec<Node>,
    /// The pods. Those without `spec.nodeName` are pending.
    pub pods: Vec<Pod>,
    /// What runs on each node that joins.
    pub daemon_sets: Vec<DaemonSet>,
    /// For namespace selectors.
    pub namespaces: Vec<Namespace>,
    /// The pods' claims.
    pub claims: Vec<PersistentVolumeClaim>,
    /// The volumes of the bound claims.
    pub volumes: Vec<PersistentVolume>,
    /// The classes of the unbound claims.
    pub storage_classes: Vec<StorageClass>,
    /// The attach limits of the nodes, starting and new ones included.
    pub csi_nodes: Vec<CSINode>,
    /// What may be bought.
    pub pools: Vec<NodePool>,
}

/// A plan. Pods are named by their [`pod_key`].
#[derive(Clone, Debug, Default)]
pub struct Proposal {
    /// The nodes to buy, as they will be once started. The label `karpenter.sh/nodepool` names
    /// the pool of each.
    pub new_nodes: Vec<Node>,
    /// Pods, each with the name of its node.
    pub placed: Vec<(String, String)>,
    /// The pods that are reported as staying pending.
    pub unplaced: Vec<String>,
}

/// Why kube-scheduler would not put `pod` on `node` now. Empty if it would.
///
/// Unlike [`check`], this takes the minimum of a hostname spread from the nodes that there are.
pub fn refusals(cluster: &Cluster, pod: &Pod, node: &Node) -> Vec<Rule> {
    let state = State::new(cluster);
    let mut rules = state.node_refusals(Seat { pod, node });
    rules.extend(neighbours::refusals(&state, Seat { pod, node }));
    rules
}

/// An order in which the plan comes true, or what is wrong with it.
///
/// A hostname spread has a minimum of 0 here, since an empty node may join at any time.
pub fn check(cluster: &Cluster, plan: &Proposal) -> Result<Order, Vec<Violation>> {
    let mut violations = miscounted(cluster, plan);
    violations.extend(pools::violations(cluster, &plan.new_nodes));

    let coming: Vec<&Node> = cluster.starting.iter().chain(&plan.new_nodes).collect();
    let daemons: Vec<_> = coming.iter().map(|node| daemon_pods(cluster, node)).collect();
    let before = State { expects_empty_node: true, ..State::new(cluster) };
    let mut joined = before.clone();
    for (&node, pods) in coming.iter().zip(&daemons) {
        joined.nodes.push(node);
        for seat in pods.iter().map(|pod| Seat { pod, node }) {
            if plan.new_nodes.iter().any(|new| name(new) == name(node)) {
                violations.extend(joined.node_refusals(seat).into_iter().map(|it| seat.broke(it)));
            }
            joined.seats.push(seat);
        }
    }

    // The rules of a single node hold in every order if they hold in one.
    let (mut filled, mut seats) = (joined.clone(), Vec::new());
    for (key, wanted) in &plan.placed {
        let Some(pod) = pending(cluster).find(|pod| pod_key(pod) == *key) else { continue };
        let Some(&node) = joined.nodes.iter().find(|node| name(**node) == wanted) else {
            violations.push(Violation::NoSuchNode { pod: key.clone(), node: wanted.clone() });
            continue;
        };
        let seat = Seat { pod, node };
        violations.extend(filled.node_refusals(seat).into_iter().map(|rule| seat.broke(rule)));
        filled.seats.push(seat);
        seats.push(seat);
    }
    if violations.is_empty() { order::find(&before, &joined, &seats) } else { Err(violations) }
}

fn pending(cluster: &Cluster) -> impl Iterator<Item = &Pod> {
    cluster.pods.iter().filter(|pod| node_name(pod).is_none())
}

fn miscounted(cluster: &Cluster, plan: &Proposal) -> Vec<Violation> {
    let listed: Vec<_> = plan.placed.iter().map(|(pod, _)| pod).chain(&plan.unplaced).collect();
    let keys: Vec<_> = pending(cluster).map(pod_key).collect();
    let strangers = listed.iter().filter(|pod| !keys.contains(pod));
    let mut violations: Vec<_> =
        strangers.map(|&pod| Violation::NotPending { pod: pod.clone() }).collect();
    for pod in keys {
        let times = listed.iter().filter(|each| ***each == pod).count();
        if times != 1 {
            violations.push(Violation::Miscounted { pod, times });
        }
    }
    violations
}
