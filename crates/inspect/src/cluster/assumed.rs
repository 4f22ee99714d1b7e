//! The class, pools and claims that are supposed where there are none.

use std::collections::{BTreeMap, BTreeSet};

use hcloud_provider::{CLASS_KIND, PriceList};
use k8s_openapi::api::core::v1::Node;
use karpenter_types::names::condition::{INITIALIZED, LAUNCHED, REGISTERED};
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec, ImageFamily};
use scheduling_requirements::{Labels, SmolStr, keys, labels};
use serde_json::{Value, json};

use crate::InputError;

const NAME: &str = "assumed";
const CONTROL_PLANE: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
];

/// Ubuntu servers in these locations.
pub(crate) fn assumed_class(locations: Vec<String>, has_ipv4: bool) -> HCloudNodeClass {
    let spec = HCloudNodeClassSpec {
        enable_public_ipv4: has_ipv4,
        ..HCloudNodeClassSpec::new(locations, 1, ImageFamily::Ubuntu)
    };
    HCloudNodeClass::new(NAME, spec)
}

/// A pool that allows everything that `class` can launch.
pub(crate) fn assumed_pool(name: &str, class: &str) -> Result<NodePool, InputError> {
    let template = json!({"spec": {"nodeClassRef": class_ref(class), "requirements": []}});
    typed(json!({"metadata": {"name": name}, "spec": {"template": template}}))
}

/// A cluster without Karpenter, as if its workers had been launched for pools.
pub(super) struct Adoption {
    pub class: HCloudNodeClass,
    pub pools: Vec<NodePool>,
    pub claims: Vec<NodeClaim>,
}

/// Gives each Hetzner worker among `nodes` the labels of a pool, with one pool for each architecture
/// and set of taints and of the labels that some pod `is_asking_for`. `None` if there is no such worker.
pub(super) fn adopt(
    nodes: &mut [Node],
    prices: &PriceList,
    is_asking_for: impl Fn(&str) -> bool,
) -> Result<Option<Adoption>, InputError> {
    let well_known = hcloud_provider::vocabulary().well_known;
    let keys: BTreeSet<_> = nodes.iter().flat_map(|node| node.labels().keys().cloned()).collect();
    let is_custom = |key: &String| {
        !well_known.contains(key) && !well_known.is_restricted(key) && is_asking_for(key)
    };
    let custom: BTreeSet<_> = keys.into_iter().filter(is_custom).collect();

    let (mut pools, mut claims, mut locations, mut any_has_ipv4) =
        (BTreeMap::new(), Vec::new(), BTreeSet::new(), false);
    for node in nodes {
        let own = labels(node.labels());
        if !is_in_the_cloud(node, &own, prices)
            || CONTROL_PLANE.iter().any(|role| own.contains_key(*role))
        {
            continue;
        }
        locations.extend(hcloud_provider::location(&own).map(str::to_owned));
        any_has_ipv4 |= has_ipv4(node);

        let name = node.name_any();
        let spec = node.spec.get_or_insert_default();
        let id = spec.provider_id.get_or_insert_with(|| format!("{NAME}://{name}")).clone();
        let lasting = spec.taints.iter().flatten().filter(|taint| {
            !taint.key.starts_with("node.") && !taint.key.contains("ClusterAutoscaler")
        });
        let taints: Vec<_> = lasting
            .map(|it| json!({"key": it.key, "value": it.value, "effect": it.effect}))
            .collect();
        let chosen: BTreeMap<_, _> =
            node.labels().iter().filter(|(key, _)| custom.contains(*key)).collect();
        let (template, number) = (
            json!({"metadata": {"labels": chosen}, "taints": taints, "arch": own.get(keys::ARCH).map(SmolStr::as_str)}),
            pools.len() + 1,
        );
        let pool_name = || if number == 1 { NAME.to_owned() } else { format!("{NAME}-{number}") };
        let (pool, _) =
            pools.entry(template.to_string()).or_insert_with(|| (pool_name(), template));

        let ours = [
            (keys::NODE_POOL, pool.as_str()),
            (&CLASS_KIND.label_key(), NAME),
            (keys::REGISTERED, "true"),
            (keys::INITIALIZED, "true"),
        ];
        node.labels_mut().extend(ours.map(|(key, value)| (key.to_owned(), value.to_owned())));
        let created = node.creation_timestamp();
        let reached = |type_| json!({"type": type_, "status": "True", "reason": type_, "message": "", "lastTransitionTime": created});
        claims.push(typed(json!({
            "metadata": {"name": name, "labels": node.labels(), "creationTimestamp": created},
            "spec": {"nodeClassRef": class_ref(NAME), "requirements": [], "expireAfter": "Never"},
            "status": {"providerID": id, "conditions": ([LAUNCHED, REGISTERED, INITIALIZED].map(reached))},
        }))?);
    }

    let pool = |(name, template): (String, Value)| {
        let mut pool = assumed_pool(&name, NAME)?;
        pool.spec.template.metadata = typed(template["metadata"].clone())?;
        pool.spec.template.spec.taints = typed(template["taints"].clone())?;
        Ok(pool)
    };
    let (class, pools) = (
        assumed_class(locations.into_iter().collect(), any_has_ipv4),
        pools.into_values().map(pool),
    );
    Ok(Some(Adoption { class, pools: pools.collect::<Result<_, _>>()?, claims })
        .filter(|it| !it.claims.is_empty()))
}

/// Retired types are not in the price list, and some distributions give Nodes provider ids of their own.
fn is_in_the_cloud(node: &Node, own: &Labels, prices: &PriceList) -> bool {
    let has_id =
        node.spec.iter().flat_map(|it| &it.provider_id).any(|id| id.starts_with("hcloud://"));
    let family = own.get(keys::INSTANCE_TYPE).map(|it| it.trim_end_matches(char::is_numeric));
    let is_priced = prices.bill_by_labels(own, jiff::Timestamp::MIN, false).is_some();
    is_priced
        || ((has_id || matches!(family, Some("cx" | "cpx" | "ccx")))
            && hcloud_provider::location(own).is_some())
}

pub(super) fn has_ipv4(node: &Node) -> bool {
    let mut addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
    addresses.any(|it| it.type_ == "ExternalIP" && it.address.contains('.'))
}

fn class_ref(name: &str) -> Value {
    json!({"group": CLASS_KIND.group, "kind": CLASS_KIND.kind, "name": name})
}

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> Result<T, InputError> {
    serde_json::from_value(value).map_err(|error| InputError::new("cannot assume a pool", error))
}
