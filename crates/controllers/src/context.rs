//! What all the loops share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{CloudProvider, Marks, ProviderError};
use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use karpenter_types::conditions::{self, Status};
use karpenter_types::names::annotation::DO_NOT_DISRUPT;
use karpenter_types::names::condition::CLAIM_READY_INPUTS;
use karpenter_types::{NodeClaim, NodePool};
use kube::api::ListParams;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};
use operator_runtime::Supervision;
use operator_runtime::control::{self, Event, Events, OrGone, Trigger, patch, patch_status};
use parking_lot::Mutex;
use planner::Halt;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::{Notify, Semaphore, watch};

use crate::clearing::Displaced;
use crate::extras::Extras;
use crate::extras::buffers::Buffers;
use crate::index::Index;
use crate::lookups::Lookups;
use crate::objects::{self, claim_conditions};
use crate::pool_status::RegistrationHistory;
use crate::provisioning::Detours;
use crate::telemetry::Readings;
use crate::termination::Attachments;
use crate::view::{ConvertedNodes, OfferingMemory};
use crate::watches::Watches;
use crate::{COMPONENT, Settings, telemetry};

const CONCURRENT_DRAINS: usize = 4;
/// The answer for one node can have a megabyte.
const CONCURRENT_POD_LISTS: usize = 4;

/// Why one step of a loop failed. It is logged, and the step is repeated.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Kube(#[from] kube::Error),
    #[error("{0}")]
    Provider(#[from] ProviderError),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// How current a list must be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// From the API server's cache, which is cheap and may lag.
    Cached,
    /// As of now: for the check before a step that cannot be undone.
    Exact,
}

pub(crate) struct Context {
    pub client: Client,
    pub provider: Arc<dyn CloudProvider>,
    pub settings: Settings,
    pub supervision: Supervision,
    pub readings: Mutex<Readings>,
    pub claims: Store<NodeClaim>,
    pub nodes: Store<Node>,
    pub pools: Store<NodePool>,
    pub lookups: Lookups,
    pub offerings: Mutex<OfferingMemory>,
    pub converted_nodes: Mutex<ConvertedNodes>,
    pub index: Mutex<Index>,
    /// Locked after the index, where both are.
    pub extras: Mutex<Extras>,
    pub buffers: Mutex<Buffers>,
    pub buffers_changed: Notify,
    pub displaced: Mutex<Displaced>,
    /// True once the index and the extras are complete.
    pub index_listed: watch::Receiver<bool>,
    /// Opens a batch, or keeps the open one from closing.
    pub batch: Notify,
    /// Closes the batch at once, for pods that have been through one already.
    pub hurry: Notify,
    /// Brings the next audit forward.
    pub audit: Notify,
    /// A Node has a hold.
    pub held: Notify,
    /// A turn at a drain, which holds a node's pods whole and takes many calls.
    pub draining: Semaphore,
    listing_pods: Semaphore,
    pub attachments: Attachments,
    /// When holds were last lifted.
    pub last_wave: Mutex<Option<tokio::time::Instant>>,
    pub detours: Mutex<Detours>,
    /// Held from the last look at the claims until the new ones exist, so that limits hold.
    pub buying: tokio::sync::Mutex<()>,
    /// The pools that have drifted nodes, each with what stops their replacement.
    pub rollouts: Mutex<BTreeMap<String, Option<Halt>>>,
    pub pool_trigger: Trigger,
    pub registrations: Mutex<RegistrationHistory>,
    events: Events,
    /// Apart from the others, which thousands of pods would otherwise crowd out.
    pub pod_events: Events,
    /// Likewise for why each node stays.
    pub verdict_events: Events,
}

