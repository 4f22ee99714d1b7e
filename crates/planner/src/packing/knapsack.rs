//! Fills one bin for the greatest value.
//!
//! The [`Fractional`] solution shows a balanced filling and puts a price on each dimension. A
//! depth-first search starts from that filling and prunes by those prices. It is exact unless a
//! branch runs out of steps. The fractional solution takes the tags in most demand for further
//! dimensions, and the search keeps every bound.

use super::Item;
use super::amounts::{fits, give_back, ratio, take, times, whole};
use super::fractional::Fractional;
use super::tags::{own_bounds, share_of};
use super::tally::Tally;

/// A filling must beat the best so far by this factor. Chasing less only spends steps.
const IMPROVEMENT: f64 = 1.0 + 1e-5;

/// The part of the remaining steps that one branch may use. If it could use them all, a wrong
/// choice of the first, large items would never be taken back.
const BRANCH_PERCENT: usize = 40;

/// The work of looking at one candidate in the search.
const STEP_WORK: usize = 4;

/// The most offers that are looked at, which bounds the depth of the search. It is ample for bins
/// of several hundred pods.
const MOST_OFFERS: usize = 2_000;

/// The most tags that the fractional solution heeds. The search heeds all.
const MOST_TAGS: usize = 8;

/// An item that may go into the bin.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub item: usize,
    pub value: f64,
    pub most: u32,
}

/// An [`Offer`] with what the search needs to know of it.
struct Candidate {
    offer: Offer,
    /// Whether it has a tag or a bound that another candidate has too.
    entangled: bool,
    /// How many to try first.
    first: u32,
    /// The price of the room that one takes.
    weight: f64,
    /// Higher ranks are decided first.
    rank: f64,
    /// The most by which this and the later candidates can be worth more than their weight.
    surplus: f64,
    /// The most value for weight among this and the later candidates, up to 1.
    rate: f64,
}

/// What the candidates ask of one tag.
#[derive(Clone, Copy, Default)]
struct Claim {
    /// How many of them carry or bound it.
    candidates: usize,
    /// The last one that did, counted from 1.
    last: usize,
    /// How many bins' supply they would take.
    supplies: f64,
    /// What those that take any are worth.
    value: f64,
}

/// The solver's buffers and its count of work.
#[derive(Default)]
pub(super) struct Knapsack {
    /// The work of all calls so far, in units of roughly one arithmetic step on one amount.
    pub work: usize,
    /// The tags of what is in the bin already.
    pub tally: Tally,
    fractional: Fractional,
    candidates: Vec<Candidate>,
    /// The dimensions that could run out. `room` and `sizes` hold only these.
    tight: Vec<usize>,
    /// For each tag, what the candidates ask of it. All zero between calls.
    claims: Vec<Claim>,
    /// The tags that could run out.
    tight_tags: Vec<usize>,
    room: Vec<u64>,
    /// The candidates' sizes, one after another.
    sizes: Vec<u64>,
    chosen: Vec<(usize, u32)>,
    best: Option<Vec<(usize, u32)>>,
    to_beat: f64,
}

impl Knapsack {
    /// The most valuable filling of `room` found in about `steps`, if it is worth over `floor`.
    pub(super) fn fill(
        &mut self,
        items: &[Item],
        room: &[u64],
        offers: impl Iterator<Item = Offer>,
        floor: f64,
        steps: usize,
    ) -> Option<Vec<(usize, u32)>> {
        self.gather(items, room, offers);
        self.gather_tags(items);
        let room_price = self.appraise(items);
        let surplus: f64 = self.candidates.iter().map(|candidate| candidate.surplus).sum();
        if room_price + surplus <= floor {
            return None;
        }
        self.arrange(items);
        self.to_beat = floor;
        self.descend(items, 0, 0.0, room_price, self.work + STEP_WORK * steps);
        self.best.take()
    }

    /// Keeps the offers that are of use and the dimensions that matter.
    fn gather(&mut self, items: &[Item], room: &[u64], offers: impl Iterator<Item = Offer>) {
        self.candidates.clear();
        for mut offer in offers.filter(|offer| offer.value > 0.0).take(MOST_OFFERS) {
            offer.most = times(
                &items[offer.item].size,
                room,
                self.tally.admits(&items[offer.item], offer.most),
            );
            if offer.most > 0 {
                let (entangled, first, weight, rank, surplus, rate) = Default::default();
                self.candidates.push(Candidate {
                    offer,
                    entangled,
                    first,
                    weight,
                    rank,
                    surplus,
                    rate,
                });
            }
        }
        self.tight.clear();
        self.tight.extend((0..room.len()).filter(|&dimension| {
            let all = |offer: Offer| items[offer.item].size[dimension] * u64::from(offer.most);
            (self.candidates.iter())
                .try_fold(room[dimension], |room, candidate| room.checked_sub(all(candidate.offer)))
                .is_none()
        }));
        self.room.clear();
        self.room.extend(self.tight.iter().map(|&dimension| room[dimension]));
        self.work += 50 + 8 * room.len() * self.candidates.len();
    }

