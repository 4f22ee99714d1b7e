use planner::CostReview;

use super::*;

/// What it costs, the lower bound and the premium.
fn review(run: &Run) -> [u64; 3] {
    let CostReview { running, lower_bound, stock_out_premium } = CostReview::new(&run.snapshot);
    [running, lower_bound, stock_out_premium].map(cloud_provider::HourlyPrice::nanos)
}

#[test]
fn only_the_excess_that_a_stock_out_forces_is_its_premium() {
    let mut run = Run::new("", [busy("a", "large", 4)]);
    assert_eq!(review(&run), [100, 20, 0]);
    assert_eq!(CostReview::new(&run.snapshot).gap().map(f64::round), Some(4.0));
    run.stock("small", Stock::SoldOut);
    assert_eq!(review(&run), [100, 20, 2]);
    run.stock("medium", Stock::Doubtful);
    assert_eq!(review(&run), [100, 20, 80]);
    // What was bought in time costs nothing extra.
    run.snapshot.nodes = vec![busy("a", "small", 2), busy("b", "small", 2)];
    assert_eq!(review(&run), [20, 20, 0]);
}

#[test]
fn other_peoples_nodes_are_no_room_and_a_node_that_is_needed_counts_in_full() {
    let foreign = Node { pool: None, price: None, ..busy("f", "large", 1) };
    let pinned = pods("pinned", 1, "1", "nodeSelector: {kubernetes.io/hostname: a}");
    let mut run = Run::new("", [foreign, busy("b", "medium", 2)]);
    assert_eq!(review(&run), [22, 10, 0]);
    run.snapshot.nodes[0] = hosting(node("a", "small"), &[pinned, pods("rest", 1, "1", "")]);
    assert_eq!(review(&run), [32, 20, 0]);
    assert_eq!(CostReview::new(&Snapshot::default()).gap(), None);
}
