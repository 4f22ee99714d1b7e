//! The commands on dumps of large clusters.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::header;

pub(super) const POD: &str = include_str!("../../workloads/exported-pod.yaml");
const PODS_A_NODE: usize = 25;

pub(super) fn run(binary: &Path) -> Result<()> {
    header(&["Command", "Input", "Pods", "File, MiB", "Seconds", "Peak memory, MiB"]);
    let pod: Value = serde_saphyr::from_str(POD)?;
    let item = POD.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n  ");
    let (yaml, json) = (format!("- {item}\n"), format!("{pod:#},\n").replace("  ", "    "));
    for pods in [5_000, 50_000] {
        let nodes = (0..pods / PODS_A_NODE).map(|number| format!("{},\n", node(number)));
        let marker = json!({"apiVersion": "karpenter.hetzner.cloud/v1", "kind": "Snapshot", "metadata": {"name": "a"}});
        let cluster = format!("{}{marker}]}}", nodes.collect::<String>());
        let list = r#"{"apiVersion": "v1", "kind": "List", "items": ["#;
        for (input, parts, commands) in [
            ("YAML", ["apiVersion: v1\nitems:\n", &yaml, "kind: List\n"], &["plan"][..]),
            ("JSON", [list, &json, "null]}"], &["plan"]),
            ("Snapshot", [list, &format!("{pod},\n"), &cluster], &["plan", "top"]),
        ] {
            let file = dump(parts, pods)?;
            let size = file.as_file().metadata()?.len() >> 20;
            for command in commands {
                let (took, peak) =
                    measure(Command::new(binary).args([command, "-f"]).arg(file.path()))?;
                println!(
                    "| `{command}` | {input} | {pods} | {size} | {:.1} | {peak:.0} |",
                    took.as_secs_f64()
                );
            }
        }
    }
    Ok(())
}

/// Each workload has 25 pods, and a size of its own.
fn dump([start, pod, end]: [&str; 3], pods: usize) -> Result<NamedTempFile> {
    let (file, nodes) = (NamedTempFile::new()?, pods / PODS_A_NODE);
    let mut out = BufWriter::new(file.reopen()?);
    out.write_all(start.as_bytes())?;
    for number in 0..pods {
        let workload = number / PODS_A_NODE;
        let mut rng = fastrand::Rng::with_seed(workload as u64);
        let values = [
            ("APP", workload),
            ("POD", number),
            ("NODE", number % nodes),
            ("CPU", rng.usize(20..400)),
            ("MEMORY", rng.usize(64..1500)),
        ];
        let text = values.iter().fold(pod.to_owned(), |text, (name, value)| {
            text.replace(&format!("={name}="), &value.to_string())
        });
        out.write_all(text.as_bytes())?;
    }
    out.write_all(end.as_bytes())?;
    out.flush()?;
    Ok(file)
}

fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let labels = json!({
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "kubernetes.io/hostname": name,
        "node.kubernetes.io/instance-type": "ccx33",
        "topology.kubernetes.io/region": "fsn1",
        "topology.kubernetes.io/zone": "fsn1-dc14",
    });
    let room = json!({"cpu": "8", "memory": "30Gi", "pods": "110"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "creationTimestamp": "2026-12-01T00:00:00Z"},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// The wall time, and the most memory in MiB.
fn measure(command: &mut Command) -> Result<(Duration, f64)> {
    let (started, mut peak) = (Instant::now(), 0.0);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    loop {
        peak = testkit::Usage::of(child.id()).map_or(peak, |usage| usage.peak_mib);
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} ended with {status}");
            return Ok((started.elapsed(), peak));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
