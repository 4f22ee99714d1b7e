//! What is particular to the Cluster API provider.

use anyhow::{Result, ensure};
use hcloud_sim::Stock;
use kube::ResourceExt;
use serde_json::json;
use testkit::{ClusterApi, Relay};
use tokio::task::spawn_blocking;

use crate::cluster::deployment;
use crate::command::{Run, command, file};
use crate::managed::{Infrastructure, Managed, POOL};
use crate::providers::edit;
use crate::release::render;

const CLAIM: &str = "karpenter.sh/nodeclaim";

impl Managed {
    async fn run(&self, line: &str) -> Run {
        let mut command = command(&line.split(' ').collect::<Vec<_>>());
        command.env("KUBECONFIG", self.cluster.sandbox.control_plane().kubeconfig());
        command.envs(self.other.iter().map(|(_, path)| ("CLUSTER_API_KUBECONFIG", path)));
        spawn_blocking(move || Run::of(&mut command)).await.unwrap()
    }

    async fn pause(&self, is_paused: bool) -> Result<()> {
        self.api.patch("Cluster", ClusterApi::CLUSTER, json!({"spec": {"paused": is_paused}})).await
    }

    async fn until_remains(&self, count: usize) -> Result<()> {
        let check = async || {
            let remains = self.api.remains().await?;
            ensure!(remains.len() == count, "{remains:?}");
            Ok(())
        };
        self.cluster.until("only what is needed remains", check).await
    }
}

#[tokio::test]
async fn nothing_is_lost_to_a_failed_machine_an_outage_or_a_pause_and_the_commands_work()
-> Result<()> {
    let managed = Managed::start(Infrastructure::OpenStack).await?;
    let Managed { cluster, api, other } = &managed;
    let identity = |name| json!({"identityRef": {"name": name, "cloudName": "openstack", "region": "RegionOne"}});
    edit(api, "OpenStackMachineTemplate", "small", identity("regional")).await?;
    edit(
        api,
        "KubeadmConfigTemplate",
        "workers",
        json!({"files": [{"path": "/a", "content": "s3cret"}]}),
    )
    .await?;
    cluster.hetzner().set_stock("cx23", "fsn1", Stock::SoldOut)?;
    cluster.apply(&[&deployment("web", 1, "1500m", "")]).await?;
    cluster.until_running(1).await?;
    cluster.until_event("InsufficientCapacityError", "InstanceCreateFailed").await?;
    managed.until_remains(3).await?;
    cluster.until_nodes(1).await?;
    cluster
        .until_shown(
            "get nodes -l topology.kubernetes.io/zone=az-2 -o jsonpath={..providerID}",
            "openstack://RegionOne/",
        )
        .await?;
    let node = cluster.names("nodes").await?.remove(0);

    managed
        .run("plan --cluster")
        .await
        .has(0, &["m1.small  az-2", "0.0300 units an hour", "the blueprints' annotations"]);
    managed.run(&format!("explain node {node}")).await.has(0, &["m1.small", "0.0300"]);
    let more = file(deployment("db", 1, "6", ""));
    managed
        .run(&format!("plan --cluster -f {}", more.path().display()))
        .await
        .has(0, &["m1.large"]);
    managed
        .run("doctor --service-account karpenter/operator")
        .await
        .has(0, &["launches from large, small", "none of its 1 Machine", "has what it needs"]);
    let snapshot = managed.run("snapshot").await.stdout;
    assert!(!snapshot.contains("s3cret"));
    let saved = file(snapshot);
    Run::of(&mut command(&["top", "-f", saved.path().to_str().unwrap()]))
        .has(0, &[&node, "0.0300"]);

    // It is paused as the outage ends, and the deletion has to wait for both.
    let outage = async {
        cluster.until_condition("nodepool/default", "Paused", "True ManagementUnreachable").await?;
        cluster.kubectl(&format!("delete nodeclaim {node} --wait=false")).await?;
        cluster.until_event("ManagementUnreachable", "no answer").await?;
        cluster.wait_a_while().await;
        cluster.names("nodeclaims").await
    };
    managed.pause(true).await?;
    assert_eq!(other.as_ref().unwrap().0.without_api_server(outage).await??, [&*node]);
    cluster.until_condition("nodepool/default", "Paused", "True ClusterPaused").await?;
    cluster.until_event("ClusterPaused", "is paused").await?;
    let machines = api.list("Machine").await?;
    assert!(machines.len() == 1 && machines[0].metadata.deletion_timestamp.is_none());
    assert_eq!(cluster.names("nodeclaims").await?, [&*node]);

    // Its successor gets an id with a region, and its Node one without.
    edit(api, "OpenStackMachineTemplate", "small", identity("local")).await?;
    cluster.hetzner().set_stock("cx23", "fsn1", Stock::InStock)?;
    managed.pause(false).await?;
    cluster.until_event("ProviderIDMismatch", "OS_CCM_REGIONAL").await?;
    managed.run("doctor").await.has(1, &["but its Node has openstack:///"]);
    cluster.kubectl("delete nodepool default --wait=false").await?;
    managed.until_remains(0).await
}

