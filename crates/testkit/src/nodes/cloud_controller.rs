//! What Hetzner's cloud controller manager does to Nodes.

use std::{
    collections::{BTreeMap, HashMap},
    future::ready,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream};
use hcloud_sim::ServerInfo;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Node, Taint},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::{
        WatchStreamExt,
        reflector::{self, Store},
        watcher,
    },
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    CONCURRENCY, NodeConfig, TICK, UNINITIALIZED_TAINT, ZoneLabel,
    fleet::{Fleet, Host, Hosts},
    is_ready, is_settled, openstack,
};

/// A label's beta key and its stable key.
type Twins = [&'static str; 2];
const INSTANCE_TYPE: Twins =
    ["beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"];
const REGION: Twins = ["failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"];
const ZONE: Twins = ["failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"];

enum Action {
    Initialise(Arc<Host>),
    RestoreLabels(BTreeMap<&'static str, String>),
    /// What the controller manager does when heartbeats end, and the removal waits for.
    GiveUp,
    Remove,
}

pub(super) async fn run(client: Client, fleet: Arc<Fleet>) {
    let api = Api::<Node>::all(client);
    let (store, writer) = reflector::store();
    let watch = watcher(api.clone(), watcher::Config::default()).default_backoff().reflect(writer);
    tokio::join!(watch.for_each(|_| ready(())), work(&api, &store, &fleet));
}

async fn work(api: &Api<Node>, store: &Store<Node>, fleet: &Fleet) {
    let mut waiting_since = HashMap::new();
    loop {
        // Servers are read after Nodes, so a Node cannot be newer than the list of servers.
        let nodes = store.state();
        let (hosts, config) = (fleet.hosts(), fleet.config());
        let earlier = std::mem::take(&mut waiting_since);
        let mut due = Vec::new();
        for node in nodes {
            let Some(action) = Action::needed_by(&node, &hosts) else { continue };
            let key = (node.uid(), std::mem::discriminant(&action));
            let since = earlier.get(&key).copied().unwrap_or_else(Instant::now);
            waiting_since.insert(key, since);
            if since.elapsed() >= action.delay(&config) {
                due.push(action.apply(api, node, config.zone_label));
            }
        }
        stream::iter(due).for_each_concurrent(CONCURRENCY, |request| request).await;
        sleep(TICK).await;
    }
}

impl Action {
    /// Nodes that are neither a server's nor waiting for a cloud provider are a test's own.
    fn needed_by(node: &Node, hosts: &Hosts) -> Option<Self> {
        let uninitialized = taints(node).any(|taint| taint.key == UNINITIALIZED_TAINT);
        let host = match node.spec.as_ref().and_then(|spec| spec.provider_id.as_deref()) {
            Some(id) => hosts.get(&openstack::server_id(id)?),
            None if uninitialized => {
                hosts.values().find(|host| Some(&host.server.name) == node.metadata.name.as_ref())
            }
            None => return None,
        };
        match host {
            None if is_ready(node) => Some(Self::GiveUp),
            None => node.metadata.deletion_timestamp.is_none().then_some(Self::Remove),
            Some(host) if uninitialized => Some(Self::Initialise(host.clone())),
            Some(_) => {
                let labels = overwritten_labels(node);
                (!labels.is_empty()).then_some(Self::RestoreLabels(labels))
            }
        }
    }

    fn delay(&self, config: &NodeConfig) -> Duration {
        match self {
            Self::Initialise(_) => config.initialise_delay,
            Self::RestoreLabels(_) => Duration::ZERO,
            Self::GiveUp | Self::Remove => config.removal_delay / 2,
        }
    }

    /// Whatever fails is still needed at the next look, so nothing is retried here.
    async fn apply(self, api: &Api<Node>, node: Arc<Node>, zone_label: ZoneLabel) {
        let name = node.name_any();
        let mut patch = match self {
            Self::Initialise(host) => initialisation(&node, &host.server, zone_label),
            Self::RestoreLabels(labels) => json!({"metadata": {"labels": labels}}),
            Self::GiveUp => {
                let ready = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": Time(Timestamp::now())});
                let patch = Patch::Strategic(json!({"status": {"conditions": [ready]}}));
                is_settled(api.patch_status(&name, &PatchParams::default(), &patch).await);
                return;
            }
            Self::Remove => {
                let same_node = Preconditions { uid: node.uid(), resource_version: None };
                let params = DeleteParams::default().preconditions(same_node);
                is_settled(api.delete(&name, &params).await);
                return;
            }
        };
        // The list of taints is replaced whole, and others write it too.
        patch["metadata"]["resourceVersion"] = json!(node.resource_version());
        is_settled(api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await);
    }
}

fn initialisation(node: &Node, server: &ServerInfo, zone_label: ZoneLabel) -> Value {
    let mut labels = BTreeMap::from([("instance.hetzner.cloud/provided-by", "cloud")]);
    labels.extend(INSTANCE_TYPE.map(|key| (key, server.server_type.name.as_str())));
    labels.extend(REGION.map(|key| (key, server.location.as_str())));
    if zone_label == ZoneLabel::Datacenter {
        labels.extend(ZONE.map(|key| (key, datacenter(&server.location))));
    }
    if let Some((flavor, zone)) =
        server.labels.get(openstack::FLAVOR).zip(server.labels.get(openstack::ZONE))
    {
        let all = [(INSTANCE_TYPE, flavor.as_str()), (REGION, "RegionOne"), (ZONE, zone)];
        labels = all.into_iter().flat_map(|(keys, value)| keys.map(|key| (key, value))).collect();
    }
    let taints: Vec<_> = taints(node).filter(|taint| taint.key != UNINITIALIZED_TAINT).collect();
    json!({
        "metadata": {"labels": labels},
        "spec": {"providerID": openstack::provider_id(server), "taints": taints},
    })
}

/// The stable labels that differ from their beta twins, with the beta value, which wins.
fn overwritten_labels(node: &Node) -> BTreeMap<&'static str, String> {
    let labels = node.labels();
    [INSTANCE_TYPE, REGION, ZONE]
        .into_iter()
        .filter_map(|[beta, stable]| {
            let value = labels.get(beta)?;
            (labels.get(stable) != Some(value)).then(|| (stable, value.clone()))
        })
        .collect()
}

/// Kept apart from the operator's own table, so that a mistake in that one shows.
fn datacenter(location: &str) -> &str {
    match location {
        "fsn1" => "fsn1-dc14",
        "nbg1" => "nbg1-dc3",
        "hel1" => "hel1-dc2",
        "ash" => "ash-dc1",
        "hil" => "hil-dc1",
        "sin" => "sin-dc1",
        other => other,
    }
}

fn taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.iter().flat_map(|spec| &spec.taints).flatten()
}
