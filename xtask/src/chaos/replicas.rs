//! The operator's processes, which are started again as a kubelet would.

use std::cell::{Cell, RefCell};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use testkit::{Operator, OperatorCommand};

use super::{Stage, workloads};

pub(super) const LEASE_TERM: Duration = Duration::from_secs(3);
pub(super) const API_TIMEOUT: Duration = Duration::from_secs(2);
/// Minutes become seconds. A launch keeps its five minutes, so that giving up on a claim cannot
/// pass for adopting its server.
const TIMINGS: &str = "replan=1s,empty-grace=1s,min-drain=500ms,poll=200ms,delete-poll=200ms,\
    retry=200ms,retry-max=1s,action-poll=200ms,order-settles=6s,refused=500ms,group-grace=500ms,\
    audit=1s,server-list=2s,class-recheck=5s,sold-out=1s,registration=20s,initialization=30s,\
    start-pause=2s,bar=2s,hold=6s,stuck-pod=2s,disruption=500ms,move-settling=500ms,move-pause=1s,\
    move-patience=20s,canary=1s,rollout=2s,orphan-grace=1s,orphan-window=1s";
/// The errors with which it may stop.
const EXCUSES: [&str; 2] = ["error: lost the Lease", "error: cannot read the namespace"];
const SIGKILL: i32 = 9;

pub(super) struct Replicas<'a> {
    stage: &'a Stage,
    command: OperatorCommand,
    wanted: Cell<usize>,
    /// Every one there has been, oldest first.
    all: RefCell<Vec<Rc<Operator>>>,
}

impl<'a> Replicas<'a> {
    pub(super) fn start(stage: &'a Stage, binary: &Path) -> Result<Self> {
        let command = (Operator::command(binary).through(&stage.relay))
            .env("LOG_LEVEL", "debug")
            .env("TIMINGS", format!("{TIMINGS},lease={LEASE_TERM:?}"))
            .env("BATCH_IDLE_DURATION", "300ms")
            .env("HCLOUD_API_TIMEOUT", format!("{API_TIMEOUT:?}"))
            .env("CLUSTER_SERVER_LIMIT", workloads::SERVER_LIMIT.to_string());
        let replicas = Self { stage, command, wanted: Cell::new(1), all: RefCell::default() };
        replicas.revive().map(|()| replicas)
    }

    /// Oldest first, so the first is the leader unless it has just been deposed.
    pub(super) fn running(&self) -> Vec<Rc<Operator>> {
        self.all.borrow().iter().filter(|it| it.exit_status().is_none()).cloned().collect()
    }

    pub(super) fn started(&self) -> usize {
        self.all.borrow().len()
    }

    pub(super) fn want(&self, count: usize) {
        self.wanted.set(count);
    }

    /// Resolves when one has crashed.
    pub(super) async fn keep_running(&self) -> anyhow::Error {
        loop {
            tokio::time::sleep(Duration::from_millis(700)).await;
            if let Err(error) = self.revive() {
                return error;
            }
        }
    }

    /// All logs, and the metrics of those that run.
    pub(super) async fn output(&self) -> Result<String> {
        let mut text: String = self.all.borrow().iter().map(|it| it.logs()).collect();
        for operator in self.running() {
            text += &operator.metrics().await?;
        }
        Ok(text)
    }

    fn revive(&self) -> Result<()> {
        for operator in self.all.borrow().iter() {
            let is_sound = |status: ExitStatus| match status.code() {
                Some(1) => EXCUSES.iter().any(|excuse| operator.log_tail().contains(excuse)),
                _ => status.success() || status.signal() == Some(SIGKILL),
            };
            ensure!(
                operator.exit_status().is_none_or(is_sound),
                "a crash\n{}",
                operator.log_tail()
            );
        }
        for _ in self.running().len()..self.wanted.get() {
            self.all.borrow_mut().push(Rc::new(self.command.start(&self.stage.sandbox)?));
            self.stage.note(format_args!("operator {} starts", self.started()));
        }
        Ok(())
    }
}
