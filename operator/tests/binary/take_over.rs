//! The migration guide, followed on objects that the Go provider has written.

use anyhow::{Context, Result, ensure};
use hcloud_sim::{Architecture, ForeignServer, Image, Resource, ResourceKind};
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use kube::api::{Api, DynamicObject, Patch, PatchParams, PostParams};
use kube::core::GroupVersionKind;
use serde_json::{Value, json};
use testkit::{Method, SandboxConfig};

use crate::cluster::{Cluster, LEASE, MOVES, claim, deployment};
use crate::release::{ACCOUNT, CHART, NAMESPACE};

const SAVED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/go-provider");
const GUIDE: &str = include_str!("../../../docs/migration.md");
/// Each with the id of its server.
const SETS: [(&str, u64); 3] =
    [("full", 100_000_001), ("minimal", 100_000_005), ("labelled", 100_000_009)];
const CLAIMS: [&str; 3] = ["full-s45mg", "labelled-5jgcb", "minimal-t7tfm"];

#[tokio::test]
async fn the_go_providers_nodes_are_adopted_as_they_are_and_can_be_handed_back() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.images.clear();
    config.nodes.foreign_servers_join = true;
    // The Nodes are loaded before their servers.
    config.nodes.removal_delay = std::time::Duration::from_hours(1);
    let mut cluster = Cluster::with(config, MOVES, &[("CLUSTER_NAME", "my-cluster")]).await?;
    cluster.operator.terminate().await?;
    set_lease(&cluster, "controller_342daac4").await?;
    load(&cluster).await?;
    let (created, loaded) =
        (cluster.hetzner().stats().created, cluster.hetzner().exchanges().len());

    let audited = cluster.sandbox.control_plane().audited_requests()?.len();
    cluster.start_again().await?;
    check_before_switching(&cluster).await?;
    let as_standby = cluster.sandbox.control_plane().audited_requests()?.split_off(audited);
    assert!(
        as_standby.iter().all(|it| ["get", "list", "watch"].contains(&&*it.verb)),
        "{as_standby:?}"
    );

    // As on a node that is given pods while it starts.
    cluster
        .kubectl("annotate nodeclaim minimal-t7tfm karpenter.hetzner.cloud/planned-pods=")
        .await?;
    set_lease(&cluster, "").await?;
    cluster.until_event("TakenOver", "To start sooner: kubectl annotate nodepool full").await?;
    cluster
        .until_event("DisruptionBlocked", "it was taken over, and is not replaced for price")
        .await?;
    cluster
        .until("every claim is adopted", async || {
            let claims = cluster.list::<NodeClaim>().await?;
            let has_hash = |it: &&NodeClaim| {
                it.annotations().keys().any(|key| key.ends_with("/nodeclass-hash"))
            };
            ensure!(claims.iter().filter(has_hash).count() == 3, "{claims:?}");
            Ok(())
        })
        .await?;
    cluster.wait_a_while().await;
    let shown = cluster.kubectl("get nodeclaims,nodes -o json").await?;
    assert!(!shown.contains("Drifted") && !shown.contains("deletionTimestamp"), "{shown}");
    assert!(!cluster.operator.logs().contains("drifted"), "{}", cluster.operator.log_tail());
    assert_eq!(claims(&cluster).await?, CLAIMS);
    let mut writes: Vec<_> = cluster.hetzner().exchanges().split_off(loaded);
    writes.retain(|it| it.method != "GET");
    let mut writes: Vec<_> = writes.iter().map(|it| format!("{} {}", it.method, it.path)).collect();
    writes.sort();
    assert_eq!(writes, SETS.map(|(_, id)| format!("PUT /servers/{id}")));
    cluster
        .kubectl("wait --for=condition=Ready hcloudnodeclasses,nodepools,nodeclaims --all")
        .await?;

    let edit = r#"{"spec":{"template":{"metadata":{"labels":{"example.com/tier":"db"}}}}}"#;
    cluster.kubectl(&format!("patch nodepool labelled --type=merge -p {edit}")).await?;
    cluster.until_equal(|| cluster.hetzner().stats().deleted, 1).await?;
    cluster.until_no_move().await?;
    let now = claims(&cluster).await?;
    assert!(now[0] == CLAIMS[0] && now[1] != CLAIMS[1] && now[2] == CLAIMS[2], "{now:?}");
    assert_eq!(cluster.hetzner().stats().created, created + 1);

    end_grace(&cluster).await?;
    roll_back(&cluster).await
}

