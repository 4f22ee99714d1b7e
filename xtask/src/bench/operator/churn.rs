//! Whether memory and the metric series stay flat while pods and nodes come and go.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use testkit::eventually;
use tokio::time::sleep_until;

use super::pods::PODS_A_NODE;
use super::rig::{PATIENCE, Rig};
use crate::bench::header;

const LASTING_NODES: u32 = 10;
/// Each wave is a new set of workloads on new nodes, and takes the place of the one before.
const WAVE_NODES: u32 = 2;
const WAVE_EVERY: Duration = Duration::from_secs(20);
const WAVES_A_SAMPLE: u32 = 12;
const SAMPLES: u32 = 5;

pub(in crate::bench) async fn run(binary: &Path) -> Result<()> {
    let rig = Rig::start(binary).await?;
    rig.deploy("app", LASTING_NODES).await?;
    header(&["Minutes", "Pods gone", "Nodes gone", "MiB", "Peak MiB", "Series"]);
    let began = Instant::now();
    for sample in 1..=SAMPLES {
        for wave in (sample - 1) * WAVES_A_SAMPLE..sample * WAVES_A_SAMPLE {
            let (group, next) = (format!("wave{wave}"), Instant::now() + WAVE_EVERY);
            rig.deploy(&group, WAVE_NODES).await?;
            rig.operator.metrics().await?;
            sleep_until(next.into()).await;
            let names: Vec<_> =
                (0..WAVE_NODES).map(|it| format!("deployment/{group}-{it}")).collect();
            let arguments = ["delete"].into_iter().chain(names.iter().map(String::as_str));
            rig.kubectl(&arguments.collect::<Vec<_>>()).await?;
        }
        // Only the same cluster can be compared.
        let is_as_before = async || {
            let servers = rig.sandbox.simulator().servers().len();
            ensure!(servers == LASTING_NODES as usize, "{servers} servers");
            rig.sandbox.check_at_rest().await
        };
        eventually("the waves' nodes have gone", PATIENCE, is_as_before).await?;
        let page = rig.operator.metrics().await?;
        let series = page.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).count();
        let (usage, nodes) = (rig.operator.usage()?, rig.sandbox.simulator().stats().deleted);
        println!(
            "| {:.0} | {} | {nodes} | {:.1} | {:.1} | {series} |",
            began.elapsed().as_secs_f64() / 60.0,
            sample * WAVES_A_SAMPLE * WAVE_NODES * PODS_A_NODE,
            usage.resident_mib,
            usage.peak_mib,
        );
    }
    Ok(())
}
