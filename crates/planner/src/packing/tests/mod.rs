//! Worked cases, and seeded random ones against a checker and brute force.

mod oracle;
mod random;

use fastrand::Rng;

use self::oracle::{cheapest, check};
use super::{Bin, BinKind, Item, Packing, Problem, Reduced, lower_bound, pack};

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
    let each = |bin: &Bin| problem.kinds[bin.kind].price.saturating_mul(bin.copies.into());
    packing.bins.iter().map(each).fold(0, u64::saturating_add)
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
fn items_that_are_kept_apart_share_their_bins_with_others() {
    let mut problem = problem(&[(&[1], 6), (&[2], 6), (&[1], 30)], &[(2, &[4]), (3, &[48])], &[]);
    let mut spread = |most| {
        for item in &mut problem.items[..2] {
            (item.tags, item.bounds) = (vec![7], vec![(7, most)]);
        }
        outcome(&problem).0
    };
    assert_eq!(spread(1), [12, 0]);
    assert_eq!(spread(3), [3, 1]);
    assert_eq!(spread(12), [0, 1]);
}

#[test]
fn an_item_avoids_a_tag_that_it_does_not_carry() {
    let mut problem = problem(&[(&[1], 3), (&[1], 3)], &[(1, &[8])], &[]);
    problem.items[0].tags = vec![7];
    assert_eq!(outcome(&problem).0, [1]);
    problem.items[1].bounds = vec![(7, 0)];
    assert_eq!(outcome(&problem).0, [2]);
}

#[test]
fn tags_that_never_bind_do_not_keep_equal_items_from_merging() {
    let mut problem = problem(&[(&[3][..], 5); 3], &[(1, &[8])], &[]);
    problem.items[0].tags = vec![1];
    problem.items[0].bounds = vec![(2, 0)];
    (problem.items[1].tags, problem.items[1].bounds) = (vec![3], vec![(3, 2)]);
    assert_eq!(Reduced::new(&problem).problem.items.len(), 1);
}

#[test]
fn small_problems_match_brute_force_and_lie_just_above_their_bound() {
    let (mut bounds, mut optima) = (0, 0);
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let plain = random::small(rng);
        let problem = if seed < 400 { plain } else { random::tagged(plain, rng, 2) };
        let packing = checked(&problem);
        let complete = packing.left.iter().all(|&count| count == 0);
        let found = complete.then(|| price(&problem, &packing));
        assert_eq!(found, cheapest(&problem), "seed {seed}: {problem:?}");
        if let Some(optimum) = found {
            let bound = lower_bound(&problem);
            assert!((optimum / 2..=optimum).contains(&bound), "seed {seed}: {bound} for {optimum}");
            (bounds, optima) = (bounds + bound, optima + optimum);
        }
    }
    assert!(bounds * 100 > optima * 90, "{bounds} for {optima}");
}

#[test]
fn extreme_values_give_valid_packings_and_bounds() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let plain = random::extreme(rng);
        let tags = plain.items.len().div_ceil(4);
        let problem = if seed % 2 == 0 { plain } else { random::tagged(plain, rng, tags) };
        let (packing, bound) = (checked(&problem), lower_bound(&problem));
        if packing.left.iter().all(|&count| count == 0) {
            assert!(bound <= price(&problem, &packing), "seed {seed}");
        }
    }
}

#[test]
fn many_items_keep_their_bounds() {
    for tags in [3, 40, 2000] {
        let rng = &mut Rng::with_seed(4);
        checked(&random::tagged(random::cut_up(rng, 50), rng, tags));
    }
}

#[test]
fn a_tag_that_spans_many_items_decides_the_kinds() {
    // Each small bin can take a tagged item and its share of the others, so no large one pays.
    let mut problem = random::cut_up(&mut Rng::with_seed(5), 40);
    problem.kinds[0].price = 100;
    problem.kinds.push(BinKind { price: 300, room: vec![800_000; 2], usage: Vec::new() });
    for (index, item) in problem.items.iter_mut().enumerate() {
        item.kinds = (0..2).collect();
        if index % 7 == 0 {
            (item.tags, item.bounds) = (vec![0], vec![(0, 1)]);
        }
    }
    assert_eq!(outcome(&problem).0, [46, 0]);
    assert!((4550..=4600).contains(&lower_bound(&problem)));
}

#[test]
fn the_bound_sees_unusable_room_and_limits() {
    let near = |problem: Problem, optimum: u64| {
        let bound = lower_bound(&problem);
        assert!((optimum * 99 / 100..=optimum).contains(&bound), "{bound} for {optimum}");
    };
    near(problem(&[], &[(1, &[4])], &[]), 0);
    near(problem(&[(&[40], 300), (&[41], 300)], &[(100, &[115])], &[]), 30_000);
    near(problem(&[(&[1], 1000)], &[(100, &[5]), (2000, &[15])], &[100]), 105_000);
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
