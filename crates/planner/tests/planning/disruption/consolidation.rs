use cloud_provider::Quota;
use planner::Blocker;
use scheduling_requirements::keys;

use super::*;
use crate::fixtures::{pod, shape};

#[test]
fn nodes_are_deleted_shrunk_split_and_merged_even_one_at_a_time() {
    let smalls = |count| vec!["small"; count];
    for (nodes, expected) in [
        (vec![busy("a", "small", 1), busy("b", "small", 1)], smalls(1)),
        (vec![busy("a", "large", 2)], smalls(1)),
        (vec![busy("a", "large", 15)], smalls(8)),
        (vec![busy("a", "large", 9), busy("b", "large", 9), busy("c", "medium", 1)], smalls(10)),
    ] {
        assert_eq!(Run::new("", nodes).settle(), expected);
    }
    let wasteful = |name| hosting(node(name, "small"), &[pods(name, 1, "1200m", "")]);
    let mut run = Run::new("", ["a", "b", "c"].map(wasteful));
    assert_eq!((run.settle(), run.bought), (vec!["medium".to_owned()], 1));
}

#[test]
fn a_move_must_be_worth_its_evictions_by_the_pools_policy() {
    for (policy, node, moves) in [
        ("WhenEmptyOrUnderutilized", busy("a", "medium", 4), true),
        ("Balanced", busy("a", "medium", 4), false),
        ("Balanced", busy("a", "medium", 2), true),
        ("WhenEmpty", busy("a", "large", 1), false),
        (
            "WhenEmptyOrUnderutilized",
            Node {
                price: Some(Price::Known("0.000000021".parse().unwrap())),
                ..busy("a", "medium", 4)
            },
            false,
        ),
    ] {
        let mut run = Run::new(&format!("consolidationPolicy: {policy}"), [node]);
        assert_eq!(run.after(0).contains("close a"), moves, "{policy}");
    }
}

#[test]
fn whatever_holds_a_node_is_named_and_holds_no_other() {
    for blocker in [
        Blocker::Node,
        Blocker::Pod("x/y".into()),
        Blocker::Budget { pod: "x/y".into(), budget: "z".into() },
        Blocker::Rollout("x/y".into()),
        Blocker::Unowned("x/y".into()),
        Blocker::Inherited(jiff::Timestamp::MAX),
    ] {
        let held =
            Node { blocker: Some(blocker.clone()), has_deadline: true, ..busy("a", "large", 16) };
        let mut run = Run::new(ANY_NUMBER, [held, busy("b", "large", 2)]);
        assert_eq!(run.after(0), "close b, launch small");
        assert_eq!(run.verdicts(), [blocker.to_string()]);
    }
    let frozen = "budgets: [{nodes: '0', reasons: [Underutilized]}]";
    assert_eq!(Run::new(frozen, [busy("a", "large", 1)]).after(0), "");
}

#[test]
fn a_node_within_consolidate_after_neither_goes_nor_takes_pods() {
    let restless = Node { quiet_since: at(10 * MINUTE), ..busy("b", "small", 1) };
    let mut run = Run::new("consolidateAfter: 5m", [busy("a", "small", 1), restless]);
    assert_eq!(run.at(14 * MINUTE), "");
    assert!(run.at(15 * MINUTE).starts_with("close"));
}

#[test]
fn no_move_takes_away_a_wish_a_zone_an_architecture_or_assumed_memory() {
    let term = |key| format!("topologyKey: {key}, labelSelector: {{matchLabels: {{app: web}}}}");
    let apart = format!(
        "affinity: {{podAntiAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 1, podAffinityTerm: {{{}}}}}]}}}}",
        term(keys::HOSTNAME)
    );
    let spread = format!(
        "topologySpreadConstraints: [{{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, {}}}]",
        term(keys::ZONE)
    );
    let unsized_pods =
        PodGroup { pod: pod("web", shape("1m", "0", "")), ..pods("web", 15, "1m", "") };
    for (web, zone) in [
        (pods("web", 1, "100m", &apart), "a-dc"),
        (pods("web", 1, "100m", &spread), "b-dc"),
        (unsized_pods, "a-dc"),
    ] {
        let mut run = Run::new(
            ANY_NUMBER,
            ["a", "b"].map(|name| hosting(node(name, "small"), std::slice::from_ref(&web))),
        );
        Arc::make_mut(&mut run.node("b").labels).insert(keys::ZONE.into(), zone.into());
        assert_eq!(run.after(0), "", "{:?}", web.pod.shape);
    }

    let mixed = [busy("a", "small", 1), busy("b", "arm", 3)];
    assert_eq!(Run::new("", mixed.clone()).after(0), "");
    let mut run = Run::new("", mixed);
    let both = "requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]";
    run.snapshot.pools = vec![pool("default", "", both)];
    assert_eq!(run.settle(), ["arm"]);
}

#[test]
fn a_quota_counts_the_old_node_and_a_pools_limit_does_not() {
    let mut run = Run::new("", [busy("a", "large", 4)]);
    run.snapshot.quotas = vec![Quota::on_cluster(1)];
    assert_eq!(run.after(0), "");
    let mut run = Run::new("", [busy("a", "large", 4)]);
    run.snapshot.pools = vec![pool("default", "limits: {nodes: 1}", "")];
    assert_eq!(run.settle(), ["medium"]);
}

#[test]
fn a_pool_whose_move_is_undone_waits_longer_each_time() {
    let mut run = Run::new("", [busy("a", "small", 1)]);
    let mut waits = Vec::new();
    for name in ["b", "c", "d", "e"] {
        let bought = run.second;
        run.snapshot.nodes.push(Node { billed_since: at(bought), ..busy(name, "small", 1) });
        run.snapshot.nodes[0].residents.truncate(1);
        while !run.after(5).contains("remove") {}
        waits.push((run.second - bought) / MINUTE);
    }
    assert_eq!(waits, [0, 5, 10, 20]);
}

#[test]
fn the_cheap_type_is_tried_now_and_then_with_one_order_until_it_is_back() {
    let mut run = Run::new("", [busy("a", "large", 16)]);
    run.stock("medium", Stock::SoldOut);
    run.stock("small", Stock::Doubtful);
    assert_eq!(run.after(0), "close a, launch small");
    run.lose("new1");
    run.stock("small", Stock::SoldOut);
    assert_eq!(run.after(1), "reopen a: its replacement is sold out");
    run.stock("small", Stock::Doubtful);
    assert_eq!(run.after(4 * MINUTE), "");
    assert_eq!(run.after(MINUTE), "close a, launch small");
    run.stock("small", Stock::Available);
    assert_eq!(run.settle(), ["small"; 8]);
}

#[test]
fn a_node_that_has_filled_up_since_it_was_chosen_is_not_bought_again() {
    for name in ["b", "c"] {
        let nodes = [busy("a", "large", 2), busy("b", "large", 4), busy("c", "large", 4)];
        let mut run = Run::new("budgets: [{nodes: '1'}]", nodes);
        assert_eq!(run.after(0), "close a, launch small");
        *run.node(name) = hosting(node(name, "large"), &[pods("whole", 1, "16", "")]);
        assert_eq!(run.settle(), ["large", "small", "small", "small"]);
        assert_eq!(run.bought, 3, "{name}");
    }
}
