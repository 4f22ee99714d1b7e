//! Objects that the API server serves, and that do not fit our types.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::cluster::{Cluster, MOVES, claim, class, deployment, only, pool};

#[tokio::test]
async fn malformed_objects_stall_no_watch_and_no_list_and_a_quiet_cluster_sees_no_writes()
-> Result<()> {
    let timings = "class-recheck=1s,server-list=1s,cost-review=500ms";
    let mut cluster = Cluster::with(testkit::SandboxConfig::default(), timings, &[]).await?;
    cluster
        .apply(&[
            &class(""),
            &pool("default", "", &only("cx23")),
            &deployment("web", 1, "1500m", ""),
        ])
        .await?;
    cluster.until_running(1).await?;
    let [pod, node] =
        [cluster.names("pods").await?.remove(0), cluster.names("nodes").await?.remove(0)];
    let never = json!({"status": {"conditions": [{"type": "Odd", "status": "True", "lastTransitionTime": "9999-12-31T23:59:59Z"}]}});
    for object in [format!("pod/{pod}"), format!("node/{node}")] {
        cluster.kubectl(&format!("patch {object} --subresource=status -p {never}")).await?;
    }
    // As an older CRD would have let them in.
    let spoilt = |manifest: &str, field: &str| -> Result<_> {
        let mut object: Value = serde_saphyr::from_str(manifest)?;
        object["metadata"] =
            json!({"name": "bad", "uid": field, "creationTimestamp": "2027-01-01T00:00:00Z"});
        object["spec"][field] = json!([1]);
        let [group, kind] =
            ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap().to_lowercase());
        let plural = format!("{kind}s").replace("sss", "sses");
        Ok((format!("{}/{plural}/bad", group.trim_end_matches("/v1")), object.to_string()))
    };
    let objects = [
        spoilt(&pool("bad", "", ""), "weight")?,
        spoilt(&claim("bad", "requirements: []"), "requirements")?,
        spoilt(&class(""), "locations")?,
    ];
    cluster.sandbox.control_plane().store(objects).await?;

    for (is_listed, replicas) in [(false, 2), (true, 3)] {
        if is_listed {
            cluster.restart().await?;
        }
        cluster.apply(&[&deployment("web", replicas, "1500m", "")]).await?;
        until_ready(&cluster, replicas).await?;
        for field in ["spec.weight", "spec.requirements[0]", "spec.locations[0]"] {
            assert!(
                cluster.operator.logs().contains(field),
                "{field}: {}",
                cluster.operator.log_tail()
            );
        }
    }
    cluster.kubectl(&format!("delete node {node} --wait=false")).await?;
    cluster.until_equal(|| cluster.turnover(), (4, 1)).await?;
    until_ready(&cluster, 3).await?;

    cluster.retime(&format!("{timings},{MOVES}")).await?;
    cluster.until_event("Unconsolidatable", "").await?;
    let writes = || {
        let mut requests = cluster.sandbox.control_plane().audited_requests()?;
        requests.retain(|it| {
            !["get", "list", "watch"].contains(&&*it.verb) && !it.uri.contains("/leases")
        });
        anyhow::Ok(requests)
    };
    let is_silent = async || {
        let before = writes()?.len();
        cluster.wait_a_while().await;
        let new = writes()?.split_off(before);
        ensure!(new.is_empty(), "{new:?}");
        Ok(())
    };
    cluster.until("nothing is written", is_silent).await
}

/// The test's own types could not read every pod.
async fn until_ready(cluster: &Cluster, replicas: u32) -> Result<()> {
    cluster.until_shown("get deployment web", &format!("{replicas}/{replicas}")).await
}
