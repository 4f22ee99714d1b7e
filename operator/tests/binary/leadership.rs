//! Two replicas.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hcloud_sim::{Effect, Fault, Stock};
use testkit::{Operator, SandboxConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::cluster::{Cluster, LEASE, claim, class, loners, pool};

const TERM: Duration = Duration::from_secs(9);
const LEASE_TIMING: &str = "lease=9s";
const OTHER_TOKEN: &str = "the-second-replicas-token";

/// A replica with a token of its own, by which Hetzner tells its requests apart.
async fn standby(cluster: &Cluster) -> Result<Operator> {
    cluster.hetzner().set_tokens(&[cluster.hetzner().token(), OTHER_TOKEN]);
    let command = cluster.command.clone().env("KUBECONFIG", cluster.kubeconfig.to_string_lossy());
    let standby = command.env("HCLOUD_TOKEN", OTHER_TOKEN).start(&cluster.sandbox)?;
    standby.wait_ready().await?;
    ensure!(!leads(&standby).await? && leads(&cluster.operator).await?, "the wrong one leads");
    Ok(standby)
}

async fn leads(replica: &Operator) -> Result<bool> {
    Ok(replica.metrics().await?.contains(&format!("master_status{{name=\"{LEASE}\"}} 1")))
}

/// When each write with this token reached Hetzner.
fn writes(cluster: &Cluster, token: &str) -> Vec<Instant> {
    let exchanges = cluster.hetzner().exchanges().into_iter();
    exchanges.filter(|it| it.token == token && it.method != "GET").map(|it| it.received).collect()
}

#[tokio::test]
async fn a_standby_finishes_the_scale_up_of_a_leader_that_is_killed() -> Result<()> {
    let cluster = Cluster::with(SandboxConfig::default(), LEASE_TIMING, &[]).await?;
    let (standby, hetzner) = (standby(&cluster).await?, cluster.hetzner());
    // One order is answered, one takes effect unanswered, and the rest are lost with the leader.
    hetzner.inject(Fault::once("POST", "/servers", Effect::DelayAfter { millis: 1 }));
    hetzner.inject(Fault::once("POST", "/servers", Effect::DelayAfter { millis: 60_000 }));
    hetzner.inject(Fault::always("POST", "/servers", Effect::Hang));
    cluster.apply(&[&class(""), &pool("default", "", ""), &loners("web", 6)]).await?;
    cluster.until_equal(|| cluster.servers().len(), 2).await?;

    let asked = hetzner.exchanges().into_iter().filter(|it| it.token == OTHER_TOKEN);
    let mut asked: Vec<_> = asked.map(|it| it.path).collect();
    asked.sort();
    assert_eq!(asked, ["/locations", "/pricing", "/server_types"]);
    assert!(!standby.metrics().await?.contains("nodepool="));
    cluster.operator.kill();
    hetzner.clear_faults();

    cluster.until_running(6).await?;
    cluster.until_nodes(6).await?;
    cluster.wait_a_while().await;
    assert_eq!((hetzner.stats().created, hetzner.stats().deleted), (6, 0));

    assert!(standby.terminate().await?.success());
    let lease = cluster.leases().get(LEASE).await?.spec.unwrap();
    assert_eq!((lease.holder_identity.as_deref(), lease.lease_transitions), (Some(""), Some(1)));
    Ok(())
}

#[tokio::test]
async fn a_leader_that_is_cut_off_writes_nothing_to_hetzner_after_its_term() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.simulator.refusal_time = Duration::from_secs(1);
    let mut cluster = Cluster::with(config, LEASE_TIMING, &[]).await?;
    let (link, kubeconfig) = link(&cluster).await?;
    cluster.command =
        cluster.command.clone().env("KUBECONFIG", kubeconfig.path().to_string_lossy());
    cluster.restart().await?;
    let (standby, token) = (standby(&cluster).await?, cluster.hetzner().token());

    // Its launch goes from one sold-out offering to the next, for which it needs no API server.
    cluster.hetzner().set_stock("*", "*", Stock::SoldOut)?;
    cluster
        .apply(&[&class("placementGroupStrategy: none"), &claim("one", "requirements: []")])
        .await?;
    cluster.until_equal(|| writes(&cluster, token).is_empty(), false).await?;
    link.send_replace(false);
    let cut = Instant::now();

    cluster.until_equal(|| writes(&cluster, OTHER_TOKEN).is_empty(), false).await?;
    cluster.wait_a_while().await;
    let last = writes(&cluster, token).into_iter().max().unwrap();
    assert!(cut < last && last < cut + TERM * 3 / 4, "{:?} after the cut", last - cut);
    assert!(writes(&cluster, OTHER_TOKEN).iter().all(|first| last < *first));
    assert!(leads(&standby).await? && !leads(&cluster.operator).await?);

    link.send_replace(true);
    assert_eq!(cluster.operator.wait_exit().await?.code(), Some(1));
    assert!(cluster.operator.logs().contains("error: lost the Lease"));
    assert_eq!(writes(&cluster, token).into_iter().max(), Some(last));
    Ok(())
}

/// A way to the API server that passes nothing while it is set to false, and a kubeconfig for it.
async fn link(cluster: &Cluster) -> Result<(watch::Sender<bool>, tempfile::NamedTempFile)> {
    let text = std::fs::read_to_string(&cluster.kubeconfig)?;
    let server = text.split("https://").nth(1).and_then(|rest| rest.split('"').next());
    let server = server.context("the kubeconfig names no server")?.to_owned();
    let (listener, kubeconfig) =
        (TcpListener::bind("127.0.0.1:0").await?, tempfile::NamedTempFile::new()?);
    std::fs::write(&kubeconfig, text.replace(&server, &listener.local_addr()?.to_string()))?;

    let (switch, is_up) = watch::channel(true);
    let carry =
        async move |mut near: TcpStream, server: String, mut is_up: watch::Receiver<bool>| {
            is_up.wait_for(|is_up| *is_up).await?;
            let mut far = TcpStream::connect(server).await?;
            let mut traffic = std::pin::pin!(tokio::io::copy_bidirectional(&mut near, &mut far));
            loop {
                tokio::select! {
                    _ = &mut traffic, if *is_up.borrow() => return anyhow::Ok(()),
                    changed = is_up.changed() => changed?,
                }
            }
        };
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            tokio::spawn(carry(near, server.clone(), is_up.clone()));
        }
    });
    Ok((switch, kubeconfig))
}
