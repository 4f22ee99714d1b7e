//! Decides for each waiting pod which wishes it keeps and which zone it goes to, one pod at a time
//! and by kube-scheduler's rules. A pod that finds no free room there joins a [`Lot`] to be packed.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;

use super::attempts::{Attempt, attempts, reach};
use super::dimensions::share;
use super::layout::{Layout, Step};
use super::limits::Limits;
use super::scene::Class;
use super::topology::{Demand, Rule, describe};
use crate::Phase;

/// Pods of one class, or equal bundles of pods, that are to get new nodes from the same candidates.
pub(super) struct Lot<'a> {
    /// What one of them consists of.
    pub parts: Vec<Part<'a>>,
    pub tier: usize,
    pub count: u32,
    /// What may be bought for them.
    pub kinds: FixedBitSet,
    /// What would suit them, in any tier.
    pub options: Rc<FixedBitSet>,
}

pub(super) struct Part<'a> {
    pub class: usize,
    pub count: u32,
    pub rules: &'a [Rule],
}

/// One decision. In the order in which they were made, each keeps every rule.
pub(super) enum Move {
    Step(Step),
    Lot { lot: usize, count: u32 },
}

pub(super) struct Dealer<'a> {
    /// As it would be if every lot were bought.
    pub layout: Layout<'a>,
    pub limits: Limits,
    pub lots: Vec<Lot<'a>>,
    pub moves: Vec<Move>,
    /// By class. `None` for one that is not waiting.
    pub hands: Vec<Option<Hand<'a>>>,
    /// For each counter, the waiting classes that have affinity to what it counts.
    pub followers: HashMap<usize, Vec<usize>>,
    /// How often a pod has given up a wish.
    pub concessions: u64,
    /// The location to buy in wherever the rules and weights leave a choice.
    favourite: Option<&'a str>,
}

/// A class, and how far down its attempts it has come.
pub(super) struct Hand<'a> {
    /// The present one last.
    attempts: Vec<Attempt<'a>>,
    /// The candidates that suit the present attempt.
    pub candidates: Rc<FixedBitSet>,
    /// A site in each place where a node could be bought for it.
    pub to_come: Vec<usize>,
    /// The lots of the present attempt, by position.
    lots: HashMap<Position, usize>,
}

/// A domain on each of a class's axes.
type Position = Vec<Option<usize>>;

/// The hosts and candidates in one position, which the wide rules cannot tell apart.
struct Cell {
    site: usize,
    hosts: VecDeque<usize>,
    options: Rc<FixedBitSet>,
    /// The heaviest tier that can be bought here, whether that is outside the favourite location,
    /// and the least price of a pod's share of a node. With a favourite, the share is all of it.
    offer: Option<(usize, bool, f64)>,
    lot: Option<usize>,
}

impl<'a> Hand<'a> {
    pub(super) fn rules(&self) -> &'a [Rule] {
        self.attempts.last().map_or(&[], |attempt| attempt.rules)
    }
}

impl<'a> Dealer<'a> {
    /// Deals the waiting pods of `layout`, of each class no more than its entry in `quotas`.
    pub(super) fn deal(mut layout: Layout<'a>, quotas: &[u32], favourite: Option<&'a str>) -> Self {
        for (waiting, quota) in layout.waiting.iter_mut().zip(quotas) {
            *waiting = (*waiting).min(*quota);
        }
        let (lots, moves, hands, followers, concessions) = Default::default();
        let limits = Limits::after(&layout);
        let mut dealer =
            Self { layout, limits, lots, moves, hands, followers, concessions, favourite };
        let mut open = dealer.take_up();
        while !open.is_empty() {
            let before = dealer.moves.len();
            for &class in &open {
                dealer.sweep(class);
                dealer.pair(class);
            }
            open.retain(|&class| dealer.layout.waiting[class] > 0);
            // A pod may only be waiting for another, so wishes go when nothing else has moved.
            if dealer.moves.len() == before
                && open.iter().filter(|&&class| dealer.relax(class)).count() == 0
            {
                break;
            }
        }
        dealer
    }

