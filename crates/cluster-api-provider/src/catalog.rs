//! What the classes can launch, and whether a node is still what they would. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{Bill, Conformance, Price, Quota, Tariff, Vocabulary, VolumeCounts};
use hcloud_api::recorded;
use jiff::Timestamp;
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use scheduling_requirements::{Requirement, Requirements, WellKnownKeys};

use crate::ClusterAPINodeClass;
use crate::blueprint::{Blueprint, SeenPlaces, VOLUME_ZONES, doubts};
use crate::listing::{Cloud, Listing, Member};
use crate::names::{FAILURE_DOMAIN, HOURLY_PRICE, MACHINE_DEPLOYMENT, MAX_SIZE, MEMBER};
use crate::origin::Origin;
use crate::shape::label_value;

/// Stands for the currency where that is not known.
pub const UNITS: &str = "units";

/// The blueprints of one [`Listing`].
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) listing: Listing,
    /// One for each member.
    blueprints: Vec<Result<Blueprint, String>>,
    pub(crate) vocabulary: Arc<Vocabulary>,
}

/// Something that the user should know about a class's blueprints.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// Whether it keeps a blueprint from being used.
    pub is_fatal: bool,
    /// What is wrong with which MachineDeployment, and the fix.
    pub message: String,
}

impl Catalog {
    /// Works out what each MachineDeployment of `listing` would launch.
    pub fn new(listing: Listing) -> Self {
        Self::with_places(listing, &SeenPlaces::new())
    }

    pub(crate) fn with_places(listing: Listing, seen: &SeenPlaces) -> Self {
        let blueprints: Vec<_> =
            listing.members.iter().map(|it| Blueprint::new(it, &listing, seen)).collect();
        Self { vocabulary: vocabulary(&listing, &blueprints).into(), listing, blueprints }
    }

    /// That the Cluster is paused, in words.
    pub fn pause(&self) -> Option<&str> {
        self.listing.pause.as_deref()
    }

    /// Hetzner's, if all blueprints are there. Other clouds are taken to bill by the second.
    pub fn tariff(&self) -> Option<Tariff> {
        let clouds = || self.listing.members.iter().map(|it| &it.hardware.cloud);
        let is_hetzner = |cloud: &Cloud| matches!(cloud, Cloud::Hetzner { .. });
        // A member whose template cannot be read says nothing.
        let is_elsewhere = self.usable().any(|(member, _)| !is_hetzner(&member.hardware.cloud));
        (clouds().any(is_hetzner) && !is_elsewhere).then_some(Tariff {
            period: Duration::from_hours(1),
            monthly_cap: Some(recorded::BILLED_HOURS),
        })
    }

