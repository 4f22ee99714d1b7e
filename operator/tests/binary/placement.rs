use anyhow::Result;
use hcloud_sim::{Effect, Fault, ForeignServer};
use serde_json::{Value, json};
use testkit::Method;

use crate::cluster::{Cluster, class, loners, one_pod, pool};

async fn add_group(cluster: &Cluster, name: &str, labels: Value) -> Result<Value> {
    let body = json!({"name": name, "type": "spread", "labels": labels});
    Ok(cluster.sandbox.hcloud(Method::POST, "/placement_groups", body).await?["placement_group"]["id"].take())
}

fn groups(cluster: &Cluster) -> Vec<String> {
    let groups = cluster.hetzner().placement_groups().into_iter();
    groups.map(|(name, servers)| format!("{name} {servers}")).collect()
}

fn labels_of_cluster(uid: Option<&str>) -> Value {
    let mut labels = json!({"karpenter.sh/managed-by": "karpenter", "karpenter.sh/cluster": testkit::CLUSTER_NAME});
    if let Some(uid) = uid {
        labels["karpenter.hetzner.cloud/cluster-uid"] = uid.into();
    }
    labels
}

#[tokio::test]
async fn twenty_five_servers_fill_three_groups_of_which_only_ours_are_deleted() -> Result<()> {
    let cluster = Cluster::start().await?;
    // One as the Go provider 2.x leaves it, and one of another cluster with our name.
    add_group(&cluster, "karpenter-sandbox-default", json!({})).await?;
    add_group(&cluster, "karpenter-sandbox-default-1", labels_of_cluster(Some("another"))).await?;
    let unhurried =
        pool("default", "disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}", "");
    cluster.apply(&[&class(""), &unhurried, &loners("web", 25)]).await?;
    cluster.until_running(25).await?;
    let name = |suffix| format!("karpenter-sandbox-default{suffix}");
    assert_eq!(groups(&cluster), [" 10", "-1 0", "-2 10", "-3 5"].map(name));
    assert_eq!(cluster.orders().len(), 25);

    cluster.kubectl("delete deployment web").await?;
    cluster.until_nodes(0).await?;
    cluster.until_equal(|| groups(&cluster), [" 0", "-1 0"].map(name)).await?;
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn a_server_goes_without_a_group_when_two_have_no_host_or_the_project_has_fifty() -> Result<()>
{
    let mut cluster = Cluster::start().await?;
    let no_host = Effect::error(422, "placement_error", "error during placement");
    cluster.hetzner().inject(Fault::once("POST", "/servers", no_host));
    let later = Effect::fail_action("create_server", "placement_error");
    cluster.hetzner().inject(Fault::once("POST", "/servers", later));
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    cluster.until_event("NoPlacementGroup", "two groups had no host").await?;
    assert_eq!(cluster.orders(), ["cx23 fsn1"; 3]);
    cluster.until_equal(|| groups(&cluster), [""; 0]).await?;

    for index in 0..50 {
        add_group(&cluster, &format!("theirs-{index}"), json!({})).await?;
    }
    cluster.restart().await?;
    cluster.kubectl("scale deployment web --replicas=2").await?;
    cluster.until_running(2).await?;
    cluster.until_event("NoPlacementGroup", "50 groups").await?;
    assert!(cluster.hetzner().servers().iter().all(|server| server.placement_group.is_none()));
    Ok(())
}

#[tokio::test]
async fn the_groups_that_a_class_names_are_never_bypassed_or_deleted() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    cluster.operator.kill();
    let id = add_group(&cluster, "named", labels_of_cluster(None)).await?;
    add_group(&cluster, "left-over", labels_of_cluster(None)).await?;
    cluster.apply(&[&class(&format!("placementGroupIDs: [{id}]"))]).await?;
    cluster.restart().await?;
    cluster.until_equal(|| groups(&cluster), ["named 0"]).await?;

    let no_host = Effect::error(422, "placement_error", "error during placement");
    cluster.hetzner().inject(Fault::once("POST", "/servers", no_host));
    cluster.apply(&[&pool("default", "", ""), &loners("web", 11)]).await?;
    cluster.until_nodes(10).await?;
    cluster.until_event("FailedScheduling", "hold only 10 servers").await?;
    cluster.apply(&[&crate::cluster::claim("more", "requirements: []")]).await?;
    cluster.until_condition("nodeclaim/more", "Launched", "Unknown PlacementGroupsFull").await?;
    assert_eq!((groups(&cluster), cluster.servers().len()), (vec!["named 10".to_owned()], 10));
    Ok(())
}

#[tokio::test]
async fn pods_that_a_named_group_has_no_seat_for_go_to_another_pool() -> Result<()> {
    let cluster = Cluster::start().await?;
    let id = add_group(&cluster, "shared", json!({})).await?;
    for index in 0..8 {
        let server =
            cluster.hetzner().add_server(ForeignServer::named(&format!("theirs-{index}")))?;
        cluster.hetzner().change_server(server, |it| it.placement_group = id.as_u64())?;
    }
    let grouped = |text: String| text.replace("name: default", "name: grouped");
    let named = grouped(class(&format!("placementGroupIDs: [{id}]")));
    cluster
        .apply(&[
            &named,
            &grouped(pool("default", "weight: 9", "")),
            &class(""),
            &pool("default", "", ""),
        ])
        .await?;
    cluster.kubectl("wait --for=condition=Ready nodepools --all").await?;
    cluster.apply(&[&loners("web", 6)]).await?;
    cluster.until_running(6).await?;
    assert_eq!(groups(&cluster), ["shared 10", "karpenter-sandbox-default 4"]);
    Ok(())
}
