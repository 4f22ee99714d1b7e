//! The provider's state, and its side of the trait.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use cloud_provider::{
    ClassKind, CloudProvider, Deletion, Instance, LaunchError, NodeClassState, Offering,
    ProviderError, Vocabulary,
};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use karpenter_types::NodeClaim;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, ResourceExt};
use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec};
use operator_runtime::Readiness;
use operator_runtime::control::{Clients, Mirror};
use parking_lot::Mutex;
use pricing_cache::{Cooldowns, PriceCache};
use scheduling_requirements::{Labels, keys};
use tokio::sync::watch;

use crate::class::{self, UsableClass};
use crate::launch::{PlacementGroups, Stock};
use crate::ownership::{self, Owner};
use crate::price_list::LivePrices;
use crate::{CLASS_KIND, Config, PriceList, ZoneLabel, failure, labels, telemetry};

const PRICES_MAX_AGE: Duration = Duration::from_hours(1);
const PRICES_RETRY: Duration = Duration::from_secs(10);
/// How long a server that was seen is taken to exist, which bounds the requests of a stuck drain.
const PRESENCE_MEMORY: Duration = Duration::from_mins(1);

/// How long after its start a claim's launch may still be repeated.
const ORDER_MEMORY: Duration = Duration::from_hours(1);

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
    pub(crate) owner: Owner,
    pub(crate) classes: Store<HCloudNodeClass>,
    pub(crate) class_changed: watch::Sender<()>,
    pub(crate) stock: Stock,
    pub(crate) groups: PlacementGroups,
    /// The claims whose last order may have produced a server that we have not seen.
    pub(crate) unconfirmed: Cooldowns<String>,
    /// The claims for which an order was accepted, or may have been.
    pub(crate) ordered: Cooldowns<String>,
    pub(crate) present: Cooldowns<String>,
    pub(crate) started: Timestamp,
    prices: PriceCache<LivePrices>,
    vocabulary: Vocabulary,
    /// What the newest Node showed, and when that Node was created.
    zone_label: Mutex<(ZoneLabel, Timestamp)>,
}

impl HcloudProvider {
    /// Checks both connections, and returns the provider with its control loop for node classes.
    /// It knows no class until that loop has opened its gate in `readiness`.
    pub async fn start(
        hcloud: hcloud_api::Client,
        clients: Clients,
        config: Config,
        readiness: &Readiness,
    ) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>), StartError> {
        let namespace = Api::<Namespace>::all(clients.calls.clone()).get("kube-system").await;
        let uid =
            namespace.map_err(|error| StartError::Cluster(error.into()))?.uid().unwrap_or_default();
        let classes = Mirror::new(readiness.gate("hcloudnodeclasses"), |_| {});
        let provider = Arc::new(Self {
            owner: Owner { cluster: config.cluster_name.clone(), uid },
            classes: classes.store(),
            class_changed: watch::Sender::new(()),
            stock: Stock::new(config.sold_out_for),
            groups: PlacementGroups::default(),
            unconfirmed: Cooldowns::new(config.order_settles),
            ordered: Cooldowns::new(config.start_timeout + ORDER_MEMORY),
            present: Cooldowns::new(PRESENCE_MEMORY),
            started: Timestamp::now(),
            prices: PriceCache::new(LivePrices(hcloud.clone()), PRICES_MAX_AGE, PRICES_RETRY),
            vocabulary: labels::vocabulary(),
            zone_label: Mutex::new((ZoneLabel::default(), Timestamp::MIN)),
            hcloud,
            kube: clients.calls,
            config,
        });
        // Any other failure may pass, and drains must go on meanwhile.
        if let Some(error) =
            provider.prices().await.err().filter(|error| error.reason == failure::UNAUTHORIZED)
        {
            return Err(StartError::Token(error));
        }
        Ok((Arc::clone(&provider), class::run(provider, classes, clients.watches)))
    }

    /// Returns once every node class has been listed.
    pub async fn wait_until_listed(&self) {
        // It fails only once the watch has ended, which is at shutdown.
        _ = self.classes.wait_until_ready().await;
    }

    pub(crate) async fn prices(&self) -> Result<Arc<PriceList>, ProviderError> {
        let (prices, freshness) = self.prices.get(Instant::now).await?;
        telemetry::prices_served(freshness);
        Ok(prices)
    }

    pub(crate) fn zone_label(&self) -> ZoneLabel {
        self.zone_label.lock().0
    }

    pub(crate) fn class_spec(&self, name: &str) -> Option<HCloudNodeClassSpec> {
        self.classes.get(&ObjectRef::new(name))?.spec.clone()
    }

    pub(crate) fn usable_class(&self, name: &str) -> Result<UsableClass, LaunchError> {
        UsableClass::new(name, self.classes.get(&ObjectRef::new(name)).as_deref())
    }

    pub(crate) async fn offerings_of(
        &self,
        class: &UsableClass,
    ) -> Result<Vec<Arc<Offering>>, ProviderError> {
        let offerings =
            (self.prices().await?.offerings(&class.spec, self.zone_label(), Timestamp::now()))
                .map_err(|error| ProviderError::new("InvalidNodeClass", error.to_string()))?;
        let has_image = |offering: &Offering| {
            offering.labels.get(keys::ARCH).is_some_and(|arch| class.image(arch).is_some())
        };
        let with_stock = |offering| {
            Arc::new(Offering { in_stock: !self.stock.is_sold_out(&offering), ..offering })
        };
        Ok(offerings.into_iter().filter(has_image).map(with_stock).collect())
    }
}

#[async_trait]
impl CloudProvider for HcloudProvider {
    fn class_kind(&self) -> ClassKind {
        CLASS_KIND
    }

    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn billing_period(&self) -> Option<Duration> {
        Some(Duration::from_hours(1))
    }

    fn node_limit(&self) -> Option<u32> {
        self.config.network_server_limit
    }

    fn node_class(&self, name: &str) -> Option<NodeClassState> {
        self.classes.get(&ObjectRef::new(name)).map(|class| class::state(&class))
    }

    fn class_changes(&self) -> BoxStream<'static, ()> {
        let next = async |mut changes: watch::Receiver<()>| {
            changes.changed().await.ok().map(|()| ((), changes))
        };
        stream::unfold(self.class_changed.subscribe(), next).boxed()
    }

    async fn offerings(&self, name: &str) -> Result<Vec<Arc<Offering>>, ProviderError> {
        let class = self.usable_class(name);
        self.offerings_of(
            &class.map_err(|error| ProviderError::new("NodeClassNotReady", error.to_string()))?,
        )
        .await
    }

    fn observe_node(&self, provider_id: &str, created: Timestamp, labels: &Labels) {
        let mut newest = self.zone_label.lock();
        if created >= newest.1 && ownership::server_id(provider_id).is_some() {
            *newest = (ZoneLabel::seen_on(labels), created);
        }
    }

    fn correct_labels(&self, predicted: &mut Labels, node: &Labels) {
        labels::correct_zone(predicted, node);
    }

    async fn launch(&self, claim: &NodeClaim) -> Result<Instance, LaunchError> {
        crate::launch::launch(self, claim).await
    }

    async fn exists(&self, claim: &NodeClaim) -> Result<bool, ProviderError> {
        crate::delete::exists(self, claim).await
    }

    async fn delete(&self, claim: &NodeClaim) -> Result<Deletion, ProviderError> {
        crate::delete::delete(self, claim).await
    }
}
