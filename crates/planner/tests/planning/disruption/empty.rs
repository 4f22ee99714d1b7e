use planner::{Blocker, EvictionCost};

use super::*;
use crate::fixtures::with_pod;

pub(super) fn empty(count: usize) -> Vec<Node> {
    (0..count).map(|number| node(&format!("e{number}"), "small")).collect()
}

const REMOVED: &str = "close e0, remove e0";

#[test]
fn a_node_goes_once_it_has_been_empty_for_consolidate_after_and_the_grace() {
    for (after, second, expected) in [
        ("0s", 14, ""),
        ("0s", 15, REMOVED),
        ("1m", 59, ""),
        ("1m", 60, REMOVED),
        ("Never", 1 << 30, ""),
    ] {
        assert_eq!(
            Run::new(&format!("consolidateAfter: {after}"), empty(1)).at(second),
            expected,
            "{after} at {second}"
        );
    }
}

#[test]
fn only_started_nodes_of_our_pools_whose_pods_do_not_matter_are_removed() {
    let small = |name| node(name, "small");
    let mut filler = busy("filler", "small", 1);
    Arc::make_mut(filler.residents[0].mobility.as_mut().unwrap()).cost =
        EvictionCost::new(-(1 << 25), 0);
    let nodes = [
        with_pod(small("busy"), Role::Workload, "2", ""),
        Node { pool: None, ..small("foreign") },
        Node { phase: Phase::Starting, ..small("starting") },
        Node { blocker: Some(Blocker::Node), ..small("protected") },
        with_pod(with_pod(small("idle"), Role::Daemon, "1", ""), Role::Incidental, "1", ""),
        filler,
    ];
    let mut run = Run::new(ANY_NUMBER, nodes);
    assert_eq!(run.after(0), "close idle, close filler, remove idle, remove filler");
    assert_eq!(run.verdicts(), ["the Node is marked karpenter.sh/do-not-disrupt"]);
}

#[test]
fn a_node_that_a_pending_pod_fits_on_stays() {
    let mut run = Run::new(ANY_NUMBER, empty(2));
    run.snapshot.pending = vec![pods("web", 2, "1", "")];
    assert_eq!(run.after(0), "close e1, remove e1");
}

#[test]
fn the_strictest_active_budget_counts_less_what_is_already_disrupted() {
    for (budgets, draining, expected) in [
        ("{}", 0, 2),
        ("{}", 1, 1),
        ("{nodes: '50%'}, {nodes: '3'}", 0, 3),
        ("{nodes: '0', reasons: [Drifted]}", 0, 11),
        ("{nodes: '0', reasons: [Empty]}", 0, 0),
        ("{nodes: '0', schedule: '@daily', duration: 1h}", 0, 0),
        ("{nodes: '0', schedule: '0 9 * * *', duration: 1h}", 0, 11),
        ("{nodes: '9', reasons: [Drifted], schedule: 'a b c d e', duration: 1h}", 0, 0),
    ] {
        let mut nodes = empty(11);
        nodes.extend(vec![Node { phase: Phase::Draining, ..node("going", "small") }; draining]);
        let mut run = Run::new(&format!("budgets: [{budgets}]"), nodes);
        run.after(0);
        assert_eq!(
            (run.last.remove.len(), run.verdicts().len()),
            (expected, 11 - expected),
            "{budgets}"
        );
    }
}
