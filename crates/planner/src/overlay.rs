//! NodeOverlays: other prices, and extended resources, for offerings and for the nodes made of them.

use std::cmp::Reverse;
use std::sync::Arc;

use cloud_provider::convert::{self, InvalidField};
use cloud_provider::{HourlyPrice, Price, Vocabulary};
use karpenter_types::NodeOverlay;
use scheduling_requirements::{Labels, Quantity, Requirements, Resources, SmolStr, keys};

use crate::{Pool, Snapshot};

/// A thousand times the dearest server, and far from overflowing the packer's sums.
const HIGHEST_PRICE: f64 = 10_000.0;
/// Of the cloud's price. Among servers that are all free, the dearest would be as good as any.
const LEAST_SHARE: f64 = 1e-3;

/// What has become of one NodeOverlay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overlaid {
    /// Its name.
    pub name: SmolStr,
    /// The resources that it adds.
    pub capacity: Resources,
    /// How many of the pools' offerings it matches, or why it is not applied.
    pub outcome: Result<usize, OverlayProblem>,
}

/// Why an overlay is not applied at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OverlayProblem {
    /// One of its fields cannot be used.
    #[error(transparent)]
    Invalid(InvalidField),
    /// Another, by name, is as heavy and changes the same thing.
    #[error(
        "the NodeOverlay {0} has the same weight, and sets the same price or resource of an offering: change a weight"
    )]
    Conflict(SmolStr),
}

impl OverlayProblem {
    /// The reason for a condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "RuntimeValidation",
            Self::Conflict(_) => "Conflict",
        }
    }
}

struct Overlay {
    name: SmolStr,
    weight: i32,
    requirements: Requirements,
    /// The new price is the old one times the first, plus the second.
    price: Option<(f64, f64)>,
    capacity: Resources,
}

impl Snapshot {
    /// Changes its offerings and its nodes' prices by `overlays`, and notes what became of each.
    /// Call it once, when the nodes have their prices.
    pub fn apply_overlays<'a>(&mut self, overlays: impl IntoIterator<Item = &'a NodeOverlay>) {
        let mut overlays: Vec<_> = overlays.into_iter().collect();
        if overlays.is_empty() {
            return;
        }
        overlays.sort_by_key(|it| Reverse((it.spec.weight, &it.metadata.name)));
        let vocabulary = &self.vocabulary;
        let offered = self.pools.iter().flat_map(|pool| {
            pool.offerings.iter().map(move |offering| described(vocabulary, pool, &offering.labels))
        });
        let (offered, mut applied): (Vec<_>, Vec<Overlay>) = (offered.collect(), Vec::new());
        for listed in overlays {
            let overlay = Overlay::new(listed, vocabulary).map_err(OverlayProblem::Invalid);
            let capacity = overlay.as_ref().map_or_default(|it| it.capacity.clone());
            let outcome = overlay.and_then(|overlay| {
                let own = || offered.iter().filter(|labels| overlay.requirements.matches(labels));
                let mut rivals = applied.iter().filter(|other| overlay.competes_with(other));
                if let Some(rival) = rivals.find(|it| own().any(|own| it.requirements.matches(own)))
                {
                    return Err(OverlayProblem::Conflict(rival.name.clone()));
                }
                let matched = own().count();
                applied.push(overlay);
                Ok(matched)
            });
            let name = listed.metadata.name.as_deref().unwrap_or_default().into();
            self.overlays.push(Overlaid { name, capacity, outcome });
        }

        for node in &mut self.nodes {
            let pool = self.pools.iter().find(|pool| Some(&pool.name) == node.pool.as_ref());
            let Some(pool) = pool else { continue };
            let own = matching(&applied, &described(vocabulary, pool, &node.labels));
            if let Some(Price::Known(price) | Price::AtMost(price)) = &mut node.price {
                *price = reprice(&own, *price).unwrap_or(*price);
            }
            // One that runs reports for itself.
            if node.phase.is_coming() {
                extend(&own, [&mut node.capacity, &mut node.allocatable]);
            }
        }
        let offerings = self.pools.iter_mut().flat_map(|pool| &mut pool.offerings);
        for (offering, labels) in offerings.zip(&offered) {
            let own = matching(&applied, labels);
            if !own.is_empty() {
                let offering = Arc::make_mut(offering);
                if let Some(price) = reprice(&own, offering.price) {
                    offering.list_price = Some(std::mem::replace(&mut offering.price, price));
                }
                extend(&own, [&mut offering.capacity, &mut offering.allocatable]);
            }
        }
    }
}

