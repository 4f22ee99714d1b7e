use planner::{Blocker, Failure};

use super::*;

/// A large node whose two pods are about to move to a small one.
fn begun() -> Run {
    let mut run = Run::new("", [busy("a", "large", 2)]);
    assert_eq!(run.after(0), "close a, launch small");
    run
}

#[test]
fn nothing_is_evicted_before_the_replacement_is_open_and_the_node_goes_last() {
    let mut run = begun();
    assert_eq!(run.after(MINUTE), "");
    run.boot();
    assert_eq!(
        [1, 4, 1, 1, 1].map(|wait| run.after(wait)),
        ["", "", "evict 2 from a", "remove a", ""]
    );
    assert_eq!(run.node("new1").replaces, [] as [scheduling_requirements::SmolStr; 0]);
}

#[test]
fn a_protected_pod_calls_the_move_off_and_no_spare_stays() {
    let blocker = Blocker::Pod("x/y".into());
    let expected = "reopen a: the pod x/y is marked karpenter.sh/do-not-disrupt, discard new1";
    let mut seen = begun();
    seen.node("a").blocker = Some(blocker.clone());
    assert_eq!(seen.after(1), expected);
    let mut told = begun();
    told.disruptor.object("a", &Failure::Blocked(blocker));
    assert_eq!(told.after(1), expected);
}

#[test]
fn a_replacement_that_fails_or_never_comes_is_rolled_back_and_not_tried_again_soon() {
    let failed = "reopen a: its replacement did not become ready";
    let mut run = begun();
    run.lose("new1");
    assert_eq!(run.after(1), failed);
    assert_eq!([4, 1].map(|minutes| run.after(minutes * MINUTE)), ["", "close a, launch small"]);
    assert_eq!(run.after(10 * MINUTE), format!("{failed}, discard new2"));
    assert_eq!([9, 1].map(|minutes| run.after(minutes * MINUTE)), ["", "close a, launch small"]);
}

#[test]
fn a_drain_that_stalls_is_given_up_naming_the_pod_and_its_budget() {
    let mut run = begun();
    run.boot();
    run.node("a").blocker = Some(Blocker::Budget { pod: "x/y".into(), budget: "z".into() });
    assert_eq!([1, 9 * MINUTE].map(|wait| run.after(wait)), ["", ""]);
    assert_eq!(
        run.after(MINUTE),
        "reopen a: its drain made no progress for 600s: \
         the PodDisruptionBudget z allows no eviction of the pod x/y, discard new1"
    );
}

#[test]
fn a_budget_that_closes_or_a_node_that_fails_stops_a_move_that_has_not_evicted() {
    let mut run = begun();
    run.snapshot.pools =
        vec![pool("default", "disruption: {consolidateAfter: 0s, budgets: [{nodes: '0'}]}", "")];
    assert!(run.after(1).starts_with("reopen a: its pool's disruption budgets"));

    let mut run = begun();
    run.boot();
    run.snapshot.nodes.push(Node { phase: Phase::NotReady, ..busy("sick", "small", 2) });
    assert_eq!([1, MINUTE].map(|wait| run.after(wait)), ["", ""]);
    run.node("sick").phase = Phase::Running;
    assert_eq!(run.after(1), "evict 2 from a");
}

#[test]
fn a_restart_goes_on_with_what_was_bought_and_gives_the_other_nodes_back() {
    let mut run = begun();
    run.restart();
    assert_eq!((run.settle(), run.bought), (vec!["small".to_owned()], 1));

    let mut run = begun();
    run.lose("new1");
    run.restart();
    assert_eq!(run.after(1), "reopen a");

    let mut run = begun();
    (run.node("a").phase, run.node("a").disrupted_for) = (Phase::Running, None);
    run.restart();
    assert_eq!(run.after(1), "discard new1");
}

#[test]
fn a_workload_keeps_a_ready_pod_and_each_wave_has_one_open_target() {
    let web = hosting(node("a", "large"), &[pods("web", 2, "500m", ""), pods("big", 1, "2", "")]);
    let held = |node| Node { blocker: Some(Blocker::Node), ..node };
    let mut run = Run::new("", [web, held(busy("b", "medium", 2)), held(busy("c", "small", 1))]);
    assert_eq!([0, 1, 5].map(|wait| run.after(wait)), ["close a", "", "evict 1 from a"]);
    assert_eq!(run.node("b").residents.len(), 3);
    assert_eq!(run.after(1), "evict 1 from a");
    let successor = run.node("c").residents[1].mobility.as_mut().unwrap();
    Arc::make_mut(successor).is_ready = false;
    assert_eq!([1, MINUTE].map(|wait| run.after(wait)), ["", ""]);
    assert_eq!(run.after(2 * MINUTE), "evict 1 from a");
}

#[test]
fn moves_run_side_by_side_and_a_pool_that_fails_holds_up_no_other() {
    let own = |name: &str| {
        let mut node = hosting(
            node(name, "large"),
            &[pods(name, 1, "2", &format!("nodeSelector: {{team: {name}}}"))],
        );
        Arc::make_mut(&mut node.labels).insert("team".into(), name.into());
        Node { pool: Some(name.into()), ..node }
    };
    let mut run = Run::new("", ["a", "b"].map(own));
    run.snapshot.pools =
        ["a", "b"].map(|name| pool(name, "", &format!("labels: {{team: {name}}}"))).into();
    assert_eq!(run.after(0).matches("close").count(), 2);
    run.snapshot.nodes.retain(|node| node.replaces != ["a"]);
    run.boot();
    let steps = [1, 5, 1].map(|wait| run.after(wait));
    assert_eq!(
        steps,
        ["reopen a: its replacement did not become ready", "evict 1 from b", "remove b"]
    );
}

#[test]
fn a_replacement_may_turn_out_to_be_another_type_that_still_saves_money() {
    let mut run = Run::new("", [busy("a", "large", 2)]);
    let choice =
        "requirements: [{key: node.kubernetes.io/instance-type, operator: Exists, minValues: 2}]";
    run.snapshot.pools = vec![pool("default", "", choice)];
    assert_eq!(run.after(0), "close a, launch small");
    assert!(run.last.launch[0].launch.alternatives.iter().all(|it| it.instance_type != "large"));
    run.node("new1").labels = node("new1", "medium").labels;
    run.boot();
    assert_eq!([1, 5].map(|wait| run.after(wait)), ["", "evict 2 from a"]);
}

#[test]
fn a_move_that_only_waits_for_its_turn_does_not_stall() {
    let nodes: Vec<_> = (0..30).map(|it| busy(&format!("n{it}-"), "large", 16)).collect();
    let mut run = Run::new(ANY_NUMBER, nodes);
    run.stock("small", Stock::SoldOut);
    run.after(0);
    run.boot();
    for _ in 0..130 {
        assert!(!run.after(MINUTE).contains("reopen"));
    }
    assert!(run.snapshot.nodes.iter().all(|node| node.name.starts_with("new")));
}
