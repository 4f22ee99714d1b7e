//! Plans, and the checker itself, against the real kube-scheduler.

use std::collections::BTreeMap;

use kube::ResourceExt;
use testkit::checker::{Rule, daemon_pods, pod_key, refusals};

use super::case::Case;
use super::seeds;
use super::stage::Stage;
use super::world::World;

#[tokio::test]
async fn the_scheduler_agrees_with_plans_and_with_the_checker() {
    let stage = Stage::start().await;
    let (mut planned, mut verdicts) = (0, BTreeMap::new());
    for seed in seeds(40) {
        planned += carry_out_plan(&stage, &Case::random(2 * seed, 0)).await;
        Box::pin(place_at_random(&stage, 2 * seed + 1, &mut verdicts)).await;
    }
    println!(
        "{planned} planned pods were accepted. Verdicts with at most one reason: {verdicts:#?}"
    );
    assert!(planned >= 50 && verdicts.len() >= 10, "too few pods or rules were put to the test");
}

/// Returns how many pods the plan places.
async fn carry_out_plan(stage: &Stage, case: &Case) -> usize {
    let world = World::new(case);
    let planned = world.plan();
    let order = world.check(&planned.proposal).unwrap();
    let cluster = world.ordered(&planned).cluster;
    let place = async |seats: &[(String, String)]| {
        for (key, node) in seats {
            let pod = cluster.pods.iter().find(|pod| pod_key(pod) == *key).unwrap();
            if let Err(complaint) = stage.accepts(pod, node).await {
                panic!("{key} may not go to {node}: {complaint}{}", planned.describe());
            }
        }
    };
    stage.set(&cluster).await;
    place(&order.before).await;
    let daemons = cluster.starting.iter().flat_map(|node| daemon_pods(&cluster, node));
    stage.join(&cluster.starting, &daemons.collect::<Vec<_>>()).await;
    place(&order.after).await;
    planned.proposal.placed.len()
}

/// Offers each pending pod to one node after another, until one takes it.
async fn place_at_random(stage: &Stage, seed: u64, verdicts: &mut BTreeMap<&'static str, u32>) {
    let (mut cluster, mut rng) = (Case::random(seed, 3).cluster(), fastrand::Rng::with_seed(seed));
    cluster.nodes.append(&mut cluster.starting);
    cluster.nodes.retain(|node| node.metadata.deletion_timestamp.is_none());
    stage.set(&cluster).await;

    let mut pending: Vec<_> = (0..cluster.pods.len())
        .filter(|&index| cluster.pods[index].spec.as_ref().unwrap().node_name.is_none())
        .collect();
    rng.shuffle(&mut pending);
    for index in pending {
        rng.shuffle(&mut cluster.nodes);
        let pod = cluster.pods[index].clone();
        for node in &cluster.nodes {
            let (rules, name) = (refusals(&cluster, &pod, node), node.name_any());
            let context = format!("{} on {name}, by the checker {rules:?}", pod_key(&pod));
            match rules.as_slice() {
                [] => {
                    assert_eq!(stage.accepts(&pod, &name).await, Ok(()), "{context}");
                    *verdicts.entry("accepted").or_default() += 1;
                    cluster.pods[index].spec.as_mut().unwrap().node_name = Some(name);
                    break;
                }
                [rule] => {
                    assert!(stage.refuses(&pod, &name).await.is_some(), "{context}");
                    *verdicts.entry(kind(rule)).or_default() += 1;
                }
                // It would be refused even if the checker were wrong about one of them.
                _ => {}
            }
        }
    }
}

fn kind(rule: &Rule) -> &'static str {
    match rule {
        Rule::Room(_) => "room",
        Rule::NodeAffinity => "node affinity",
        Rule::Taint(_) => "taint",
        Rule::HostPort(_) => "host port",
        Rule::UnusableClaim(_) => "unusable claim",
        Rule::VolumeReach(_) => "volume reach",
        Rule::AttachLimit(_) => "attach limit",
        Rule::Spread(_) => "spread",
        Rule::Affinity => "affinity",
        Rule::AntiAffinity(_) => "anti-affinity",
        Rule::Repelled(_) => "repelled",
    }
}