    /// Gives each waiting class a hand, and returns them with the least free to move first.
    fn take_up(&mut self) -> Vec<usize> {
        let scene = self.layout.scene;
        let mut affordable = FixedBitSet::with_capacity(scene.market.candidates.len());
        affordable.extend(
            (0..affordable.len())
                .filter(|&each| self.limits.refusal(&scene.market.candidates[each]).is_none()),
        );
        let mut open = Vec::new();
        for (index, class) in scene.classes.iter().enumerate() {
            if self.layout.waiting[index] == 0 {
                self.hands.push(None);
                continue;
            }
            let mut attempts = attempts(scene, class);
            let mut places = IndexMap::new();
            if !class.axes.is_empty() {
                for site in reach(scene, class, &attempts)
                    .intersection(&affordable)
                    .map(|each| self.layout.site_of(each))
                {
                    places.entry(scene.topology.position(&class.axes, site)).or_insert(site);
                }
            }
            attempts.reverse();
            let candidates = Rc::new(self.candidates(class, attempts.last()));
            let needs_partner = self.needs_partner(&class.rules);
            // A pod that a spread only counts can follow the spread's own pods, but may block them.
            let spreads = class.hard().iter().any(|it| matches!(it.demand, Demand::Even { .. }));
            let can_follow = !class.axes.is_empty() && !spreads;
            open.push((!needs_partner, class.axes.is_empty(), places.len(), can_follow, index));
            self.hands.push(Some(Hand {
                attempts,
                candidates,
                to_come: places.into_values().collect(),
                lots: HashMap::new(),
            }));
            for rule in class.rules.iter().filter(|rule| rule.demand == Demand::Some) {
                self.followers.entry(rule.counter).or_default().push(index);
            }
        }
        open.sort_unstable();
        open.into_iter().map(|(.., class)| class).collect()
    }

    fn candidates(&self, class: &Class, attempt: Option<&Attempt>) -> FixedBitSet {
        attempt.map_or_default(|attempt| attempt.candidates(self.layout.scene, class))
    }

    /// Moves on to the next attempt, if there is one.
    fn relax(&mut self, class: usize) -> bool {
        let Some(mut hand) = self.hands[class].take_if(|hand| hand.attempts.len() > 1) else {
            return false;
        };
        hand.attempts.pop();
        self.concessions += u64::from(self.layout.waiting[class]);
        hand.candidates =
            Rc::new(self.candidates(&self.layout.scene.classes[class], hand.attempts.last()));
        hand.lots.clear();
        self.hands[class] = Some(hand);
        true
    }

    /// Deals pods of a class for as long as its present attempt finds a place.
    fn sweep(&mut self, index: usize) {
        let Some(mut hand) = self.hands[index].take() else { return };
        let (class, rules) = (&self.layout.scene.classes[index], hand.rules());
        let mut cells = self.cells(index, &hand);
        // Each pod may change which cell is best.
        let at_once = if cells.len() > 1 { 1 } else { u32::MAX };
        while self.layout.waiting[index] > 0 {
            let open = cells
                .values()
                .enumerate()
                .filter(|(_, cell)| !cell.hosts.is_empty() || cell.offer.is_some());
            let allowed = open.filter_map(|(position, cell)| {
                let headroom = self.layout.tally.headroom_at(rules, cell.site, &hand.to_come);
                let rank = (
                    self.harm_to_followers(index, &hand, cell.site),
                    cell.hosts.is_empty(),
                    cell.offer,
                );
                (headroom > 0).then_some((rank, position, headroom))
            });
            let best = allowed.reduce(|best, next| if next.0 < best.0 { next } else { best });
            let Some((_, position, headroom)) = best else { break };
            let (cell, count) =
                (&mut cells[position], headroom.min(at_once).min(self.layout.waiting[index]));

            if let Some(&host) = cell.hosts.front() {
                if !self.step(
                    Step { class: index, host, count, options: Some(Rc::clone(&cell.options)) },
                    rules,
                ) {
                    cell.hosts.pop_front();
                }
                continue;
            }
            let lot = *cell.lot.get_or_insert(self.lots.len());
            if lot == self.lots.len() {
                self.lots.push(self.lot(index, rules, cell));
            }
            self.lots[lot].count += count;
            self.layout.waiting[index] -= count;
            self.layout.tally.add(cell.site, &class.feeds, count);
            self.moves.push(Move::Lot { lot, count });
        }
        hand.lots
            .extend(cells.into_iter().filter_map(|(position, cell)| Some((position, cell.lot?))));
        self.hands[index] = Some(hand);
    }

    /// Admits what it can of `step`, and says whether that was any.
    fn step(&mut self, step: Step, rules: &[Rule]) -> bool {
        let count = self.layout.admit(&step, rules);
        self.moves.extend((count > 0).then_some(Move::Step(Step { count, ..step })));
        count > 0
    }

