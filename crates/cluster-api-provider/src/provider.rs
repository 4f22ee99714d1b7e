//! The provider's state, and its side of the trait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use cloud_provider::{
    Annotations, Bill, Change, ClassKind, ClassReadiness, CloudProvider, Conformance, Deletion,
    Instance, LaunchError, Marks, NodeClassState, NodeSize, Offering, ProviderError, Quota, Stock,
    Tariff, Vocabulary,
};
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use karpenter_types::names::condition::REGISTERED;
use karpenter_types::{NodeClaim, conditions};
use kube::{Api, ResourceExt};
use operator_runtime::Supervision;
use operator_runtime::control::{self, Clients, Events, Mirror, describe};
use parking_lot::Mutex;
use pricing_cache::{Pauses, Refusals};
use scheduling_requirements::{Labels, SmolStr, keys};
use serde_json::json;
use tokio::sync::{Notify, watch};

use crate::blueprint::{SETTLED_BY_NODE, SeenPlaces};
use crate::management::{CLUSTER_PAUSED, Reference};
use crate::names::{BLUEPRINTS_HASH, FAILURE_DOMAIN, MACHINE_DEPLOYMENT, UPSTREAM_MACHINE};
use crate::origin::{self, Order, Origin, Recipe};
use crate::shape::Room;
use crate::{
    CLASS_KIND, Catalog, ClusterAPINodeClass, ClusterRef, Config, Listing, Machine, Management,
    status, upkeep,
};

pub(crate) const NOT_READY: &str = "NodeClassNotReady";
/// How long a failure counts towards the length of the next pause.
const FAILURE_MEMORY: Duration = Duration::from_hours(1);
/// The node has been drained by Karpenter's rules and deadlines, which a second drain would undo.
const ALREADY_VACATED: [&str; 2] = [
    "machine.cluster.x-k8s.io/exclude-node-draining",
    "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach",
];

/// The cluster's identity cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the namespace kube-system: {0}")]
pub struct StartError(String);

/// Makes and deletes a Cluster API Machine for each NodeClaim.
pub struct ClusterApiProvider {
    pub(crate) management: Management,
    pub(crate) kube: kube::Client,
    pub(crate) config: Config,
    pub(crate) cluster_uid: String,
    pub(crate) events: Events,
    pub(crate) known: Mutex<Known>,
    /// By blueprint and failure domain, with the recipe that failed.
    pub(crate) bench: Refusals<[String; 2], Recipe>,
    pub(crate) ordering: tokio::sync::Mutex<()>,
    /// Brings the next refresh forward.
    pub(crate) outdated: Notify,
    pub(crate) has_caught_up: watch::Sender<bool>,
    pub(crate) news: watch::Sender<()>,
}

#[derive(Default)]
pub(crate) struct Known {
    pub classes: BTreeMap<String, Arc<ClusterAPINodeClass>>,
    /// The last that could be read.
    pub catalog: Option<Arc<Catalog>>,
    /// Why there is no newer one.
    pub outage: Option<ProviderError>,
    /// By name, each with when it was seen.
    pub machines: BTreeMap<String, (Machine, Instant)>,
    pub places: SeenPlaces,
    /// When the Cluster was last seen to be paused.
    pub last_paused: Timestamp,
    rooms: BTreeMap<Recipe, Room>,
}

