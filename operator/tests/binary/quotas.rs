//! The limits of the account and of the network, and pools that cannot launch.

use anyhow::Result;
use hcloud_sim::{ForeignServer, Image, Quotas, Resource, ResourceKind};
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, loners, only, pool};

fn types(cluster: &Cluster) -> Vec<String> {
    let ours = cluster.hetzner().servers().into_iter().filter(|server| !server.foreign);
    ours.map(|server| server.server_type.name).collect()
}

#[tokio::test]
async fn a_quota_is_named_caps_later_plans_and_is_tried_again() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "launch=15s", &[]).await?;
    cluster.hetzner().set_quotas(Quotas { servers: Some(2), ..Quotas::default() });
    let at_once = "disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}";
    cluster
        .apply(&[&class(""), &pool("default", at_once, &only("cx23, ccx33")), &loners("web", 30)])
        .await?;
    cluster.until_shown("get nodeclaims -o jsonpath={..reason}", "ProjectQuotaExceeded").await?;
    cluster.until_event("FailedScheduling", "refused to go beyond 2 servers").await?;
    // The two, one burst, and the tries of 15 s with pauses of 1, 2, 4 and 8 s.
    assert!(cluster.orders().len() <= 2 + 10 + 6, "{:?}", cluster.orders());

    // Four cx23 would be far cheaper.
    cluster.kubectl("delete deployment web").await?;
    cluster.until_nodes(0).await?;
    cluster.kubectl("delete nodepool default").await?;
    cluster.apply(&[&deployment("api", 4, "1500m", "")]).await?;
    cluster.until_pending(4).await?;
    cluster.apply(&[&pool("default", at_once, &only("cx23, ccx33"))]).await?;
    cluster.until_running(4).await?;
    assert_eq!(types(&cluster), ["ccx33"]);

    cluster.hetzner().set_quotas(Quotas::default());
    cluster.apply(&[&loners("web", 4)]).await?;
    cluster.until_running(8).await?;
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn pods_that_are_refused_dedicated_cores_get_a_smaller_or_a_shared_server() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), "refused=1m", &[]).await?;
    cluster.hetzner().set_quotas(Quotas { dedicated_cores: Some(2), ..Quotas::default() });
    let dedicated = pool("dedicated", "weight: 9", &only("ccx13, ccx23"));
    cluster.apply(&[&deployment("big", 1, "3", ""), &deployment("small", 1, "1500m", "")]).await?;
    cluster.until_pending(2).await?;
    cluster.apply(&[&dedicated, &pool("shared", "", &only("cx33")), &class("")]).await?;
    cluster.until_running(2).await?;
    let mut types = types(&cluster);
    types.sort();
    assert!(types == ["ccx13", "cx33"], "{types:?}");
    Ok(())
}

#[tokio::test]
async fn the_servers_of_others_count_against_the_network_but_a_class_without_one_is_free()
-> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.network_server_limit = 4;
    let cluster = Cluster::with(config, "", &[]).await?;
    for name in ["a", "b", "c"] {
        cluster.hetzner().add_server(ForeignServer::named(name))?;
    }
    cluster.apply(&[&deployment("web", 3, "1500m", "")]).await?;
    cluster.until_pending(3).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cx23, ccx33"))]).await?;
    cluster.until_running(3).await?;
    assert_eq!((types(&cluster), cluster.orders().len()), (vec!["ccx33".to_owned()], 1));

    cluster.apply(&[&loners("lone", 3)]).await?;
    cluster.until_event("FailedScheduling", "limit of 4 servers, 3 of which").await?;
    let public =
        |text: String| text.replace("name: default", "name: public").replace("networkID: 1, ", "");
    cluster.apply(&[&public(class("")), &public(pool("default", "", ""))]).await?;
    cluster.until_running(6).await?;
    assert_eq!(cluster.hetzner().servers().iter().filter(|it| it.network.is_none()).count(), 2);
    Ok(())
}

