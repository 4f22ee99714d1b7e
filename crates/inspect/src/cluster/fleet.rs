//! A cluster's objects as the operator would see them, with or without a change.

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::CloudProvider;
use cluster_api_provider::{ClusterApiProvider, ClusterRef, Listing};
use controllers::{Features, Listed, Member, Settings, Survey, Surveyed};
use hcloud_provider::{CLASS_KIND, PriceList, ReadOnlyProvider, ZoneLabel};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use karpenter_types::conditions;
use karpenter_types::names::condition::DRIFTED;
use kube::ResourceExt;
use nodeclass_types::HCloudNodeClass;
use planner::{BufferProblem, Phase, Policy, ShutOut, Snapshot};
use scheduling_requirements::SmolStr;

use serde_json::json;

use super::assumed::{self, Adoption};
use crate::InputError;
use crate::manifests::Manifests;
use crate::objects::{Kind, Object};
use crate::text::Warnings;

pub(crate) struct Fleet {
    pub snapshot: Snapshot,
    /// The claim and the Node behind each of its nodes.
    pub objects: Vec<Member>,
    pub taken_at: Timestamp,
    pub features: Features,
    /// The buffers that keep no room, as `namespace/name`.
    pub broken_buffers: Vec<(SmolStr, BufferProblem)>,
}

impl Fleet {
    /// The classes of a `change` need the status that they would get.
    pub(crate) async fn new(
        objects: &[Object],
        (prices, zone_label, policy, features): (&Arc<PriceList>, ZoneLabel, Policy, &Features),
        change: Option<Manifests>,
        warnings: &mut Warnings,
    ) -> Result<Self, InputError> {
        let of = |kind| objects.iter().filter(move |object| object.id.kind == kind);
        let mut nodes: Vec<Node> = of(Kind::Node).map(Object::stored).collect::<Result<_, _>>()?;
        let mut classes: Vec<HCloudNodeClass> =
            of(Kind::HCloudNodeClass).map(Object::stored).collect::<Result<_, _>>()?;
        let is_asking_for = |key: &str| {
            let uses = [format!("\"{key}\":"), format!(":\"{key}\"")];
            of(Kind::Pod)
                .chain(of(Kind::DaemonSet))
                .any(|it| uses.iter().any(|text| it.json().contains(text)))
        };
        let blueprints = super::blueprints(objects)?;
        let has_pools = blueprints.is_some() || of(Kind::NodePool).next().is_some();
        let adoption =
            if has_pools { None } else { assumed::adopt(&mut nodes, prices, is_asking_for)? };
        classes.extend(adoption.as_ref().map(|it| it.class.clone()));

        let mut provider = ReadOnlyProvider::new(Arc::clone(prices), &classes, zone_label);
        change.iter().flat_map(|it| &it.classes).for_each(|(_, class)| provider.edit(class));
        let provider = match blueprints {
            Some(blueprints) => on_cluster_api(blueprints, objects)?,
            None => Arc::new(provider),
        };
        let unserved =
            of(Kind::ClusterAPINodeClass).filter(|_| provider.class_kind() == CLASS_KIND);
        warnings.list(
            "left out these classes, which need --cluster-api-cluster",
            unserved.map(|it| &it.id.name),
        );
        let is_at_hetzner = provider.tariff().is_some();
        let mut settings = Settings { policy, features: features.clone(), ..Settings::default() };
        // Before a take-over, the question is what comes after its grace.
        if !of(Kind::NodePool).any(|pool| pool.json().contains("/taken-over-at\"")) {
            settings.takeover_grace = Duration::ZERO;
        }
        let mut survey = Survey::new(provider, &settings);

        let edited_pools: Vec<_> =
            change.iter().flat_map(|it| &it.pools).map(|(_, pool)| pool.clone()).collect();
        if let Some(Adoption { pools, claims, .. }) = adoption {
            warnings.add("the cluster has no NodePool, so its workers are taken to be in pools that allow every type in their locations");
            for mut pool in pools {
                // The user's own pools are to buy whatever is bought.
                pool.spec.limits.extend(
                    edited_pools.first().map(|_| ("nodes".to_owned(), Quantity("0".to_owned()))),
                );
                survey.add(Listed::NodePool(pool));
            }
            for claim in claims {
                survey.add(Listed::NodeClaim(claim));
            }
        }
        for pool in edited_pools {
            survey.edit(pool);
        }
        for node in nodes {
            survey.add(Listed::Node(node));
        }
        for object in objects {
            listed(object)?.into_iter().for_each(|listed| survey.add(listed));
        }

        let Surveyed { mut snapshot, objects: members, broken_buffers } =
            Box::pin(survey.finish()).await;
        let taken_at = super::taken_at(objects);
        for (node, Member { node: listed, .. }) in snapshot
            .nodes
            .iter_mut()
            .zip(&members)
            .filter(|(it, _)| it.price.is_none() && it.phase != Phase::Abandoned)
        {
            let created = listed
                .as_ref()
                .and_then(|node| node.creation_timestamp())
                .map_or(taken_at, |it| it.0);
            let bill = prices.bill_by_labels(
                &node.labels,
                created,
                listed.as_deref().is_none_or(assumed::has_ipv4),
            );
            (node.price, node.billed_since) = (bill.map(|it| it.price), created);
            node.billed = bill.map_or(node.billed, |it| it.price.amount());
        }
        if let Some(manifests) = change {
            admit_daemons(&mut snapshot, &manifests);
            snapshot.pending.extend(manifests.pending());
            snapshot.daemon_sets.extend(manifests.daemon_sets.into_values());
            snapshot.namespaces.extend(manifests.namespaces);
        }
        let fleet = Self {
            snapshot,
            objects: members,
            taken_at,
            features: features.clone(),
            broken_buffers,
        };
        fleet.warn_of_unpriced(is_at_hetzner, warnings);
        Ok(fleet)
    }

