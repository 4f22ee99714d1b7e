//! Which servers are ours, and what happens to those that have no claim.

use std::time::Duration;

use anyhow::Result;
use hcloud_sim::{ForeignServer, ServerInfo};
use serde_json::Value;
use testkit::{Boot, Method, SandboxConfig};

use crate::cluster::{Cluster, class, daemon_set, deployment, one_pod, pool};

const UID: &str = "karpenter.hetzner.cloud/cluster-uid";
const QUICK: &str = "server-list=500ms,orphan-grace=2s";

fn labelled(name: &str, uid: Option<&str>) -> ForeignServer {
    let labels = [
        ("karpenter.sh/managed-by", "karpenter"),
        ("karpenter.sh/cluster", testkit::CLUSTER_NAME),
        ("karpenter.sh/nodeclaim", name),
    ];
    let labels = labels.into_iter().chain(uid.map(|uid| (UID, uid)));
    ForeignServer {
        labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        age: Duration::from_hours(5),
        ..ForeignServer::named(name)
    }
}

async fn our_uid(cluster: &Cluster) -> Result<String> {
    cluster.kubectl("get namespace kube-system -o jsonpath={.metadata.uid}").await
}

fn names(cluster: &Cluster) -> Vec<String> {
    cluster.hetzner().servers().into_iter().map(|server| server.name).collect()
}

#[tokio::test]
async fn only_an_unused_server_with_our_uid_is_collected_and_the_others_are_reported() -> Result<()>
{
    let mut config = SandboxConfig::default();
    config.nodes.foreign_servers_join = true;
    let mut cluster = Cluster::with(config, "", &[]).await?;
    let uid = our_uid(&cluster).await?;
    let mut ids = Vec::new();
    for (name, uid) in [
        ("no-uid", None),
        ("other-uid", Some("another")),
        ("protected", Some(&*uid)),
        ("busy", Some(&uid)),
        ("idle", Some(&uid)),
    ] {
        ids.push(cluster.hetzner().add_server(labelled(name, uid))?);
    }
    cluster.hetzner().add_server(ForeignServer::named("unlabelled"))?;
    cluster.hetzner().set_protected(ids[2], true)?;
    let web = deployment("web", 1, "1", "nodeSelector: {kubernetes.io/hostname: busy}");
    cluster.apply(&[&web, &daemon_set("agent", "10m", "")]).await?;
    cluster.until_running(1).await?;
    // A claim that happens to have the name of another cluster's server.
    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::NeverRegisters);
    cluster.hetzner().add_server(labelled("twin", None))?;
    cluster.apply(&[&class(""), &crate::cluster::claim("twin", "requirements: []")]).await?;
    cluster.until_condition("nodeclaim/twin", "Launched", "Unknown LaunchFailed").await?;
    cluster.kubectl("delete nodeclaim twin --timeout=2m").await?;

    cluster.retime(&format!("{QUICK},orphan-window=3s")).await?;
    cluster.until_event("OrphanDeleted", "idle").await?;
    for (name, why) in
        [(0, "another cluster"), (1, "another cluster"), (2, "delete protection"), (3, "runs pods")]
    {
        let server =
            format!("hcloud://{}) has no NodeClaim and is billed, but is not deleted", ids[name]);
        cluster.until_event("UnclaimedMachine", &server).await?;
        cluster.until_event("UnclaimedMachine", why).await?;
    }
    cluster.wait_a_while().await;
    assert_eq!(names(&cluster), ["no-uid", "other-uid", "protected", "busy", "unlabelled", "twin"]);
    // Nothing of theirs was written to, and no Node is left closed.
    assert!(cluster.hetzner().exchanges().iter().all(|call| call.method != "PUT"));
    let is_open = async || {
        let taints = cluster.kubectl("get nodes -o jsonpath={..taints}").await?;
        anyhow::ensure!(!taints.contains("disrupted"), "{taints}");
        Ok(())
    };
    cluster.until("every Node is open", is_open).await?;
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn orphans_go_three_in_a_window_at_most_and_none_during_their_grace() -> Result<()> {
    let mut cluster =
        Cluster::with(SandboxConfig::default(), "server-list=500ms,orphan-window=1s", &[]).await?;
    let uid = our_uid(&cluster).await?;
    for index in 0..20 {
        cluster.hetzner().add_server(labelled(&format!("orphan-{index}"), Some(&uid)))?;
    }
    cluster.wait_a_while().await;
    assert_eq!(names(&cluster).len(), 20);

    let started = std::time::Instant::now();
    cluster.retime(&format!("{QUICK},orphan-window=6s")).await?;
    cluster.until_equal(|| cluster.hetzner().stats().deleted.min(4), 4).await?;
    assert!(started.elapsed() > Duration::from_secs(6 + 2));
    Ok(())
}