/// The pod of `minimal` has had room on the operator's node all along.
async fn end_grace(cluster: &Cluster) -> Result<()> {
    let name = "stuck, finalizers: [example.com/stuck], labels: {karpenter.sh/nodepool: minimal}, \
        annotations: {karpenter.sh/nodepool-hash: '1', karpenter.sh/nodepool-hash-version: v3}";
    cluster.apply(&[&claim(name, "requirements: []")]).await?;
    cluster.kubectl("delete nodeclaim stuck --wait=false").await?;
    cluster.kubectl("annotate nodepool minimal karpenter.hetzner.cloud/taken-over-at-").await?;
    cluster.until_equal(|| cluster.hetzner().stats().deleted, 2).await?;
    cluster
        .kubectl(r#"patch nodeclaim stuck --type=merge -p {"metadata":{"finalizers":null}}"#)
        .await?;
    cluster.until_no_move().await
}

async fn check_before_switching(cluster: &Cluster) -> Result<()> {
    let values =
        format!("clusterName=my-cluster,serviceAccount.create=false,serviceAccount.name={ACCOUNT}");
    let install = async |name: &str, more: &str| {
        let values = format!("--set={values},fullnameOverride={name},{more}");
        let command =
            ["upgrade", "--install", name, CHART, "--skip-crds", "-n", NAMESPACE, &values];
        cluster.sandbox.control_plane().helm(&command).await
    };
    install("old", "replicas=0,serviceAccount.name=karpenter").await?;
    install("new", "replicas=1").await?;
    cluster.until_shown(&format!("get pods -n {NAMESPACE}"), "Pending").await?;
    let complaint = follow(cluster, "Check before switching", 0).await.unwrap_err().to_string();
    for words in ["has no node", "class full cannot read kube-system/worker-config"] {
        assert!(complaint.contains(words), "{complaint}");
    }

    let server = ForeignServer {
        in_network: false,
        server_type: "cax21".into(),
        ..ForeignServer::named("control")
    };
    cluster.hetzner().add_server(server)?;
    install("new", "secretNamespaces={kube-system}").await?;
    cluster.until_shown(&format!("get pods -n {NAMESPACE}"), "1/1").await?;
    follow(cluster, "Check before switching", 0).await
}

async fn roll_back(cluster: &Cluster) -> Result<()> {
    // As a kill in the middle of a scale-up and a move would leave them.
    cluster.operator.kill();
    for taint in ["hold", "retiring"] {
        cluster.set_taint(&format!("karpenter.hetzner.cloud/{taint}"), true).await?;
    }
    let traces = async || {
        let path = "{..taints}{..finalizers}{.items[?(@.kind==\"NodeClaim\")].metadata.labels}";
        let shown = cluster
            .kubectl(&format!("get nodes,hcloudnodeclasses,nodeclaims -o jsonpath={path}"))
            .await?;
        anyhow::Ok(
            ["cloud/hold", "cloud/retiring", "cloud/termination", "-dc"]
                .map(|it| shown.contains(it)),
        )
    };
    assert_eq!(traces().await?, [true; 4]);
    assert!(
        follow(cluster, "Roll back", 1)
            .await
            .is_err_and(|it| it.to_string().contains("scale new to 0"))
    );
    follow(cluster, "Roll back", 0).await?;
    follow(cluster, "Roll back", 1).await?;
    assert_eq!(traces().await?, [false; 4]);
    // Karpenter restamps the claims of a pool whose version is not its own.
    let versions = cluster.kubectl("get nodepools -o jsonpath={..annotations}").await?;
    assert!(!versions.contains(r#"hash-version":"v3""#), "{versions}");
    Ok(())
}

/// Runs the block of shell at `position` under a heading of the guide.
async fn follow(cluster: &Cluster, heading: &str, position: usize) -> Result<()> {
    let section = GUIDE.split(&format!("\n## {heading}\n")).nth(1).context("no such heading")?;
    let block = section.split("```sh\n").nth(position + 1).and_then(|it| it.split("```").next());
    let script =
        format!("NAMESPACE={NAMESPACE} OLD=old NEW=new\n{}", block.context("no such block")?);
    cluster.sandbox.control_plane().bash(&script).await.map(drop)
}

async fn claims(cluster: &Cluster) -> Result<Vec<String>> {
    Ok(cluster.list::<NodeClaim>().await?.iter().map(ResourceExt::name_any).collect())
}

/// Its term is so long that it needs no renewing.
async fn set_lease(cluster: &Cluster, holder: &str) -> Result<()> {
    let spec = json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}});
    cluster.leases().patch(LEASE, &PatchParams::default(), &Patch::Merge(spec)).await?;
    Ok(())
}