/// The labels that overlays see. They are the same for a node and for its offering, or
/// consolidation would replace a node by its like.
fn described(vocabulary: &Vocabulary, pool: &Pool, labels: &Labels) -> Labels {
    let of_machine = labels.iter().filter(|(key, _)| vocabulary.describes_machine(key));
    let of_pool = pool.requirements.iter().filter_map(|(key, wanted)| {
        let is_fixed = !vocabulary.describes_machine(key) && wanted.listed_values()?.len() == 1;
        Some((key.into(), wanted.some_value().filter(|_| is_fixed)?))
    });
    of_machine.map(|(key, value)| (key.clone(), value.clone())).chain(of_pool).collect()
}

fn matching<'a>(overlays: &'a [Overlay], labels: &Labels) -> Vec<&'a Overlay> {
    overlays.iter().filter(|it| it.requirements.matches(labels)).collect()
}

/// The heaviest of `overlays` comes first, here and below.
fn reprice(overlays: &[&Overlay], price: HourlyPrice) -> Option<HourlyPrice> {
    let (factor, amount) = overlays.iter().find_map(|it| it.price)?;
    let price = price.as_f64();
    Some(HourlyPrice::from_f64(
        (price * factor + amount).max(price * LEAST_SHARE).min(HIGHEST_PRICE),
    ))
}

fn extend(overlays: &[&Overlay], lists: [&mut Resources; 2]) {
    let added: Vec<_> = overlays.iter().flat_map(|it| it.capacity.iter()).collect();
    for list in lists {
        for (name, amount) in added.iter().rev() {
            list.set(name, *amount);
        }
    }
}

impl Overlay {
    fn new(listed: &NodeOverlay, vocabulary: &Vocabulary) -> Result<Self, InvalidField> {
        let spec = &listed.spec;
        for (index, each) in spec.requirements.iter().enumerate() {
            let mut values = each.values.iter();
            (keys::validate_key(&each.key))
                .and_then(|()| values.try_for_each(|value| keys::validate_value(value)))
                .map_err(|error| {
                    InvalidField::new(format_args!("spec.requirements[{index}]"), error)
                })?;
        }
        let number = |field, text: &str| {
            let number = text.parse().ok().filter(|it: &f64| it.is_finite());
            number.ok_or_else(|| InvalidField::new(field, "write a number with a decimal point"))
        };
        let adjustment = |text: &str| match text.strip_suffix('%') {
            Some(share) => number("spec.priceAdjustment", share).map(|it| (1.0 + it / 100.0, 0.0)),
            None => number("spec.priceAdjustment", text).map(|amount| (1.0, amount)),
        };
        let price = spec.price.as_deref().map(|text| Ok((0.0, number("spec.price", text)?)));
        let capacity = convert::resources("spec.capacity", &spec.capacity)?;
        if let Some((name, _)) = capacity.iter().find(|(_, amount)| *amount < Quantity::ZERO) {
            return Err(InvalidField::new(format_args!("spec.capacity.{name}"), "it is negative"));
        }
        Ok(Self {
            name: listed.metadata.name.as_deref().unwrap_or_default().into(),
            weight: spec.weight.unwrap_or(0),
            requirements: convert::requirements(
                "spec.requirements",
                &spec.requirements,
                vocabulary,
            )?,
            price: price
                .or_else(|| spec.price_adjustment.as_deref().map(adjustment))
                .transpose()?,
            capacity,
        })
    }

    fn competes_with(&self, other: &Self) -> bool {
        self.weight == other.weight
            && ((self.price.is_some() && other.price.is_some())
                || self.capacity.iter().any(|(name, _)| other.capacity.names(name)))
    }
}
