//! Nodes that have less or more than the formula says.

use std::time::Duration;

use anyhow::Result;
use testkit::SandboxConfig;

use crate::cluster::{Cluster, class, deployment, only, pool};

fn needing(name: &str, memory: &str) -> String {
    deployment(name, 1, "1", "").replace("256Mi", memory)
}

#[tokio::test]
async fn with_a_tenth_less_memory_one_wrong_server_is_bought_also_across_a_restart() -> Result<()> {
    let mut config = SandboxConfig::default();
    // Nine tenths of 975 MiB for each GB, less 150.
    (config.nodes.memory_mib_per_gb, config.nodes.memory_overhead_mib) = (877, 135);
    // Several passes go by between joining and Ready, as on real servers.
    config.nodes.ready_delay = Duration::from_secs(5);
    let mut cluster = Cluster::with(config, "", &[]).await?;
    // The two of 4 GB are the cheapest.
    let types = pool("default", "", &only("cx23, cpx22, cpx32"));
    cluster.apply(&[&class(""), &types, &needing("web", "3400Mi")]).await?;
    cluster.until_running(1).await?;
    assert_eq!(cluster.orders(), ["cx23 fsn1", "cpx32 hel1"]);

    cluster.kubectl("scale deployment web --replicas=0").await?;
    cluster.until_nodes(0).await?;
    cluster.restart().await?;
    cluster.kubectl("scale deployment web --replicas=1").await?;
    cluster.until_running(1).await?;
    assert_eq!(cluster.orders()[2..], ["cpx32 hel1"]);
    cluster.assert_token_is_hidden().await
}

#[tokio::test]
async fn more_room_than_expected_is_used_but_for_300_mebibytes_until_the_user_data_changes()
-> Result<()> {
    let cluster = Cluster::start().await?;
    let types = pool("default", "", &only("cx23"));
    cluster.apply(&[&class(""), &types, &needing("first", "3000Mi")]).await?;
    cluster.until_running(1).await?;
    // The formula allows 3450Mi. The Node has 3808Mi, and calls 3708Mi of that allocatable.
    cluster.apply(&[&needing("too-large", "3509Mi")]).await?;
    cluster.until_event("FailedScheduling", "has free is 3508Mi").await?;
    cluster.kubectl("delete deployment too-large").await?;
    cluster.apply(&[&needing("fits", "3508Mi")]).await?;
    cluster.until_running(2).await?;

    cluster.apply(&[&class("").replace("register-with", "new: 1, register-with")]).await?;
    cluster.wait_a_while().await;
    cluster.apply(&[&needing("later", "3505Mi")]).await?;
    cluster.until_event("FailedScheduling", "has free is 3450Mi").await
}
