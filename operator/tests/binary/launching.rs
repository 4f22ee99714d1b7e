use anyhow::{Result, ensure};
use hcloud_sim::{Effect, Fault, ForeignServer, Quotas, Stock};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, one_pod, only, pool};

fn on_create(effect: Effect) -> Fault {
    Fault::once("POST", "/servers", effect)
}

async fn until_ordered(cluster: &Cluster) -> Result<()> {
    cluster
        .until("the order has been sent", async || {
            ensure!(cluster.hetzner().faults().is_empty(), "not yet");
            Ok(())
        })
        .await
}

/// The one server that was ever created belongs to the one claim, and runs the pod.
async fn assert_one_server(cluster: &Cluster) -> Result<()> {
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    cluster.wait_a_while().await;
    let (claims, servers) = (cluster.list::<NodeClaim>().await?, cluster.hetzner().servers());
    assert_eq!((claims.len(), cluster.hetzner().stats().created), (1, 1));
    assert_eq!(claims[0].name_any(), servers[0].name);
    assert_eq!(
        claims[0].status.as_ref().unwrap().provider_id,
        Some(format!("hcloud://{}", servers[0].id))
    );
    Ok(())
}

#[tokio::test]
async fn killing_the_operator_right_after_a_create_leaves_one_server() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    cluster.hetzner().inject(on_create(Effect::DelayAfter { millis: 600_000 }));
    cluster.apply(&[&one_pod()]).await?;
    until_ordered(&cluster).await?;
    assert_eq!(cluster.list::<NodeClaim>().await?[0].status.as_ref().unwrap().provider_id, None);
    cluster.restart().await?;
    assert_one_server(&cluster).await
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_is_adopted_even_if_the_first_look_fails() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.hetzner().inject(on_create(Effect::LoseAnswer));
    cluster.hetzner().inject(Fault::once(
        "GET",
        "/servers",
        Effect::error(400, "json_error", "no"),
    ));
    cluster.apply(&[&one_pod()]).await?;
    assert_one_server(&cluster).await
}

#[tokio::test]
async fn a_server_that_appears_after_its_claim_was_deleted_is_not_leaked() -> Result<()> {
    let mut cluster = Cluster::with(SandboxConfig::default(), "order-settles=30s", &[]).await?;
    cluster.hetzner().inject(on_create(Effect::DelayBefore { millis: 12_000 }));
    // Without a group, whose deletion would make Hetzner refuse the late order.
    let class = class("placementGroupStrategy: none");
    cluster.apply(&[&class, &pool("default", "", ""), &deployment("web", 1, "1500m", "")]).await?;
    until_ordered(&cluster).await?;
    cluster.operator.kill();
    cluster.kubectl("delete deployments,nodeclaims --all --wait=false").await?;
    cluster.until_running(0).await?;
    cluster.restart().await?;
    cluster.until_nodes(0).await?;
    let stats = cluster.hetzner().stats();
    assert_eq!((stats.created, stats.deleted), (1, 1));
    Ok(())
}

#[tokio::test]
async fn a_server_whose_start_failed_is_deleted_and_ordered_again() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.hetzner().inject(on_create(Effect::fail_action("start_server", "unknown_error")));
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    let stats = cluster.hetzner().stats();
    assert_eq!((stats.created, stats.deleted), (2, 1));
    Ok(())
}

#[tokio::test]
async fn a_stock_out_falls_through_to_the_next_cheapest() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.hetzner().set_stock("cx23", "*", Stock::SoldOut)?;
    cluster.hetzner().set_stock("cx33", "fsn1", Stock::FailsLater)?;
    // The flag is only a hint.
    cluster.hetzner().set_available("cx33", "nbg1", false)?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    assert_eq!(cluster.servers(), ["cx33 nbg1"]);
    cluster
        .until_event("InsufficientCapacityError", "cx23 in fsn1, cx23 in nbg1, cx23 in hel1")
        .await
}

#[tokio::test]
async fn a_claim_over_quota_says_so_holds_up_no_other_and_times_out() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "launch=10s", &[]).await?;
    cluster.hetzner().set_quotas(Quotas { dedicated_cores: Some(0), ..Quotas::default() });
    let dedicated = deployment(
        "dedicated",
        1,
        "1",
        "nodeSelector: {karpenter.hetzner.cloud/cpu-type: dedicated}",
    );
    cluster.apply(&[&class(""), &pool("default", "", ""), &dedicated]).await?;
    cluster.until_condition("nodeclaims", "Launched", "Unknown ProjectQuotaExceeded").await?;

    cluster.apply(&[&deployment("web", 1, "500m", "")]).await?;
    cluster.kubectl("wait --for=condition=Available deployment/web --timeout=2m").await?;
    cluster.until_event("LaunchTimeout", "dedicated_core_limit").await?;
    assert_eq!(cluster.hetzner().stats().created, 1);
    Ok(())
}