impl ClusterApiProvider {
    /// Returns the provider with its control loop. `management` may be `clients.calls`, and need not answer yet.
    /// It knows no class until that loop has opened its gate, and writes nothing until it leads.
    pub async fn start(
        management: kube::Client,
        clients: Clients,
        config: Config,
        supervision: &Supervision,
    ) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>), StartError> {
        let namespace =
            control::get(&Api::<Namespace>::all(clients.calls.clone()), "kube-system").await;
        let cluster_uid =
            namespace.map_err(|error| StartError(describe(&error)))?.uid().unwrap_or_default();
        let events = Events::start(clients.calls.clone(), "karpenter");
        let provider =
            Arc::new(Self { cluster_uid, events, ..Self::new(management, clients.calls, config) });
        let classes = Mirror::new(supervision.readiness.gate("clusterapinodeclasses"), |_| {});
        Ok((
            Arc::clone(&provider),
            provider.control_loop(classes, clients.watches, supervision.clone()),
        ))
    }

    /// Boxed, or it would be compiled into each caller, with that one's optimisation.
    fn control_loop(
        self: Arc<Self>,
        classes: Mirror<ClusterAPINodeClass>,
        watches: kube::Client,
        supervision: Supervision,
    ) -> LocalBoxFuture<'static, ()> {
        Box::pin(async move {
            let listed = classes.store();
            let act = async {
                // It fails only once the watch has ended, which is at shutdown.
                _ = listed.wait_until_ready().await;
                tokio::join!(upkeep::run(&self, &supervision), status::run(&self, &supervision))
            };
            tokio::join!(classes.run(watches, |old, new| self.class_changed(old, new)), act);
        })
    }

    /// Without a connection: it answers from `listing`, and every launch and delete fails. It needs a tokio runtime.
    pub fn read_only(
        cluster: ClusterRef,
        listing: Listing,
        classes: &[ClusterAPINodeClass],
    ) -> Self {
        let nowhere = Clients::unconnected();
        let provider = Self::new(nowhere.watches, nowhere.calls, Config::new(cluster));
        provider.known.lock().catalog = Some(Catalog::new(listing).into());
        for class in classes {
            provider.class_changed(None, Some(class));
        }
        provider
    }

    fn new(management: kube::Client, kube: kube::Client, config: Config) -> Self {
        Self {
            management: Management::new(management, config.cluster.clone()),
            kube,
            config,
            cluster_uid: String::new(),
            events: Events::discarded(),
            known: Mutex::default(),
            bench: Refusals::new(FAILURE_MEMORY),
            ordering: tokio::sync::Mutex::default(),
            outdated: Notify::new(),
            has_caught_up: watch::Sender::new(false),
            news: watch::Sender::new(()),
        }
    }

    fn class_changed(&self, old: Option<&ClusterAPINodeClass>, new: Option<&ClusterAPINodeClass>) {
        let classes = &mut self.known.lock().classes;
        classes.remove(&old.map_or_default(ResourceExt::name_any));
        classes.extend(new.map(|class| (class.name_any(), Arc::new(class.clone()))));
        if old.map(|it| &it.spec) != new.map(|it| &it.spec) {
            self.outdated.notify_one();
        }
        self.news.send_replace(());
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.known.lock().catalog.clone().unwrap_or_default()
    }

    fn class(&self, name: &str) -> Option<Arc<ClusterAPINodeClass>> {
        self.known.lock().classes.get(name).cloned()
    }

    pub(crate) fn remember(&self, machine: &Machine) {
        self.known.lock().machines.insert(machine.name.clone(), (machine.clone(), Instant::now()));
    }

    /// Keeps the offering of `order` out of plans for a while.
    pub(crate) fn set_aside(&self, order: &Order, why: String) -> LaunchError {
        let first = self.config.sold_out_for;
        let pauses = Pauses { first, longest: first.saturating_mul(8) };
        self.bench.record(order.key(), order.origin.recipe.clone(), pauses, Instant::now());
        tracing::warn!(
            machine_deployment = order.origin.machine_deployment,
            why,
            "set an offering aside"
        );
        LaunchError::InsufficientCapacity(why)
    }

    /// Whether the blueprint of `offering` is below its size limit.
    pub(crate) fn has_place_for(&self, offering: &Offering) -> bool {
        let quotas = self.quotas();
        let known = self.known.lock();
        quotas.iter().filter(|quota| quota.nodes.matches(&offering.labels)).all(|quota| {
            let orders = known
                .machines
                .values()
                .filter(|(it, _)| !it.is_deleting)
                .filter_map(|(it, _)| it.order.as_ref());
            orders
                .filter(|it| quota.nodes.matches(&scheduling_requirements::labels(&it.labels)))
                .count()
                < quota.limit as usize
        })
    }

    /// A claim of Cluster API's own provider has a Machine that its MachineSet would replace.
    async fn check_not_inherited(&self, claim: &NodeClaim) -> Result<(), ProviderError> {
        let Some((_, name)) =
            claim.annotations().get(UPSTREAM_MACHINE).and_then(|it| it.split_once('/'))
        else {
            return Ok(());
        };
        let message = format!(
            "another provider has made the Machine {name}: remove it by scaling its MachineDeployment down"
        );
        let found = self.management.get(&Reference::core("Machine", name)).await?;
        found.map_or(Ok(()), |_| Err(ProviderError::new("MachineNotOurs", message)))
    }

    async fn remove(&self, machine: Machine, annotations: &[&str]) -> Result<(), ProviderError> {
        if !machine.is_deleting {
            machine.check_unpaused()?;
            self.management.delete(&machine, annotations).await?;
        }
        self.remember(&Machine { is_deleting: true, ..machine });
        Ok(())
    }

    /// Cluster API drains its Node, as nothing else has.
    pub(crate) async fn remove_unclaimed(&self, listed: &Machine) -> Result<(), ProviderError> {
        self.management.check_active().await?;
        let current = self.management.get(&Reference::core("Machine", &listed.name)).await?;
        let is_the_same = |it: &Machine| {
            it.cluster_uid == self.cluster_uid
                && (&it.uid, &it.provider_id) == (&listed.uid, &listed.provider_id)
        };
        match current.as_ref().map(Machine::read).filter(is_the_same) {
            Some(machine) => self.remove(machine, &[]).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl CloudProvider for ClusterApiProvider {
    fn class_kind(&self) -> ClassKind {
        CLASS_KIND
    }

    async fn until_caught_up(&self) {
        // The sender lives as long as we do.
        _ = self.has_caught_up.subscribe().wait_for(|has| *has).await;
    }

    fn vocabulary(&self) -> Arc<Vocabulary> {
        Arc::clone(&self.catalog().vocabulary)
    }

    fn pause(&self) -> Option<ProviderError> {
        let known = self.known.lock();
        let of_cluster =
            || Some(ProviderError::new(CLUSTER_PAUSED, known.catalog.as_ref()?.pause()?));
        known.outage.clone().or_else(of_cluster)
    }

    fn tariff(&self) -> Option<Tariff> {
        self.catalog().tariff()
    }

    fn bill(&self, claim: &NodeClaim) -> Option<Bill> {
        self.catalog().bill(claim)
    }

    fn quotas(&self) -> Vec<Quota> {
        self.catalog().quotas()
    }

    fn node_class(&self, name: &str) -> Option<NodeClassState> {
        let (class, catalog) = (self.class(name)?, self.known.lock().catalog.clone());
        let readiness = match (self.pause(), catalog.as_ref().map(|it| it.check(&class))) {
            _ if class.metadata.deletion_timestamp.is_some() => ClassReadiness::Terminating,
            (Some(why), _) => {
                ClassReadiness::NotReady { reason: why.reason.to_owned(), message: why.message }
            }
            (None, None) => ClassReadiness::Unknown,
            (None, Some(Ok(_))) => ClassReadiness::Ready,
            (None, Some(Err(message))) => {
                ClassReadiness::NotReady { reason: status::NO_BLUEPRINT.to_owned(), message }
            }
        };
        Some(NodeClassState {
            generation: class.metadata.generation.unwrap_or_default(),
            readiness,
        })
    }

    fn class_annotations(&self, name: &str) -> Annotations {
        let (Some(class), catalog) = (self.class(name), self.catalog()) else {
            return Annotations::new();
        };
        let recipes =
            catalog.usable_by(&class).map(|(member, _)| json!([member.name, member.recipe]));
        [(BLUEPRINTS_HASH.to_owned(), origin::hash(recipes.collect()))].into()
    }

    fn changes(&self) -> BoxStream<'static, Change> {
        let next = async |mut news: watch::Receiver<()>| {
            news.changed().await.ok().map(|()| (Change::Classes, news))
        };
        stream::unfold(self.news.subscribe(), next).boxed()
    }

    async fn offerings(&self, name: &str) -> Result<Vec<Arc<Offering>>, ProviderError> {
        let not_ready =
            |why: &str| ProviderError::new(NOT_READY, format!("{} {name}: {why}", CLASS_KIND.kind));
        let class = self.class(name).filter(|it| it.metadata.deletion_timestamp.is_none());
        let class = class.ok_or_else(|| not_ready("it does not exist, or is being deleted"))?;
        let known = self.known.lock();
        let unread = || {
            ProviderError::new(
                "ManagementUnreachable",
                "the management cluster has not been read yet",
            )
        };
        let catalog = known.catalog.as_ref().ok_or_else(unread)?;
        catalog.check(&class).map_err(|why| not_ready(&why))?;
        let mut offerings = Vec::new();
        for (member, blueprint) in catalog.usable_by(&class) {
            for mut offering in blueprint.places.iter().map(|it| it.offering.clone()) {
                if let Some(seen) = known.rooms.get(&member.recipe) {
                    let expected =
                        Room { capacity: offering.capacity, allocatable: offering.allocatable };
                    Room { capacity: offering.capacity, allocatable: offering.allocatable } =
                        expected.corrected_by(seen);
                }
                let key = [MACHINE_DEPLOYMENT, FAILURE_DOMAIN]
                    .map(|key| offering.labels.get(key).map_or_default(ToString::to_string));
                // An edit of the blueprint may be the fix.
                if self
                    .bench
                    .get(&key, Instant::now())
                    .is_some_and(|it| it.is_paused && it.cause == member.recipe)
                {
                    offering.stock = Stock::SoldOut;
                }
                offerings.push(Arc::new(offering));
            }
        }
        Ok(offerings)
    }

    fn observe_node(&self, provider_id: &str, _: Timestamp, labels: &Labels) {
        let known = self.known.lock();
        let mut machines =
            known.machines.values().filter(|_| !labels.contains_key(keys::REGISTERED));
        if let Some(complaint) = machines.find_map(|(it, _)| it.near_miss(provider_id)) {
            status::warn_of_all(self, &known, "ProviderIDMismatch", &complaint);
        }
    }

    /// Each claim also has the labels that its Node has settled.
    fn observe_sizes(&self, sizes: &[NodeSize<'_>]) -> bool {
        let known = &mut *self.known.lock();
        let Some(catalog) = known.catalog.clone() else { return false };
        let (mut rooms, mut places) = (BTreeMap::new(), known.places.clone());
        for NodeSize { claim, capacity, allocatable } in sizes {
            let Some(Origin { machine_deployment, recipe, .. }) = Origin::of(claim) else {
                continue;
            };
            let room = Room { capacity: capacity.clone(), allocatable: allocatable.clone() };
            // They come in no order, and hosts differ a little.
            let least = rooms.entry(recipe.clone()).or_insert_with(|| room.clone());
            *least = room.min(least.clone());
            if claim
                .status
                .as_ref()
                .is_some_and(|it| conditions::is_true(&it.conditions, REGISTERED))
            {
                let label = |key: &str| claim.labels().get(key).map(SmolStr::from);
                let settled =
                    SETTLED_BY_NODE.into_iter().filter_map(|key| Some((key.into(), label(key)?)));
                places
                    .insert((machine_deployment, recipe, label(FAILURE_DOMAIN)), settled.collect());
            }
        }
        let is_in_use =
            |recipe: &Recipe| catalog.listing.members.iter().any(|it| it.recipe == *recipe);
        let rooms = known
            .rooms
            .clone()
            .into_iter()
            .chain(rooms)
            .filter(|(recipe, _)| is_in_use(recipe))
            .collect();
        places.retain(|(_, recipe, _), _| is_in_use(recipe));
        let has_moved = places != known.places;
        if has_moved {
            known.catalog = Some(Catalog::with_places(catalog.listing.clone(), &places).into());
            known.places = places;
        }
        std::mem::replace(&mut known.rooms, rooms) != known.rooms || has_moved
    }

    fn correct_labels(&self, predicted: &mut Labels, node: &Labels) {
        for key in SETTLED_BY_NODE {
            predicted.extend(node.get(key).map(|value| (key.into(), value.clone())));
        }
    }

    async fn launch(&self, claim: &NodeClaim) -> Result<Instance, LaunchError> {
        crate::launch::launch(self, claim).await
    }

    async fn registered(&self, _: &mut NodeClaim) -> Result<(), ProviderError> {
        Ok(())
    }

    async fn exists(&self, claim: &NodeClaim) -> Result<bool, ProviderError> {
        let is_listed = self.known.lock().machines.contains_key(&claim.name_any());
        Ok(is_listed
            || !matches!(self.management.machine_of(claim).await, Ok(None))
            || self.check_not_inherited(claim).await.is_err())
    }

    async fn delete(&self, claim: &NodeClaim) -> Result<Deletion, ProviderError> {
        let Some(machine) = self.management.machine_of(claim).await? else {
            self.check_not_inherited(claim).await?;
            self.known.lock().machines.remove(&claim.name_any());
            return Ok(Deletion::Gone);
        };
        self.remove(machine, &ALREADY_VACATED).await.map(|()| Deletion::InProgress)
    }

    /// Keeps the claim's record level with changes that are no drift, so that they never add up to one.
    async fn take_over(&self, claim: &NodeClaim) -> Marks {
        let catalog = self.catalog();
        let refreshed = Origin::of(claim).and_then(|origin| {
            let recipe = catalog.member(&origin.machine_deployment)?.recipe.clone();
            let is_outdated =
                recipe != origin.recipe && self.conformance(claim) == Conformance::Current;
            is_outdated.then(|| Origin { recipe, ..origin }.marks())
        });
        refreshed.unwrap_or_default()
    }

    fn conformance(&self, claim: &NodeClaim) -> Conformance {
        match self.class(&claim.spec.node_class_ref.name).filter(|_| self.pause().is_none()) {
            Some(class) => self.catalog().conformance(&class, claim, Timestamp::now()),
            None => Conformance::Unknown,
        }
    }

    fn machines(&self) -> Vec<cloud_provider::Machine> {
        let listed = |(machine, _): &(Machine, Instant)| {
            Some(cloud_provider::Machine {
                provider_id: machine.provider_id.clone().filter(|_| !machine.is_deleting)?,
                name: machine.name.clone(),
                claim: Some(machine.claim.clone()),
                is_certainly_ours: machine.cluster_uid == self.cluster_uid,
                price: machine.order.as_ref().map(|it| it.origin.price()),
            })
        };
        self.known.lock().machines.values().filter_map(listed).collect()
    }

    fn knows_machines(&self) -> bool {
        self.known.lock().catalog.is_some()
    }

    async fn delete_orphan(&self, provider_id: &str) -> Result<(), ProviderError> {
        let mut found: Vec<_> =
            self.known.lock().machines.values().map(|(it, _)| it.clone()).collect();
        found.retain(|it| it.provider_id.as_deref() == Some(provider_id));
        match found.as_slice() {
            [] => Ok(()),
            [machine] => self.remove_unclaimed(machine).await,
            _ => Err(ProviderError::new(
                "SeveralMachines",
                format!("several Machines have the provider id {provider_id}"),
            )),
        }
    }
}
