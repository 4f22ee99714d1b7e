//! What a cluster is like when the operator has nothing left to do.

use std::{collections::BTreeSet, fmt::Debug};

use anyhow::{Result, ensure};
use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{Node, Pod, Secret},
    },
    serde::de::DeserializeOwned,
};
use karpenter_types::{NodeClaim, conditions};
use kube::{Api, Resource, ResourceExt, api::ListParams};

use crate::{CLUSTER_NAME, Sandbox, nodes::is_ready, nodes::openstack::provider_id};

/// The annotations that last only as long as a start or a move.
const PASSING: [&str; 3] = ["/join-tokens", "/replaces", "/cordoned"];

impl Sandbox {
    /// Every object of a kind.
    pub async fn list<K>(&self) -> Result<Vec<K>>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        Ok(Api::all(self.client()).list(&ListParams::default()).await?.items)
    }

    /// Fails unless every pod runs, servers, claims and Nodes match one to one, and no taint, hold,
    /// join token or empty placement group of the operator's is left. Returns the number of servers.
    pub async fn check_at_rest(&self) -> Result<usize> {
        let (claims, nodes) = (self.list::<NodeClaim>().await?, self.list::<Node>().await?);
        let ours = self.simulator().servers().into_iter().filter(|server| !server.foreign);
        let servers: BTreeSet<_> =
            ours.map(|it| (it.name.clone(), Some(provider_id(&it)))).collect();
        let of_claim =
            |it: &NodeClaim| (it.name_any(), it.status.clone().and_then(|it| it.provider_id));
        let of_node = |it: &Node| (it.name_any(), it.spec.clone().and_then(|it| it.provider_id));
        for (kind, named) in [
            ("claims", claims.iter().map(of_claim).collect()),
            ("Nodes", nodes.iter().map(of_node).collect()),
        ] {
            let odd: Vec<_> = servers.symmetric_difference(&named).collect();
            ensure!(odd.is_empty(), "servers and {kind} do not match in {odd:?}");
        }
        claims.iter().try_for_each(check_claim)?;
        nodes.iter().try_for_each(check_node)?;
        for secret in self.list::<Secret>().await? {
            ensure!(
                !secret.name_any().starts_with("bootstrap-token-"),
                "{} is left",
                secret.name_any()
            );
        }
        for (group, size) in self.simulator().placement_groups() {
            let is_ours = group.starts_with(&format!("karpenter-{CLUSTER_NAME}"));
            ensure!(size > 0 || !is_ours, "the placement group {group} is empty");
        }
        self.check_pods().await?;
        Ok(servers.len())
    }

    async fn check_pods(&self) -> Result<()> {
        for deployment in self.list::<Deployment>().await? {
            let (name, status) = (deployment.name_any(), deployment.status.unwrap_or_default());
            let wanted = deployment.spec.and_then(|spec| spec.replicas).unwrap_or(1);
            let ready = status.ready_replicas.unwrap_or(0);
            ensure!(ready == wanted, "{name} has {ready} of {wanted} pods");
        }
        for pod in self.list::<Pod>().await? {
            let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
            ensure!(phase == Some("Running"), "the pod {} is {phase:?}", pod.name_any());
            check_metadata(&pod)?;
        }
        Ok(())
    }
}

fn check_metadata(object: &impl Resource<DynamicType = ()>) -> Result<()> {
    let (kind, name) = (object.object_ref(&()).kind.unwrap_or_default(), object.name_any());
    ensure!(object.meta().deletion_timestamp.is_none(), "the {kind} {name} is being deleted");
    let note = object.annotations().keys().find(|key| PASSING.iter().any(|it| key.ends_with(it)));
    ensure!(note.is_none(), "the {kind} {name} has {note:?}");
    Ok(())
}

fn check_claim(claim: &NodeClaim) -> Result<()> {
    let (name, list) = (claim.name_any(), claim.status.clone().unwrap_or_default().conditions);
    ensure!(conditions::is_true(&list, "Ready"), "the claim {name} is not Ready");
    for type_ in ["DisruptionReason", "Drifted"] {
        ensure!(conditions::find(&list, type_).is_none(), "the claim {name} has {type_}");
    }
    check_metadata(claim)
}

fn check_node(node: &Node) -> Result<()> {
    let (name, spec) = (node.name_any(), node.spec.clone().unwrap_or_default());
    ensure!(is_ready(node) && spec.unschedulable != Some(true), "the Node {name} takes no pods");
    let taint = spec.taints.into_iter().flatten().find(|it| it.key.starts_with("karpenter."));
    ensure!(taint.is_none(), "the Node {name} has {taint:?}");
    check_metadata(node)
}
