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
        assert!(keeps_bounds(problem, &bin.items), "a bound is exceeded");
        assert!(
            !takes_any(problem, &packing.left, bin.kind, &room, &bin.items),
            "spare room is unused"
        );
    }
    assert!(seen.into_iter().eq(problem.items.iter().map(|item| u64::from(item.count))));
    for (index, kind) in problem.kinds.iter().enumerate() {
        let allowed = minus(&limits, &kind.usage, 1).is_some();
        assert!(
            !(allowed && takes_any(problem, &packing.left, index, &kind.room, &[])),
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

/// A bin in the exhaustive search.
struct Open {
    kind: usize,
    room: Vec<u64>,
    pods: Vec<(usize, u32)>,
}

/// Tries the first pod in every open bin, and in a new one of every kind.
fn place(
    problem: &Problem,
    pods: &[usize],
    open: &mut Vec<Open>,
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
        if item.kinds.contains(open[bin].kind)
            && admits(problem, &open[bin].pods, pod)
            && let Some(room) = minus(&open[bin].room, &item.size, 1)
        {
            let before = std::mem::replace(&mut open[bin].room, room);
            open[bin].pods.push((pod, 1));
            place(problem, rest, open, limits, price, best);
            open[bin].pods.pop();
            open[bin].room = before;
        }
    }
    for index in item.kinds.ones() {
        let kind = &problem.kinds[index];
        if admits(problem, &[], pod)
            && let Some(room) = minus(&kind.room, &item.size, 1)
            && let Some(limits) = minus(limits, &kind.usage, 1)
        {
            open.push(Open { kind: index, room, pods: vec![(pod, 1)] });
            place(problem, rest, open, &limits, price + kind.price, best);
            open.pop();
        }
    }
}

fn takes_any(
    problem: &Problem,
    left: &[u32],
    kind: usize,
    room: &[u64],
    held: &[(usize, u32)],
) -> bool {
    problem.items.iter().enumerate().any(|(index, item)| {
        left[index] > 0
            && item.kinds.contains(kind)
            && minus(room, &item.size, 1).is_some()
            && admits(problem, held, index)
    })
}

fn admits(problem: &Problem, held: &[(usize, u32)], item: usize) -> bool {
    keeps_bounds(problem, &[held, &[(item, 1)]].concat())
}

fn keeps_bounds(problem: &Problem, held: &[(usize, u32)]) -> bool {
    let carrying = |tag| -> u64 {
        let carriers = held.iter().filter(|&&(item, _)| problem.items[item].tags.contains(&tag));
        carriers.map(|&(_, count)| u64::from(count)).sum()
    };
    let mut bounds = held.iter().flat_map(|&(item, _)| &problem.items[item].bounds);
    bounds.all(|&(tag, most)| carrying(tag) <= u64::from(most))
}

fn minus(from: &[u64], each: &[u64], count: u32) -> Option<Vec<u64>> {
    from.iter()
        .zip(each)
        .map(|(from, each)| from.checked_sub(each.checked_mul(count.into())?))
        .collect()
}
