//! Faults that random clusters have shown, cut down to what causes them.

use std::sync::Arc;

use planner::{Node, Role, Snapshot, provision};

use crate::fixtures::{cluster, node, planned, pods, starting, with_pod};

const IN_A: &str = "nodeSelector: {topology.kubernetes.io/zone: a-dc}";
const IN_B: &str = "nodeSelector: {topology.kubernetes.io/zone: b-dc}";

fn zonal_term(apps: &str) -> String {
    let selector = format!("{{matchExpressions: [{{key: app, operator: In, values: [{apps}]}}]}}");
    format!("topologyKey: topology.kubernetes.io/zone, labelSelector: {selector}")
}

fn spread(apps: &str) -> String {
    let term = zonal_term(apps);
    format!("topologySpreadConstraints: [{{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, {term}}}]")
}

#[track_caller]
fn assert_launches_once(mut snapshot: Snapshot) {
    let first = provision(&snapshot);
    assert!(!first.launches.is_empty() && first.unplaced.is_empty(), "{first:?}");
    let ordered: Vec<_> = first.launches.iter().map(|each| starting(&snapshot, each)).collect();
    snapshot.nodes.extend(ordered);
    let second = planned(&snapshot);
    assert!(second.iter().all(|line| line.starts_with("on ")), "{second:?}");
}

#[test]
fn a_starting_node_in_a_new_zone_takes_no_free_room_from_a_spread() {
    let nodes = vec![node("old", "medium")];
    let pending = [pods("web", 4, "1", &spread("web")), pods("db", 1, "2", IN_B)];
    assert_launches_once(Snapshot { nodes, ..cluster(pending) });
}

#[test]
fn a_reserved_pod_goes_before_one_that_would_tip_its_spread() {
    let rule = spread("web, db").replace("maxSkew", "nodeAffinityPolicy: Ignore, maxSkew");
    let pending = [pods("web", 1, "500m", &format!("{IN_A}, {rule}")), pods("db", 1, "1", IN_A)];
    // A full node in another zone holds the spread's minimum at 0.
    let mut other = with_pod(node("other", "small"), Role::Workload, "2", "");
    std::sync::Arc::make_mut(&mut other.labels)
        .insert("topology.kubernetes.io/zone".into(), "b-dc".into());
    let snapshot = Snapshot { nodes: vec![other], ..cluster(pending) };
    let mut ordered = starting(&snapshot, &provision(&snapshot).launches[0]);
    assert_eq!(ordered.reservations.len(), 2);
    for _ in 0..2 {
        ordered.reservations.reverse();
        let nodes = vec![snapshot.nodes[0].clone(), Node { name: "new".into(), ..ordered.clone() }];
        assert_eq!(planned(&Snapshot { nodes, ..snapshot.clone() }), ["on new: 1 web, 1 db"]);
    }
}

#[test]
fn a_pod_that_is_free_to_choose_its_zone_joins_a_node_that_is_bought_anyway() {
    let pending = [pods("web", 1, "500m", &spread("web")), pods("db", 1, "1", IN_B)];
    assert_eq!(planned(&cluster(pending)), ["default small in b: 1 web, 1 db"]);
}

#[test]
fn a_lone_pod_of_a_spread_gets_the_cheapest_node_rather_than_the_cheapest_share() {
    let mut snapshot = cluster([pods("web", 1, "1", &spread("web"))]);
    for offering in &mut snapshot.pools[0].offerings {
        let kept = if offering.location == "a" { "medium" } else { "small" };
        let offering = Arc::make_mut(offering);
        if offering.instance_type != kept {
            offering.stock = cloud_provider::Stock::SoldOut;
        }
        if kept == "medium" {
            offering.price = cloud_provider::HourlyPrice::from_nanos(15);
        }
    }
    assert_eq!(planned(&snapshot), ["default small in b: 1 web"]);
}

#[test]
fn no_launch_may_fall_back_to_a_zone_that_would_strand_a_spread() {
    let rule = spread("web").replace("maxSkew", "nodeAffinityPolicy: Ignore, maxSkew");
    let alternatives = |rule: &str| {
        let pending = [pods("web", 2, "1", &format!("{IN_A}, {rule}")), pods("db", 1, "2", "")];
        let plan = provision(&cluster(pending));
        assert_eq!((plan.launches.len(), plan.unplaced.len()), (2, 0));
        plan.launches.iter().map(|launch| launch.alternatives.len()).sum::<usize>()
    };
    assert_eq!((alternatives(""), alternatives(&rule)), (1, 0));
}
