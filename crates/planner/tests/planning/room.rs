use planner::{Node, Phase, Role, Snapshot, provision};
use scheduling_requirements::{Effect, Taint};

use crate::fixtures::{cluster, node, planned, pod, pods, shape, starting, with_pod};

fn beside(node: Node, count: u32) -> Snapshot {
    Snapshot { nodes: vec![node], ..cluster([pods("web", count, "1", "")]) }
}

#[test]
fn free_room_is_used_before_anything_is_bought() {
    let busy = with_pod(node("old", "medium"), Role::Workload, "1500m", "");
    assert_eq!(planned(&beside(busy, 3)), ["default small in a: 1 web", "on old: 2 web"]);
}

#[test]
fn room_is_held_for_a_daemon_pod_once_whether_or_not_it_has_arrived() {
    for node in [node("old", "medium"), with_pod(node("old", "medium"), Role::Daemon, "1", "")] {
        let snapshot =
            Snapshot { daemon_sets: vec![pod("agent", shape("1", "1Gi", ""))], ..beside(node, 4) };
        assert_eq!(planned(&snapshot), ["default small in a: 1 web", "on old: 3 web"]);
    }
}

#[test]
fn a_node_that_is_closed_to_a_pod_offers_it_no_room() {
    let old = || node("old", "medium");
    for closed in [
        Node { taints: vec![Taint::new("a", Effect::NoSchedule)], ..old() },
        Node { phase: Phase::Draining, ..old() },
        Node { phase: Phase::Stalled, ..old() },
    ] {
        assert_eq!(planned(&beside(closed, 1)), ["default small in a: 1 web"]);
    }
}

#[test]
fn a_failing_launch_keeps_its_own_pods_and_holds_up_no_others() {
    let mut snapshot = cluster([pods("web", 1, "1", "")]);
    let launch = starting(&snapshot, &provision(&snapshot).launches[0]);
    snapshot.nodes.push(Node { name: "stuck".into(), phase: Phase::Stalled, ..launch });
    snapshot.pending.push(pods("late", 1, "500m", ""));
    assert_eq!(planned(&snapshot), ["default small in a: 1 late", "on stuck: 1 web"]);
}

#[test]
fn a_running_pod_keeps_those_that_it_repels_out_of_its_domain() {
    let repelling = |key: &str, app: &str| {
        let fields = format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: \
             [{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}}}]}}}}"
        );
        planned(&beside(with_pod(node("old", "medium"), Role::Workload, "1", &fields), 1))
    };
    assert_eq!(repelling("kubernetes.io/hostname", "other"), ["on old: 1 web"]);
    assert_eq!(repelling("kubernetes.io/hostname", "web"), ["default small in a: 1 web"]);
    assert_eq!(repelling("topology.kubernetes.io/zone", "web"), ["default small in b: 1 web"]);
}