impl Context {
    pub(crate) fn new(
        client: Client,
        provider: Arc<dyn CloudProvider>,
        settings: &Settings,
        watches: &Watches,
        supervision: &Supervision,
    ) -> Self {
        Self {
            provider,
            settings: settings.clone(),
            supervision: supervision.clone(),
            readings: Mutex::new(Readings::new()),
            claims: watches.claims.store(),
            nodes: watches.nodes.store(),
            pools: watches.pools.store(),
            lookups: watches.lookups.stores(),
            offerings: Mutex::default(),
            converted_nodes: Mutex::default(),
            index: Mutex::new(Index::new()),
            extras: Mutex::default(),
            buffers: Mutex::default(),
            buffers_changed: Notify::new(),
            displaced: Mutex::default(),
            index_listed: watches.index_listed.subscribe(),
            batch: Notify::new(),
            hurry: Notify::new(),
            audit: Notify::new(),
            held: Notify::new(),
            draining: Semaphore::new(CONCURRENT_DRAINS),
            listing_pods: Semaphore::new(CONCURRENT_POD_LISTS),
            attachments: Attachments::default(),
            last_wave: Mutex::new(None),
            detours: Mutex::default(),
            buying: tokio::sync::Mutex::default(),
            rollouts: Mutex::default(),
            pool_trigger: watches.pool_trigger.clone(),
            registrations: Mutex::default(),
            events: Events::start(client.clone(), COMPONENT),
            pod_events: Events::start(client.clone(), COMPONENT),
            verdict_events: Events::start(client.clone(), COMPONENT),
            client,
        }
    }

    pub(crate) fn without_events(self) -> Self {
        let [events, pod_events, verdict_events] = [(); 3].map(|()| Events::discarded());
        Self { events, pod_events, verdict_events, ..self }
    }

    pub(crate) async fn wait_until_listed(&self) {
        // These fail only once the watches have ended, which is at shutdown.
        let mut index_listed = self.index_listed.clone();
        _ = index_listed.wait_for(|listed| *listed).await.map(drop);
        _ = self.claims.wait_until_ready().await;
        _ = self.nodes.wait_until_ready().await;
        _ = self.pools.wait_until_ready().await;
        self.lookups.wait_until_listed().await;
    }

