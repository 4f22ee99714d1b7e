//! The provider for a look at a cluster: it answers from a price list and the cluster's own objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use cloud_provider::{
    Annotations, Bill, Change, ClassKind, ClassReadiness, CloudProvider, Conformance, Deletion,
    Instance, LaunchError, Machine, Marks, NodeClassState, NodeSize, Offering, ProviderError,
    Quota, Tariff, Vocabulary,
};
use drift::{Drift, ObservedServer, Reason};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use karpenter_types::names::condition::DRIFTED;
use karpenter_types::{NodeClaim, conditions};
use kube::ResourceExt;
use nodeclass_types::HCloudNodeClass;
use parking_lot::Mutex;
use scheduling_requirements::{Labels, keys};

use crate::class::Class;
use crate::sizes::Sizes;
use crate::{CLASS_KIND, PriceList, TARIFF, ZoneLabel, conformance, labels};

/// Stands for something in the project that could not be looked up.
const UNKNOWN_ID: i64 = i64::MAX;

/// Hetzner Cloud without a connection. Every launch and delete fails.
pub struct ReadOnlyProvider {
    prices: Arc<PriceList>,
    classes: BTreeMap<String, Class>,
    /// The classes that are supposed to be edited, as they really are.
    originals: BTreeMap<String, Class>,
    sizes: Sizes,
    vocabulary: Arc<Vocabulary>,
    zone_label: Mutex<(ZoneLabel, Timestamp)>,
}

impl ReadOnlyProvider {
    /// New Nodes get `zone_label`, until a Node shows otherwise.
    pub fn new(prices: Arc<PriceList>, classes: &[HCloudNodeClass], zone_label: ZoneLabel) -> Self {
        Self {
            prices,
            classes: classes.iter().filter_map(resolve).map(|it| (it.name.clone(), it)).collect(),
            originals: BTreeMap::new(),
            sizes: Sizes::default(),
            vocabulary: labels::vocabulary().into(),
            zone_label: Mutex::new((zone_label, Timestamp::MIN)),
        }
    }

    /// Supposes that `class` is applied, with what its status says that it would find.
    pub fn edit(&mut self, class: &HCloudNodeClass) {
        let Some(mut edited) = Class::new(class) else { return };
        edited.state.readiness = ClassReadiness::Ready;
        let original = self.classes.insert(edited.name.clone(), edited);
        self.originals.extend(original.map(|it| (it.name.clone(), it)));
    }

    /// Gives `edited` the status of `original`, in which each selector that differs is taken to find
    /// something else. Returns the names of those.
    pub fn guess_status(
        edited: &mut HCloudNodeClass,
        original: &HCloudNodeClass,
    ) -> Vec<&'static str> {
        let Some((new, old)) = edited.spec.as_ref().zip(original.spec.as_ref()) else {
            return Vec::new();
        };
        let (status, mut guessed) =
            (edited.status.insert(original.status.clone().unwrap_or_default()), Vec::new());
        if new.image_selector != old.image_selector {
            status.resolved_images.iter_mut().for_each(|image| image.image_id = UNKNOWN_ID);
            guessed.push("imageSelector");
        }
        if new.network_selector.is_some() && new.network_selector != old.network_selector {
            status.selected_network_id = Some(UNKNOWN_ID);
            guessed.push("networkSelector");
        }
        for (field, new, old, found) in [
            (
                "firewallSelectors",
                &new.firewall_selectors,
                &old.firewall_selectors,
                &mut status.selected_firewall_ids,
            ),
            (
                "sshKeySelectors",
                &new.ssh_key_selectors,
                &old.ssh_key_selectors,
                &mut status.selected_ssh_key_ids,
            ),
        ] {
            if new != old {
                *found = new.iter().take(1).map(|_| UNKNOWN_ID).collect();
                guessed.extend((!new.is_empty()).then_some(field));
            }
        }
        guessed
    }

    /// The server of `claim` is taken to be as `original` has it made.
    fn drift(&self, claim: &NodeClaim, original: &Class, edited: &Class) -> Option<Drift> {
        let own = scheduling_requirements::labels(claim.labels());
        let size = self.prices.server_type(own.get(keys::INSTANCE_TYPE)?)?;
        let recorded = conformance::recorded(claim).unwrap_or_else(|| original.fingerprint.clone());
        let address = original.subnet.map(|subnet| subnet.addr());
        let observed = ObservedServer {
            networks: original.network.iter().map(|network| (network.0, address)).collect(),
            is_public: original.spec.is_public(),
            firewalls: original.firewalls.iter().map(|firewall| firewall.0).collect(),
            server_type: size.name.clone(),
            location: labels::location(&own)?.to_owned(),
            labels: original.spec.labels.clone(),
        };
        conformance::of_class(edited, claim, &recorded, &size.architecture)
            .or_else(|| conformance::of_server(edited, claim, &observed))
    }
}