#[tokio::test]
async fn a_half_made_machine_is_finished_or_swept_and_no_other_is_touched() -> Result<()> {
    let mut managed = Managed::start(Infrastructure::Hetzner).await?;
    let cluster = &mut managed.cluster;
    let relay = Relay::start(&cluster.sandbox, &cluster.kubeconfig).await?;
    cluster.command =
        cluster.command.clone().through(&relay).env("DISABLE_LEADER_ELECTION", "true");
    cluster.restart().await?;
    let mut held = relay.hold_writes();
    cluster.apply(&[&deployment("web", 1, "1500m", "")]).await?;
    for (plural, loses_claim) in [
        ("machines", true),
        ("machines", false),
        ("kubeadmconfigs", false),
        ("hcloudmachines", false),
    ] {
        let write = loop {
            match held.recv().await.unwrap() {
                it if it.write.path.ends_with(plural) => break it,
                it => it.release(),
            }
        };
        cluster.operator.kill();
        if loses_claim {
            let name = write.write.body["metadata"]["name"].as_str().unwrap();
            cluster
                .kubectl(&format!(
                    r#"patch nodeclaim {name} --type=merge -p {{"metadata":{{"finalizers":null}}}}"#
                ))
                .await?;
            cluster.kubectl(&format!("delete nodeclaim {name}")).await?;
        }
        drop(write);
        cluster.start_again_at_once()?;
    }
    // From now on no write is held.
    held.close();
    while let Some(write) = held.recv().await {
        write.release();
    }
    let Managed { cluster, api, .. } = &managed;
    cluster.until_running(1).await?;
    managed.until_remains(3).await?;
    assert_eq!(cluster.turnover(), (1, 0));
    managed.run("top").await.has(0, &["cx23", "EUR/H"]);

    let machine = api.list("Machine").await?.remove(0);
    let name = machine.name_any();
    let stranger = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine",
        "metadata": {"name": "stranger", "namespace": ClusterApi::NAMESPACE, "labels": {CLAIM: name, "cluster.x-k8s.io/cluster-name": ClusterApi::CLUSTER}},
    });
    cluster.apply(&[&stranger.to_string()]).await?;
    for blueprint in ["small", "large"] {
        edit(api, "MachineDeployment", blueprint, json!({"version": "v1.35.0"})).await?;
    }
    cluster
        .until_shown(
            "get capinc default -o jsonpath={..message}",
            "v1.35.0 is newer than the control plane",
        )
        .await?;
    assert!(!cluster.kubectl("get nodeclaims -o json").await?.contains("Drifted"));
    cluster.kubectl("delete nodeclaims --all --wait=false").await?;
    cluster.until_event("SeveralMachines", "stranger").await?;
    assert_eq!(cluster.turnover(), (1, 0));
    api.patch("Machine", "stranger", json!({"metadata": {"labels": {CLAIM: "other"}}})).await?;
    cluster.until_nodes(0).await?;
    cluster.wait_a_while().await;
    assert_eq!(api.remains().await?, ["Machine stranger"]);
    Ok(())
}

