use planner::{CostReview, Forecast, provision};

use super::*;

#[test]
fn a_node_is_kept_for_a_buffer_only_while_no_other_has_the_room() {
    for (cores, expected) in [(2, &["small", "small"][..]), (1, &["small"])] {
        let mut run = Run::new(
            "consolidationPolicy: WhenEmpty",
            [node("idle", "small"), busy("a", "small", cores)],
        );
        run.snapshot.buffers.push(pods("spare", 1, "1", ""));
        assert_eq!(run.settle(), expected);
    }
}

#[test]
fn consolidation_and_drift_take_a_buffers_room_along() {
    let drifted = Node { drifted_since: Some(at(0)), ..node("old", "small") };
    for first in [node("dear", "large"), busy("dear", "large", 1), drifted] {
        let mut run = Run::new("", [first]);
        run.snapshot.buffers.push(pods("spare", 1, "2", ""));
        let expected = vec!["small"; 1 + run.snapshot.nodes[0].residents.len()];
        let forecast = Forecast::new(&run.snapshot, at(MINUTE));
        assert_eq!(run.settle(), expected);
        assert_eq!((run.bought, forecast.nodes.len() - 1), (expected.len(), expected.len()));
        assert_eq!(provision(&run.snapshot).launches, [] as [planner::Launch; 0]);
        assert!(CostReview::new(&run.snapshot).gap().is_some_and(|gap| gap < 0.5));
    }
}
