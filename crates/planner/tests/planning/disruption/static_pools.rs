use planner::{Blocker, provision};

use super::*;
use crate::fixtures::planned;

fn fixed(spec: &str, nodes: impl Into<Vec<Node>>) -> Run {
    let mut run = Run::new("", nodes);
    run.snapshot.pools = vec![pool("default", spec, "")];
    run
}

#[test]
fn a_static_pool_is_topped_up_within_its_limit_and_its_new_nodes_take_pods_first() {
    let leaving = Node { phase: Phase::Closed, ..node("leaving", "small") };
    let mut snapshot =
        fixed("replicas: 3, limits: {nodes: 3}", [busy("a", "small", 2), leaving]).snapshot;
    snapshot.pools.push(pool("other", "", ""));
    snapshot.pending.push(pods("web", 3, "1", ""));
    assert_eq!(planned(&snapshot), ["default small in a: 2 web", "other small in a: 1 web"]);
    let shortfall = provision(&snapshot).shortfalls[0].to_string();
    assert_eq!(
        shortfall,
        "it lacks 1 of its replicas, as another node would exceed spec.limits.nodes"
    );
}

#[test]
fn the_nodes_that_matter_least_are_shed_first_and_none_while_paused() {
    let expiring = Node { expires_at: Some(at(2 * MINUTE)), ..busy("expiring", "medium", 2) };
    let nodes = [
        Node { blocker: Some(Blocker::Node), ..node("protected", "small") },
        busy("two", "small", 2),
        busy("one", "small", 1),
        expiring,
        node("empty", "small"),
        Node { phase: Phase::Starting, price: None, ..node("unlaunched", "small") },
    ];
    let mut run =
        fixed("replicas: 0, disruption: {consolidateAfter: 0s, budgets: [{nodes: '0'}]}", nodes);
    assert_eq!((run.after(0).as_str(), &run.last.shed[..]), ("", &[5, 4, 3, 2, 1, 0][..]));
    run.snapshot.pools[0].pause(String::new());
    run.after(0);
    assert_eq!(run.last.shed, [] as [usize; 0]);
}

#[test]
fn drifted_nodes_are_replaced_one_for_one_with_or_without_pods() {
    let drifted = |name, cores| Node { drifted_since: Some(at(0)), ..busy(name, "small", cores) };
    let spec = format!("replicas: 4, disruption: {{consolidateAfter: 0s, {ANY_NUMBER}}}");
    let mut run =
        fixed(&spec, [drifted("a", 1), drifted("b", 2), drifted("c", 1), drifted("d", 0)]);
    for _ in 0..120 {
        run.after(5);
        assert!(run.last.shed.is_empty() && provision(&run.snapshot).launches.is_empty());
        run.boot();
    }
    assert_eq!((run.bought, run.snapshot.nodes.len()), (4, 4));
    assert!(run.snapshot.nodes.iter().all(|node| node.drifted_since.is_none()));
}

#[test]
fn the_successor_of_a_move_that_was_called_off_pushes_out_no_node_and_serves_the_next() {
    let old = Node {
        drifted_since: Some(at(0)),
        blocker: Some(Blocker::Node),
        ..busy("old", "small", 1)
    };
    let new = Node { replaces: vec!["old".into()], ..busy("new", "small", 1) };
    let mut run = fixed("replicas: 1, limits: {nodes: 2}", [old, new]);
    for second in 0..60 {
        run.after(5);
        assert_eq!(run.last.shed, [] as [usize; 0]);
        if second == 30 {
            run.node("old").blocker = None;
        }
    }
    assert_eq!(
        (run.bought, run.snapshot.nodes.len(), run.snapshot.nodes[0].name.as_str()),
        (0, 1, "new")
    );
}
