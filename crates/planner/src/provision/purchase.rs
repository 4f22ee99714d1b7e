//! Buys nodes in rounds, one tier of pools at a time.
//!
//! Each class bids in the heaviest tier that meets its most demanding attempt. All the bids of a
//! tier are packed together, by price. A class that limits leave over moves on to its next choice.

use fixedbitset::FixedBitSet;

use super::class::Class;
use super::dimensions::{Basis, Dimensions, consume, times_fitting};
use super::limits::Limits;
use super::market::{Attempt, Candidate, Market, attempts};
use crate::packing::{self, BinKind, Item, Problem};
use crate::{Launch, Reservation};

/// Any constant does: it only has to be the same on every run.
const SEED: u64 = 0;

/// A class, and how far down its list of choices it has come.
struct Bid {
    class: usize,
    size: Vec<u64>,
    /// The choices not yet tried, last first: an attempt and a tier.
    untried: Vec<(usize, usize)>,
    attempts: Vec<Attempt>,
    /// The present choice: a tier, and the candidates that suit in it.
    choice: Option<(usize, FixedBitSet)>,
}

/// A node that is going to be bought.
struct Order {
    candidate: usize,
    free: Vec<u64>,
    /// The candidates that suit all of its pods.
    also_suitable: FixedBitSet,
    launch: Launch,
}

pub(super) fn buy(
    market: &Market,
    limits: &mut Limits,
    dimensions: &Dimensions,
    classes: &mut [Class],
) -> Vec<Launch> {
    let mut bids: Vec<_> = (classes.iter().enumerate())
        .map(|(index, class)| Bid::new(market, dimensions, index, class))
        .collect();
    let mut orders: Vec<Order> = Vec::new();
    loop {
        bids.retain_mut(|bid| {
            classes[bid.class].waiting > 0 && bid.choose(market, &classes[bid.class])
        });
        let Some(tier) = bids.iter().filter_map(Bid::tier).min() else { break };
        let mut round: Vec<_> = bids.iter_mut().filter(|bid| bid.tier() == Some(tier)).collect();
        for bid in &round {
            bid.use_spare_room(market, &mut classes[bid.class], &mut orders);
        }
        pack_round(market, limits, classes, &round, &mut orders);
        for bid in &mut round {
            bid.choice = None;
        }
    }
    orders.into_iter().map(|order| order.into_launch(market)).collect()
}

fn pack_round(
    market: &Market,
    limits: &mut Limits,
    classes: &mut [Class],
    round: &[&mut Bid],
    orders: &mut Vec<Order>,
) {
    let bids: Vec<_> = (round.iter().filter(|bid| classes[bid.class].waiting > 0))
        .filter_map(|bid| Some((bid, &bid.choice.as_ref()?.1)))
        .collect();
    let item = |(bid, suitable): &(&&mut Bid, &FixedBitSet)| Item {
        size: bid.size.clone(),
        count: classes[bid.class].waiting,
        kinds: (*suitable).clone(),
        tags: Vec::new(),
        bounds: Vec::new(),
    };
    let kind = |candidate: &Candidate| BinKind {
        price: candidate.offering.price.nanos(),
        room: candidate.room.clone(),
        usage: limits.usage(candidate),
    };
    let problem = Problem {
        items: bids.iter().map(item).collect(),
        kinds: market.candidates.iter().map(kind).collect(),
        limits: limits.left.clone(),
    };
    for bin in packing::pack(&problem, SEED).bins {
        for _ in 0..bin.copies {
            let mut order = Order::new(market, bin.kind);
            for &(item, count) in &bin.items {
                let (bid, suitable) = bids[item];
                order.add(&mut classes[bid.class], &bid.size, count, suitable);
            }
            limits.spend(&market.candidates[bin.kind]);
            orders.push(order);
        }
    }
}

impl Bid {
    fn new(market: &Market, dimensions: &Dimensions, index: usize, class: &Class) -> Self {
        let attempts: Vec<_> = attempts(&class.shape).collect();
        let tiers = 0..market.tiers.len();
        let choices =
            (0..attempts.len()).flat_map(|attempt| tiers.clone().map(move |t| (attempt, t)));
        Self {
            class: index,
            size: dimensions.vector(&Basis::Sizing.requests(&class.shape)),
            untried: choices.rev().collect(),
            attempts,
            choice: None,
        }
    }

    fn tier(&self) -> Option<usize> {
        self.choice.as_ref().map(|(tier, _)| *tier)
    }

    /// Moves on to the next choice that has candidates, unless it has one. False when none is left.
    fn choose(&mut self, market: &Market, class: &Class) -> bool {
        while self.choice.is_none() {
            let Some((attempt, tier)) = self.untried.pop() else { return false };
            let mut suitable = FixedBitSet::with_capacity(market.candidates.len());
            for &pool in &market.tiers[tier] {
                suitable.extend(market.suitable(
                    pool,
                    &class.shape,
                    &self.size,
                    &self.attempts[attempt],
                ));
            }
            self.choice = (!suitable.is_clear()).then_some((tier, suitable));
        }
        true
    }

    /// Room on a node that is bought anyway is free, whichever pool that node is from.
    fn use_spare_room(&self, market: &Market, class: &mut Class, orders: &mut [Order]) {
        for order in orders {
            let count = times_fitting(&self.size, &order.free).min(class.waiting);
            if count == 0 {
                continue;
            }
            let attempt = &self.attempts[self.current_attempt(market)];
            let pool = market.candidates[order.candidate].pool;
            let suitable: FixedBitSet =
                market.suitable(pool, &class.shape, &self.size, attempt).into_iter().collect();
            if suitable.contains(order.candidate) {
                order.add(class, &self.size, count, &suitable);
            }
        }
    }

    fn current_attempt(&self, market: &Market) -> usize {
        self.attempts.len() - 1 - self.untried.len() / market.tiers.len()
    }
}

impl Order {
    fn new(market: &Market, index: usize) -> Self {
        let candidate = &market.candidates[index];
        Self {
            candidate: index,
            free: candidate.room.clone(),
            also_suitable: market.of_pool[candidate.pool].clone().collect(),
            launch: Launch {
                pool: candidate.pool,
                offering: candidate.offering.clone(),
                alternatives: Vec::new(),
                labels: candidate.pool_labels.clone(),
                requests: candidate.daemons.clone(),
                pods: Vec::new(),
                reservations: Vec::new(),
            },
        }
    }

    fn add(&mut self, class: &mut Class, size: &[u64], count: u32, suitable: &FixedBitSet) {
        consume(&mut self.free, size, count);
        self.also_suitable.intersect_with(suitable);
        self.launch.requests.add_times(&Basis::Sizing.requests(&class.shape), count);
        self.launch.reservations.push(Reservation { shape: class.id, count });
        self.launch.pods.extend(class.take(count));
    }

    fn into_launch(self, market: &Market) -> Launch {
        let chosen = &market.candidates[self.candidate];
        let alternatives = (self.also_suitable.ones().filter(|index| *index != self.candidate))
            .map(|index| &market.candidates[index])
            .filter(|other| {
                other.offering.instance_type == chosen.offering.instance_type
                    && other.offering.price == chosen.offering.price
                    && other.daemons == chosen.daemons
                    && other.pool_labels == chosen.pool_labels
            });
        Launch {
            alternatives: alternatives.map(|each| each.offering.clone()).collect(),
            ..self.launch
        }
    }
}
