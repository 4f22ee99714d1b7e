use karpenter_types::DisruptionReason::{Drifted, Empty, Underutilized};
use planner::{Blocker, Forecast, Standing, Verdict};
use scheduling_requirements::keys;

use super::*;

/// The types that are left, sorted.
fn fleet(forecast: &Forecast) -> Vec<String> {
    let left = forecast.nodes.iter().filter(|node| node.phase != Phase::Abandoned);
    let mut types: Vec<_> = left.map(|node| node.labels[keys::INSTANCE_TYPE].to_string()).collect();
    types.sort();
    types
}

#[test]
fn a_forecast_ends_where_the_disruptor_does_and_loses_no_pod() {
    let drifted = |name| Node { drifted_since: Some(at(0)), ..busy(name, "small", 2) };
    for nodes in [
        vec![busy("a", "small", 1), busy("b", "small", 1)],
        vec![busy("a", "large", 9), busy("b", "large", 9), busy("c", "medium", 1)],
        vec![drifted("a"), drifted("b"), drifted("c"), busy("d", "small", 0)],
    ] {
        let mut run = Run::new("", nodes);
        let forecast = Forecast::new(&run.snapshot, at(MINUTE));
        let pods = |nodes: &[Node]| nodes.iter().map(|node| node.residents.len()).sum::<usize>();
        assert_eq!(pods(&forecast.nodes), pods(&run.snapshot.nodes));
        assert_eq!((fleet(&forecast), forecast.is_complete), (run.settle(), true));
    }
}

#[test]
fn a_forecast_waits_for_nothing_but_respects_what_never_ends() {
    let held = Node { blocker: Some(Blocker::Node), ..busy("held", "large", 16) };
    let drifted = Node { drifted_since: Some(at(0)), ..busy("old", "small", 2) };
    let nodes = [held, drifted, busy("dear", "large", 2), busy("idle", "small", 0)];
    let blocked = Standing::Stays(Verdict::Blocked(Blocker::Node));

    let by_night =
        "consolidateAfter: 9h, budgets: [{nodes: '0', schedule: '0 0 * * *', duration: 8h}]";
    let mut run = Run::new(by_night, nodes.clone());
    let now = Standing::of_all(&run.snapshot, DisruptionPolicy::default(), at(MINUTE));
    let restless = Standing::Restless(at(9 * HOUR));
    assert_eq!(
        now,
        [blocked.clone(), Standing::Stays(Verdict::OverBudget), restless.clone(), restless]
    );
    run.snapshot.pending.push(pods("huge", 1, "99", ""));
    let forecast = Forecast::new(&run.snapshot, at(MINUTE));
    let [drifted, dear, idle] = [Drifted, Underutilized, Empty].map(Standing::Goes);
    assert_eq!(forecast.standings, [blocked, drifted, dear, idle]);
    assert_eq!(
        (fleet(&forecast).join(" ").as_str(), forecast.unplaced.len()),
        ("large small small", 1)
    );

    let frozen = Forecast::new(&Run::new("budgets: [{nodes: '0'}]", nodes).snapshot, at(MINUTE));
    assert_eq!(frozen.standings[1..], [const { Verdict::OverBudget }; 3].map(Standing::Stays));
}