    pub(crate) fn api<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.client.clone())
    }

    /// Returns false if the event was a repeat.
    pub(crate) fn publish(&self, object: &impl Resource<DynamicType = ()>, event: Event) -> bool {
        self.events.publish(object.object_ref(&()), event)
    }

    /// For what concerns no one object. It is logged too, and both are repeated once an hour.
    pub(crate) fn warn_of_cluster(&self, reason: &'static str, message: &str) {
        let cluster = ObjectRef::<Namespace>::new("kube-system").into();
        let event = Event::warning(reason, message).repeat_after(Duration::from_hours(1));
        if self.events.publish(cluster, event) {
            tracing::warn!(reason, "{message}");
        }
    }

    pub(crate) fn is_ours(&self, claim: &NodeClaim) -> bool {
        self.provider.class_kind().is_named_by(&claim.spec.node_class_ref)
    }

    pub(crate) fn our_claims(&self) -> Vec<Arc<NodeClaim>> {
        self.claims.state_filter(|claim| self.is_ours(claim))
    }

    pub(crate) fn nodes_of(&self, claim: &NodeClaim) -> Vec<Arc<Node>> {
        self.nodes.state_filter(|node| objects::is_node_of(claim, node))
    }

    pub(crate) fn claims_of(&self, node: &Node) -> Vec<Arc<NodeClaim>> {
        self.claims.state_filter(|claim| objects::is_node_of(claim, node) && self.is_ours(claim))
    }

    /// The Node that registered for `claim`, read afresh.
    pub(crate) async fn read_node(&self, claim: &NodeClaim) -> Result<Option<Node>> {
        let recorded = claim.status.as_ref().and_then(|status| status.node_name.clone());
        let seen = || self.nodes_of(claim).first().map(|node| node.name_any());
        let Some(name) = recorded.filter(|name| !name.is_empty()).or_else(seen) else {
            return Ok(None);
        };
        let node = control::get_opt(&self.api(), &name).await?;
        Ok(node.filter(|node| objects::is_node_of(claim, node)).map(|mut node| {
            objects::drop_images(&mut node);
            node
        }))
    }

    /// Every claim that can be read, as of now.
    pub(crate) async fn list_claims(&self) -> Result<Vec<NodeClaim>> {
        self.list(Some).await
    }

    /// What `keep` makes of each object of a kind that can be read, as of now.
    pub(crate) async fn list<K, T>(&self, mut keep: impl FnMut(K) -> Option<T>) -> Result<Vec<T>>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        Ok(control::list(&self.client, ListParams::default(), |it| keep(it.ok()?)).await?)
    }

    /// One that cannot be read counts as protected, as it may be.
    pub(crate) async fn pods_on(&self, node: &Node, freshness: Freshness) -> Result<Vec<Pod>> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", node.name_any()));
        let params = if freshness == Freshness::Cached { on_node.match_any() } else { on_node };
        let protected = |unreadable: Box<control::Unreadable>| {
            let mut pod = Pod { metadata: unreadable.metadata, ..Pod::default() };
            pod.annotations_mut().insert(DO_NOT_DISRUPT.to_owned(), "true".to_owned());
            pod
        };
        let _turn = self.listing_pods.acquire().await;
        Ok(control::list(&self.client, params, |pod| Some(pod.unwrap_or_else(protected))).await?)
    }

    /// Writes one condition of `claim`, and `Ready` with it, unless nothing would change.
    pub(crate) async fn set_condition(
        &self,
        claim: &mut NodeClaim,
        type_: &str,
        status: Status,
        reason: &str,
        message: &str,
    ) -> Result<()> {
        let (mut list, stamp) = (claim_conditions(claim).to_vec(), objects::stamp(claim));
        conditions::set(&mut list, type_, status, reason, message, stamp);
        conditions::roll_up_ready(&mut list, CLAIM_READY_INPUTS, stamp);
        if list != claim_conditions(claim) {
            *claim = patch_status(&self.api(), claim, json!({"conditions": list})).await?;
        }
        Ok(())
    }

    pub(crate) async fn remove_condition(&self, claim: &NodeClaim, type_: &str) -> Result<()> {
        let mut list = claim_conditions(claim).to_vec();
        if conditions::remove(&mut list, type_) {
            patch_status(&self.api(), claim, json!({"conditions": list})).await?;
        }
        Ok(())
    }

    /// Puts `marks` on `claim`, unless it has them.
    pub(crate) async fn mark(&self, claim: &mut NodeClaim, marks: Marks) -> Result<()> {
        let Marks { labels, mut annotations } = marks;
        let labels = labels.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let labels: BTreeMap<_, _> =
            labels.filter(|(key, _)| !claim.labels().contains_key(*key)).collect();
        annotations.retain(|key, value| claim.annotations().get(key) != Some(value));
        if !labels.is_empty() || !annotations.is_empty() {
            let changes = json!({"metadata": {"labels": labels, "annotations": annotations}});
            *claim = patch(&self.api(), claim, changes).await?;
        }
        Ok(())
    }

    /// Makes one condition of `claim` true, in the same write as other fields of its `status`.
    pub(crate) async fn reach(
        &self,
        claim: &mut NodeClaim,
        type_: &str,
        mut status: serde_json::Value,
    ) -> Result<()> {
        let (mut list, stamp) = (claim_conditions(claim).to_vec(), objects::stamp(claim));
        conditions::set_true(&mut list, type_, stamp);
        conditions::roll_up_ready(&mut list, CLAIM_READY_INPUTS, stamp);
        status["conditions"] = json!(list);
        *claim = patch_status(&self.api(), claim, status).await?;
        Ok(())
    }

    /// Starts the termination of `claim`. `reason` is a label value of the metric that counts these.
    pub(crate) async fn delete_claim(&self, claim: &NodeClaim, reason: &'static str) -> Result<()> {
        let name = claim.name_any();
        control::delete(&self.api::<NodeClaim>(), &name, &objects::only(claim)).await.or_gone()?;
        tracing::info!(nodeclaim = name, reason, "deleting a claim");
        telemetry::claim_disrupted(claim, reason);
        Ok(())
    }
}
