//! How little the pods that get new nodes could possibly cost.

use std::collections::HashMap;

use cloud_provider::HourlyPrice;

use super::attempts::{attempts, reach};
use super::fillings::{bounds, problem};
use super::layout::Layout;
use super::limits::Limits;
use super::topology::{Demand, Rule};
use crate::packing::{self, Item};

pub(super) fn of(layout: &Layout) -> HourlyPrice {
    let scene = layout.scene;
    let mut counts = vec![0; scene.classes.len()];
    for &(class, count) in layout.orders().flat_map(|(_, host)| &host.pods) {
        counts[class] += count;
    }
    // A spread is only checked as its own pod arrives, so a pod that it counts and that has no such
    // rule could join a node afterwards.
    let mut demands = HashMap::new();
    for class in &scene.classes {
        for &counter in &class.feeds {
            let own =
                class.hard().iter().find(|rule| rule.counter == counter).map(|rule| rule.demand);
            demands
                .entry(counter)
                .and_modify(|all| *all = own.filter(|_| *all == own))
                .or_insert(own);
        }
    }
    let holds_in_any_order = |rule: &Rule| {
        rule.demand == Demand::None || demands.get(&rule.counter) == Some(&Some(rule.demand))
    };
    let bought = scene.classes.iter().zip(counts).filter(|(_, count)| *count > 0);
    let items = bought.map(|(class, count)| {
        let rules: Vec<_> = class.hard().iter().copied().filter(holds_in_any_order).collect();
        let bounds = bounds(scene, &rules);
        Item {
            size: class.size.clone(),
            count,
            kinds: reach(scene, class, &attempts(scene, class)),
            tags: class.feeds.clone(),
            bounds,
        }
    });
    let problem = problem(scene, &Limits::new(scene.snapshot), items.collect());
    HourlyPrice::from_nanos(if problem.items.is_empty() {
        0
    } else {
        packing::lower_bound(&problem)
    })
}
