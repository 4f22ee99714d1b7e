//! What the kernel has counted for a process.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

/// The unit of the times in `/proc`, on every architecture that Kubernetes runs on.
const TICK: Duration = Duration::from_millis(10);

/// The memory and the time of a process, with all its threads.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// What is resident now, with the pages of its program.
    pub resident_mib: f64,
    /// The most that has been.
    pub peak_mib: f64,
    /// In the program and in the kernel.
    pub cpu: Duration,
}

impl Usage {
    /// That of the process with this id.
    pub fn of(process: u32) -> Result<Self> {
        let status = fs::read_to_string(format!("/proc/{process}/status"))?;
        let mebibytes = |name: &str| {
            let size = status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB"));
            anyhow::Ok(size.context("the process has ended")?.trim().parse::<f64>()? / 1024.0)
        };
        let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: Result<u32, _> = after_name.skip(11).take(2).map(str::parse::<u32>).sum();
        Ok(Self {
            resident_mib: mebibytes("VmRSS:")?,
            peak_mib: mebibytes("VmHWM:")?,
            cpu: TICK * ticks?,
        })
    }
}
