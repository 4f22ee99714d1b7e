//! User data that the operator writes, and the tokens in it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use hcloud_sim::{Effect, Fault, ServerInfo};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value, json};
use testkit::{Boot, SandboxConfig, user_data_text};

use crate::cluster::{Cluster, claim, deployment, loners, pool};
use crate::release::token_rights;

const CLASS: &str = "hcloudnodeclass/default";
pub(crate) const K3S: &str = "bootstrap: {distribution: k3s, server: 'https://10.0.0.2:6443'}";

pub(crate) fn class(fields: &str) -> String {
    let user_data = "userData: 'register-with-taints: karpenter.sh/unregistered:NoExecute', ";
    crate::cluster::class(fields).replace(user_data, "")
}

/// The tokens that claims own, each as `id.secret` after its owner's name.
pub(crate) async fn tokens(cluster: &Cluster) -> Result<Vec<(String, String)>> {
    let token = |secret: Secret| {
        let part = |key| String::from_utf8(secret.data.as_ref()?.get(key)?.0.clone()).ok();
        let text = format!("{}.{}", part("token-id")?, part("token-secret")?);
        Some((secret.owner_references().first()?.name.clone(), text))
    };
    Ok(cluster.list::<Secret>().await?.into_iter().filter_map(token).collect())
}

pub(crate) async fn until_tokens(cluster: &Cluster, count: usize) -> Result<()> {
    let check = async || {
        let left = tokens(cluster).await?.len();
        ensure!(left == count, "{left}");
        Ok(())
    };
    cluster.until(&format!("there are {count} tokens"), check).await
}

pub(crate) fn cloud_config(server: &ServerInfo) -> Result<Value> {
    Ok(serde_saphyr::from_str(&user_data_text(&server.user_data))?)
}

async fn without_nodes(timings: &str) -> Result<Cluster> {
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    Cluster::with(config, timings, &[("POD_NAMESPACE", "default")]).await
}