#[tokio::test]
async fn a_server_is_ordered_as_its_class_says_and_no_secret_shows() -> Result<()> {
    let cluster = Cluster::start().await?;
    let user_data = "#cloud-config\njoin-token: s3cret-{{ not a template }}\n";
    let secret = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: join}}, stringData: {{data: {user_data:?}}}}}"
    );
    let class = class(
        "userDataSecretRef: {namespace: default, name: join, key: data}, enablePublicIPv4: false, firewallIDs: [1], \
         sshKeyIDs: [1], placementGroupStrategy: none, labels: {team: shop, karpenter.sh/cluster: other}",
    );
    let token = cluster.hetzner().token().to_owned();
    let quoting =
        format!("Limit of '3600' requests per hour for token '{}...' reached.", &token[..32]);
    cluster.hetzner().inject(on_create(Effect::error(429, "rate_limit_exceeded", &quoting)));
    cluster
        .apply(&[
            &secret,
            &class,
            &pool("arm.pool", "", &only("cax11")),
            &deployment("web", 1, "1", ""),
        ])
        .await?;
    cluster.until_running(1).await?;
    // The user data does not ask for the taint.
    cluster.until_event("UnregisteredTaintMissing", "karpenter.sh/unregistered").await?;

    let server = cluster.hetzner().servers().remove(0);
    assert_eq!(
        (&*server.user_data, server.image, server.public_ip, server.placement_group),
        (user_data, 3, None, None)
    );
    let uid = cluster.kubectl("get namespace kube-system -o jsonpath={.metadata.uid}").await?;
    let labels = [
        ("karpenter.hetzner.cloud/cluster-uid", &*uid),
        ("karpenter.sh/cluster", testkit::CLUSTER_NAME),
        ("karpenter.sh/managed-by", "karpenter"),
        ("karpenter.sh/nodeclaim", &server.name),
        ("karpenter.sh/nodepool", "arm.pool"),
        ("team", "shop"),
    ];
    assert_eq!(server.labels, labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into());

    let objects =
        cluster.kubectl("get events,nodeclaims,nodepools,hcloudnodeclasses -A -o yaml").await?;
    let visible = [cluster.operator.logs(), cluster.operator.metrics().await?, objects].concat();
    assert!(visible.contains("rate_limit_exceeded"));
    assert!(!visible.contains(&token[..16]) && !visible.contains("s3cret"));
    Ok(())
}

#[tokio::test]
async fn a_namesake_of_another_cluster_is_neither_adopted_nor_deleted() -> Result<()> {
    let cluster = Cluster::start().await?;
    let mut namesake = ForeignServer::named("mine");
    let labels = [
        ("karpenter.sh/managed-by", "karpenter"),
        ("karpenter.sh/cluster", testkit::CLUSTER_NAME),
        ("karpenter.sh/nodeclaim", "mine"),
        ("karpenter.hetzner.cloud/cluster-uid", "another"),
    ];
    namesake.labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    cluster.hetzner().add_server(namesake)?;
    let claim = |name, group| {
        format!(
            "{{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {{name: {name}}}, spec: {{requirements: [], \
             resources: {{requests: {{cpu: 3}}}}, nodeClassRef: {{group: {group}, kind: HCloudNodeClass, name: default}}}}}}"
        )
    };
    cluster
        .apply(&[
            &class(""),
            &claim("mine", "karpenter.hetzner.cloud"),
            &claim("theirs", "other.example"),
        ])
        .await?;
    cluster.until_condition("nodeclaim/mine", "Launched", "Unknown LaunchFailed").await?;
    cluster.kubectl("delete nodeclaim mine --timeout=2m").await?;
    assert_eq!(
        cluster.kubectl("get nodeclaim theirs -o jsonpath={.metadata.finalizers}{.status}").await?,
        ""
    );

    // A claim written by hand launches the cheapest server that holds its requests.
    cluster.apply(&[&claim("by-hand", "karpenter.hetzner.cloud")]).await?;
    cluster.until_condition("nodeclaim/by-hand", "Ready", "True Ready").await?;
    assert_eq!(cluster.servers(), ["cx23 fsn1", "cx33 fsn1"]);
    Ok(())
}

#[tokio::test]
async fn an_old_claim_keeps_its_running_server_through_an_outage_at_start_up() -> Result<()> {
    let mut cluster = Cluster::with(SandboxConfig::default(), "launch=1s", &[]).await?;
    cluster.hetzner().inject(on_create(Effect::DelayAfter { millis: 600_000 }));
    cluster.apply(&[&one_pod()]).await?;
    until_ordered(&cluster).await?;
    cluster.operator.kill();
    cluster.wait_a_while().await;
    let outage = Effect::error(403, "maintenance", "back soon");
    cluster.hetzner().inject(Fault::always("GET", "/servers", outage));
    cluster.restart().await?;
    cluster.until_condition("nodeclaims", "Launched", "Unknown LaunchFailed").await?;
    cluster.hetzner().clear_faults();
    assert_one_server(&cluster).await
}

#[tokio::test]
async fn a_type_that_keeps_failing_to_start_gives_way_to_one_other_and_no_more() -> Result<()> {
    let cluster = Cluster::start().await?;
    let failure = Effect::fail_action("start_server", "unknown_error");
    cluster.hetzner().inject(on_create(failure).times(4));
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    cluster.until_nodes(1).await?;
    assert_eq!(cluster.orders(), ["cx23 fsn1", "cx23 nbg1", "cx23 fsn1", "cx33 fsn1", "cx33 nbg1"]);
    Ok(())
}
