//! One suite that every provider must pass. Each offers a small server and a large one, which
//! costs less than four small ones.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use testkit::{ApiVersion, ClusterApi, SandboxConfig};

use crate::cluster::{Cluster, MOVES, class, deployment, only, pool};
use crate::managed::{Infrastructure, Managed};

/// Long enough for a kill to come first. The suite then moves the project's clock on.
const CREATE_TIME: Duration = Duration::from_secs(30);

fn slow_to_create() -> SandboxConfig {
    let mut config = SandboxConfig::default();
    config.simulator.create_time = CREATE_TIME;
    config
}

/// `drift` changes what the provider would launch, and `remains` lists what it has beside servers.
async fn suite(
    cluster: &mut Cluster,
    drift: impl AsyncFn(&Cluster) -> Result<()>,
    remains: impl AsyncFn() -> Result<Vec<String>>,
) -> Result<()> {
    let settle = async |cluster: &Cluster, phase, types: &[&str], bought| {
        let check = async || {
            if cluster.hetzner().servers().iter().any(|it| it.running_since.is_none()) {
                cluster.hetzner().advance_clock(CREATE_TIME);
            }
            let seen = (cluster.types(), cluster.turnover().0);
            ensure!(seen.0 == types && seen.1 == bought, "{seen:?}");
            cluster.sandbox.check_at_rest().await
        };
        cluster.until(phase, check).await
    };

    // The kill comes at the first sign of a server, before the claim has a record of it.
    cluster.apply(&[&deployment("web", 4, "1500m", "")]).await?;
    cluster.until_equal(|| cluster.hetzner().servers().len(), 1).await?;
    cluster.operator.kill();
    assert_eq!(cluster.kubectl("get nodeclaims -o jsonpath={..providerID}").await?, "");
    cluster.restart().await?;
    settle(cluster, "it scales up from zero across a kill", &["cx43"], 1).await?;

    cluster.kubectl("scale deployment web --replicas=1").await?;
    settle(cluster, "it consolidates", &["cx23"], 2).await?;

    drift(cluster).await?;
    settle(cluster, "it rolls on drift", &["cx23"], 3).await?;

    cluster.kubectl("scale deployment web --replicas=0").await?;
    settle(cluster, "it scales to zero", &[], 3).await?;
    assert_eq!(remains().await?, [""; 0]);
    Ok(())
}

async fn on_cluster_api(infrastructure: Infrastructure, version: ApiVersion) -> Result<()> {
    let Managed { mut cluster, api, other: _other } =
        Managed::with(slow_to_create(), (infrastructure, version), None, MOVES).await?;
    let drift = async |_: &Cluster| match version {
        ApiVersion::V1beta1 => {
            edit(&api, "MachineDeployment", "small", json!({"version": "v1.34.1"})).await
        }
        ApiVersion::V1beta2 => {
            edit(&api, "KubeadmConfigTemplate", "workers", json!({"preKubeadmCommands": ["true"]}))
                .await
        }
    };
    suite(&mut cluster, drift, async || api.remains().await).await
}

pub(crate) async fn edit(
    api: &ClusterApi,
    kind: &str,
    name: &str,
    spec: serde_json::Value,
) -> Result<()> {
    api.patch(kind, name, json!({"spec": {"template": {"spec": spec}}})).await
}

#[tokio::test]
async fn hetzner_passes_the_suite() -> Result<()> {
    let mut cluster = Cluster::with(slow_to_create(), MOVES, &[]).await?;
    cluster.apply(&[&class(""), &pool("default", "", &only("cx23, cx43"))]).await?;
    let drift = async |cluster: &Cluster| {
        cluster.apply(&[&class("").replace("userData: '", "userData: 'new ")]).await
    };
    suite(&mut cluster, drift, async || Ok(Vec::new())).await
}

#[tokio::test]
async fn cluster_api_passes_the_suite_on_openstack() -> Result<()> {
    on_cluster_api(Infrastructure::OpenStack, ApiVersion::V1beta2).await
}

#[tokio::test]
async fn cluster_api_passes_the_suite_on_hetzner_in_the_older_version() -> Result<()> {
    on_cluster_api(Infrastructure::Hetzner, ApiVersion::V1beta1).await
}

/// The operator asks for strict validation of all that it creates, and an object that is refused gets no server.
async fn with_real_crds(infrastructure: Infrastructure, version: ApiVersion) -> Result<()> {
    let folder = PathBuf::from(std::env::var_os("UPSTREAM_CRDS").context("set UPSTREAM_CRDS")?)
        .join("cluster-api");
    let Managed { cluster, api, other: _other } =
        Managed::with(SandboxConfig::default(), (infrastructure, version), Some(&folder), "")
            .await?;
    let class_crd = folder.join("karpenter.cluster.x-k8s.io_clusterapinodeclasses.yaml");
    cluster.kubectl(&format!("replace -f {}", class_crd.display())).await?;
    let on = |name| {
        deployment(
            name,
            1,
            "1",
            &format!("nodeSelector: {{karpenter.hetzner.cloud/machine-deployment: {name}}}"),
        )
    };
    cluster.apply(&[&on("small"), &on("large")]).await?;
    cluster.until_running(2).await?;
    assert_eq!(
        (cluster.types(), api.remains().await?.len()),
        (vec!["cx23".to_owned(), "cx43".to_owned()], 6)
    );
    cluster.until_condition("capinc/default", "Ready", "True Ready").await?;

    // The real schemas do refuse what does not belong.
    let wrong = json!({"version": 5});
    assert!(edit(&api, "MachineDeployment", "small", wrong).await.is_err());
    Ok(())
}

#[tokio::test]
#[ignore = "needs Cluster API's CRDs in UPSTREAM_CRDS"]
async fn upstream_crds_accept_our_openstack_machines() -> Result<()> {
    with_real_crds(Infrastructure::OpenStack, ApiVersion::V1beta2).await?;
    with_real_crds(Infrastructure::OpenStack, ApiVersion::V1beta1).await
}

#[tokio::test]
#[ignore = "needs Cluster API's CRDs in UPSTREAM_CRDS"]
async fn upstream_crds_accept_our_hetzner_machines() -> Result<()> {
    with_real_crds(Infrastructure::Hetzner, ApiVersion::V1beta2).await?;
    with_real_crds(Infrastructure::Hetzner, ApiVersion::V1beta1).await
}
