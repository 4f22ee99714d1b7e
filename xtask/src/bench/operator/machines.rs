//! The operator on Cluster API, in a cluster that manages itself.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::{ApiVersion, ClusterApi, Operator, Sandbox};

use super::rig::Rig;
use crate::bench::cluster::until_none_is_pending;
use crate::objects::deployment;

pub(in crate::bench) async fn run(binary: &Path) -> Result<()> {
    let command = (Operator::command(binary).env("CLOUD_PROVIDER", "cluster-api"))
        .env("CLUSTER_API_NAMESPACE", ClusterApi::NAMESPACE)
        .env("CLUSTER_NAME", ClusterApi::CLUSTER);
    let prepare = async |sandbox: &Sandbox| {
        let cluster = sandbox.control_plane();
        cluster
            .kubectl(&[
                "apply",
                "-f",
                &example("../../charts/karpenter-provider-hetzner/cluster-api/crd.yaml"),
            ])
            .await?;
        let api = ClusterApi::start(sandbox, cluster, ApiVersion::V1beta2, &["fsn1"], None).await?;
        cluster
            .kubectl(&["apply", "-f", &example("hetzner.yaml"), "-f", &example("nodepool.yaml")])
            .await?;
        Ok(api)
    };
    let (rig, _api) = Rig::with(command, prepare).await?;
    Rig::print_header();
    for (name, nodes) in [("one", 1), ("more", 99)] {
        let small =
            json!({"nodeSelector": {"karpenter.hetzner.cloud/machine-deployment": "small"}});
        let scale_up = async {
            rig.sandbox.apply(&deployment(name, nodes, 1500, 256, small).to_string()).await?;
            until_none_is_pending(&rig.sandbox).await
        };
        rig.measure(&format!("Nodes for {nodes} pods"), scale_up).await?;
    }
    rig.until_silent().await?;
    rig.measure_for("100 nodes, nothing changing", Duration::from_mins(1)).await?;

    let began = Instant::now();
    let mut plan = tokio::process::Command::new(binary);
    plan.args(["plan", "--cluster"])
        .env_clear()
        .env("KUBECONFIG", rig.sandbox.control_plane().kubeconfig());
    ensure!(plan.output().await?.status.success(), "plan has failed");
    let planned = began.elapsed();

    rig.measure_drain().await?;
    println!("\n`plan --cluster` takes {planned:.2?} with those nodes.");
    Ok(())
}

fn example(name: &str) -> String {
    crate::workspace_root().join("examples/cluster-api").join(name).display().to_string()
}
