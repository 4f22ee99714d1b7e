//! Buys nodes in rounds: deal, pack, and replay.
//!
//! One round is nearly always enough. Another follows when a limit has cut a lot short, or when
//! pods of a lighter tier have waited to use the spare room of a heavier one.

use std::collections::VecDeque;
use std::rc::Rc;

use cloud_provider::HourlyPrice;
use indexmap::IndexSet;

use super::deal::{Dealer, Move};
use super::fillings;
use super::layout::{Layout, Step};

/// Far more than tiers and limits cause. What is left then is planned in the next pass.
const MOST_ROUNDS: usize = 120;

/// How often a round is dealt again with fewer pods, when a limit has left a spread lopsided.
const MOST_DEALS: usize = 3;

/// A batch of up to this many pods is planned once more for each location.
const FEW_PODS: u64 = 50;

/// The orders and steps that lead from the cluster as it is to a plan.
#[derive(Clone, Default)]
struct Script {
    /// The candidate of each order.
    orders: Vec<usize>,
    steps: Vec<Step>,
    /// How often a pod has given up a wish.
    concessions: u64,
}

/// What a plan is judged by, the weightiest first. Less is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    waiting: u64,
    concessions: u64,
    /// The tiers of all pods that get a new node, added up.
    tiers: u64,
    cost: HourlyPrice,
}

pub(super) fn buy(base: Layout) -> Layout {
    let scene = base.scene;
    let mut best = buy_favouring(&base, None);
    // Zones are dealt by the price of a pod's share of a node, which says little of the bill when
    // the nodes stay half empty.
    let mut classes = scene.classes.iter().zip(&base.waiting);
    if waiting(&base) <= FEW_PODS && classes.any(|(class, &n)| n > 0 && !class.axes.is_empty()) {
        let in_stock =
            scene.market.candidates.iter().filter(|each| each.offering.may_be_in_stock());
        let places: IndexSet<_> = in_stock.map(|each| each.offering.location.as_str()).collect();
        for place in places.iter().filter(|_| places.len() > 1) {
            let next = buy_favouring(&base, Some(place));
            if next.0 < best.0 {
                best = next;
            }
        }
    }
    best.1.unwrap_or(base)
}

fn waiting(layout: &Layout) -> u64 {
    layout.waiting.iter().copied().map(u64::from).sum()
}

/// The layout is `None` if no pod could be placed.
fn buy_favouring<'a>(base: &Layout<'a>, place: Option<&'a str>) -> (Shortfall, Option<Layout<'a>>) {
    let (mut script, mut latest) = (Script::default(), None);
    for _ in 0..MOST_ROUNDS {
        let layout = latest.as_ref().unwrap_or(base);
        let Some((longer, fuller)) =
            (waiting(layout) > 0).then(|| round(base, &script, layout, place)).flatten()
        else {
            break;
        };
        if waiting(&fuller) >= waiting(layout) {
            break;
        }
        (script, latest) = (longer, Some(fuller));
    }
    let (layout, candidates) = (latest.as_ref().unwrap_or(base), &base.scene.market.candidates);
    let tiers = layout.orders().flat_map(|(each, host)| {
        host.pods.iter().map(move |&(_, count)| candidates[each].tier as u64 * u64::from(count))
    });
    let shortfall = Shortfall {
        waiting: waiting(layout),
        concessions: script.concessions,
        tiers: tiers.sum(),
        cost: layout.orders().map(|(each, _)| candidates[each].offering.price).sum(),
    };
    (shortfall, latest)
}

fn round<'a>(
    base: &Layout<'a>,
    script: &Script,
    layout: &Layout<'a>,
    favourite: Option<&'a str>,
) -> Option<(Script, Layout<'a>)> {
    let mut quotas = vec![u32::MAX; layout.waiting.len()];
    let mut outcome = None;
    for _ in 0..MOST_DEALS {
        let dealer = Dealer::deal(layout.clone(), &quotas, favourite);
        if dealer.moves.is_empty() {
            break;
        }
        let mut longer = pack(dealer, script);
        let mut packed = vec![0; quotas.len()];
        for step in &longer.steps[script.steps.len()..] {
            packed[step.class] += step.count;
        }
        let (replayed, is_whole) = longer.replay(base);
        outcome = Some((longer, replayed));
        if is_whole {
            break;
        }
        quotas = packed;
    }
    outcome
}

