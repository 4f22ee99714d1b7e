//! The provider's state, and its side of the trait.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use cloud_provider::{
    Annotations, Bill, Change, ClassKind, CloudProvider, Conformance, Deletion, Instance,
    LaunchError, Machine, Marks, NodeClassState, NodeSize, Offering, ProviderError, Quota, Tariff,
    Vocabulary,
};
use futures::StreamExt;
use futures::future::LocalBoxFuture;
use futures::stream::{self, BoxStream};
use hcloud_api::{ServerId, ServerStatus};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use karpenter_types::NodeClaim;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, ResourceExt};
use nodeclass_types::{HCloudNodeClass, ResolvedImage};
use operator_runtime::Supervision;
use operator_runtime::control::{Clients, Events, Mirror, Queue, Trigger};
use parking_lot::Mutex;
use pricing_cache::{Cooldowns, Freshness, PriceCache};
use scheduling_requirements::Labels;
use tokio::sync::{Notify, watch};

use crate::class::{self, Class};
use crate::delete::{self, Deletions};
use crate::inventory::Inventory;
use crate::join_tokens::{JoinTokens, TOKEN_UNAVAILABLE};
use crate::launch::{Lanes, Orders, PlacementGroups, StockOuts};
use crate::ownership::{self, Owner, Standing};
use crate::price_list::LivePrices;
use crate::quotas::Quotas;
use crate::sizes::Sizes;
use crate::{
    CLASS_KIND, Config, PriceList, TARIFF, ZoneLabel, conformance, crds, failure, labels,
    telemetry, upkeep,
};

const PRICES_MAX_AGE: Duration = Duration::from_hours(1);
const PRICES_RETRY: Duration = Duration::from_secs(10);
/// How long a server that was seen is taken to exist, which bounds the requests of a stuck drain.
const PRESENCE_MEMORY: Duration = Duration::from_mins(1);
/// Longer than a listing of servers or a network's members is in use.
const DEPARTURE_MEMORY: Duration = Duration::from_hours(1);

/// Any step here may queue for Hetzner's requests, which is no fault that a restart would cure.
const PATIENCE: u32 = 4;

/// The write may keep failing, and a cluster and its restored copy would take turns for ever.
const STAMP_PAUSE: Duration = Duration::from_hours(1);

/// Why the provider cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The cluster's identity cannot be read.
    #[error("cannot read the namespace kube-system: {0}")]
    Cluster(Box<kube::Error>),
    /// Hetzner does not know the token.
    #[error("Hetzner refuses the token: {0}")]
    Token(ProviderError),
}

/// Launches and deletes Hetzner Cloud servers for NodeClaims.
pub struct HcloudProvider {
    pub(crate) hcloud: hcloud_api::Client,
    pub(crate) kube: kube::Client,
    pub(crate) config: Config,
    pub(crate) supervision: Supervision,
    pub(crate) events: Events,
    pub(crate) has_caught_up: watch::Sender<bool>,
    pub(crate) owner: Owner,
    pub(crate) classes: Store<HCloudNodeClass>,
    /// The same by name, with what their checks found.
    pub(crate) resolved: Mutex<BTreeMap<String, Arc<Class>>>,
    /// What the last check of each class by this process has found.
    pub(crate) found_images: Mutex<BTreeMap<String, Vec<ResolvedImage>>>,
    pub(crate) recheck: Trigger,
    pub(crate) inventory: Inventory,
    pub(crate) orders: Orders,
    pub(crate) join_tokens: JoinTokens,
    pub(crate) lanes: Lanes,
    pub(crate) stock: StockOuts,
    pub(crate) quotas: Quotas,
    pub(crate) groups: PlacementGroups,
    pub(crate) sizes: Sizes,
    pub(crate) deletions: Deletions,
    /// The claims whose server was just seen.
    pub(crate) present: Cooldowns<String>,
    /// The servers that we have lately tried to give our UID.
    pub(crate) stamped: Cooldowns<ServerId>,
    pub(crate) prices_outdated: Notify,
    changes: [(Change, watch::Sender<()>); 3],
    prices: PriceCache<LivePrices>,
    vocabulary: Arc<Vocabulary>,
    /// What the newest Node showed, and when that Node was created.
    zone_label: Mutex<(ZoneLabel, Timestamp)>,
}

