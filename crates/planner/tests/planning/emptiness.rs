use std::time::Duration;

use jiff::Timestamp;
use planner::Verdict::{Needed, NotYet, OverBudget, PaidFor, Protected, Remove};
use planner::{Node, Phase, RemovalPolicy, Role, Snapshot, Verdict, empty_nodes};

use crate::fixtures::{cluster, node, pods, pool, with_pod};

const AT_ONCE: RemovalPolicy = RemovalPolicy {
    grace: Duration::from_secs(15),
    billing_period: None,
    billing_margin: Duration::from_mins(5),
};
const HOURLY: RemovalPolicy =
    RemovalPolicy { billing_period: Some(Duration::from_hours(1)), ..AT_ONCE };

/// Nodes that have been quiet, and billed, since the second 0.
fn fleet(disruption: &str, nodes: Vec<Node>) -> Snapshot {
    let pools = vec![pool("default", &format!("disruption: {{{disruption}}}"), "")];
    Snapshot { pools, nodes, ..cluster([]) }
}

fn empty(count: usize) -> Vec<Node> {
    vec![node("empty", "small"); count]
}

fn verdicts(snapshot: &Snapshot, policy: RemovalPolicy, second: i64) -> Vec<Verdict> {
    let now = Timestamp::from_second(second).unwrap();
    empty_nodes(snapshot, policy, now).iter().map(|each| each.verdict).collect()
}

#[test]
fn a_node_goes_once_it_has_been_empty_for_consolidate_after_and_the_grace() {
    for (after, second, expected) in [
        ("0s", 14, NotYet),
        ("0s", 15, Remove),
        ("1m", 59, NotYet),
        ("1m", 60, Remove),
        ("Never", 1 << 30, NotYet),
    ] {
        let snapshot = fleet(&format!("consolidateAfter: {after}"), empty(1));
        assert_eq!(verdicts(&snapshot, AT_ONCE, second), [expected], "{after} at {second}");
    }
}

#[test]
fn only_started_nodes_of_our_pools_without_workload_are_considered() {
    let small = || node("n", "small");
    let nodes = vec![
        with_pod(small(), Role::Workload, "1", ""),
        Node { pool: None, ..small() },
        Node { phase: Phase::Starting, ..small() },
        Node { protected: true, ..small() },
        with_pod(with_pod(small(), Role::Daemon, "1", ""), Role::Incidental, "1", ""),
    ];
    assert_eq!(verdicts(&fleet("consolidateAfter: 0s", nodes), AT_ONCE, 60), [Protected, Remove]);
}

#[test]
fn a_node_that_a_pending_pod_fits_on_stays() {
    let snapshot = Snapshot {
        pending: vec![pods("web", 2, "1", "")],
        ..fleet("consolidateAfter: 0s", empty(2))
    };
    assert_eq!(verdicts(&snapshot, AT_ONCE, 60), [Needed, Remove]);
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
        let snapshot = fleet(&format!("consolidateAfter: 0s, budgets: [{budgets}]"), nodes);
        let expected = [vec![Remove; expected], vec![OverBudget; 11 - expected]].concat();
        assert_eq!(verdicts(&snapshot, AT_ONCE, 60), expected, "{budgets}");
    }
}

#[test]
fn a_paid_hour_is_used_up_unless_its_place_is_needed() {
    let mut snapshot = fleet("consolidateAfter: 0s", empty(1));
    for (minute, expected) in
        [(1, PaidFor), (54, PaidFor), (55, Remove), (61, PaidFor), (119, Remove)]
    {
        assert_eq!(verdicts(&snapshot, HOURLY, minute * 60), [expected], "minute {minute}");
    }
    snapshot.pools.push(pool("other", "limits: {cpu: 0}", "labels: {only: here}"));
    snapshot.pending = vec![pods("pinned", 1, "1", "nodeSelector: {only: here}")];
    assert_eq!(verdicts(&snapshot, HOURLY, 60), [PaidFor]);
    snapshot.quotas = vec![cloud_provider::Quota::on_cluster(1)];
    snapshot.pending = vec![pods("big", 1, "8", "")];
    assert_eq!(verdicts(&snapshot, HOURLY, 60), [Remove]);
}
