//! Seeded workloads of any size.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::objects::{apart, deployment};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOSTNAME: &str = "kubernetes.io/hostname";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rules {
    None,
    /// A sixth each with a zone spread, a hostname spread, hostname anti-affinity, and amd64 only.
    Mixed,
}

/// `shapes` Deployments, no two with the same requests, that have `pods` replicas in all.
pub(super) fn deployments(pods: u32, shapes: u32, rules: Rules) -> Vec<Value> {
    let mut rng = fastrand::Rng::with_seed(shapes.into());
    let mut sizes = BTreeSet::new();
    while sizes.len() < shapes as usize {
        // Small pods are the commonest.
        let cpu = 20 + rng.u32(1..64) * rng.u32(1..48);
        sizes.insert((cpu, 32 + cpu * rng.u32(5..40) / 10 + rng.u32(0..256)));
    }
    let mut replicas = vec![1; sizes.len()];
    for _ in shapes..pods {
        // Squared, so that some workloads are many times the mean.
        let (a, b) = (rng.usize(..replicas.len()), rng.usize(..replicas.len()));
        replicas[a * b / sizes.len()] += 1;
    }
    rng.shuffle(&mut replicas);

    let deployment = |(index, ((cpu, memory), replicas)): (usize, ((u32, u32), u32))| {
        let name = format!("app-{index}");
        let term =
            |key| json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}});
        let spread = |key, skew| {
            let mut constraint = term(key);
            (constraint["maxSkew"], constraint["whenUnsatisfiable"]) =
                (json!(skew), json!("DoNotSchedule"));
            json!({"topologySpreadConstraints": [constraint]})
        };
        let spec = match rng.u32(0..6) {
            _ if rules == Rules::None => json!({}),
            0 => spread(ZONE, 1),
            1 => spread(HOSTNAME, 2),
            2 => apart(&name),
            3 => json!({"nodeSelector": {"kubernetes.io/arch": "amd64"}}),
            _ => json!({}),
        };
        deployment(&name, replicas, cpu, memory, spec)
    };
    sizes.iter().copied().zip(replicas).enumerate().map(deployment).collect()
}