impl HcloudProvider {
    /// Checks both connections, and returns the provider with its control loop.
    /// It knows no class until that loop has opened its gate, and writes nothing until it leads.
    pub async fn start(
        hcloud: hcloud_api::Client,
        clients: Clients,
        config: Config,
        supervision: &Supervision,
    ) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>), StartError> {
        let namespace = Api::<Namespace>::all(clients.calls.clone()).get("kube-system").await;
        let uid =
            namespace.map_err(|error| StartError::Cluster(error.into()))?.uid().unwrap_or_default();
        let classes = Mirror::new(supervision.readiness.gate("hcloudnodeclasses"), |_| {});
        let (recheck, queue) = Queue::new();
        let provider = Arc::new(Self {
            owner: Owner { cluster: config.cluster_name.clone(), uid },
            classes: classes.store(),
            resolved: Mutex::default(),
            found_images: Mutex::default(),
            recheck,
            inventory: Inventory::new(DEPARTURE_MEMORY),
            orders: Orders::new(&config),
            join_tokens: JoinTokens::new(&clients.calls, &config),
            lanes: Lanes::new(),
            stock: StockOuts::new(config.sold_out_for),
            quotas: Quotas::new(),
            groups: PlacementGroups::new(),
            sizes: Sizes::default(),
            deletions: Deletions::default(),
            present: Cooldowns::new(PRESENCE_MEMORY),
            stamped: Cooldowns::new(STAMP_PAUSE),
            prices_outdated: Notify::new(),
            changes: [Change::Classes, Change::Stock, Change::Machines]
                .map(|it| (it, watch::Sender::new(()))),
            prices: PriceCache::new(LivePrices(hcloud.clone()), PRICES_MAX_AGE, PRICES_RETRY),
            vocabulary: labels::vocabulary().into(),
            zone_label: Mutex::new((ZoneLabel::default(), Timestamp::MIN)),
            supervision: supervision.slower(PATIENCE),
            events: Events::start(clients.calls.clone(), "karpenter"),
            has_caught_up: watch::Sender::new(false),
            hcloud,
            kube: clients.calls,
            config,
        });
        telemetry::start();
        let prices = provider.prices().await;
        // Any other failure may pass, and drains must go on meanwhile.
        if let Some(error) = prices.err().filter(|error| error.reason == failure::UNAUTHORIZED) {
            return Err(StartError::Token(error));
        }
        Ok((Arc::clone(&provider), provider.control_loop(classes, queue, clients.watches)))
    }

    /// Boxed, or it would be compiled into each caller, with that one's optimisation.
    fn control_loop(
        self: Arc<Self>,
        classes: Mirror<HCloudNodeClass>,
        queue: Queue,
        watches: kube::Client,
    ) -> LocalBoxFuture<'static, ()> {
        Box::pin(async move {
            tokio::select! {
                () = class::run(&self, classes, queue, watches) => {}
                () = upkeep::run(&self) => {}
                () = crds::check_for_ever(&self) => {}
            }
        })
    }

    /// Returns once every node class has been listed.
    pub async fn wait_until_listed(&self) {
        // It fails only once the watch has ended, which is at shutdown.
        _ = self.classes.wait_until_ready().await;
    }

    /// The last price list. Only the first is waited for, so that no outage stalls a plan.
    pub(crate) async fn prices(&self) -> Result<Arc<PriceList>, ProviderError> {
        match self.prices.latest() {
            Some(prices) => {
                telemetry::prices_served(Freshness::Cached);
                Ok(prices)
            }
            None => self.refreshed_prices().await,
        }
    }

    pub(crate) async fn refreshed_prices(&self) -> Result<Arc<PriceList>, ProviderError> {
        let (prices, freshness) = self.prices.get(Instant::now).await?;
        telemetry::prices_served(freshness);
        Ok(prices)
    }

    pub(crate) fn expire_prices(&self) {
        self.prices.expire();
        self.prices_outdated.notify_one();
    }

    pub(crate) fn announce(&self, change: Change) {
        self.changes
            .iter()
            .filter(|(each, _)| *each == change)
            .for_each(|(_, it)| it.send_replace(()));
    }

    pub(crate) fn record_gone(&self, id: ServerId) {
        self.inventory.record_gone(id);
        self.groups.vacate(id);
    }

    pub(crate) fn zone_label(&self) -> ZoneLabel {
        self.zone_label.lock().0
    }

    pub(crate) fn all_classes(&self) -> Vec<Arc<Class>> {
        self.resolved.lock().values().cloned().collect()
    }

    /// The class `name`, ready or not.
    pub(crate) fn class(&self, name: &str) -> Result<Arc<Class>, LaunchError> {
        let class = self.resolved.lock().get(name).cloned();
        class.ok_or_else(|| class::not_ready(name, "does not exist or has no spec"))
    }

    pub(crate) fn usable_class(&self, name: &str) -> Result<Arc<Class>, LaunchError> {
        let class = self.class(name)?;
        class.check_ready().map(|()| class)
    }

    pub(crate) fn offerings_of(
        &self,
        class: &Class,
        prices: &PriceList,
    ) -> Result<Vec<Arc<Offering>>, ProviderError> {
        self.sizes.offerings(class, prices, self.zone_label(), |listed, size| {
            Some(self.stock.of(class, listed, class.image_for(size)?))
        })
    }
}