#[tokio::test]
async fn a_pool_whose_creates_always_fail_delays_no_other_even_with_the_network_to_itself()
-> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.network_server_limit = 8;
    // Long pauses, so that anything which waited for the broken pool would time the test out.
    let cluster = Cluster::with(config, "refused=10m", &[]).await?;
    let image = cluster.hetzner().add_image(Image::talos("v2.0", hcloud_sim::Architecture::X86));
    let broken = |text: String| text.replace("name: default", "name: broken");
    let pinned =
        broken(class("")).replace("family: ubuntu", &format!("family: talos, ids: [{image}]"));
    cluster
        .apply(&[&pinned, &broken(pool("default", "", "")), &class(""), &pool("default", "", "")])
        .await?;
    cluster.until_condition("nodepool/broken", "Ready", "True Ready").await?;

    // The class stays ready, and each of its orders is refused.
    cluster.hetzner().remove_image(image);
    let outage = hcloud_sim::Effect::error(400, "json_error", "no");
    cluster.hetzner().inject(hcloud_sim::Fault::always("GET", "/images/*", outage));
    let on = |pool, text: String| {
        text.replace(
            "containers:",
            &format!("nodeSelector: {{karpenter.sh/nodepool: {pool}}}, containers:"),
        )
    };
    cluster.apply(&[&on("broken", loners("stuck", 8))]).await?;
    let failed = ["Unknown", "LaunchFailed"].map(|word| [word; 8].join(" ")).join(" ");
    cluster.until_condition("nodeclaims", "Launched", &failed).await?;

    cluster.apply(&[&on("default", loners("web", 2))]).await?;
    cluster.kubectl("wait --for=condition=Available deployment/web --timeout=2m").await?;
    assert_eq!((cluster.orders().len(), cluster.servers().len()), (3, 2));
    cluster
        .until_condition("nodeclaims -l karpenter.sh/nodepool=broken", "Launched", &failed)
        .await?;
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn no_more_servers_are_bought_than_their_subnet_has_addresses() -> Result<()> {
    let cluster = Cluster::start().await?;
    let network = ResourceKind::Network(vec!["10.0.1.0/29".parse()?]);
    cluster.hetzner().set_resource(Resource::new(network, 1, "default"));
    cluster
        .apply(&[&class("subnet: 10.0.1.0/29"), &pool("default", "", ""), &loners("web", 9)])
        .await?;
    cluster.until_event("FailedScheduling", "holds only 5 servers").await?;
    cluster.until_nodes(5).await?;
    assert_eq!(cluster.orders().len(), 5);
    Ok(())
}

#[tokio::test]
async fn pods_move_to_the_next_pool_when_theirs_times_out_and_failing_claims_do_not_churn()
-> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.network_server_limit = 4;
    let mut cluster = Cluster::with(config, "refused=10m", &[]).await?;
    let refusal = hcloud_sim::Effect::error(422, "invalid_input", "no");
    cluster.hetzner().inject(hcloud_sim::Fault::always("POST", "/servers", refusal.clone()));
    let pools = [pool("heavy", "weight: 9", &only("cx23")), pool("light", "", &only("cx33"))];
    cluster.apply(&[&loners("web", 6)]).await?;
    cluster.until_pending(6).await?;
    cluster.apply(&[&pools[0], &pools[1], &class("")]).await?;
    cluster.until_equal(|| cluster.orders().len(), 2).await?;
    let created = || cluster.operator.logs().matches("created a claim").count();
    cluster.until_equal(created, 6).await?;
    cluster.wait_a_while().await;
    assert_eq!(created(), 6);

    // Only the heavy pool is refused from here on.
    cluster.kubectl("scale deployment web --replicas=0").await?;
    cluster.until_nodes(0).await?;
    cluster.hetzner().clear_faults();
    cluster.retime("refused=10m,launch=5s").await?;
    cluster.hetzner().inject(hcloud_sim::Fault::once("POST", "/servers", refusal));
    cluster.kubectl("scale deployment web --replicas=2").await?;
    cluster.until_running(2).await?;
    assert_eq!(types(&cluster), ["cx33"; 2]);
    Ok(())
}