/// Packs the lots, the heaviest tier first, and writes the moves as steps after `earlier`.
fn pack(dealer: Dealer, earlier: &Script) -> Script {
    let Dealer { layout, mut limits, lots, moves, concessions, .. } = dealer;
    let (scene, mut steps) = (layout.scene, earlier.steps.clone());
    let mut orders: Vec<_> = layout.orders().map(|(candidate, _)| candidate).collect();
    let mut places = vec![VecDeque::new(); lots.len()];

    // A lot that depends on no other can wait for the spare room of heavier tiers.
    let mut tiers: Vec<_> = lots.iter().map(|lot| lot.tier).collect();
    tiers.sort_unstable();
    tiers.dedup();
    let entangled = lots
        .iter()
        .filter(|lot| lot.parts.iter().any(|part| !scene.classes[part.class].axes.is_empty()));
    let last = entangled.map(|lot| lot.tier).chain(tiers.first().copied()).max();
    for tier in tiers.into_iter().filter(|tier| Some(*tier) <= last) {
        let chosen: Vec<_> = (0..lots.len()).filter(|&lot| lots[lot].tier == tier).collect();
        let of_tier: Vec<_> = chosen.iter().map(|&lot| &lots[lot]).collect();
        for filling in fillings::of(scene, &limits, &of_tier) {
            let host = scene.snapshot.nodes.len() + orders.len();
            orders.push(filling.kind);
            limits.spend(&scene.market.candidates[filling.kind]);
            for (item, count) in filling.items {
                places[chosen[item]].push_back((host, count));
            }
        }
    }

    for next in moves {
        let (lot, mut count) = match next {
            Move::Step(step) => {
                steps.push(step);
                continue;
            }
            Move::Lot { lot, count } => (lot, count),
        };
        while let Some((host, held)) = places[lot].front_mut().filter(|_| count > 0) {
            let part = count.min(*held);
            steps.extend(lots[lot].parts.iter().map(|each| Step {
                class: each.class,
                host: *host,
                count: each.count * part,
                options: Some(Rc::clone(&lots[lot].options)),
            }));
            (count, *held) = (count - part, *held - part);
            places[lot].pop_front_if(|(_, held)| *held == 0);
        }
    }
    Script { orders, steps, concessions: earlier.concessions + concessions }
}

impl Script {
    /// Carries itself out on `base` with all its nodes there from the start, and keeps only what
    /// the hard rules allow. Also says whether that was everything.
    fn replay<'a>(&mut self, base: &Layout<'a>) -> (Layout<'a>, bool) {
        let mut is_whole = true;
        loop {
            let mut layout = base.clone();
            for &candidate in &self.orders {
                layout.order(candidate);
            }
            let mut due = std::mem::take(&mut self.steps);
            let mut has_moved = true;
            while std::mem::take(&mut has_moved) {
                due.retain_mut(|step| {
                    let count = layout.admit(step, base.scene.classes[step.class].hard());
                    self.steps.extend((count > 0).then(|| Step { count, ..step.clone() }));
                    (step.count, has_moved) = (step.count - count, has_moved || count > 0);
                    step.count > 0
                });
            }
            is_whole &= due.is_empty();
            if !self.drop_empty_orders(&layout) {
                return (layout, is_whole);
            }
        }
    }

    /// Says whether there were any.
    fn drop_empty_orders(&mut self, layout: &Layout) -> bool {
        let mut positions: Vec<_> = layout.nodes().map(|(position, _)| position).collect();
        let (first, before) = (positions.len(), self.orders.len());
        self.orders.clear();
        for (candidate, host) in layout.orders() {
            positions.push(first + self.orders.len());
            self.orders.extend((!host.pods.is_empty()).then_some(candidate));
        }
        for step in &mut self.steps {
            step.host = positions[step.host];
        }
        self.orders.len() < before
    }
}
