//! A class with what its last check found, in the form that launches use.

use cloud_provider::{Annotations, ClassReadiness, LaunchError, NodeClassState, ProviderError};
use drift::{ClassSettings, Fingerprint, HASH_VERSION, JoinSettings};
use hcloud_api::{Architecture, FirewallId, ImageId, NetworkId, ServerType, SshKeyId};
use ipnet::IpNet;
use karpenter_types::conditions;
use karpenter_types::names::condition::READY;
use kube::ResourceExt;
use nodeclass_types::names::annotation::{NODECLASS_HASH, NODECLASS_HASH_VERSION};
use nodeclass_types::{
    HCloudNodeClass, HCloudNodeClassSpec, ObservedSize, ResolvedImage, UserData,
};

use super::id;

const UNKNOWN: &str = "NodeClassReadinessUnknown";

pub(crate) struct Class {
    pub name: String,
    pub uid: String,
    pub state: NodeClassState,
    pub spec: HCloudNodeClassSpec,
    pub network: Option<NetworkId>,
    pub network_ip_range: String,
    pub subnet: Option<IpNet>,
    /// None without a public interface: they filter only that, and would be refused.
    pub firewalls: Vec<FirewallId>,
    pub ssh_keys: Vec<SshKeyId>,
    pub fingerprint: Fingerprint,
    pub stored_sizes: Vec<ObservedSize>,
    images: Vec<BootImage>,
}

pub(crate) struct BootImage {
    pub id: ImageId,
    architecture: Architecture,
    disk_gb: Option<u32>,
}

/// Ids from a spec and from a status, in order and each once.
fn merged<T: Ord>(named: &[i64], selected: &[i64], typed: fn(u64) -> T) -> Vec<T> {
    let all = named.iter().chain(selected).map(|each| typed(id(*each)));
    all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Only with `bootstrap` does `kubelet` reach a server.
fn join_settings(spec: &HCloudNodeClassSpec) -> JoinSettings<'_> {
    let Some(bootstrap) = &spec.bootstrap else { return JoinSettings::default() };
    let kubelet = spec.kubelet.clone().unwrap_or_default();
    let maps = [
        ("systemReserved", kubelet.system_reserved),
        ("kubeReserved", kubelet.kube_reserved),
        ("evictionHard", kubelet.eviction_hard),
    ];
    let amounts = maps.into_iter().flat_map(|(field, amounts)| {
        amounts.into_iter().map(move |(name, amount)| format!("{field}.{name}={amount}"))
    });
    JoinSettings {
        distribution: Some(bootstrap.distribution.as_str()),
        server: bootstrap.server.as_deref(),
        version: bootstrap.version.as_deref(),
        extra_config: bootstrap.extra_config.as_ref().map(UserData::expose),
        kubelet: amounts.chain(kubelet.max_pods.map(|most| format!("maxPods={most}"))).collect(),
    }
}

impl Class {
    /// `None` without a spec.
    pub(crate) fn new(class: &HCloudNodeClass) -> Option<Self> {
        let (spec, status) = (class.spec.clone()?, class.status.clone().unwrap_or_default());
        let selected = status.selected_network_id.filter(|_| spec.network_selector.is_some());
        let images = status.resolved_images.into_iter().map(|image| BootImage {
            id: ImageId(id(image.image_id)),
            architecture: image.architecture.into(),
            disk_gb: image.disk_gb.and_then(|size| size.try_into().ok()),
        });
        let mut firewalls = merged(&spec.firewall_ids, &status.selected_firewall_ids, FirewallId);
        firewalls.retain(|_| spec.is_public());
        let mut class = Self {
            name: class.name_any(),
            uid: class.uid().unwrap_or_default(),
            state: state(class),
            network: spec.network_id.or(selected).map(|each| NetworkId(id(each))),
            network_ip_range: status.network_ip_range.unwrap_or_default(),
            subnet: spec.subnet.as_ref().and_then(|range| range.parse().ok()),
            firewalls,
            ssh_keys: merged(&spec.ssh_key_ids, &status.selected_ssh_key_ids, SshKeyId),
            fingerprint: Fingerprint::default(),
            stored_sizes: status.observed_sizes,
            images: images.collect(),
            spec,
        };
        class.fingerprint = class.settings().fingerprint();
        Some(class)
    }

