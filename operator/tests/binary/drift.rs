use anyhow::{Result, ensure};
use hcloud_sim::{Architecture, Image, Resource, ResourceKind, ServerInfo};
use karpenter_types::{NodeClaim, conditions};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, only, pool};

const DRIFTED: &str = r#"{..conditions[?(@.type=="Drifted")]"#;
const SECRET: &str = "userDataSecretRef: {namespace: default, name: join, key: data}";

/// Waits until the one claim is drifted as `expected` begins, or for none with an empty text.
async fn until_drift(cluster: &Cluster, expected: &str) -> Result<()> {
    let line = format!("get nodeclaims -o jsonpath={DRIFTED}.reason}}:{DRIFTED}.message}}");
    let check = async || {
        let seen = cluster.kubectl(&line).await?.replacen(':', " ", 1);
        ensure!(
            seen.starts_with(expected) && seen.trim().is_empty() == expected.is_empty(),
            "{seen}"
        );
        Ok(())
    };
    cluster.until(&format!("the drift is {expected:?}"), check).await
}

/// Takes `Drifted` off the one claim. The operator must not be running.
async fn forget_drift(cluster: &Cluster) -> Result<()> {
    let claim = cluster.list::<NodeClaim>().await?.remove(0);
    let mut list = claim.status.clone().unwrap_or_default().conditions;
    conditions::remove(&mut list, "Drifted");
    let patch = Patch::Merge(json!({"status": {"conditions": list}}));
    let claims = Api::<NodeClaim>::all(cluster.sandbox.client());
    claims.patch_status(&claim.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}

fn secret(token: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: join}}, stringData: {{data: {token}}}}}"
    )
}

#[tokio::test]
async fn each_kind_of_drift_names_its_field_and_ends_when_the_change_is_undone() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "server-list=500ms", &[]).await?;
    let hetzner = cluster.hetzner();
    hetzner.set_resource(Resource::new(
        ResourceKind::Network(vec!["10.1.0.0/16".parse()?]),
        2,
        "other",
    ));
    hetzner.add_image(Image::ubuntu("22.04", Architecture::X86));
    let (plain_class, plain_pool) = (class(""), pool("default", "", ""));
    cluster.apply(&[&plain_class, &plain_pool, &deployment("web", 1, "1500m", "")]).await?;
    cluster.until_nodes(1).await?;

    for (edit, expected) in [
        (pool("default", "", "expireAfter: 24h"), "NodePoolDrifted spec.template.spec.expireAfter"),
        (
            pool("default", "", &only("cx33")),
            "RequirementsDrifted spec.template.spec.requirements: it asks for node.",
        ),
        (
            plain_class.replace("ubuntu", "ubuntu, version: '22.04'"),
            "ImageDrift spec.imageSelector: it finds",
        ),
        (plain_class.replace("ubuntu", "debian"), "ImageDrift spec.imageSelector.family"),
        (plain_class.replace("register-", "other-"), "NodeClassDrift spec.userData"),
        (class("sshKeyIDs: [1]"), "NodeClassDrift spec.sshKeyIDs"),
        (plain_class.replace("networkID: 1", "networkID: 2"), "NetworkDrift spec.networkID"),
        (class("firewallIDs: [1]"), "FirewallDrift spec.firewallIDs"),
        (plain_class.replace("fsn1, ", ""), "LocationDrift spec.locations"),
        (class("labels: {team: shop}"), "LabelsDrift spec.labels: the server lacks team=shop"),
    ] {
        cluster.apply(&[&edit]).await?;
        until_drift(&cluster, expected).await?;
        cluster.apply(&[&plain_class, &plain_pool]).await?;
        until_drift(&cluster, "").await?;
    }
    let resize = |server: &mut ServerInfo| server.server_type.name = "cx33".into();
    hetzner.change_server(hetzner.servers()[0].id, resize)?;
    until_drift(&cluster, "ServerTypeDrift node.kubernetes.io/instance-type").await?;
    let counted = r#"karpenter_hetzner_drift_detected_total{reason="ServerTypeDrift"}"#;
    assert!(cluster.operator.metrics().await?.contains(counted));
    assert_eq!(hetzner.stats().created, 1);
    Ok(())
}

