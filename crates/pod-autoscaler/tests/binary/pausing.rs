//! Pauses, and the whole way from an autoscaler to a server.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use testkit::{ControlPlane, Operator};

use crate::install::{BINARY, EXAMPLE, Install, WEB, autoscaler};

const PAUSED: &str = "v1.custompodautoscaler.com/paused-replicas";
const QUEUES: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: queues.example.com}, spec: {\
    group: example.com, scope: Namespaced, names: {kind: Queue, plural: queues}, versions: [{name: v1, served: true, storage: true, \
    subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}, \
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";

#[tokio::test]
async fn an_autoscaler_gets_servers_and_a_pause_gives_them_back() -> Result<()> {
    let install = Install::new("cluster", "scaling").await?;
    let karpenter = Path::new(BINARY).with_file_name("karpenter-hetzner");
    let timings = "replan=1s,empty-grace=1s,min-drain=100ms,poll=200ms,delete-poll=200ms,action-poll=200ms,disruption=500ms";
    let karpenter = Operator::command(karpenter).env("TIMINGS", timings).start(&install.sandbox);
    let _karpenter =
        karpenter.context("this test needs the whole workspace built: run `cargo xtask test`")?;
    let class = "{apiVersion: karpenter.hetzner.cloud/v1, kind: HCloudNodeClass, metadata: {name: default}, spec: {\
        locations: [fsn1], networkID: 1, imageSelector: {family: ubuntu}, userData: karpenter.sh/unregistered}}";
    let pool = "{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {disruption: {consolidateAfter: 0s, budgets: [{nodes: '100%'}]}, \
        template: {spec: {nodeClassRef: {group: karpenter.hetzner.cloud, kind: HCloudNodeClass, name: default}, \
        requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [cx23]}]}}}}";
    install.sandbox.apply(&[WEB, EXAMPLE].join("\n---\n")).await?;
    install.until_reason("queue-scaler", "Running", "").await?;
    install.until_equal("deployment web", ".status.readyReplicas", "1").await?;
    install.sandbox.apply(&[class, pool].join("\n---\n")).await?;
    let until_servers = async |count| {
        let check = async || {
            let bought =
                install.sandbox.simulator().servers().iter().filter(|it| !it.foreign).count();
            ensure!(bought == count, "{bought}");
            Ok(())
        };
        install.until("the servers follow", check).await
    };

    let kubeconfig = install
        .sandbox
        .control_plane()
        .service_account_kubeconfig("default", "queue-scaler")
        .await?;
    let deployments =
        Api::<Deployment>::default_namespaced(ControlPlane::client_from(&kubeconfig).await?);
    deployments
        .patch_scale(
            "web",
            &PatchParams::default(),
            &Patch::Merge(json!({"spec": {"replicas": 4}})),
        )
        .await?;
    install.until_equal("deployment web", ".status.readyReplicas", "4").await?;
    until_servers(3).await?;

    install.kubectl(&format!("annotate cpa queue-scaler {PAUSED}=one")).await?;
    install.until_reason("queue-scaler", "InvalidPause", "whole number").await?;
    assert_eq!(install.get("pod queue-scaler", ".status.phase").await?, "Running");

    // Defect 1: the resource stays, and can be resumed.
    install.kubectl(&format!("annotate cpa queue-scaler {PAUSED}=1 --overwrite")).await?;
    install.until_reason("queue-scaler", "Paused", "1 replicas").await?;
    assert!(install.kubectl("get pod queue-scaler").await.is_err());
    until_servers(0).await?;
    install.until_equal("deployment web", ".status.readyReplicas", "1").await?;
    install.kubectl(&format!("annotate cpa queue-scaler {PAUSED}-")).await?;
    install.until_reason("queue-scaler", "Running", "").await?;

    any_kind_is_paused_once_it_exists_and_the_account_may_scale_it(&install).await?;
    assert_eq!(install.forbidden()?, [""; 0]);
    Ok(())
}

/// Defect 2, and the retry of defect 1.
async fn any_kind_is_paused_once_it_exists_and_the_account_may_scale_it(
    install: &Install,
) -> Result<()> {
    let target = "{apiVersion: example.com/v1, kind: Queue, name: jobs}";
    let custom = autoscaler("custom", &[])
        .replace("{apiVersion: apps/v1, kind: Deployment, name: web}", target);
    install
        .sandbox
        .apply(&custom.replace(
            "{name: custom}",
            &format!("{{name: custom, annotations: {{{PAUSED}: '0'}}}}"),
        ))
        .await?;
    install.until_reason("custom", "InvalidTarget", "no such kind").await?;
    install.sandbox.apply(QUEUES).await?;
    install.until_reason("custom", "TargetForbidden", "queues/scale").await?;
    let script =
        "set -e; kubectl create role queues --verb=update --resource=queues.example.com/scale
        kubectl create rolebinding queues --role=queues --serviceaccount=default:custom";
    install.sandbox.control_plane().bash(script).await?;
    install.until_reason("custom", "Refused", "not found").await?;
    install
        .sandbox
        .apply("{apiVersion: example.com/v1, kind: Queue, metadata: {name: jobs}, spec: {size: 5}}")
        .await?;
    install.until_reason("custom", "Paused", "").await?;
    assert_eq!(install.get("queue jobs", ".spec.size").await?, "0");
    Ok(())
}