    /// What its prices are in.
    pub fn currency(&self) -> &'static str {
        if self.tariff().is_some() { recorded::CURRENCY } else { UNITS }
    }

    /// A sentence on where its prices come from.
    pub fn price_origin(&self) -> String {
        let source =
            |(member, blueprint): (&Member, &Blueprint)| match member.annotation(HOURLY_PRICE) {
                Some(_) => "the blueprints' annotations".to_owned(),
                None if blueprint.is_weighed => "weights by size, which are no money".to_owned(),
                None => format!("Hetzner's net prices of {}", recorded::DATE),
            };
        let sources: BTreeSet<_> = self.usable().map(source).collect();
        if sources.is_empty() {
            return "No blueprint can be used.".to_owned();
        }
        format!("Costs are by {}.", Vec::from_iter(sources).join(", and "))
    }

    /// The names of the MachineDeployments that `class` can launch from, or why there is none.
    pub fn check(&self, class: &ClusterAPINodeClass) -> Result<Vec<&str>, String> {
        let usable = self.of_class(class)?.filter(|(_, blueprint)| blueprint.is_ok());
        let names: Vec<_> = usable.map(|(member, _)| member.name.as_str()).collect();
        if !names.is_empty() {
            return Ok(names);
        }
        let problem = self.remarks(class).into_iter().find(|it| it.is_fatal);
        Err(problem.map_or_else(
            || {
                format!(
                    "it selects no MachineDeployment of the Cluster that has the label {MEMBER}"
                )
            },
            |it| it.message,
        ))
    }

    /// What is wrong or doubtful about the MachineDeployments of `class`.
    pub fn remarks(&self, class: &ClusterAPINodeClass) -> Vec<Remark> {
        let selected: Vec<_> = self.of_class(class).into_iter().flatten().collect();
        let has_prices = selected.iter().any(|(_, it)| it.as_ref().is_ok_and(|it| !it.is_weighed));
        let mut remarks = Vec::new();
        for (member, blueprint) in selected {
            let mut all =
                blueprint.as_ref().map_or_else(|problem| vec![problem.clone()], |_| doubts(member));
            if has_prices && blueprint.as_ref().is_ok_and(|it| it.is_weighed) {
                all.push(format!("its weight is compared with the prices of others: add the annotation {HOURLY_PRICE}"));
            }
            remarks.extend(all.into_iter().map(|words| Remark {
                is_fatal: blueprint.is_err(),
                message: format!("MachineDeployment {}: {words}", member.name),
            }));
        }
        remarks
    }

    /// The blueprints of `class` that none of its `pools` can use, for want of their taints.
    pub fn unexpected_taints(
        &self,
        class: &ClusterAPINodeClass,
        pools: &[NodePool],
    ) -> Vec<Remark> {
        let specs = pools.iter().map(|pool| &pool.spec.template.spec);
        let specs = specs.filter(|it| it.node_class_ref.name == class.name_any());
        let remark = |(member, blueprint): (&Member, &Blueprint)| {
            let offering = &blueprint.places.first()?.offering;
            let taints: Vec<_> = offering.taints.iter().map(ToString::to_string).collect();
            let is_used = taints.is_empty()
                || specs.clone().any(|it| offering.suits([&it.taints, &it.startup_taints]));
            let message = format!(
                "MachineDeployment {}: no pool uses it, as none lists the taints {}",
                member.name,
                taints.join(", ")
            );
            (!is_used).then_some(Remark { is_fatal: false, message })
        };
        self.usable_by(class).filter_map(remark).collect()
    }

    pub(crate) fn usable_by(
        &self,
        class: &ClusterAPINodeClass,
    ) -> impl Iterator<Item = (&Member, &Blueprint)> {
        let selected = self.of_class(class).into_iter().flatten();
        selected.filter_map(|(member, blueprint)| Some((member, blueprint.as_ref().ok()?)))
    }

    pub(crate) fn quotas(&self) -> Vec<Quota> {
        let quota = |(member, blueprint): (&Member, &Blueprint)| {
            let (limit, name) = (blueprint.max_size?, &member.name);
            Some(Quota {
                nodes: Requirements::from_iter([(MACHINE_DEPLOYMENT, Requirement::one_of([name]))]),
                message: format!(
                    "the MachineDeployment {name} allows {limit} nodes, by its annotation {MAX_SIZE}"
                ),
                is_own: true,
                ..Quota::on_cluster(limit)
            })
        };
        self.usable().filter_map(quota).collect()
    }

    /// Today's price while the server is still what its blueprint orders, or else that of its launch.
    pub(crate) fn bill(&self, claim: &NodeClaim) -> Option<Bill> {
        let origin = Origin::of(claim)?;
        let is_its = |member: &Member| {
            member.name == origin.machine_deployment
                && origin.recipe.infrastructure.change_to(&member.recipe.infrastructure).is_none()
        };
        let domain = claim.labels().get(FAILURE_DOMAIN).map(String::as_str);
        let mut places =
            self.usable().filter(|(member, _)| is_its(member)).flat_map(|(_, it)| &it.places);
        let place =
            places.find(|it| it.offering.labels.get(FAILURE_DOMAIN).map(|it| &**it) == domain);
        let price = place.map_or(origin.price(), |it| it.offering.price);
        Some(Bill { since: claim.creation_timestamp()?.0, price: Price::Known(price) })
    }

    /// Nothing drifts towards a blueprint that cannot be launched from.
    pub(crate) fn conformance(
        &self,
        class: &ClusterAPINodeClass,
        claim: &NodeClaim,
        now: Timestamp,
    ) -> Conformance {
        let (Some(origin), Ok(mut selected), None) =
            (Origin::of(claim), self.of_class(class), self.pause())
        else {
            return Conformance::Unknown;
        };
        match selected.find(|(member, _)| member.name == origin.machine_deployment) {
            None if self.check(class).is_ok() => origin.drifted(
                "NodeClassDrift",
                "metadata",
                "it is no longer one of the class's blueprints",
            ),
            Some((member, Ok(_))) if !member.holds_rollout => {
                let created = claim.creation_timestamp().map(|it| it.0);
                if member.rollout_after.is_some_and(|after| after <= now && created < Some(after)) {
                    return origin.drifted(
                        "RolloutRequested",
                        "spec.rollout.after",
                        "the node is older",
                    );
                }
                let domain = member.recipe.failure_domain.as_deref().map(label_value);
                origin
                    .compare(&member.recipe, claim.labels().get(FAILURE_DOMAIN) == domain.as_ref())
            }
            _ => Conformance::Unknown,
        }
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Member> {
        self.listing.members.iter().find(|it| it.name == name)
    }

    fn usable(&self) -> impl Iterator<Item = (&Member, &Blueprint)> {
        let all = self.listing.members.iter().zip(&self.blueprints);
        all.filter_map(|(member, blueprint)| Some((member, blueprint.as_ref().ok()?)))
    }

    fn of_class(
        &self,
        class: &ClusterAPINodeClass,
    ) -> Result<impl Iterator<Item = (&Member, &Result<Blueprint, String>)>, String> {
        let selects = class.selector()?;
        Ok(self
            .listing
            .members
            .iter()
            .zip(&self.blueprints)
            .filter(move |(it, _)| selects(&it.labels)))
    }
}

/// Every label of a blueprint follows from the choice of it. That holds while it cannot be used, or
/// a pool that asks for the label would put it on the nodes of others.
fn vocabulary(listing: &Listing, blueprints: &[Result<Blueprint, String>]) -> Vocabulary {
    let own = listing.members.iter().flat_map(Member::label_keys).chain(VOLUME_ZONES);
    let mut names = BTreeMap::<_, BTreeSet<_>>::new();
    for place in blueprints.iter().flatten().flat_map(|it| &it.places) {
        names.entry(&place.failure_domain).or_default().extend(place.zone_names.iter().cloned());
    }
    let mut volume_limits = VolumeCounts::new();
    for (driver, limit) in blueprints.iter().flatten().flat_map(|it| &it.volume_limits) {
        let least = volume_limits.entry(driver.clone()).or_insert(*limit);
        *least = (*least).min(*limit);
    }
    Vocabulary {
        well_known: WellKnownKeys::with(own.chain([MACHINE_DEPLOYMENT, FAILURE_DOMAIN])),
        zone_spellings: names.into_values().filter(|it| it.len() > 1).map(Vec::from_iter).collect(),
        volume_limits,
    }
}