#[tokio::test]
async fn what_a_new_launch_would_not_change_drifts_nothing() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.create_time = std::time::Duration::from_secs(3);
    let cluster = Cluster::with(config, "server-list=200ms,class-recheck=500ms", &[]).await?;
    let private = format!("{SECRET}, enablePublicIPv4: false, enablePublicIPv6: false");
    let first = class(&format!("{private}, sshKeyIDs: [1]"));
    cluster
        .apply(&[
            &secret("first"),
            &first,
            &pool("default", "", &only("cx23")),
            &deployment("web", 1, "1", ""),
        ])
        .await?;
    cluster.until_nodes(1).await?;

    cluster.hetzner().add_image(Image::ubuntu("26.04", Architecture::X86));
    let second = class(&format!(
        "{private}, sshKeySelectors: [{{name: default}}], firewallIDs: [1], placementGroupStrategy: none, \
         kubelet: {{maxPods: 50}}, labels: {{karpenter.sh/cluster: other}}"
    ));
    let second = second
        .replace("register-", "ignored-")
        .replace("networkID: 1", "networkSelector: {name: default}");
    let wider = pool(
        "default",
        "weight: 5, limits: {cpu: 99}",
        &format!("{}, expireAfter: 43200m", only("cx23, cx33")),
    );
    cluster.apply(&[&secret("rotated"), &second, &wider]).await?;
    cluster
        .until_shown("get hcloudnodeclass default -o jsonpath={.status.selectedNetworkID}", "1")
        .await?;
    cluster.wait_a_while().await;
    assert!(!cluster.operator.logs().contains("drifted"), "{}", cluster.operator.log_tail());

    // The claim is being looked at.
    cluster
        .apply(&[
            &second.replace("name: join", "name: other"),
            &secret("x").replace("join", "other"),
        ])
        .await?;
    until_drift(&cluster, "NodeClassDrift spec.userDataSecretRef").await
}

#[tokio::test]
async fn a_claim_with_karpenters_hashes_drifts_only_by_what_it_lagged_or_by_a_later_change()
-> Result<()> {
    let mut cluster = Cluster::with(SandboxConfig::default(), "class-recheck=500ms", &[]).await?;
    let class = class("").replace("ubuntu", "talos, version: v1.11");
    let linux = "requirements: [{key: kubernetes.io/os, operator: In, values: [linux]}]";
    cluster
        .apply(&[&class, &pool("default", "", linux), &deployment("web", 1, "1500m", "")])
        .await?;
    cluster.until_nodes(1).await?;

    for (claim_hash, expected) in [("2", "NodePoolDrifted spec.template:"), ("1", "")] {
        cluster.operator.kill();
        let version =
            "--overwrite karpenter.sh/nodepool-hash-version=v3 karpenter.sh/nodepool-hash";
        cluster.kubectl(&format!("annotate nodepool default {version}=1")).await?;
        let no_class_hash = "karpenter.hetzner.cloud/nodeclass-hash- karpenter.hetzner.cloud/nodeclass-hash-version-";
        cluster
            .kubectl(&format!("annotate nodeclaims --all {version}={claim_hash} {no_class_hash}"))
            .await?;
        cluster.kubectl("label nodeclaims --all kubernetes.io/os-").await?;
        forget_drift(&cluster).await?;
        // The Go provider's status, and a snapshot that it has not seen.
        let stale = r#"{"status":{"resolvedImages":[{"architecture":"x86","imageID":2}]}}"#;
        cluster
            .kubectl(&format!(
                "patch hcloudnodeclass default --subresource=status --type=merge -p {stale}"
            ))
            .await?;
        cluster.hetzner().add_image(Image::talos("v1.11.6", Architecture::X86));
        cluster.restart().await?;

        cluster.until_shown("get nodeclaims -o jsonpath={..annotations}", "image.x86").await?;
        cluster.until_shown("get nodeclaims -o jsonpath={..labels}", "kubernetes.io/os").await?;
        cluster.wait_a_while().await;
        until_drift(&cluster, expected).await?;
        assert_eq!(cluster.operator.logs().contains("drifted"), !expected.is_empty());
    }
    cluster.hetzner().add_image(Image::talos("v1.11.7", Architecture::X86));
    until_drift(&cluster, "ImageDrift").await
}
