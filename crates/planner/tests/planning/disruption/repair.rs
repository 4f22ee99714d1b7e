use planner::{Health, Repair, RepairPolicy};

use super::*;

fn due(ailing: &[Health], total: usize, minute: i64) -> Vec<Repair> {
    let nodes = (0..total).map(|it| Node {
        health: ailing.get(it).copied().unwrap_or_default(),
        ..node(&it.to_string(), "small")
    });
    let snapshot =
        Snapshot { nodes: nodes.collect(), repair: Some(RepairPolicy::default()), ..cluster([]) };
    Repair::of_all(&snapshot, at(minute * MINUTE)).into_iter().map(|(_, repair)| repair).collect()
}

fn ailing(since: i64, reset: Option<i64>) -> Health {
    Health::Ailing {
        since: at(since * MINUTE),
        reset_at: reset.map(|it| at(it * MINUTE)),
        is_exempt: false,
    }
}

#[test]
fn a_node_gets_one_reset_and_another_only_after_an_hour_of_health() {
    for (health, minute, expected) in [
        (ailing(0, None), 4, Repair::Tolerated(at(5 * MINUTE))),
        (ailing(0, None), 5, Repair::Reset),
        (ailing(0, Some(5)), 9, Repair::AwaitsReset(at(10 * MINUTE))),
        (ailing(0, Some(5)), 10, Repair::Replace),
        (ailing(30, Some(5)), 34, Repair::Tolerated(at(35 * MINUTE))),
        (ailing(30, Some(5)), 35, Repair::Replace),
        (ailing(70, Some(5)), 75, Repair::Reset),
        (Health::Ailing { since: at(0), reset_at: None, is_exempt: true }, 99, Repair::Exempt),
    ] {
        assert_eq!(due(&[health], 1, minute), [expected], "{health:?} at {minute}");
    }
}

#[test]
fn the_breaker_counts_every_node_that_is_not_ready_however_briefly() {
    for (count, total, trips) in [
        (1, 3, false),
        (2, 5, true),
        (2, 6, true),
        (2, 7, false),
        (3, 9, true),
        (20, 100, false),
        (21, 100, true),
    ] {
        let mut all = vec![ailing(9, None); count];
        all[0] = ailing(0, Some(1));
        let expected =
            if trips { Repair::Tripped { ailing: count, total } } else { Repair::Replace };
        assert_eq!(due(&all, total, 10)[0], expected);
    }
    let claims = [ailing(0, None), ailing(0, None), Health::Absent];
    assert_eq!(due(&claims, 6, 10)[0], Repair::Tripped { ailing: 2, total: 5 });
}
