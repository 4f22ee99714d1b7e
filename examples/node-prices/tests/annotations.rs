//! The program, against a real API server and a simulated Hetzner.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use hcloud_sim::{Config, Simulator};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use testkit::guard::Guardian;
use testkit::{ControlPlane, eventually};

#[tokio::test]
async fn nodes_get_their_price_and_a_cheaper_type_that_is_allowed_and_in_stock() -> Result<()> {
    let hetzner = Simulator::start(Config::default()).await?;
    hetzner.set_available("cx33", "hel1", false)?;
    let cluster = ControlPlane::start_api_only().await?;
    let nodes = Api::<Node>::all(cluster.client());
    for (name, server_type, location) in [
        ("dear", "cpx32", "fsn1"),
        ("sold-out", "cpx32", "hel1"),
        ("cheapest", "cx33", "fsn1"),
        ("elsewhere", "m5.large", "eu-west-1"),
    ] {
        let node = json!({"metadata": {
            "name": name,
            "labels": {
                "node.kubernetes.io/instance-type": server_type,
                "topology.kubernetes.io/region": location,
            },
            "annotations": {"node-prices/cheaper-type": "outdated"},
        }});
        nodes.create(&kube::api::PostParams::default(), &serde_json::from_value(node)?).await?;
    }

    let guardian = Guardian::start()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_node-prices"));
    command
        .arg("name NotIn cx43")
        .env_clear()
        .env("KUBECONFIG", cluster.kubeconfig())
        .env("HCLOUD_ENDPOINT", hetzner.endpoint())
        .env("HCLOUD_TOKEN", hetzner.token());
    guardian.adopt(&mut command);
    let mut program = command.spawn()?;

    let (price, cheaper) = ("node-prices/hourly-price", "node-prices/cheaper-type");
    let expected = json!({
        "dear": {price: "0.0569", cheaper: "cx33"},
        "sold-out": {price: "0.0481", cheaper: "cx53"},
        "cheapest": {price: "0.0136"},
        "elsewhere": {},
    });
    eventually("every Node is annotated", Duration::from_secs(30), async || {
        let listed = nodes.list(&kube::api::ListParams::default()).await?;
        let seen: Value = listed.iter().map(|n| (n.name_any(), json!(n.annotations()))).collect();
        ensure!(seen == expected, "{seen}");
        Ok(())
    })
    .await?;
    assert_eq!(hetzner.stats().requests, 1, "all Nodes share one price list");
    program.kill()?;
    program.wait()?;
    Ok(())
}