    /// Finds the candidates that can get in each other's way, and the tags that matter most.
    fn gather_tags(&mut self, items: &[Item]) {
        let named = |candidate: &Candidate| {
            let item = &items[candidate.offer.item];
            item.tags.iter().copied().chain(item.bounds.iter().map(|&(tag, _)| tag))
        };
        self.tight_tags.clear();
        for (number, candidate) in (1..).zip(&self.candidates) {
            for tag in named(candidate) {
                if tag >= self.claims.len() {
                    self.claims.resize(tag + 1, Claim::default());
                }
                let claim = &mut self.claims[tag];
                if claim.last != number {
                    (claim.candidates, claim.last) = (claim.candidates + 1, number);
                    self.tight_tags.extend((claim.candidates == 2).then_some(tag));
                }
            }
            let Offer { item, value, most } = candidate.offer;
            for (tag, bound) in own_bounds(&items[item]) {
                self.claims[tag].supplies += f64::from(most) / f64::from(bound);
                self.claims[tag].value += f64::from(most) * value;
            }
        }
        self.tight_tags.retain(|&tag| self.claims[tag].supplies > 1.0);
        self.tight_tags.sort_by(|&a, &b| self.claims[b].value.total_cmp(&self.claims[a].value));
        self.tight_tags.truncate(MOST_TAGS);
        for candidate in &mut self.candidates {
            candidate.entangled = named(candidate).any(|tag| self.claims[tag].candidates > 1);
        }
        for tag in self.candidates.iter().flat_map(named) {
            self.claims[tag] = Claim::default();
            self.work += 10;
        }
    }

    /// Weighs each candidate by the fractional solution, and returns the price of the whole room.
    fn appraise(&mut self, items: &[Item]) -> f64 {
        let shares = |item: usize| {
            let sizes = self.tight.iter().zip(&self.room);
            (sizes.map(move |(&d, &room)| ratio(items[item].size[d], room)))
                .chain(self.tight_tags.iter().map(move |&tag| share_of(&items[item], tag)))
        };
        self.fractional.clear();
        for Candidate { offer, .. } in &self.candidates {
            self.fractional.push(offer.value, offer.most.into(), shares(offer.item));
        }
        let rows = self.tight.len() + self.tight_tags.len();
        self.work += self.fractional.solve(rows);
        let prices = || (0..rows).map(|row| self.fractional.price(row));
        for (index, candidate) in self.candidates.iter_mut().enumerate() {
            let Offer { item, value, most } = candidate.offer;
            let count = self.fractional.count(index);
            candidate.weight = shares(item).zip(prices()).map(|(share, price)| share * price).sum();
            candidate.surplus = (value - candidate.weight).max(0.0) * f64::from(most);
            candidate.first = if count > 1e-9 { whole(count + 0.5).max(1) } else { most };
            // Among equal rates, what the fractional solution takes comes first.
            candidate.rank = value / candidate.weight + 1e-6 * count / f64::from(most);
        }
        prices().sum()
    }

    /// Puts the candidates in the order of the search.
    fn arrange(&mut self, items: &[Item]) {
        self.candidates.sort_by(|a, b| b.rank.total_cmp(&a.rank));
        let (mut surplus, mut rate) = (0.0, 0.0_f64);
        for candidate in self.candidates.iter_mut().rev() {
            surplus += candidate.surplus;
            rate = rate.max(candidate.offer.value / candidate.weight).min(1.0);
            (candidate.surplus, candidate.rate) = (surplus, rate);
        }
        self.sizes.clear();
        for candidate in &self.candidates {
            self.sizes.extend(self.tight.iter().map(|&d| items[candidate.offer.item].size[d]));
        }
        self.work += 30 * self.candidates.len();
    }

    /// Extends the chosen items, worth `value`, with candidates from `start` on. Once the work
    /// reaches `until`, it only completes the filling that it is on.
    fn descend(&mut self, items: &[Item], start: usize, value: f64, room_price: f64, until: usize) {
        let dimensions = self.room.len();
        'search: for index in start..self.candidates.len() {
            let Candidate { offer, entangled, first, weight, surplus, rate, .. } =
                self.candidates[index];
            if value + surplus + rate * room_price <= self.to_beat {
                break;
            }
            self.work += STEP_WORK;
            let size = index * dimensions..(index + 1) * dimensions;
            if !fits(&self.sizes[size.clone()], &self.room) {
                continue;
            }
            let mut most = times(&self.sizes[size.clone()], &self.room, offer.most);
            if entangled {
                most = self.tally.admits(&items[offer.item], most);
                self.work += STEP_WORK;
            }
            let first = first.min(most);
            for count in (1..=first).rev().chain((first..most).map(|count| count + 1)) {
                let n = f64::from(count);
                take(&mut self.room, &self.sizes[size.clone()], count);
                self.chosen.push((offer.item, count));
                if entangled {
                    self.tally.push(&items[offer.item], count);
                }
                let until_child =
                    self.work + until.saturating_sub(self.work) * BRANCH_PERCENT / 100;
                self.descend(
                    items,
                    index + 1,
                    value + n * offer.value,
                    room_price - n * weight,
                    until_child,
                );
                self.chosen.pop();
                if entangled {
                    self.tally.pop(&items[offer.item], count);
                }
                give_back(&mut self.room, &self.sizes[size.clone()], count);
                self.work += 4 * STEP_WORK;
                if self.work >= until {
                    break 'search;
                }
            }
        }
        if value > self.to_beat {
            self.to_beat = value * IMPROVEMENT;
            self.best.get_or_insert_default().clone_from(&self.chosen);
        }
    }
}
