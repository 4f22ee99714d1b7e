//! Buys nodes for pods that must share one with another pod, which packing cannot express.
//!
//! Each such node is ordered on the spot, for one partner and as many followers as it is worth.
//! Other pods then fill its spare room.

use std::rc::Rc;

use fixedbitset::FixedBitSet;

use super::deal::{Dealer, Hand};
use super::dimensions::{accumulate, consume, share, times_fitting};
use super::layout::Step;
use super::topology::{Demand, Rule};

impl Dealer<'_> {
    fn partner_rules<'r>(&self, rules: &'r [Rule]) -> impl Iterator<Item = &'r Rule> {
        let topology = &self.layout.scene.topology;
        rules
            .iter()
            .filter(|rule| rule.demand == Demand::Some && topology.is_per_host(rule.counter))
    }

    pub(super) fn needs_partner(&self, rules: &[Rule]) -> bool {
        self.partner_rules(rules).next().is_some()
    }

    /// Whether a pod with `rules` would be the first of a group that must share a node.
    pub(super) fn is_seeding(&self, rules: &[Rule]) -> bool {
        self.partner_rules(rules).any(|rule| self.layout.tally.may_seed(*rule, rules))
    }

    /// Orders nodes for the waiting pods of a class that need a partner, for as long as there is one.
    pub(super) fn pair(&mut self, class: usize) {
        let Some(rules) = self.hands[class].as_ref().map(Hand::rules) else { return };
        let Some(counter) = self.partner_rules(rules).next().map(|rule| rule.counter) else {
            return;
        };
        let classes = &self.layout.scene.classes;
        let mut partners: Vec<_> = if self.is_seeding(rules) {
            vec![class]
        } else {
            (0..classes.len())
                .filter(|&other| other != class && classes[other].feeds.contains(&counter))
                .collect()
        };
        while self.layout.waiting[class] > 0 {
            partners.retain(|&partner| self.layout.waiting[partner] > 0);
            let supply = if partners == [class] {
                1
            } else {
                partners.iter().map(|&each| u64::from(self.layout.waiting[each])).sum()
            };
            let choice = partners.iter().find_map(|&partner| {
                Some((partner, self.node_for(class, partner, counter, supply)?))
            });
            let Some((partner, candidate)) = choice else { return };

            let host = self.layout.order(candidate);
            self.limits.spend(&self.layout.scene.market.candidates[candidate]);
            let mut options = FixedBitSet::with_capacity(self.layout.scene.market.candidates.len());
            let market = &self.layout.scene.market;
            let same_place = |other: &usize| {
                market.candidates[*other].offering.location
                    == market.candidates[candidate].offering.location
            };
            for each in [partner, class] {
                let Some(hand) = &self.hands[each] else { return };
                let (rules, count) = (hand.rules(), if each == class { u32::MAX } else { 1 });
                options.clear();
                options.extend(hand.candidates.ones().filter(same_place).filter(|&other| {
                    let position = |of| {
                        self.layout
                            .scene
                            .topology
                            .position(&classes[each].axes, self.layout.site_of(of))
                    };
                    position(other) == position(candidate)
                }));
                if !self.step(
                    Step { class: each, host, count, options: Some(Rc::new(options.clone())) },
                    rules,
                ) {
                    return;
                }
            }
        }
    }

    /// The best candidate for one `partner` and its share of the followers of `counter`.
    fn node_for(&self, class: usize, partner: usize, counter: usize, supply: u64) -> Option<usize> {
        let (layout, scene) = (&self.layout, self.layout.scene);
        let (ours, theirs) = (self.hands[class].as_ref()?, self.hands[partner].as_ref()?);
        let one_pod = &scene.classes[class].size;
        let mut due = vec![0; one_pod.len()];
        for &follower in self.followers.get(&counter)? {
            let count = u64::from(layout.waiting[follower]).div_ceil(supply);
            accumulate(
                &mut due,
                &scene.classes[follower].size,
                count.try_into().unwrap_or(u32::MAX),
            );
        }

        let rank = |each: usize| {
            let (candidate, site) = (&scene.market.candidates[each], layout.site_of(each));
            let (mut room, mut counts, mut tally) =
                (candidate.room.clone(), layout.fresh_counts(site), None);
            let headroom = |hand: &Hand, tally: &Option<_>, counts: &_| {
                let tally = tally.as_ref().unwrap_or(&layout.tally);
                tally.headroom_at(hand.rules(), site, &hand.to_come).min(tally.headroom_on(
                    hand.rules(),
                    site,
                    counts,
                ))
            };
            if self.limits.refusal(candidate).is_some() || headroom(theirs, &tally, &counts) == 0 {
                return None;
            }
            if partner != class {
                let partner = &scene.classes[partner];
                consume(&mut room, &partner.size, 1);
                counts.add(&scene.topology, &partner.feeds, 1);
                // The partner also counts in its zone, which the follower may depend on.
                if !scene.classes[class].axes.is_empty() {
                    tally.insert(layout.tally.clone()).add(site, &partner.feeds, 1);
                }
            }
            let followers = times_fitting(one_pod, &room)
                .min(layout.waiting[class])
                .min(headroom(ours, &tally, &counts));
            let price = candidate.offering.price.as_f64() / f64::from(followers);
            (followers > 0).then_some((candidate.tier, share(&due, &room).max(1.0), price))
        };
        let ranked = ours
            .candidates
            .intersection(&theirs.candidates)
            .filter_map(|each| Some((rank(each)?, each)));
        ranked.reduce(|best, next| if next.0 < best.0 { next } else { best }).map(|(_, each)| each)
    }
}
