//! What a pod asks of a node that runs already.

use std::borrow::Cow;

use scheduling_requirements::Requirements;

use super::Purpose;
use super::layout::Layout;
use super::scene::{Class, Scene};
use super::topology::{Demand, Rule, describe};
use crate::PreferencePolicy;

pub(super) struct Demands<'a> {
    pub rules: Cow<'a, [Rule]>,
    wish: Option<&'a Requirements>,
}

impl<'a> Demands<'a> {
    /// A pod that is moved also keeps each wish that a purchase could meet. Otherwise consolidation
    /// would take back the nodes that were bought for those wishes.
    pub(super) fn of(layout: &Layout, class: &'a Class) -> Self {
        let (scene, mut rules) = (layout.scene, Cow::Borrowed(class.hard()));
        let keeps_wishes = scene.purpose == Purpose::Move
            && scene.snapshot.policy.preferences == PreferencePolicy::Respect
            && class.shape.has_wishes();
        if !keeps_wishes {
            return Self { rules, wish: None };
        }
        let offered = (0..scene.market.candidates.len()).map(|each| layout.site_of(each));
        let mut sites: Vec<_> =
            offered.filter(|&site| class.may_run_on(describe(&scene.market, site))).collect();
        let meets = |wish: &Requirements, site| wish.matches(describe(&scene.market, site).0);
        let wish =
            class.shape.preferred.iter().find(|wish| sites.iter().any(|&site| meets(wish, site)));
        sites.retain(|&site| wish.is_none_or(|wish| meets(wish, site)));
        for rule in &class.rules[class.hard_rules..] {
            let with_it = [&rules[..], &[*rule]].concat();
            let is_possible = |&site: &usize| layout.tally.headroom_at(&with_it, site, &[]) > 0;
            let needs_neighbour =
                rule.demand == Demand::Some && scene.topology.is_per_host(rule.counter);
            if !needs_neighbour && sites.iter().any(is_possible) {
                rules = Cow::Owned(with_it);
            }
        }
        Self { rules, wish }
    }

    /// Whether the labels and taints of `site` will do.
    pub(super) fn suit(&self, scene: &Scene, class: &Class, site: usize) -> bool {
        let (labels, taints) = describe(&scene.market, site);
        class.may_run_on((labels, taints)) && self.wish.is_none_or(|wish| wish.matches(labels))
    }
}
