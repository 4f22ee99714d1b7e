//! Where a pod's volumes can be had, and how many a node can attach.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeSpec, Pod};
use k8s_openapi::api::storage::v1::StorageClass;

use super::matching::{meets, selects_node, value};
use super::objects::{is_deleting, labels, list, name, namespace, spec};
use super::state::{Seat, State};
use super::{Cluster, Rule};

/// Where the volume of a claim comes from.
enum Source<'a> {
    Bound(&'a PersistentVolumeSpec),
    Provisioned(&'a StorageClass),
}

pub(super) fn refusals(state: &State, seat: Seat) -> Vec<Rule> {
    let (cluster, Seat { pod, node }) = (state.cluster, seat);
    let mut rules = Vec::new();
    for claim in claim_names(pod) {
        let usable = find_claim(cluster, pod, &claim).filter(|it| !is_deleting(*it));
        match usable.and_then(|it| source(cluster, it)) {
            None => rules.push(Rule::UnusableClaim(claim)),
            Some(source) if reaches(state, seat, &claim, &source) => {}
            Some(_) => rules.push(Rule::VolumeReach(claim)),
        }
    }

    let registered = cluster.csi_nodes.iter().filter(|it| name(*it) == name(node));
    for driver in registered.flat_map(|it| &it.spec.drivers) {
        let Some(limit) = driver.allocatable.as_ref().and_then(|it| it.count) else { continue };
        let attachments = |pod| attachments(cluster, pod, &driver.name);
        let mut attached: BTreeSet<_> =
            state.pods_on(node).into_iter().flat_map(attachments).collect();
        let before = attached.len();
        attached.extend(attachments(pod));
        if attached.len() > before.max(usize::try_from(limit).unwrap_or(0)) {
            rules.push(Rule::AttachLimit(driver.name.clone()));
        }
    }
    rules
}

fn reaches(state: &State, Seat { pod, node }: Seat, claim: &String, source: &Source) -> bool {
    match source {
        Source::Bound(volume) => {
            let required = volume.node_affinity.as_ref().and_then(|it| it.required.as_ref());
            required.is_none_or(|selector| selects_node(selector, node))
        }
        Source::Provisioned(class) => {
            let terms = list(class.allowed_topologies.as_ref());
            let is_allowed = terms.iter().any(|term| {
                let mut expressions = list(term.match_label_expressions.as_ref()).iter();
                expressions.all(|it| meets(value(labels(node), &it.key), "In", &it.values))
            });
            // Until the volume exists, the first pod to use the claim ties it to its node.
            let is_tied_elsewhere = state.seats.iter().any(|other| {
                name(other.node) != name(node)
                    && namespace(other.pod) == namespace(pod)
                    && claim_names(other.pod).contains(claim)
            });
            (terms.is_empty() || is_allowed) && !is_tied_elsewhere
        }
    }
}

/// An identity for each volume of `driver` that `pod` uses.
fn attachments(cluster: &Cluster, pod: &Pod, driver: &str) -> Vec<String> {
    let identify = |claim: String| match source(cluster, find_claim(cluster, pod, &claim)?)? {
        Source::Bound(volume) => {
            volume.csi.as_ref().filter(|it| it.driver == driver).map(|it| it.volume_handle.clone())
        }
        Source::Provisioned(class) => {
            (class.provisioner == driver).then(|| format!("{}/{claim}", namespace(pod)))
        }
    };
    claim_names(pod).into_iter().filter_map(identify).collect()
}

fn claim_names(pod: &Pod) -> Vec<String> {
    let names = list(spec(pod).volumes.as_ref()).iter().filter_map(|volume| {
        match (&volume.persistent_volume_claim, &volume.ephemeral) {
            (Some(source), _) => Some(source.claim_name.clone()),
            (None, Some(_)) => Some(format!("{}-{}", name(pod), volume.name)),
            (None, None) => None,
        }
    });
    names.collect()
}

fn find_claim<'a>(
    cluster: &'a Cluster,
    pod: &Pod,
    claim: &str,
) -> Option<&'a PersistentVolumeClaim> {
    cluster.claims.iter().find(|it| name(*it) == claim && namespace(*it) == namespace(pod))
}

fn source<'a>(cluster: &'a Cluster, claim: &PersistentVolumeClaim) -> Option<Source<'a>> {
    let spec = claim.spec.as_ref()?;
    if let Some(volume) = spec.volume_name.as_deref().filter(|it| !it.is_empty()) {
        claim.metadata.annotations.as_ref()?.get("pv.kubernetes.io/bind-completed")?;
        let volume = cluster.volumes.iter().find(|it| name(*it) == volume)?;
        return volume.spec.as_ref().map(Source::Bound);
    }
    let class = spec.storage_class_name.as_deref()?;
    let class = cluster.storage_classes.iter().find(|it| name(*it) == class)?;
    let waits = class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer");
    (waits && class.provisioner != "kubernetes.io/no-provisioner")
        .then_some(Source::Provisioned(class))
}