    fn cells(&self, index: usize, hand: &Hand) -> IndexMap<Position, Cell> {
        let (layout, scene) = (&self.layout, self.layout.scene);
        let (class, rules, market) = (&scene.classes[index], hand.rules(), &scene.market);
        let mut cells: IndexMap<Position, Cell> = IndexMap::new();
        let cell_at = |site| Cell {
            site,
            hosts: VecDeque::new(),
            options: Rc::new(FixedBitSet::with_capacity(market.candidates.len())),
            offer: None,
            lot: None,
        };
        // The first of a group that must share a node needs one that holds the rest too.
        let is_seeding = self.is_seeding(rules);
        for each in hand.candidates.ones() {
            let site = layout.site_of(each);
            let cell = cells
                .entry(scene.topology.position(&class.axes, site))
                .or_insert_with(|| cell_at(site));
            Rc::make_mut(&mut cell.options).insert(each);
        }
        for cell in cells.values_mut().filter(|_| !is_seeding) {
            let pools = 0..scene.snapshot.pools.len();
            let keeps_choice: Vec<_> = pools
                .map(|pool| {
                    market.require_min_values(pool, cell.options.ones(), &class.size).is_ok()
                })
                .collect();
            for each in cell.options.ones() {
                let candidate = &market.candidates[each];
                if !keeps_choice[candidate.pool] || !self.is_buyable(each, rules) {
                    continue;
                }
                let (tier, price) = (candidate.tier, candidate.offering.price.as_f64());
                let offer = match self.favourite {
                    Some(place) => (tier, candidate.offering.location != place, price),
                    None => (tier, false, price * share(&class.size, &candidate.room)),
                };
                cell.offer = Some(cell.offer.filter(|best| *best <= offer).unwrap_or(offer));
            }
        }
        for (position, host) in layout.hosts.iter().enumerate() {
            let needed = if is_seeding { layout.waiting[index] } else { 1 };
            let suits = || match scene.snapshot.nodes.get(host.site) {
                Some(node) => {
                    node.phase != Phase::Stalled && class.may_run_on(describe(market, host.site))
                }
                None => hand.candidates.contains(host.site - scene.snapshot.nodes.len()),
            };
            if host.room_for(class.size_on(host.basis)) >= needed && suits() {
                let place = scene.topology.position(&class.axes, host.site);
                cells.entry(place).or_insert_with(|| cell_at(host.site)).hosts.push_back(position);
            }
        }
        for (position, cell) in &mut cells {
            cell.lot = hand.lots.get(position).copied();
        }
        cells
    }

    /// Whether the limits allow a node of `candidate`, and its DaemonSets a pod with `rules`.
    fn is_buyable(&self, candidate: usize, rules: &[Rule]) -> bool {
        let (layout, site) = (&self.layout, self.layout.site_of(candidate));
        self.limits.refusal(&layout.scene.market.candidates[candidate]).is_none()
            && (rules.is_empty()
                || layout.tally.headroom_on(rules, site, &layout.fresh_counts(site)) > 0)
    }

    fn lot(&self, class: usize, rules: &'a [Rule], cell: &Cell) -> Lot<'a> {
        let market = &self.layout.scene.market;
        let tier = cell.offer.map_or(0, |(tier, ..)| tier);
        let buyable: Vec<_> = cell
            .options
            .ones()
            .filter(|&each| market.candidates[each].tier == tier && self.is_buyable(each, rules))
            .collect();
        // However full such a node is packed, enough other types will hold its pods.
        let keeps_choice = |each: &usize| {
            let candidate = &market.candidates[*each];
            !market.has_min_values(candidate.pool)
                || market
                    .check_min_values(candidate.pool, cell.options.ones(), &candidate.room)
                    .is_ok()
        };
        let mut kinds = FixedBitSet::with_capacity(market.candidates.len());
        kinds.extend(buyable.iter().copied().filter(keeps_choice));
        if kinds.is_clear() {
            kinds.extend(buyable);
        }
        Lot {
            parts: vec![Part { class, count: 1, rules }],
            tier,
            count: 0,
            kinds,
            options: Rc::clone(&cell.options),
        }
    }

    /// How badly a pod at `site` serves the pods that must follow it across zones. The first should
    /// go where all of them can, and the next ones where those that spread out have nobody yet.
    fn harm_to_followers(&self, index: usize, own: &Hand, site: usize) -> usize {
        let (scene, tally) = (self.layout.scene, &self.layout.tally);
        let wide = scene.classes[index]
            .feeds
            .iter()
            .filter(|&&counter| !scene.topology.is_per_host(counter));
        let harm = |(&counter, followers): (&usize, &Vec<usize>)| {
            let domain = scene.topology.domain(counter, site);
            let (is_first, is_covered) = (tally.is_empty(counter), tally.count(counter, site) > 0);
            let is_harmed = |follower: &&usize| {
                let hand = self.hands[**follower].as_ref().unwrap_or(own);
                if is_first {
                    return domain.is_none()
                        || !hand
                            .to_come
                            .iter()
                            .any(|&other| scene.topology.domain(counter, other) == domain);
                }
                let spreads_out = |rule: &Rule| {
                    rule.demand != Demand::Some && !scene.topology.is_per_host(rule.counter)
                };
                is_covered && hand.rules().iter().any(spreads_out)
            };
            followers.iter().filter(is_harmed).count()
        };
        wide.filter_map(|counter| self.followers.get_key_value(counter)).map(harm).sum()
    }
}
