//! A checker and an exhaustive solver that share no logic with the real one.

use crate::packing::{Packing, Problem};

/// Asserts that the packing is valid, and that nothing it leaves out could simply be added.
pub(super) fn check(problem: &Problem, packing: &Packing) {
    let mut seen: Vec<u64> = packing.left.iter().map(|&count| count.into()).collect();
    let mut limits = problem.limits.clone();
    for bin in &packing.bins {
        let kind = &problem.kinds[bin.kind];
        assert!(bin.copies > 0 && !bin.items.is_empty());
        assert!(bin.items.is_sorted_by(|a, b| a.0 < b.0));
        limits = minus(&limits, &kind.usage, bin.copies).expect("a limit is exceeded");
        let mut room = kind.room.clone();
        for &(item, count) in &bin.items {
            assert!(count > 0 && problem.items[item].kinds.contains(bin.kind));
            room = minus(&room, &problem.items[item].size, count).expect("a bin is overfull");
            seen[item] += u64::from(count) * u64::from(bin.copies);
        }
        assert!(!takes_any(problem, &packing.left, bin.kind, &room), "spare room is unused");
    }
    assert!(seen.into_iter().eq(problem.items.iter().map(|item| u64::from(item.count))));
    for (index, kind) in problem.kinds.iter().enumerate() {
        let allowed = minus(&limits, &kind.usage, 1).is_some();
        assert!(
            !(allowed && takes_any(problem, &packing.left, index, &kind.room)),
            "a bin is missing"
        );
    }
}

/// The least price at which everything can be placed, if it can.
pub(super) fn cheapest(problem: &Problem) -> Option<u64> {
    let pods: Vec<usize> = (problem.items.iter().enumerate())
        .flat_map(|(index, item)| (0..item.count).map(move |_| index))
        .collect();
    let mut best = None;
    place(problem, &pods, &mut Vec::new(), &problem.limits, 0, &mut best);
    best
}

/// Tries the first pod in every open bin, given as kind and room, and in a new one of every kind.
fn place(
    problem: &Problem,
    pods: &[usize],
    open: &mut Vec<(usize, Vec<u64>)>,
    limits: &[u64],
    price: u64,
    best: &mut Option<u64>,
) {
    if best.is_some_and(|best| best <= price) {
        return;
    }
    let Some((&pod, rest)) = pods.split_first() else {
        *best = Some(price);
        return;
    };
    let item = &problem.items[pod];
    for bin in 0..open.len() {
        if item.kinds.contains(open[bin].0)
            && let Some(room) = minus(&open[bin].1, &item.size, 1)
        {
            let before = std::mem::replace(&mut open[bin].1, room);
            place(problem, rest, open, limits, price, best);
            open[bin].1 = before;
        }
    }
    for index in item.kinds.ones() {
        let kind = &problem.kinds[index];
        if let Some(room) = minus(&kind.room, &item.size, 1)
            && let Some(limits) = minus(limits, &kind.usage, 1)
        {
            open.push((index, room));
            place(problem, rest, open, &limits, price + kind.price, best);
            open.pop();
        }
    }
}

fn takes_any(problem: &Problem, left: &[u32], kind: usize, room: &[u64]) -> bool {
    problem.items.iter().zip(left).any(|(item, &left)| {
        left > 0 && item.kinds.contains(kind) && minus(room, &item.size, 1).is_some()
    })
}

fn minus(from: &[u64], each: &[u64], count: u32) -> Option<Vec<u64>> {
    from.iter()
        .zip(each)
        .map(|(from, each)| from.checked_sub(each.checked_mul(count.into())?))
        .collect()
}
