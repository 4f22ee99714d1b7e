//! The operator is killed after each single write, before it has the answer.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;
use testkit::{HeldWrite, Relay, SandboxConfig, Write};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::cluster::{Cluster, deployment, only, pool};
use crate::{bootstrap, release};

const TIMINGS: &str = "disruption=200ms,move-settling=200ms,empty-grace=200ms,poll=100ms,\
    order-settles=1s,group-grace=200ms,audit=500ms,hold=6s";

/// The writes after which the operator has been killed, each under the name of its phase.
struct Stops {
    held: UnboundedReceiver<HeldWrite>,
    made: BTreeSet<(&'static str, String)>,
}

impl Stops {
    /// Goes on until the cluster is at rest with `types`, and kills at each write of a new kind.
    async fn see_through(
        &mut self,
        cluster: &mut Cluster,
        phase: &'static str,
        types: &[&str],
    ) -> Result<()> {
        loop {
            let is_over = cluster.until(phase, async || {
                ensure!(cluster.types() == types, "{:?}", cluster.types());
                cluster.sandbox.check_at_rest().await
            });
            let next = async {
                while let Some(held) = self.held.recv().await {
                    if self.made.insert((phase, kind(&held.write))) {
                        return Some(held);
                    }
                    held.release();
                }
                None
            };
            let held = tokio::select! {
                over = is_over => return over.map(drop),
                held = next => held,
            };
            cluster.operator.kill();
            drop(held);
            cluster.start_again_at_once()?;
        }
    }
}

/// The same for the same step in each round: the route, the fields, and the conditions and taints.
fn kind(Write { method, path, body, .. }: &Write) -> String {
    fn outline(value: &Value) -> String {
        match value {
            Value::Object(fields) => {
                let field = |(key, value): (&String, &Value)| match (key.as_str(), value) {
                    ("type" | "status" | "key", Value::String(text)) => text.clone(),
                    _ => format!("{key}{}", outline(value)),
                };
                format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(" "))
            }
            Value::Array(items) => {
                items.iter().map(outline).collect::<BTreeSet<_>>().into_iter().collect()
            }
            Value::Null => "-".to_owned(),
            _ => String::new(),
        }
    }
    let is_name = |part: &str| part.contains('-') || part.parse::<u64>().is_ok();
    let route: Vec<_> =
        path.split('/').map(|part| if is_name(part) { "*" } else { part }).collect();
    format!("{method} {} {}", route.join("/"), outline(body))
}

#[tokio::test]
async fn a_launch_a_replacement_and_a_termination_survive_a_kill_after_each_write() -> Result<()> {
    let env = [("DISABLE_LEADER_ELECTION", "true"), ("BATCH_IDLE_DURATION", "100ms")];
    let mut cluster = Cluster::with(SandboxConfig::default(), TIMINGS, &env).await?;
    cluster.apply(&[&release::token_rights().await?]).await?;
    let relay = Relay::start(&cluster.sandbox, &cluster.kubeconfig).await?;
    cluster.command = cluster.command.clone().through(&relay);
    cluster.operator.kill();
    cluster.start_again().await?;
    cluster.apply(&[&bootstrap::class(bootstrap::K3S)]).await?;
    cluster.until_condition("hcloudnodeclass/default", "Ready", "True Ready").await?;

    // A restart can take another path, so it is all repeated until no write is new.
    let mut stops = Stops { held: relay.hold_writes(), made: BTreeSet::new() };
    for round in 1.. {
        let before = stops.made.len();
        cluster
            .apply(&[&pool("default", "", &only("ccx13")), &deployment("web", 1, "1", "")])
            .await?;
        stops.see_through(&mut cluster, "launch", &["ccx13"]).await?;
        cluster.apply(&[&pool("default", "", &only("cx23"))]).await?;
        stops.see_through(&mut cluster, "replacement", &["cx23"]).await?;
        cluster.kubectl("delete nodepool default --wait=false").await?;
        cluster.kubectl("scale deployment web --replicas=0").await?;
        stops.see_through(&mut cluster, "termination", &[]).await?;
        assert_eq!(cluster.turnover(), (2 * round, 2 * round), "a kill has cost a server");
        if stops.made.len() == before {
            break;
        }
    }

    println!("{} kills", stops.made.len());
    for (phase, words) in [
        (
            "launch",
            &[
                "POST /api/v1/namespaces/*/secrets",
                "POST /v1/placement_groups",
                "POST /v1/servers",
                "providerID",
                "/hold",
            ][..],
        ),
        (
            "replacement",
            &["/disrupted", "DisruptionReason", "/replaces", "/eviction", "DELETE /v1/servers"],
        ),
        (
            "termination",
            &[
                "DELETE /api/v1/nodes",
                "Drained",
                "DELETE /v1/servers",
                "DELETE /v1/placement_groups",
            ],
        ),
    ] {
        for word in words {
            assert!(
                stops.made.iter().any(|(at, kind)| *at == phase && kind.contains(word)),
                "{phase}: {word}"
            );
        }
    }
    Ok(())
}