    fn settings(&self) -> ClassSettings<'_> {
        let (spec, secret) = (&self.spec, self.spec.user_data_secret_ref.as_ref());
        ClassSettings {
            user_data: spec.user_data.as_ref().map(UserData::expose),
            user_data_secret: secret.map(|it| format!("{}/{}/{}", it.namespace, it.name, it.key)),
            join: join_settings(spec),
            ssh_keys: self.ssh_keys.iter().map(|key| key.0).collect(),
            public_ipv4: spec.enable_public_ipv4,
            public_ipv6: spec.enable_public_ipv6,
            has_network: self.network.is_some(),
            family: spec.image_selector.family.as_str(),
            images: self.images.iter().map(|it| (it.architecture.as_str(), it.id.0)).collect(),
        }
    }

    pub(crate) fn annotations(&self) -> Annotations {
        let hash = (NODECLASS_HASH.to_owned(), self.fingerprint.to_string());
        [hash, (NODECLASS_HASH_VERSION.to_owned(), HASH_VERSION.to_owned())].into()
    }

    pub(crate) fn image(&self, architecture: &Architecture) -> Option<&BootImage> {
        self.images.iter().find(|image| image.architecture == *architecture)
    }

    pub(crate) fn has_images(&self) -> bool {
        !self.images.is_empty()
    }

    /// The image that a server of this type would boot, if there is one that fits on its disk.
    pub(crate) fn image_for(&self, size: &ServerType) -> Option<ImageId> {
        let image = self.image(&size.architecture)?;
        (f64::from(image.disk_gb.unwrap_or(0)) <= size.disk).then_some(image.id)
    }

    /// Whether the Go provider found its images. It records no disk sizes, and may choose others.
    /// Its CRD drops our sizes too, so the images that this process has `found` count as well.
    pub(crate) fn has_inherited_status(&self, found: &[ResolvedImage]) -> bool {
        self.images.iter().any(|image| {
            image.disk_gb.is_none() && !found.iter().any(|it| id(it.image_id) == image.id.0)
        })
    }

    /// Whether its present spec has passed every check.
    pub(crate) fn check_ready(&self) -> Result<(), LaunchError> {
        match &self.state.readiness {
            ClassReadiness::Ready => Ok(()),
            ClassReadiness::Terminating => Err(not_ready(&self.name, "is being deleted")),
            ClassReadiness::NotReady { reason, message } if reason == UNKNOWN => {
                Err(ProviderError::new(UNKNOWN, message).into())
            }
            ClassReadiness::NotReady { message, .. } => {
                Err(not_ready(&self.name, &format!("is not ready: {message}")))
            }
            ClassReadiness::Unknown => {
                let message = format!("HCloudNodeClass {} has not been checked yet", self.name);
                Err(ProviderError::new(UNKNOWN, message).into())
            }
        }
    }
}

/// `class` without the text that may hold secrets, and with its hash, which stands in for that.
pub fn without_user_data(mut class: HCloudNodeClass) -> HCloudNodeClass {
    let hash = Class::new(&class).map_or_default(|it| it.annotations());
    class.annotations_mut().extend(hash);
    if let Some(spec) = &mut class.spec {
        spec.user_data = None;
        spec.bootstrap.iter_mut().for_each(|bootstrap| bootstrap.extra_config = None);
    }
    class
}

pub(crate) fn not_ready(name: &str, why: &str) -> LaunchError {
    LaunchError::NodeClassNotReady(format!("HCloudNodeClass {name} {why}"))
}

pub(crate) fn state(class: &HCloudNodeClass) -> NodeClassState {
    let generation = class.metadata.generation;
    let list = class.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let readiness = match conditions::find(list, READY)
        .filter(|ready| ready.observed_generation == generation)
    {
        _ if class.metadata.deletion_timestamp.is_some() => ClassReadiness::Terminating,
        None => ClassReadiness::Unknown,
        Some(ready) if ready.status == "True" => ClassReadiness::Ready,
        Some(ready) => {
            let cause = list.iter().find(|each| each.type_ != READY && each.status == ready.status);
            let reason = if ready.status == "False" { &ready.reason } else { UNKNOWN };
            ClassReadiness::NotReady {
                reason: reason.to_owned(),
                message: cause.unwrap_or(ready).message.clone(),
            }
        }
    };
    NodeClassState { generation: generation.unwrap_or_default(), readiness }
}