#[async_trait]
impl CloudProvider for HcloudProvider {
    fn class_kind(&self) -> ClassKind {
        CLASS_KIND
    }

    async fn until_caught_up(&self) {
        // The sender lives as long as we do.
        _ = self.has_caught_up.subscribe().wait_for(|has| *has).await;
    }

    fn vocabulary(&self) -> Arc<Vocabulary> {
        Arc::clone(&self.vocabulary)
    }

    fn tariff(&self) -> Option<Tariff> {
        Some(TARIFF)
    }

    fn bill(&self, claim: &NodeClaim) -> Option<Bill> {
        let server = self.inventory.get(ownership::recorded_id(claim)?)?;
        self.prices.latest()?.bill(&server)
    }

    fn quotas(&self) -> Vec<Quota> {
        self.quotas.for_planning(self)
    }

    fn node_class(&self, name: &str) -> Option<NodeClassState> {
        self.classes.get(&ObjectRef::new(name)).map(|class| class::state(&class))
    }

    fn class_annotations(&self, name: &str) -> Annotations {
        self.class(name).map_or_default(|class| class.annotations())
    }

    fn changes(&self) -> BoxStream<'static, Change> {
        let next = async |(change, mut news): (Change, watch::Receiver<()>)| {
            news.changed().await.ok().map(|()| (change, (change, news)))
        };
        let each = self.changes.iter().map(|(change, news)| (*change, news.subscribe()));
        stream::select_all(each.map(|state| stream::unfold(state, next).boxed())).boxed()
    }

    async fn offerings(&self, name: &str) -> Result<Vec<Arc<Offering>>, ProviderError> {
        let prices = self.prices().await?;
        let class = self.usable_class(name);
        let class =
            class.map_err(|error| ProviderError::new("NodeClassNotReady", error.to_string()))?;
        self.offerings_of(&class, &prices)
    }

    fn observe_node(&self, provider_id: &str, created: Timestamp, labels: &Labels) {
        let Some(id) = ownership::server_id(provider_id) else { return };
        let is_starting =
            self.inventory.get(id).is_some_and(|it| it.status != ServerStatus::Running);
        if is_starting && !self.inventory.has_joined(id) {
            self.hcloud.poll_actions_soon();
        }
        self.inventory.record_joined(id);
        ZoneLabel::observe(&mut self.zone_label.lock(), created, labels);
    }

    fn observe_sizes(&self, sizes: &[NodeSize<'_>]) -> bool {
        let Some(prices) = self.prices.latest() else { return false };
        self.sizes.observe_all(self.all_classes().iter().map(|it| &**it), &prices, sizes)
    }

    fn correct_labels(&self, predicted: &mut Labels, node: &Labels) {
        labels::correct_zone(predicted, node);
    }

    async fn launch(&self, claim: &NodeClaim) -> Result<Instance, LaunchError> {
        crate::launch::launch(self, claim).await
    }

    async fn registered(&self, claim: &mut NodeClaim) -> Result<(), ProviderError> {
        let retired = self.join_tokens.retire(claim).await;
        retired.map_err(|error| ProviderError::new(TOKEN_UNAVAILABLE, error.to_string()))
    }

    async fn exists(&self, claim: &NodeClaim) -> Result<bool, ProviderError> {
        delete::exists(self, claim).await
    }

    async fn reset(&self, claim: &NodeClaim) -> Result<(), ProviderError> {
        crate::reset::reset(self, claim).await
    }

    async fn delete(&self, claim: &NodeClaim) -> Result<Deletion, ProviderError> {
        // No reason to keep paying for a server: the garbage collector deletes them too.
        if let Err(error) = self.join_tokens.revoke(claim).await {
            tracing::warn!(nodeclaim = claim.name_any(), %error, "cannot delete a join token");
        }
        let deletion = delete::delete(self, claim).await?;
        if deletion == Deletion::Gone {
            self.orders.forget(claim);
        }
        Ok(deletion)
    }

    async fn take_over(&self, claim: &NodeClaim) -> Marks {
        conformance::take_over(self, claim).await
    }

    fn conformance(&self, claim: &NodeClaim) -> Conformance {
        conformance::of(self, claim)
    }

    fn knows_machines(&self) -> bool {
        self.inventory.is_listed()
    }

    fn machines(&self) -> Vec<Machine> {
        let mut servers = self.inventory.all();
        servers.retain(|server| {
            server.status != ServerStatus::Deleting
                && self.owner.standing(&server.labels) != Standing::Foreign
        });
        servers.sort_by_key(|server| server.id);
        let prices = self.prices.latest();
        let price = |server| Some(prices.as_ref()?.bill(server)?.price.amount());
        servers.iter().map(|server| self.owner.machine(server, price(server))).collect()
    }

    async fn delete_orphan(&self, provider_id: &str) -> Result<(), ProviderError> {
        delete::delete_orphan(self, provider_id).await
    }
}