    fn warn_of_unpriced(&self, is_at_hetzner: bool, warnings: &mut Warnings) {
        let unpriced = self
            .snapshot
            .nodes
            .iter()
            .zip(0..)
            .filter(|(it, _)| it.price.is_none() && it.phase != Phase::Abandoned);
        warnings.list(
            if is_at_hetzner {
                "left out the cost of nodes that are of no listed Hetzner type"
            } else {
                "left out the cost of nodes that were not made from a blueprint"
            },
            unpriced.map(|(_, it)| self.name(it)),
        );
    }

    /// That of the Node, or of the claim until there is one.
    pub(crate) fn name(&self, position: usize) -> String {
        let node = self.objects[position].node.as_ref();
        node.map_or_else(|| self.snapshot.nodes[position].name.to_string(), |node| node.name_any())
    }

    /// The reason and the message of its drift.
    pub(crate) fn drift(&self, position: usize) -> Option<(&str, &str)> {
        let status = self.objects[position].claim.as_ref()?.status.as_ref()?;
        let drifted =
            conditions::find(&status.conditions, DRIFTED).filter(|it| it.status == "True")?;
        Some((&drifted.reason, &drifted.message))
    }
}

fn on_cluster_api(
    (cluster, listing): (ClusterRef, Listing),
    objects: &[Object],
) -> Result<Arc<dyn CloudProvider>, InputError> {
    let classes = objects.iter().filter(|it| it.id.kind == Kind::ClusterAPINodeClass);
    let classes: Vec<_> = classes.map(Object::stored).collect::<Result<_, _>>()?;
    Ok(Arc::new(ClusterApiProvider::read_only(cluster, listing, &classes)))
}

/// Puts on each node what the change adds to the requests of DaemonSets.
fn admit_daemons(snapshot: &mut Snapshot, change: &Manifests) {
    for (id, pod, requests) in change.daemon_growth() {
        let running = snapshot.nodes.iter_mut().filter(|it| it.phase == Phase::Running);
        for node in running.filter(|it| pod.shape.may_run_on(&it.labels, &it.taints)) {
            let daemon_set = format!("{}/{}", id.namespace, id.name).into();
            let daemon = ShutOut { daemon_set, requests: requests.clone(), ..ShutOut::default() };
            let mut load = node.load(&Snapshot::default());
            load.add(&requests);
            if load.fits_in(&node.allocatable) {
                node.residents.push(daemon.into_resident());
            } else {
                node.shut_out.push(daemon);
            }
        }
    }
}

fn listed(object: &Object) -> Result<Option<Listed>, InputError> {
    Ok(Some(match object.id.kind {
        Kind::NodePool => Listed::NodePool(object.stored()?),
        Kind::NodeClaim => Listed::NodeClaim(object.stored()?),
        Kind::Pod => Listed::Pod(object.stored()?),
        Kind::DaemonSet => Listed::DaemonSet(object.stored()?),
        Kind::Namespace => Listed::Namespace(object.stored()?),
        Kind::PodDisruptionBudget => Listed::PodDisruptionBudget(object.stored()?),
        Kind::PersistentVolumeClaim => Listed::PersistentVolumeClaim(object.stored()?),
        Kind::PersistentVolume => Listed::PersistentVolume(object.stored()?),
        Kind::StorageClass => Listed::StorageClass(object.stored()?),
        Kind::CSINode => Listed::CsiNode(object.stored()?),
        other => match other.extra() {
            Some(kind) => Listed::Extra(
                kind,
                object
                    .edited(|it| it["metadata"]["namespace"] = json!(*object.id.namespace))
                    .stored()?,
            ),
            None => return Ok(None),
        },
    }))
}
