use cloud_provider::Quota;
use planner::{Blocker, Clearing, Progress, ShutOut};

use super::*;
use crate::fixtures::shape;

/// With a pod of one core and two of half a core, and no room for a DaemonSet's of one core.
fn full(name: &str, fields: &str) -> Node {
    let daemon = ShutOut { requests: shape("1", "0", "").requests.clone(), ..ShutOut::default() };
    let groups = [pods(&format!("big-{name}"), 1, "1", fields), pods("half", 2, "500m", "")];
    Node { shut_out: vec![daemon], ..hosting(node(name, "small"), &groups) }
}

fn progress(snapshot: &Snapshot) -> Vec<Progress> {
    Clearing::of_all(snapshot, at(MINUTE)).into_iter().map(|it| it.progress).collect()
}

#[test]
fn one_pod_leaves_each_node_once_it_has_room_and_within_the_budget() {
    let mut run = Run::new("", [full("a", ""), full("b", "")]);
    assert_eq!(progress(&run.snapshot), [const { Progress::AwaitsRoom }; 2]);
    run.snapshot.nodes.push(node("new", "small"));
    assert_eq!(progress(&run.snapshot), [Progress::Due(vec![0]), Progress::AwaitsTurn]);

    let node = run.node("a");
    (node.is_clearing, node.residents[0].is_terminating, node.residents[0].role) =
        (true, true, Role::Incidental);
    assert_eq!(progress(&run.snapshot), [Progress::Freed, Progress::AwaitsTurn]);
    assert_eq!(run.after(0), "", "the empty node waits for the budget too");
}

#[test]
fn others_go_for_a_pod_that_is_held_or_has_no_place_and_leave_a_ready_replica() {
    let pinned = full("a", "nodeSelector: {kubernetes.io/hostname: a}");
    let mut held = full("a", "");
    Arc::make_mut(held.residents[0].mobility.as_mut().unwrap()).blocker =
        Some(Blocker::Pod("big".into()));
    for first in [pinned, held] {
        let clearing =
            Clearing::of_all(&Run::new("", [first, node("new", "small")]).snapshot, at(0))
                .remove(0);
        assert_eq!((clearing.displaced.len(), clearing.progress), (2, Progress::Due(vec![1])));
    }
}

#[test]
fn what_stands_in_the_way_is_named() {
    let said = |change: fn(&mut Snapshot)| {
        let mut snapshot = Run::new("", [full("a", "")]).snapshot;
        change(&mut snapshot);
        progress(&snapshot)[0].to_string()
    };
    assert!(said(|it| it.quotas.push(Quota::on_cluster(1))).contains("limit of 1 servers"));
    assert!(said(|it| it.pools[0].pause("by hand".to_owned())).contains("by hand"));
    assert!(said(|it| it.nodes[0].blocker = Some(Blocker::Node)).contains("do-not-disrupt"));
    assert!(
        said(|it| it.nodes[0].shut_out[0].requests = shape("3", "0", "").requests.clone())
            .contains("not be enough")
    );
}

#[test]
fn the_last_ready_replica_waits_for_a_new_sibling_and_is_passed_over_for_an_old_one() {
    let with_sibling = |made: i64, cores: &str| {
        let mut first = full("a", "");
        first.shut_out[0].requests = shape(cores, "0", "").requests.clone();
        Arc::make_mut(first.residents[0].mobility.as_mut().unwrap()).unready_replica =
            Some(at(made));
        progress(&Run::new("", [first, node("new", "small")]).snapshot).remove(0)
    };
    assert_eq!(with_sibling(0, "1"), Progress::AwaitsTurn);
    assert_eq!(with_sibling(-60 * MINUTE, "1"), Progress::Due(vec![1]));
    assert!(matches!(with_sibling(-60 * MINUTE, "1500m"), Progress::LastReady(_)));
}