async fn load(cluster: &Cluster) -> Result<()> {
    load_project(cluster).await?;
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: worker-config, namespace: kube-system}, \
        stringData: {userData: 'version: v1alpha1'}}";
    let mut documents = vec![secret.to_owned()];
    for (name, id) in SETS {
        let mut owner = None;
        for object in
            serde_saphyr::from_multiple(&std::fs::read_to_string(format!("{SAVED}/{name}.yaml"))?)?
        {
            owner = Some(restore(cluster, object, owner).await?);
        }
        cluster.hetzner().set_next_id(id);
        let order = serde_json::from_slice(&std::fs::read(format!("{SAVED}/{name}.json"))?)?;
        cluster.sandbox.hcloud(Method::POST, "/servers", order).await?;
        let place = format!(
            "nodeSelector: {{case: {name}}}, tolerations: [{{key: case, operator: Exists}}]"
        );
        documents.push(deployment(name, 1, "500m", if name == "minimal" { "" } else { &place }));
    }
    cluster.hetzner().set_next_id(200_000_000);
    cluster.hetzner().add_image(Image::talos("v1.9.6", Architecture::Arm));
    cluster.apply(&documents.iter().map(String::as_str).collect::<Vec<_>>()).await?;
    cluster.until_running(3).await
}

async fn load_project(cluster: &Cluster) -> Result<()> {
    let hetzner = cluster.hetzner();
    let network = ResourceKind::Network(vec!["10.0.0.0/16".parse()?]);
    for (kind, id) in
        [(network, 123_456), (ResourceKind::Firewall, 987_654), (ResourceKind::SshKey, 42)]
    {
        hetzner.set_resource(Resource::new(kind, id, "saved"));
    }
    for (architecture, base) in [(Architecture::X86, 0), (Architecture::Arm, 10_000)] {
        for (id, image) in [
            (2404, Image::ubuntu("24.04", architecture)),
            (3001, Image::talos("v1.9.5", architecture)),
        ] {
            hetzner.set_next_id(base + id);
            hetzner.add_image(image);
        }
    }
    for (id, pool) in [(100_000_004, "minimal"), (100_000_008, "labelled")] {
        hetzner.set_next_id(id);
        let group = json!({"name": format!("karpenter-my-cluster-{pool}"), "type": "spread"});
        cluster.sandbox.hcloud(Method::POST, "/placement_groups", group).await?;
    }
    Ok(())
}

/// Creates `saved` with its status, owned by the UID `owner` if it has an owner. Returns its own.
async fn restore(
    cluster: &Cluster,
    mut saved: DynamicObject,
    owner: Option<String>,
) -> Result<String> {
    let kind = GroupVersionKind::try_from(saved.types.as_ref().context("no kind")?)?;
    let (resource, _) = kube::discovery::pinned_kind(&cluster.sandbox.client(), &kind).await?;
    let api = Api::<DynamicObject>::all_with(cluster.sandbox.client(), &resource);
    (saved.metadata.uid, saved.metadata.resource_version) = (None, None);
    for reference in saved.metadata.owner_references.iter_mut().flatten() {
        reference.uid = owner.clone().context("no owner")?;
    }
    let created = api.create(&PostParams::default(), &saved).await?;
    let status: Patch<Value> = Patch::Merge(json!({"status": saved.data["status"]}));
    api.patch_status(&saved.name_any(), &PatchParams::default(), &status).await?;
    created.uid().context("no UID")
}
