use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use testkit::{SandboxConfig, ZoneLabel};

use crate::cluster::{Cluster, class, deployment, one_pod, only, pool};

const ZONE: &str = "topology.kubernetes.io/zone";

async fn buys_and_gives_back(manifests: &str, pods: usize) -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(&[manifests]).await?;
    cluster.until_running(pods).await?;
    cluster.kubectl("delete deployments,statefulsets --all").await?;
    cluster.until_nodes(0).await?;
    let stats = cluster.hetzner().stats();
    assert_eq!(stats.created, stats.deleted);
    Ok(())
}

#[tokio::test]
async fn a_shop_gets_its_servers_and_gives_them_back() -> Result<()> {
    buys_and_gives_back(include_str!("../../../xtask/workloads/small-shop.yaml"), 40).await
}

#[tokio::test]
async fn ci_runners_get_their_servers_and_give_them_back() -> Result<()> {
    let a_tenth = |line: &str| match line.strip_prefix("  replicas: ") {
        Some(count) => format!("  replicas: {}", (count.parse::<u32>().unwrap() + 5) / 10),
        None => line.to_owned(),
    };
    let lines: Vec<_> =
        include_str!("../../../xtask/workloads/ci-runners.yaml").lines().map(a_tenth).collect();
    buys_and_gives_back(&lines.join("\n"), 31).await
}

#[tokio::test]
async fn the_cluster_buys_what_plan_prints_and_nothing_more_while_it_boots() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.boot_delay = Duration::from_hours(1);
    let mut cluster = Cluster::with(config, "", &[]).await?;
    let [setup, shop] = ["nodepool.yaml", "shop.yaml"].map(crate::plan::example);
    // Pods first, so that they all make one batch.
    cluster.kubectl(&format!("apply -f {shop}")).await?;
    cluster.until_pending(32).await?;
    cluster.until_event("FailedScheduling", "there is no NodePool").await?;
    cluster.kubectl(&format!("apply -f {setup}")).await?;

    let plan = crate::plan::json(&["-f", &setup, &shop]);
    let nodes = plan["nodes"].as_array().unwrap().iter();
    let mut planned: Vec<_> = nodes
        .map(|node| format!("{} {}", node["instanceType"], node["location"]).replace('"', ""))
        .collect();
    planned.sort();
    cluster.until_event("Nominated", "nodeclaim/default-").await?;
    cluster.until_equal(|| cluster.servers(), planned.clone()).await?;
    cluster.wait_a_while().await;
    cluster.restart().await?;
    cluster.wait_a_while().await;
    assert_eq!(cluster.servers(), planned);
    assert_eq!(cluster.list::<NodeClaim>().await?.len(), planned.len());
    Ok(())
}

#[tokio::test]
async fn a_zone_is_predicted_from_the_newest_node_and_corrected_by_the_real_one() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.zone_label = ZoneLabel::Location;
    let cluster = Cluster::with(config, "", &[]).await?;
    let zones = async || -> Result<Vec<String>> {
        let of_nodes =
            cluster.list::<Node>().await?.into_iter().map(|node| node.labels()[ZONE].clone());
        let of_claims = cluster
            .list::<NodeClaim>()
            .await?
            .into_iter()
            .map(|claim| claim.labels()[ZONE].clone());
        let mut zones: Vec<_> = of_nodes.chain(of_claims).collect();
        zones.sort();
        Ok(zones)
    };
    let in_zone =
        |name, zone| deployment(name, 1, "1500m", &format!("nodeSelector: {{{ZONE}: {zone}}}"));

    // With no Node to go by, the guess is the datacenter name, which this cluster does not use.
    cluster.apply(&[&one_pod(), &in_zone("pinned", "hel1")]).await?;
    cluster.until_running(2).await?;
    cluster.until_nodes(2).await?;
    assert_eq!(zones().await?, ["fsn1", "fsn1", "hel1", "hel1"]);

    cluster.sandbox.configure_nodes(|nodes| nodes.zone_label = ZoneLabel::Datacenter);
    cluster.apply(&[&deployment("more", 1, "1500m", "")]).await?;
    cluster.until_nodes(3).await?;
    assert_eq!(zones().await?, ["fsn1", "fsn1", "fsn1-dc14", "fsn1-dc14", "hel1", "hel1"]);
    cluster.apply(&[&in_zone("lost", "nbg1")]).await?;
    cluster.until_event("FailedScheduling", "would have [fsn1-dc14, hel1-dc2, nbg1-dc3]").await?;
    assert_eq!(cluster.hetzner().stats().created, 3);
    Ok(())
}

#[tokio::test]
async fn pods_that_no_node_could_run_buy_nothing_and_hold_up_nobody() -> Result<()> {
    let cluster = Cluster::start().await?;
    let spread = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]";
    let (huge, spread) = (deployment("huge", 1, "100", ""), deployment("spread", 1, "4", spread));
    let windows = deployment("windows", 1, "1", "nodeSelector: {kubernetes.io/os: windows}");
    let nowhere =
        deployment("nowhere", 1, "1", "nodeSelector: {topology.kubernetes.io/region: ash}");
    let linux = deployment("linux", 1, "1500m", "nodeSelector: {beta.kubernetes.io/os: linux}");
    cluster
        .apply(&[&class(""), &pool("default", "", ""), &huge, &spread, &windows, &nowhere, &linux])
        .await?;
    cluster.until_event("FailedScheduling", "the pod needs 100 of cpu").await?;
    cluster.until_event("FailedScheduling", "would not have the label a").await?;
    cluster.until_event("FailedScheduling", "kubernetes.io/os In [windows]").await?;
    cluster.until_event("FailedScheduling", "region In [ash]").await?;
    cluster.until_nodes(1).await?;
    cluster.wait_a_while().await;
    assert_eq!(
        (cluster.servers(), cluster.hetzner().stats().created),
        (vec!["cx23 fsn1".to_owned()], 1)
    );
    Ok(())
}

#[tokio::test]
async fn a_heavy_pool_is_filled_to_its_limit_and_placement_groups_roll_over() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (heavy, light) = (
        pool("heavy", "weight: 9, limits: {cpu: 22}", &only("cpx22")),
        pool("light", "", &only("cx23")),
    );
    cluster.apply(&[&class(""), &heavy, &light, &deployment("web", 13, "1500m", "")]).await?;
    cluster.until_running(13).await?;
    cluster.until_nodes(13).await?;
    assert_eq!(cluster.servers(), [vec!["cpx22 hel1"; 11], vec!["cx23 fsn1"; 2]].concat());

    let groups: Vec<_> =
        cluster.hetzner().servers().iter().map(|each| each.placement_group.unwrap()).collect();
    let mut sizes: Vec<_> = (groups.iter().collect::<std::collections::BTreeSet<_>>().into_iter())
        .map(|id| groups.iter().filter(|each| *each == id).count())
        .collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [1, 2, 10]);
    cluster
        .until("the pool's status adds up", async || {
            let totals = cluster
                .kubectl("get nodepool heavy -o jsonpath={.status.nodes},{.status.resources.cpu}")
                .await?;
            anyhow::ensure!(totals == "11,22", "{totals}");
            Ok(())
        })
        .await?;

    // A pool owns its claims, and its pods move to the other pool.
    cluster.kubectl("delete nodepool heavy").await?;
    cluster
        .until("only the light pool is left", async || {
            anyhow::ensure!(cluster.servers() == ["cx23 fsn1"; 13], "{:?}", cluster.servers());
            Ok(())
        })
        .await?;
    cluster.until_running(13).await
}