#[tokio::test]
async fn blueprints_of_one_type_are_told_apart_by_their_labels_and_taints() -> Result<()> {
    let Managed { cluster, api, .. } = Managed::start(Infrastructure::Hetzner).await?;
    let hints = |name: &str, value: &str| json!({"metadata": {"annotations": {format!("capacity.cluster-autoscaler.kubernetes.io/{name}"): value}}});
    edit(&api, "HCloudMachineTemplate", "large", json!({"type": "cx23"})).await?;
    api.patch("MachineDeployment", "small", hints("labels", "disk=fast")).await?;
    api.patch("MachineDeployment", "large", hints("taints", "team=a:NoSchedule")).await?;
    let team = POOL.split("---\n").last().unwrap().replace("{name: default}", "{name: team}");
    let team = team + "      taints: [{key: team, value: a, effect: NoSchedule}]";
    let in_nbg1 = "topology.kubernetes.io/region: nbg1";
    let of_large = "karpenter.hetzner.cloud/machine-deployment: large";
    cluster.until_equal(|| cluster.operator.logs().contains("starting to act"), true).await?;
    cluster.wait_a_while().await;
    cluster
        .apply(&[
            &team,
            &deployment("fast", 1, "1500m", &format!("tolerations: [{{key: team, operator: Exists}}], nodeSelector: {{disk: fast, karpenter.sh/nodepool: team, {in_nbg1}}}")),
            &deployment("own", 1, "1500m", &format!("tolerations: [{{key: team, operator: Exists}}], nodeSelector: {{{of_large}}}")),
            &deployment("other", 1, "100m", &format!("nodeSelector: {{{of_large}}}")),
        ])
        .await?;
    cluster.until_shown("get deployment fast own -o jsonpath={..readyReplicas}", "1 1").await?;
    cluster.until_pending(1).await?;
    assert_eq!(
        (cluster.turnover(), cluster.names("nodes -l karpenter.sh/nodepool=team").await?.len()),
        ((2, 0), 2)
    );
    Ok(())
}

#[tokio::test]
async fn each_provider_gets_only_its_own_rights_and_crds() -> Result<()> {
    let hetzner = render("{clusterName: a, clusterAPI: {namespace: b}}", &[]).await?;
    assert!(
        !hetzner.to_lowercase().contains("cluster.x-k8s.io") && !hetzner.contains("CLUSTER_API")
    );
    let values =
        |more| format!("{{clusterName: a, cloudProvider: cluster-api, clusterAPI: {{{more}}}}}");
    let own = render(&values("namespace: b"), &[]).await?;
    let apart =
        render(&values("namespace: b, kubeconfigSecretRef: {name: management}"), &[]).await?;
    for rendered in [&own, &apart] {
        assert!(
            !rendered.to_lowercase().contains("hcloud") && !rendered.contains("[secrets]"),
            "{rendered}"
        );
        assert!(
            rendered.contains("kind: ClusterAPINodeClass")
                && rendered.contains("resource-policy: keep")
        );
    }
    let example = include_str!("../../../examples/cluster-api/rbac-management.yaml");
    for rule in example.lines().filter(|line| line.contains("verbs:")) {
        assert!(own.contains(rule) && !apart.contains(rule), "{rule}");
    }
    assert!(
        apart.contains(r#"secretName: "management""#) && apart.contains("CLUSTER_API_KUBECONFIG")
    );
    assert!(
        render(&values(""), &[]).await.unwrap_err().to_string().contains("clusterAPI.namespace")
    );
    Run::of(&mut command(&["crds", "--cloud-provider=cluster-api"]))
        .has(0, &["clusterapinodeclasses"]);
    Run::of(
        command(&["--cloud-provider=cluster-api", "--cluster-name=a"]).env_remove("METRICS_PORT"),
    )
    .has(1, &["CLUSTER_API_NAMESPACE"]);
    Ok(())
}
