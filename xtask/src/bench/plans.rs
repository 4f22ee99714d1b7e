//! `plan`, offline.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::generate::{self, Rules};
use super::{header, plan, workload};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Baseline {
    name: String,
    pods: u32,
    best_known: f64,
    karpenter: f64,
    karpenter_weighted: Option<f64>,
    karpenter_cpu_seconds: f64,
}

pub(super) fn against_karpenter(binary: &Path) -> Result<()> {
    let baselines: Vec<Baseline> =
        serde_json::from_str(include_str!("../../workloads/baseline.json"))?;
    header(&[
        "Workload",
        "Pods",
        "EUR/h",
        "× best known",
        "× our bound",
        "Karpenter ×",
        "Weighted ×",
        "ms",
        "Karpenter ms",
    ]);
    let mut ratios = [Vec::new(), Vec::new()];
    for known in &baselines {
        let mut objects = workload(&known.name)?;
        // The node model under which the baseline was measured.
        for class in objects.iter_mut().filter(|object| object["kind"] == "HCloudNodeClass") {
            class["spec"]["enablePublicIPv4"] = json!(false);
            class["spec"]["vmMemoryOverheadPercent"] = json!("0");
            class["spec"]["kubelet"] = json!({"kubeReserved": {"cpu": "100m", "memory": "100Mi"}, "evictionHard": {"memory.available": "0%"}});
        }
        let (plan, took) = plan(binary, &objects, 5)?;
        let cost = plan.hourly_cost;
        let theirs = [known.karpenter, known.karpenter_weighted.unwrap_or(known.karpenter)]
            .map(|theirs| theirs / cost);
        ratios.iter_mut().zip(theirs).for_each(|(all, ratio)| all.push(ratio));
        println!(
            "| {} | {} | {cost:.4} | {:.3} | {:.3} | {:.2} | {:.2} | {} | {:.0} |",
            known.name,
            known.pods,
            cost / known.best_known,
            cost / plan.lower_bound,
            theirs[0],
            theirs[1],
            took.as_millis(),
            known.karpenter_cpu_seconds * 1000.0,
        );
    }
    let count = f64::from(u32::try_from(baselines.len())?);
    let [plain, weighted] = ratios.map(|all| all.iter().product::<f64>().powf(count.recip()));
    println!("| Geometric mean | | | | | {plain:.2} | {weighted:.2} | | |");
    Ok(())
}

pub(super) fn at_scale(binary: &Path) -> Result<()> {
    header(&["Rules", "Pods", "Shapes", "Servers", "× our bound", "ms"]);
    for (rules, name) in [(Rules::None, "None"), (Rules::Mixed, "Mixed")] {
        for (pods, shapes) in [(20_000, 2_000), (200_000, 2_000), (200_000, 20_000)] {
            let mut objects = workload("small-shop")?;
            objects.retain(|object| object["spec"]["replicas"].is_null());
            objects.extend(generate::deployments(pods, shapes, rules));
            let (plan, took) = plan(binary, &objects, 3)?;
            let (servers, gap) = (plan.nodes.len(), plan.hourly_cost / plan.lower_bound);
            println!(
                "| {name} | {pods} | {shapes} | {servers} | {gap:.3} | {} |",
                took.as_millis()
            );
        }
    }
    Ok(())
}
