//! A MachineDeployment that can be launched from, with an offering for each of its failure domains.

use std::collections::{BTreeMap, BTreeSet};

use cloud_provider::{HourlyPrice, Offering, Stock, VolumeCounts};
use hcloud_api::recorded;
use jiff::Timestamp;
use scheduling_requirements::resources::{CPU, MEMORY};
use scheduling_requirements::{Labels, Resources, SmolStr, keys};

use crate::listing::{Cloud, Listing, Member};
use crate::names::{
    CAPACITY, FAILURE_DOMAIN, HOURLY_PRICE, MACHINE_DEPLOYMENT, MAX_SIZE, MIN_SIZE,
};
use crate::origin::Recipe;
use crate::shape::{Room, label_value};

/// The weight of a core, a GiB of memory and a GPU, in the proportions of usual list prices.
const WEIGHTS: [f64; 3] = [0.01, 0.0025, 0.5];
const GIBIBYTE: f64 = 1_073_741_824.0;

/// The keys under which Hetzner's CSI driver and Cinder's name a place.
pub(crate) const VOLUME_ZONES: [&str; 2] =
    ["csi.hetzner.cloud/location", "topology.cinder.csi.openstack.org/zone"];
/// The labels that only a Node can settle.
pub(crate) const SETTLED_BY_NODE: [&str; 4] = [keys::ZONE, keys::REGION, keys::ARCH, keys::OS];

/// What Nodes have shown of those, by their blueprint, its recipe and their failure domain.
pub(crate) type SeenPlaces = BTreeMap<(String, Recipe, Option<SmolStr>), Labels>;

#[derive(Clone, Debug)]
pub(crate) struct Blueprint {
    pub places: Vec<Place>,
    /// Whether its prices are only weights.
    pub is_weighed: bool,
    pub max_size: Option<u32>,
    pub volume_limits: VolumeCounts,
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// As Cluster API spells it.
    pub failure_domain: Option<String>,
    /// Each name of its zone.
    pub zone_names: BTreeSet<SmolStr>,
    pub offering: Offering,
}

impl Blueprint {
    pub(crate) fn new(
        member: &Member,
        listing: &Listing,
        seen: &SeenPlaces,
    ) -> Result<Self, String> {
        member.problem.clone().map_or(Ok(()), Err)?;
        keys::validate_value(&member.name)
            .map_err(|error| format!("metadata.name becomes a label: {error}"))?;
        check_version(member, listing)?;
        let (nominal, own_labels, taints) =
            (member.nominal()?, member.node_labels()?, member.node_taints()?);
        let annotated = member.annotation(HOURLY_PRICE).map(str::parse::<HourlyPrice>).transpose();
        let annotated =
            annotated.map_err(|error| format!("the annotation {HOURLY_PRICE}: {error}"))?;
        let max_size = member.annotation(MAX_SIZE).map(str::parse).transpose();
        let max_size =
            max_size.map_err(|_| format!("the annotation {MAX_SIZE}: write a whole number"))?;

        let domains: Vec<_> = match &member.recipe.failure_domain {
            Some(own) => vec![Some(own)],
            // A zone among its labels says where its Machines go by themselves.
            None if listing.failure_domains.is_empty() || own_labels.contains_key(keys::ZONE) => {
                vec![None]
            }
            None => listing.failure_domains.iter().map(Some).collect(),
        };
        let Room { capacity, allocatable } = Room::expected(&nominal);
        let place = |domain: Option<&String>| {
            let listed = hetzner_price(member, domain);
            if listed.is_none() && annotated.is_none() && member.hetzner_type().is_some() {
                return None;
            }
            let mut labels = place_labels(&member.hardware.cloud, domain);
            labels.extend(own_labels.clone());
            let (own_domain, expected) =
                (labels.get(FAILURE_DOMAIN).cloned(), labels.get(keys::ZONE).cloned());
            let key = (member.name.clone(), member.recipe.clone(), own_domain.clone());
            labels.extend(seen.get(&key).cloned().unwrap_or_default());
            // Without a failure domain, another zone than the expected one is another place.
            let zone_names = own_domain
                .iter()
                .flat_map(|it| [Some(it), expected.as_ref(), labels.get(keys::ZONE)]);
            let zone_names = zone_names.flatten().cloned().collect();
            labels.insert(MACHINE_DEPLOYMENT.into(), member.name.as_str().into());
            for (alias, key) in keys::ALIASES {
                labels.extend(labels.get(key).cloned().map(|value| (alias.into(), value)));
            }
            let offering = Offering {
                instance_type: labels.get(keys::INSTANCE_TYPE).cloned().unwrap_or_default(),
                location: labels.get(FAILURE_DOMAIN).cloned().unwrap_or("any".into()),
                labels,
                taints: taints.clone(),
                capacity: capacity.clone(),
                allocatable: allocatable.clone(),
                price: annotated.or(listed).unwrap_or_else(|| weight(&nominal)),
                list_price: None,
                stock: Stock::Available,
            };
            Some(Place { failure_domain: domain.cloned(), zone_names, offering })
        };
        let places: Vec<_> = domains.into_iter().filter_map(place).collect();
        if places.is_empty() {
            return Err(format!(
                "by the list of {}, Hetzner does not sell its type there. If it does, add the annotation {HOURLY_PRICE}",
                recorded::DATE
            ));
        }
        let volume_limits =
            member.volume_limits()?.into_iter().map(|(driver, limit)| (driver.into(), limit));
        Ok(Self {
            places,
            is_weighed: annotated.is_none() && member.hetzner_type().is_none(),
            max_size,
            volume_limits: volume_limits.collect(),
        })
    }
}

