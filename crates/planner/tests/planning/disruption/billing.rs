use cloud_provider::Quota;

use super::empty::empty;
use super::*;

const DAY: i64 = 24 * HOUR;

#[test]
fn an_empty_node_is_marked_and_kept_while_it_is_paid_for() {
    for (second, goes) in [
        (MINUTE, false),
        (54 * MINUTE, false),
        (55 * MINUTE, true),
        (61 * MINUTE, false),
        (119 * MINUTE, true),
        // Past the cap, the rest of the month is free.
        (27 * DAY - MINUTE, false),
        (31 * DAY - MINUTE, true),
    ] {
        let mut run = Run::new("", empty(1)).billed();
        assert_eq!(run.at(second).contains("remove"), goes, "at {second}");
        assert_eq!(run.last.avoid.is_empty(), goes);
        assert_eq!(run.last.allowances[0].2, usize::from(!goes));
    }
}

#[test]
fn many_nodes_start_to_go_early_enough_for_the_last_to_make_it() {
    let mut run = Run::new("budgets: [{nodes: '1'}]", empty(20)).billed();
    let gone_at: Vec<_> =
        (1..60).filter(|minute| run.at(minute * MINUTE).contains("remove")).collect();
    assert_eq!(gone_at, (36..56).collect::<Vec<_>>());
}

#[test]
fn a_paid_hour_delays_neither_drift_nor_a_launch_that_needs_the_place() {
    let mut run = Run::new("", empty(1)).billed();
    run.snapshot.pools.push(pool("other", "limits: {cpu: 0}", "labels: {only: here}"));
    run.snapshot.pending = vec![pods("pinned", 1, "1", "nodeSelector: {only: here}")];
    assert_eq!(run.after(0), "");
    run.snapshot.quotas = vec![Quota::on_cluster(1)];
    run.snapshot.pending = vec![pods("big", 1, "8", "")];
    assert_eq!(run.after(0), "close e0, remove e0");

    let mut run = Run::new("", empty(1)).billed();
    run.node("e0").drifted_since = Some(at(0));
    assert_eq!(run.settle(), [""; 0]);

    let drifted = Node { drifted_since: Some(at(1)), ..busy("old", "medium", 4) };
    let mut run = Run::new("", [node("e0", "small"), drifted]).billed();
    run.snapshot.quotas = vec![Quota::on_cluster(2)];
    assert_eq!(run.settle(), ["medium"]);
    assert_eq!(run.snapshot.nodes[0].name, "new1");
}

#[test]
fn a_replacement_is_bought_when_the_old_hour_nearly_ends_and_not_too_late() {
    for (minute, moves) in [(1, false), (51, false), (52, true), (58, true), (59, false)] {
        let mut run = Run::new("", [busy("a", "large", 2)]).billed();
        assert_eq!(
            run.at(minute * MINUTE),
            if moves { "close a, launch small" } else { "" },
            "{minute}"
        );
    }
    let mut run = Run::new("", [busy("a", "large", 2)]).billed();
    let first = (1..720).find(|tick| !run.at(tick * 5).is_empty());
    assert_eq!(first, Some(52 * 12));
}

#[test]
fn a_node_that_nears_its_monthly_cap_is_replaced_only_by_something_much_cheaper() {
    // Seven small nodes cost 70. On day 25 the large one has a seventh of its month left to pay.
    for (day, cores, moves) in
        [(1, 14, true), (20, 14, false), (20, 2, true), (27, 2, false), (31, 14, true)]
    {
        let mut run = Run::new("", [busy("a", "large", cores)]).billed();
        assert_eq!(
            run.at(day * DAY + 55 * MINUTE).contains("close a"),
            moves,
            "{cores} cores on day {day}"
        );
    }
}

#[test]
fn a_node_on_an_unknown_price_is_never_replaced_for_price_but_may_be_deleted() {
    let old = |name, cores| {
        let node = busy(name, "large", cores);
        Node { price: node.price.map(|it| Price::AtMost(it.amount())), ..node }
    };
    let mut run = Run::new("", [old("a", 2)]);
    assert_eq!(run.after(0), "");
    assert!(run.verdicts()[0].contains("older and lower price"));
    assert_eq!(Run::new("", [old("a", 2), old("b", 3)]).settle(), ["large"]);
}

#[test]
fn a_node_is_not_bought_again_while_the_move_that_saves_must_wait() {
    let wasteful = Node { billed_since: at(30 * MINUTE), ..busy("a", "large", 2) };
    let mut run = Run::new(ANY_NUMBER, [wasteful, busy("b", "small", 2)]).billed();
    assert_eq!(run.at(53 * MINUTE), "");
    assert_eq!(run.at(83 * MINUTE), "close a, launch small");
}