/// A class that nothing has checked counts as ready, since no operator may be running.
fn resolve(listed: &HCloudNodeClass) -> Option<Class> {
    let mut class = Class::new(listed)?;
    if class.state.readiness == ClassReadiness::Unknown {
        class.state.readiness = ClassReadiness::Ready;
    }
    // A snapshot has this in place of the user data.
    class.fingerprint = conformance::recorded(listed).unwrap_or(class.fingerprint);
    Some(class)
}

fn refusal() -> ProviderError {
    ProviderError::new("ReadOnly", "this provider changes nothing")
}

#[async_trait]
impl CloudProvider for ReadOnlyProvider {
    fn class_kind(&self) -> ClassKind {
        CLASS_KIND
    }

    fn vocabulary(&self) -> Arc<Vocabulary> {
        Arc::clone(&self.vocabulary)
    }

    fn tariff(&self) -> Option<Tariff> {
        Some(TARIFF)
    }

    fn bill(&self, claim: &NodeClaim) -> Option<Bill> {
        let name = &claim.spec.node_class_ref.name;
        let class = self.originals.get(name).or(self.classes.get(name));
        let has_ipv4 = class.is_none_or(|class| class.spec.enable_public_ipv4);
        let labels = scheduling_requirements::labels(claim.labels());
        self.prices.bill_by_labels(&labels, claim.creation_timestamp()?.0, has_ipv4)
    }

    fn quotas(&self) -> Vec<Quota> {
        Vec::new()
    }

    fn node_class(&self, name: &str) -> Option<NodeClassState> {
        self.classes.get(name).map(|class| class.state.clone())
    }

    fn class_annotations(&self, name: &str) -> Annotations {
        self.classes.get(name).map_or_default(Class::annotations)
    }

    fn changes(&self) -> BoxStream<'static, Change> {
        stream::pending().boxed()
    }

    async fn offerings(&self, name: &str) -> Result<Vec<Arc<Offering>>, ProviderError> {
        let Some(class) = self.classes.get(name) else { return Ok(Vec::new()) };
        let has_image = |size: &_| !class.has_images() || class.image_for(size).is_some();
        self.sizes.offerings(class, &self.prices, self.zone_label.lock().0, |listed, size| {
            has_image(size).then_some(listed.stock)
        })
    }

    fn observe_node(&self, _: &str, created: Timestamp, labels: &Labels) {
        ZoneLabel::observe(&mut self.zone_label.lock(), created, labels);
    }

    fn observe_sizes(&self, sizes: &[NodeSize<'_>]) -> bool {
        self.sizes.observe_all(self.classes.values(), &self.prices, sizes)
    }

    fn correct_labels(&self, predicted: &mut Labels, node: &Labels) {
        labels::correct_zone(predicted, node);
    }

    async fn launch(&self, _: &NodeClaim) -> Result<Instance, LaunchError> {
        Err(refusal().into())
    }

    async fn registered(&self, _: &mut NodeClaim) -> Result<(), ProviderError> {
        Err(refusal())
    }

    async fn exists(&self, _: &NodeClaim) -> Result<bool, ProviderError> {
        Ok(true)
    }

    async fn delete(&self, _: &NodeClaim) -> Result<Deletion, ProviderError> {
        Err(refusal())
    }

    async fn take_over(&self, _: &NodeClaim) -> Marks {
        Marks::default()
    }

    fn conformance(&self, claim: &NodeClaim) -> Conformance {
        let name = &claim.spec.node_class_ref.name;
        let Some((original, edited)) = self.originals.get(name).zip(self.classes.get(name)) else {
            return Conformance::Unknown;
        };
        // Only a look at the server could show that one of the other kinds has ended.
        let can_end = [Reason::Image, Reason::NodeClass, Reason::Location].map(Reason::as_str);
        let known = claim.status.as_ref().and_then(|it| conditions::find(&it.conditions, DRIFTED));
        match self.drift(claim, original, edited) {
            Some(drift) => {
                Conformance::Drifted { reason: drift.reason.as_str(), message: drift.to_string() }
            }
            None if known.is_some_and(|it| can_end.contains(&&*it.reason)) => Conformance::Current,
            None => Conformance::Unknown,
        }
    }

    fn machines(&self) -> Vec<Machine> {
        Vec::new()
    }

    async fn delete_orphan(&self, _: &str) -> Result<(), ProviderError> {
        Err(refusal())
    }
}