#[tokio::test]
async fn each_claim_has_a_token_of_its_own_until_it_has_joined_or_is_gone() -> Result<()> {
    let mut cluster = without_nodes("class-recheck=1s").await?;
    cluster.forbidden = &["kube-system/secrets?&dryRun"];
    let taints = "startupTaints: [{key: cni, effect: PreferNoSchedule}]";
    cluster.apply(&[&class(K3S), &pool("default", "", taints), &loners("web", 3)]).await?;
    cluster.until_condition(CLASS, "BootstrapReady", "False BootstrapTokenUnavailable").await?;
    cluster
        .until_event("BootstrapTokenUnavailable", "set the Helm value bootstrapTokens.enabled")
        .await?;
    cluster.apply(&[&token_rights().await?]).await?;
    cluster.until_equal(|| cluster.servers().len(), 3).await?;

    let issued = tokens(&cluster).await?;
    assert_eq!(issued.iter().map(|(_, token)| token).collect::<BTreeSet<_>>().len(), 3);
    for server in cluster.hetzner().servers() {
        let held = issued.iter().filter(|(_, token)| server.user_data.contains(token));
        assert_eq!(held.map(|(owner, _)| owner).collect::<Vec<_>>(), [&server.name]);
        assert!(server.user_data.contains("cni:PreferNoSchedule"));
    }
    let secret = cluster.list::<Secret>().await?.remove(0).data.unwrap();
    let field = |key| String::from_utf8(secret[key].0.clone());
    assert_eq!(field("auth-extra-groups")?, "system:bootstrappers:k3s:default-node-token");
    let life =
        field("expiration")?.parse::<jiff::Timestamp>()?.duration_since(jiff::Timestamp::now());
    assert!((40..=45).contains(&life.as_mins()), "{life}");
    let visible = cluster.kubectl("get events,nodeclaims,hcloudnodeclasses -A -o json").await?
        + &cluster.operator.logs();
    assert!(issued.iter().all(|(_, token)| !visible.contains(&token[7..])));

    // With `orphan`, the garbage collector leaves them to the operator.
    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::Succeeds);
    cluster.apply(&[&pool("default", "", "")]).await?;
    cluster.kubectl("delete nodeclaims --all --cascade=orphan --wait=false").await?;
    cluster.until_running(3).await?;
    let none_is_left = async || {
        ensure!(cluster.list::<Secret>().await?.is_empty(), "a Secret");
        ensure!(
            !cluster.kubectl("get nodeclaims,nodes -o json").await?.contains("join-tokens"),
            "a note"
        );
        Ok(())
    };
    cluster.until("no token is left", none_is_left).await?;
    assert!(!cluster.kubectl("get events").await?.contains("UnregisteredTaintMissing"));

    for (edit, field) in [
        (format!("{K3S}, kubelet: {{maxPods: 50}}"), "spec.kubelet"),
        (K3S.replace("k3s,", "k3s, version: v1.34.1,"), "spec.bootstrap.version"),
    ] {
        cluster.apply(&[&class(&edit)]).await?;
        cluster.until_shown("get nodeclaims -o jsonpath={..message}", field).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_server_that_is_adopted_after_a_restart_keeps_its_token() -> Result<()> {
    let mut cluster = without_nodes("").await?;
    // The first order arrives only after the new process has sent a second, with a new token.
    for millis in [20_000, 20_000] {
        cluster.hetzner().inject(Fault::once("POST", "/servers", Effect::DelayBefore { millis }));
    }
    let class = class(&format!("{K3S}, placementGroupStrategy: none"));
    cluster.apply(&[&token_rights().await?, &class, &claim("one", "requirements: []")]).await?;
    cluster.until_equal(|| cluster.hetzner().faults().len(), 1).await?;
    let first = tokens(&cluster).await?.remove(0).1;
    cluster.restart().await?;
    until_tokens(&cluster, 2).await?;
    cluster.until_condition("nodeclaim/one", "Launched", "True Launched").await?;

    let [server] = &cluster.hetzner().servers()[..] else { panic!("{:?}", cluster.servers()) };
    assert!(server.user_data.contains(&first));
    assert!(tokens(&cluster).await?.iter().any(|(_, token)| *token == first));
    cluster.kubectl("delete nodeclaim one --wait=false").await?;
    until_tokens(&cluster, 0).await
}

#[tokio::test]
async fn a_class_whose_join_cannot_be_written_says_why_and_orders_nothing() -> Result<()> {
    let mut cluster = Cluster::with(
        SandboxConfig::default(),
        "class-recheck=1s",
        &[("POD_NAMESPACE", "default")],
    )
    .await?;
    cluster.forbidden = &["kube-system/secrets/join"];
    let secret = |user_data: &str| {
        let entries = json!({"token": "s3cret\n", "own": format!("#cloud-config\n{user_data}")});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "join"}, "stringData": entries}).to_string()
    };
    let shared = K3S.replace("k3s,", "k3s, tokenSecretRef: {name: join, key: token},");
    let own = format!("{shared}, userDataSecretRef: {{namespace: default, name: join, key: own}}");
    cluster
        .apply(&[&class(&shared), &pool("default", "", ""), &deployment("web", 1, "1", "")])
        .await?;
    cluster.until_event("BootstrapTokenUnavailable", "default/join does not exist").await?;

    cluster
        .apply(&[&class(&shared.replace("name: join", "namespace: kube-system, name: join"))])
        .await?;
    cluster
        .until_event(
            "BootstrapTokenUnavailable",
            "kube-system/join may not be read: add kube-system to the Helm value secretNamespaces",
        )
        .await?;

    let mut rng = fastrand::Rng::with_seed(0);
    let noise: String = (0..40_000).map(|_| rng.alphanumeric()).collect();
    cluster.apply(&[&class(&own)]).await?;
    for (user_data, words) in [
        ("runcmd: s3cret".to_owned(), "spec.userDataSecretRef: runcmd clashes"),
        (format!("a: {noise}"), "when compressed, but Hetzner takes at most 32768"),
    ] {
        cluster.apply(&[&secret(&user_data)]).await?;
        cluster.until_event("BootstrapInvalid", words).await?;
        cluster.until_condition(CLASS, "BootstrapReady", "False BootstrapInvalid").await?;
    }
    assert_eq!(cluster.orders(), [""; 0]);

    let large = "many words ".repeat(9000);
    cluster.apply(&[&secret(&format!("a: '{large}'"))]).await?;
    cluster.until_running(1).await?;
    let sent = cloud_config(&cluster.hetzner().servers()[0])?;
    assert_eq!(sent["a"], large);
    assert!(sent["write_files"][0]["content"].as_str().unwrap().contains("\ntoken: s3cret\n"));
    let visible = cluster.kubectl("get events,hcloudnodeclasses -A -o json").await?;
    assert!(!(visible + &cluster.operator.logs()).contains("s3cret"));
    Ok(())
}

#[tokio::test]
async fn every_example_launches_a_server_with_its_join() -> Result<()> {
    let cluster = without_nodes("").await?;
    let worker = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "talos-worker"},
        "stringData": {"worker.yaml": "{version: v1alpha1, machine: {type: worker}}"},
    });
    cluster.apply(&[&token_rights().await?, &worker.to_string()]).await?;
    for (example, words) in [
        ("bootstrap/kubeadm", "nfs-common"),
        ("bootstrap/k3s", "container-log-max-size"),
        ("bootstrap/rke2", "v1.34.3+rke2r1"),
        ("bootstrap/talos", "- \"10.0.0.0/8\""),
    ] {
        let name = example.replace('/', "-");
        cluster
            .kubectl(&format!("apply -f {}", crate::plan::example(&format!("{example}.yaml"))))
            .await?;
        cluster.kubectl(&format!("wait --for=condition=Ready {CLASS} --timeout=2m")).await?;
        cluster.apply(&[&claim(&name, "requirements: []")]).await?;
        cluster.until_condition(&format!("nodeclaim/{name}"), "Launched", "True Launched").await?;
        let user_data = cluster.hetzner().servers().pop().unwrap().user_data;
        assert!(
            user_data.contains(words) && user_data.contains("karpenter.sh/unregistered"),
            "{user_data}"
        );
    }
    assert_eq!(tokens(&cluster).await?.len(), 3);

    cluster.kubectl("delete nodepools,nodeclaims --all --timeout=2m").await?;
    cluster
        .kubectl(&format!("apply -f {}", crate::plan::example("both-architectures.yaml")))
        .await?;
    cluster.until_event("Nominated", "nodeclaim/a").await
}
