//! Worked cases, and seeded random ones against a checker and brute force.

mod oracle;
mod random;

use fastrand::Rng;

use self::oracle::{cheapest, check};
use super::{BinKind, Item, Packing, Problem, pack};

/// A problem in which every item may go on every kind, and each bin takes one of each limit.
fn problem(items: &[(&[u64], u32)], kinds: &[(u64, &[u64])], limits: &[u64]) -> Problem {
    let item = |&(size, count): &(&[u64], u32)| Item {
        size: size.to_vec(),
        count,
        kinds: (0..kinds.len()).collect(),
        tags: Vec::new(),
        bounds: Vec::new(),
    };
    let kind = |&(price, room): &(u64, &[u64])| BinKind {
        price,
        room: room.to_vec(),
        usage: vec![1; limits.len()],
    };
    Problem {
        items: items.iter().map(item).collect(),
        kinds: kinds.iter().map(kind).collect(),
        limits: limits.to_vec(),
    }
}

fn checked(problem: &Problem) -> Packing {
    let packing = pack(problem, 0);
    check(problem, &packing);
    packing
}

/// How many bins of each kind are bought, and how many of each item are left.
fn outcome(problem: &Problem) -> (Vec<u32>, Vec<u32>) {
    let packing = checked(problem);
    let mut bought = vec![0; problem.kinds.len()];
    for bin in &packing.bins {
        bought[bin.kind] += bin.copies;
    }
    (bought, packing.left)
}

fn price(problem: &Problem, packing: &Packing) -> u64 {
    packing.bins.iter().map(|bin| problem.kinds[bin.kind].price * u64::from(bin.copies)).sum()
}

#[test]
fn nothing_to_pack_or_nothing_to_buy() {
    assert_eq!(outcome(&problem(&[], &[(1, &[4])], &[])), (vec![0], vec![]));
    assert_eq!(outcome(&problem(&[(&[1], 3)], &[], &[])), (vec![], vec![3]));
    assert_eq!(outcome(&problem(&[(&[1], 3)], &[(1, &[4])], &[0])), (vec![0], vec![3]));
}

#[test]
fn an_item_that_fits_nowhere_is_left_and_the_others_are_packed() {
    let problem = problem(&[(&[5], 2), (&[2], 4)], &[(1, &[4])], &[]);
    assert_eq!(outcome(&problem), (vec![2], vec![2, 0]));
}

#[test]
fn opposite_shapes_share_bins() {
    let problem = problem(&[(&[3, 1], 500), (&[1, 3], 500)], &[(1, &[8, 8])], &[]);
    assert_eq!(outcome(&problem), (vec![250], vec![0, 0]));
}

#[test]
fn free_items_ride_in_the_bin_that_a_pinned_item_needs() {
    let mut problem = problem(&[(&[2], 1), (&[1], 6)], &[(1, &[8]), (20, &[8])], &[]);
    problem.items[0].kinds.remove(0);
    assert_eq!(outcome(&problem), (vec![0, 1], vec![0, 0]));
}

#[test]
fn at_equal_price_fewer_bins_win() {
    for unit in [0, 7] {
        let problem = problem(&[(&[1], 12)], &[(unit, &[2]), (2 * unit, &[4])], &[]);
        assert_eq!(outcome(&problem).0, [0, 3]);
    }
}

#[test]
fn at_equal_price_and_bins_the_lower_kind_wins() {
    let problem = problem(&[(&[3], 50)], &[(9, &[4]), (5, &[4]), (5, &[5]), (5, &[4])], &[]);
    assert_eq!(outcome(&problem).0, [0, 50, 0, 0]);
}

#[test]
fn a_server_cap_buys_just_enough_larger_bins() {
    let capped = |cap| outcome(&problem(&[(&[1], 1000)], &[(1, &[5]), (20, &[15])], &[cap]));
    assert_eq!(capped(200), (vec![200, 0], vec![0]));
    assert_eq!(capped(100), (vec![50, 50], vec![0]));
    assert_eq!(capped(60), (vec![0, 60], vec![100]));
}

#[test]
fn a_far_dearer_kind_is_bought_to_place_everything_but_not_for_a_sliver() {
    let under_cpu_limit = |count| {
        let mut problem = problem(&[(&[1], count)], &[(1, &[97]), (20, &[99])], &[1000]);
        problem.kinds.iter_mut().for_each(|kind| kind.usage = vec![100]);
        outcome(&problem)
    };
    assert_eq!(under_cpu_limit(974), (vec![8, 2], vec![0]));
    assert_eq!(under_cpu_limit(2000), (vec![10, 0], vec![1030]));
}

#[test]
fn the_largest_counts_need_few_fillings() {
    let items: [(&[u64], u32); 3] = [(&[3], u32::MAX), (&[3], u32::MAX), (&[2], u32::MAX)];
    let problem = problem(&items, &[(1, &[8])], &[]);
    let packing = checked(&problem);
    assert_eq!(price(&problem, &packing), u64::from(u32::MAX));
    assert!(packing.bins.len() < 10, "{} fillings", packing.bins.len());
}

#[test]
fn small_problems_match_brute_force() {
    for seed in 0..400 {
        let problem = random::small(&mut Rng::with_seed(seed));
        let packing = checked(&problem);
        let complete = packing.left.iter().all(|&count| count == 0);
        let found = complete.then(|| price(&problem, &packing));
        assert_eq!(found, cheapest(&problem), "seed {seed}: {problem:?}");
    }
}

#[test]
fn extreme_values_give_valid_packings() {
    for seed in 0..150 {
        checked(&random::extreme(&mut Rng::with_seed(seed)));
    }
}

#[test]
fn bins_cut_into_pieces_are_put_together_again() {
    for bins in [10, 300] {
        let problem = random::cut_up(&mut Rng::with_seed(1), bins);
        let packing = checked(&problem);
        assert!(packing.left.iter().all(|&count| count == 0));
        let bought = price(&problem, &packing);
        assert!(bought <= bins + bins / 100, "{bought} bins instead of {bins}");
    }
}

#[test]
fn many_items_keep_to_a_cap() {
    let mut problem = random::cut_up(&mut Rng::with_seed(2), 40);
    let room = problem.kinds[0].room.iter().map(|room| 2 * room).collect();
    problem.kinds[0].usage = vec![1];
    problem.kinds.push(BinKind { price: 10, room, usage: vec![1] });
    problem.items.iter_mut().for_each(|item| item.kinds = (0..2).collect());

    problem.limits = vec![30];
    let (bought, left) = outcome(&problem);
    assert!(left.iter().all(|&count| count == 0));
    assert!(bought[1] <= 10, "{bought:?}");

    problem.limits = vec![10];
    assert_eq!(outcome(&problem).0, [0, 10]);
}

#[test]
fn the_same_seed_gives_the_same_packing() {
    let problem = random::cut_up(&mut Rng::with_seed(3), 20);
    assert_eq!(pack(&problem, 7), pack(&problem, 7));
}
