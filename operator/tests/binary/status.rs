use anyhow::{Result, ensure};
use hcloud_sim::{Effect, Fault};
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, pool};

const CLASS: &str = "hcloudnodeclass/default";
const POOL: &str = "nodepool/default";

#[tokio::test]
async fn each_fault_of_a_class_or_pool_is_named_and_nothing_is_bought() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(&[&pool("default", "", ""), &deployment("web", 1, "1", "")]).await?;
    cluster.until_condition(POOL, "NodeClassReady", "False NodeClassNotFound").await?;

    let secret = |name| {
        class(&format!("userDataSecretRef: {{namespace: default, name: '{name}', key: data}}"))
    };
    cluster.kubectl("create secret generic empty").await?;
    for (broken, type_, reason) in [
        (class("").replace("networkID: 1", "networkID: 9"), "NetworkReady", "NetworkNotFound"),
        (class("").replace("hel1", "hel9"), "LocationsReady", "LocationNotFound"),
        (class("").replace("hel1", "ash"), "LocationsReady", "NetworkZoneNotCovered"),
        (
            class("").replace("ubuntu", "talos, version: v1.1"),
            "ImagesReady",
            "ImageResolutionFailed",
        ),
        (class("firewallIDs: [1, 9]"), "ResourcesReady", "FirewallNotFound"),
        (class("sshKeyIDs: [-1]"), "ResourcesReady", "SSHKeyNotFound"),
        (class("labels: {'a,b': c}"), "ResourcesReady", "InvalidLabel"),
        (secret("../x"), "UserDataReady", "UserDataSecretNotFound"),
        (secret("empty"), "UserDataReady", "UserDataKeyMissing"),
        (secret("absent"), "UserDataReady", "UserDataSecretNotFound"),
    ] {
        cluster.apply(&[&broken]).await?;
        cluster.until_condition(CLASS, type_, &format!("False {reason}")).await?;
        cluster.until_event(reason, "spec.").await?;
    }
    cluster.until_condition(POOL, "Ready", "False UnhealthyDependents").await?;
    cluster.until_event("FailedScheduling", "the Secret default/absent does not exist").await?;

    let twice =
        "taints: [{key: a, effect: NoSchedule}], startupTaints: [{key: a, effect: NoSchedule}]";
    cluster.apply(&[&pool("default", "", twice), &class("")]).await?;
    cluster.until_condition(POOL, "ValidationSucceeded", "False NodePoolValidationFailed").await?;
    cluster.until_event("FailedScheduling", "startupTaints[0]").await?;
    assert_eq!(cluster.hetzner().stats().created, 0);

    cluster.apply(&[&pool("default", "", "")]).await?;
    cluster.until_condition(POOL, "Ready", "True Ready").await?;
    cluster.until_running(1).await
}

#[tokio::test]
async fn an_outage_of_hetzner_leaves_a_ready_class_ready() -> Result<()> {
    let mut cluster = Cluster::with(SandboxConfig::default(), "class-recheck=500ms", &[]).await?;
    cluster.apply(&[&class("")]).await?;
    cluster.until_condition(CLASS, "Ready", "True Ready").await?;
    let before = cluster.kubectl("get hcloudnodeclass default -o jsonpath={.status}").await?;

    cluster.hetzner().inject(Fault::always(
        "GET",
        "*",
        Effect::error(403, "maintenance", "back soon"),
    ));
    cluster
        .until("a check has failed", async || {
            ensure!(cluster.operator.logs().contains("back soon"), "not yet");
            Ok(())
        })
        .await?;
    assert_eq!(cluster.kubectl("get hcloudnodeclass default -o jsonpath={.status}").await?, before);

    // Nor one whose status is from the Go provider 2.x, which has no LocationsReady.
    cluster.operator.kill();
    let older = r#"[{"op":"test","path":"/status/conditions/1/type","value":"LocationsReady"},{"op":"remove","path":"/status/conditions/1"}]"#;
    cluster.kubectl(&format!("patch {CLASS} --subresource=status --type=json -p {older}")).await?;
    cluster.restart().await?;
    cluster.until_condition(CLASS, "LocationsReady", "True LocationsReady").await?;
    cluster.until_condition(CLASS, "Ready", "True Ready").await?;

    // What held for the old spec says nothing about a new one.
    cluster.apply(&[&class("sshKeyIDs: [1]")]).await?;
    cluster.until_condition(CLASS, "ResourcesReady", "Unknown SSHKeyCheckFailed").await?;
    cluster.hetzner().clear_faults();
    cluster.until_condition(CLASS, "Ready", "True Ready").await
}
