//! Deals pods that must share a node with another pod. One partner and its share of the followers
//! make a bundle, which is then packed like a single large pod.

use std::collections::HashMap;
use std::rc::Rc;

use fixedbitset::FixedBitSet;

use super::deal::{Dealer, Hand, Lot, Move, Part};
use super::dimensions::{accumulate, consume, share, times_fitting};
use super::topology::{Demand, Rule};

impl<'a> Dealer<'a> {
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

    /// Bundles the waiting pods of a class that need a partner, for as long as there is one.
    pub(super) fn pair(&mut self, class: usize) {
        let Some(rules) = self.hands[class].as_ref().map(Hand::rules) else { return };
        let Some(counter) = self.partner_rules(rules).next().map(|rule| rule.counter) else {
            return;
        };
        let (classes, is_seeding) = (&self.layout.scene.classes, self.is_seeding(rules));
        let feeds = |other: &usize| *other != class && classes[*other].feeds.contains(&counter);
        let mut partners =
            if is_seeding { vec![class] } else { (0..classes.len()).filter(feeds).collect() };
        let mut followers = self.followers.get(&counter).cloned().unwrap_or_default();
        followers.sort_by_key(|&other| other != class);
        followers.dedup();

        let mut lots = HashMap::new();
        while self.layout.waiting[class] > 0 {
            partners.retain(|&partner| self.layout.waiting[partner] > 0);
            let supply = partners
                .iter()
                .fold(0_u32, |sum, &each| sum.saturating_add(self.layout.waiting[each]));
            let supply = if is_seeding { 1 } else { supply.max(1) };
            let wanted = |partner| {
                let due = followers
                    .iter()
                    .map(|&each| (each, self.layout.waiting[each].div_ceil(supply)));
                (!is_seeding).then_some((partner, 1)).into_iter().chain(due).collect::<Vec<_>>()
            };
            let tries: Vec<_> = partners.iter().map(|&partner| wanted(partner)).collect();
            let Some((candidate, parts)) =
                tries.iter().find_map(|wanted| self.best_bundle(class, wanted))
            else {
                return;
            };

            let site = self.layout.site_of(candidate);
            for part in &parts {
                self.layout.waiting[part.class] -= part.count;
                self.layout.tally.add(site, &classes[part.class].feeds, part.count);
            }
            let key: Vec<_> = parts.iter().map(|part| (part.class, part.count)).collect();
            let lot = *lots.entry((candidate, key)).or_insert(self.lots.len());
            if lot == self.lots.len() {
                self.lots.push(self.bundle_lot(candidate, parts));
            }
            self.lots[lot].count += 1;
            self.moves.push(Move::Lot { lot, count: 1 });
        }
    }

    /// The candidate that holds most of `wanted` for least, with what it holds. That includes the
    /// first of `wanted` and a pod of `class`.
    fn best_bundle(
        &mut self,
        class: usize,
        wanted: &[(usize, u32)],
    ) -> Option<(usize, Vec<Part<'a>>)> {
        let scene = self.layout.scene;
        let mut all = vec![0; scene.classes[class].size.len()];
        for &(each, count) in wanted {
            accumulate(&mut all, &scene.classes[each].size, count);
        }
        let (ours, first) = (self.hands[class].as_ref()?, self.hands[wanted.first()?.0].as_ref()?);
        let rank = |each: usize| {
            let candidate = &scene.market.candidates[each];
            let taken = share(&all, &candidate.room);
            (candidate.tier, taken.max(1.0), candidate.offering.price.as_f64() * taken.min(1.0))
        };
        let affordable =
            |each: &usize| self.limits.refusal(&scene.market.candidates[*each]).is_none();
        let mut ranked: Vec<_> = ours
            .candidates
            .intersection(&first.candidates)
            .filter(affordable)
            .map(|each| (rank(each), each))
            .collect();
        ranked.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        ranked.into_iter().find_map(|(_, candidate)| {
            let parts = self.try_bundle(candidate, wanted);
            let has = |class| parts.iter().any(|part| part.class == class);
            (has(wanted[0].0) && has(class)).then_some((candidate, parts))
        })
    }

    /// As much of `wanted`, in its order, as the rules let onto an empty node of `candidate`.
    fn try_bundle(&mut self, candidate: usize, wanted: &[(usize, u32)]) -> Vec<Part<'a>> {
        let (scene, site) = (self.layout.scene, self.layout.site_of(candidate));
        let (mut room, mut counts) =
            (scene.market.candidates[candidate].room.clone(), self.layout.fresh_counts(site));
        let mut parts: Vec<Part> = Vec::new();
        for &(index, count) in wanted {
            let hand =
                self.hands[index].as_ref().filter(|hand| hand.candidates.contains(candidate));
            let Some(hand) = hand.filter(|_| parts.iter().all(|part| part.class != index)) else {
                continue;
            };
            let (class, rules, tally) =
                (&scene.classes[index], hand.rules(), &mut self.layout.tally);
            let allowed = tally
                .headroom_at(rules, site, &hand.to_come)
                .min(tally.headroom_on(rules, site, &counts));
            let count = count.min(allowed).min(times_fitting(&class.size, &room));
            if count > 0 {
                consume(&mut room, &class.size, count);
                counts.add(&scene.topology, &class.feeds, count);
                tally.suppose(site, &class.feeds, count.into());
                parts.push(Part { class: index, count, rules });
            }
        }
        for part in &parts {
            self.layout.tally.suppose(
                site,
                &scene.classes[part.class].feeds,
                -i64::from(part.count),
            );
        }
        parts
    }

    /// A lot for such bundles, on any candidate that the rules cannot tell from `like`.
    fn bundle_lot(&self, like: usize, parts: Vec<Part<'a>>) -> Lot<'a> {
        let (layout, scene) = (&self.layout, self.layout.scene);
        let (candidates, site) = (&scene.market.candidates, layout.site_of(like));
        let daemons = |site| scene.topology.daemon_feeds(&scene.market, site);
        let suits = |each: usize, part: &Part| {
            let (axes, other) = (&scene.classes[part.class].axes, layout.site_of(each));
            self.hands[part.class].as_ref().is_some_and(|hand| hand.candidates.contains(each))
                && scene.topology.position(axes, other) == scene.topology.position(axes, site)
        };
        let mut options = FixedBitSet::with_capacity(candidates.len());
        options.extend((0..candidates.len()).filter(|&each| {
            parts.iter().all(|part| suits(each, part))
                && daemons(layout.site_of(each)) == daemons(site)
        }));
        let (tier, mut kinds) =
            (candidates[like].tier, FixedBitSet::with_capacity(candidates.len()));
        kinds.extend(options.ones().filter(|&each| candidates[each].tier == tier));
        Lot { parts, tier, count: 0, kinds, options: Rc::new(options) }
    }
}