/// What does not keep `member` from being used, but is probably not meant.
pub(crate) fn doubts(member: &Member) -> Vec<String> {
    let is_by_id = matches!(member.hardware.cloud, Cloud::OpenStack { is_size_an_id: true, .. });
    let has_type = member.hint("labels").is_some_and(|it| it.contains("instance-type"));
    let all = [
        (member.replicas > 0, "it has Machines of its own, which the operator leaves alone: scale it to zero".to_owned()),
        (
            member.annotation(MIN_SIZE).and(member.annotation(MAX_SIZE)).is_some(),
            format!("a cluster autoscaler would scale it too: remove the annotation {MIN_SIZE}"),
        ),
        (
            is_by_id && !has_type,
            format!("its instance type is the flavor's id, as the name is not known: put {}=NAME in the annotation {CAPACITY}labels", keys::INSTANCE_TYPE),
        ),
        (
            !member.joins_tainted,
            "pods could land on a Node before it has its pool's taints: register it with karpenter.sh/unregistered:NoExecute in the bootstrap template".to_owned(),
        ),
    ];
    all.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
}

/// Kubernetes' rule on skew is about minor versions.
fn check_version(member: &Member, listing: &Listing) -> Result<(), String> {
    let minor = |version: &str| {
        let mut numbers = version.trim_start_matches('v').split('.').map(str::parse::<u32>);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    let Some(version) = &member.recipe.version else { return Ok(()) };
    let own = minor(version).ok_or("spec.template.spec.version: write it as in v1.34.3")?;
    match listing
        .control_plane_versions
        .iter()
        .find(|it| minor(it).is_some_and(|theirs| theirs < own))
    {
        Some(older) => Err(format!(
            "spec.template.spec.version: {version} is newer than the control plane's {older}, so upgrade that first"
        )),
        None => Ok(()),
    }
}

/// What the cloud controller manager and the CSI driver will write.
fn place_labels(cloud: &Cloud, domain: Option<&String>) -> Labels {
    let domain = domain.map(|it| label_value(it));
    let domain = domain.as_deref();
    let of_cloud = match cloud {
        Cloud::Hetzner { .. } => {
            let datacenter =
                recorded::DATACENTERS.iter().find(|(location, _)| Some(*location) == domain);
            vec![
                (keys::ZONE, datacenter.map(|(_, zone)| *zone).or(domain)),
                (keys::REGION, domain),
                (VOLUME_ZONES[0], domain),
            ]
        }
        Cloud::OpenStack { region, .. } => {
            vec![(keys::ZONE, domain), (keys::REGION, region.as_deref()), (VOLUME_ZONES[1], domain)]
        }
        Cloud::Other => vec![(keys::ZONE, domain)],
    };
    let all = of_cloud.into_iter().chain([(FAILURE_DOMAIN, domain)]);
    all.filter_map(|(key, value)| Some((key.into(), label_value(value?).into()))).collect()
}

/// Where the provider chooses the location, it is that of the first that sells the type.
fn hetzner_price(member: &Member, domain: Option<&String>) -> Option<HourlyPrice> {
    let mut sold = member.hetzner_type()?.offerings(Timestamp::now());
    let (_, listed) = sold.find(|(location, _)| domain.is_none_or(|it| *it == location.name))?;
    let has_ipv4 = member.hardware.cloud == Cloud::Hetzner { has_ipv4: true };
    let parts = [listed.price_hourly.net]
        .into_iter()
        .chain(has_ipv4.then_some(recorded::PRIMARY_IPV4_HOURLY));
    Some(parts.map(|price| HourlyPrice::from_nanos(price.nanos())).sum())
}

fn weight(nominal: &Resources) -> HourlyPrice {
    let gpus =
        nominal.iter().filter(|(name, _)| name.contains("gpu")).map(|(_, count)| count.as_f64());
    let amounts = [nominal.get(CPU).as_f64(), nominal.get(MEMORY).as_f64() / GIBIBYTE, gpus.sum()];
    HourlyPrice::from_f64(amounts.iter().zip(WEIGHTS).map(|(amount, weight)| amount * weight).sum())
}