#[tokio::test]
async fn after_our_uid_has_changed_a_claims_server_is_stamped_and_deleted_all_the_same()
-> Result<()> {
    let mut cluster = Cluster::with(SandboxConfig::default(), QUICK, &[]).await?;
    cluster
        .apply(&[&class(""), &pool("default", "", ""), &crate::cluster::loners("web", 3)])
        .await?;
    cluster.until_running(3).await?;
    cluster.until_nodes(3).await?;

    // To the servers, a cluster that was restored from a backup looks like this.
    cluster.operator.kill();
    let servers = cluster.hetzner().servers();
    for server in &servers {
        let restore = |it: &mut ServerInfo| drop(it.labels.insert(UID.into(), "before".into()));
        cluster.hetzner().change_server(server.id, restore)?;
    }
    let [deleted, kept, bare] = [0, 1, 2].map(|index| servers[index].name.as_str());
    cluster.kubectl(&format!("delete nodeclaim {deleted} --wait=false")).await?;
    let no_status = r#"--subresource=status --type=merge -p {"status":null}"#;
    cluster.kubectl(&format!("patch nodeclaim {bare} {no_status}")).await?;
    cluster.restart().await?;

    cluster.until_equal(|| cluster.hetzner().stats().deleted, 1).await?;
    cluster.until_nodes(3).await?;
    assert_eq!(names(&cluster)[..2], [kept, bare]);
    let uids =
        || cluster.hetzner().servers().iter().map(|it| it.labels[UID].clone()).collect::<Vec<_>>();
    cluster.until_equal(uids, vec![our_uid(&cluster).await?; 3]).await?;
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn the_claim_of_a_server_that_vanished_is_cleared_but_not_for_a_failed_listing() -> Result<()>
{
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    let cluster = Cluster::with(config, QUICK, &[]).await?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_condition("nodeclaims", "Launched", "True Launched").await?;
    let outage = hcloud_sim::Effect::Bodiless { status: 404, after_effect: false };
    cluster.hetzner().inject(hcloud_sim::Fault::always("GET", "*", outage));
    cluster.wait_a_while().await;
    assert_eq!(cluster.hetzner().stats().created, 1);
    cluster.hetzner().clear_faults();

    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::Succeeds);
    let path = format!("/servers/{}", cluster.hetzner().servers()[0].id);
    cluster.sandbox.hcloud(Method::DELETE, &path, Value::Null).await?;
    cluster.until_event("InstanceNotFound", "someone else").await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await
}

#[tokio::test]
async fn nodes_that_are_not_ours_count_as_room_and_are_left_alone() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), QUICK, &[]).await?;
    let robot = "{apiVersion: v1, kind: Node, metadata: {name: robot}, spec: {providerID: 'hrobot://7'}, \
        status: {allocatable: {cpu: 8, memory: 32Gi, pods: 110}, conditions: [{type: Ready, status: 'True'}]}}";
    cluster.sandbox.configure_nodes(|nodes| nodes.foreign_servers_join = true);
    cluster.hetzner().add_server(ForeignServer::named("control-plane"))?;
    cluster.apply(&[robot, &class(""), &pool("default", "", "")]).await?;
    cluster.until_condition("node/control-plane", "Ready", "True KubeletReady").await?;
    cluster.wait_a_while().await;

    // No scheduler takes these, so only the planner can find that the two nodes hold them.
    let waiting = |name, cpu| {
        format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {{schedulerName: none, containers: [{{name: main, image: pause, resources: {{requests: {{cpu: {cpu}}}}}}}]}}}}"
        )
    };
    cluster.apply(&[&waiting("large", "7"), &waiting("small", "1500m")]).await?;
    let refused = r#"{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}"#;
    cluster.kubectl(&format!("patch pod large small --subresource=status -p {refused}")).await?;
    cluster.until_event("Nominated", "node/robot").await?;
    cluster.until_event("Nominated", "node/control-plane").await?;
    cluster.kubectl("delete pod large small").await?;
    cluster.wait_a_while().await;

    assert_eq!((cluster.orders().len(), names(&cluster)), (0, vec!["control-plane".to_owned()]));
    let nodes =
        cluster.kubectl("get nodes robot control-plane -o json --show-managed-fields").await?;
    assert!(!nodes.contains("karpenter"), "{nodes}");
    Ok(())
}

#[tokio::test]
async fn a_second_server_with_the_labels_of_a_launched_claim_is_an_orphan() -> Result<()> {
    let timings = format!("{QUICK},orphan-window=1s");
    let cluster = Cluster::with(SandboxConfig::default(), &timings, &[]).await?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_nodes(1).await?;
    let real = cluster.hetzner().servers().remove(0);
    cluster
        .hetzner()
        .add_server(ForeignServer { labels: real.labels, ..ForeignServer::named("twin") })?;
    cluster.until_equal(|| names(&cluster), [real.name]).await
}
