//! A long-running child process with its output in a log file.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::{eventually, guard::Guardian};

/// A start takes seconds, but far longer when many share few cores.
pub(crate) const START_TIMEOUT: Duration = Duration::from_mins(3);
const TAIL_LINES: usize = 30;

/// Killed when dropped, or when this process dies.
#[derive(Debug)]
pub(crate) struct Process {
    name: String,
    log: PathBuf,
    command: Mutex<Command>,
    child: Mutex<Child>,
    _guardian: Guardian,
}

impl Process {
    /// Starts `command` with its output in `NAME.log` under `log_dir`, replacing any earlier log.
    pub(crate) fn spawn(name: &str, mut command: Command, log_dir: &Path) -> Result<Self> {
        let log = log_dir.join(format!("{name}.log"));
        let file = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let guardian = Guardian::start()?;
        guardian.adopt(&mut command);
        let child = command.stdout(file.try_clone()?).stderr(file).spawn();
        let child =
            child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let (command, child) = (Mutex::new(command), Mutex::new(child));
        Ok(Self { name: name.to_owned(), log, command, child, _guardian: guardian })
    }

    /// Kills it and starts it again, which counts as no failure.
    pub(crate) fn restart(&self) -> Result<()> {
        let mut child = self.child.lock();
        child.kill()?;
        child.wait()?;
        *child = self.command.lock().spawn()?;
        Ok(())
    }

    pub(crate) fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }

    /// Waits for a sign that the process has started. Fails early if it stops instead.
    pub(crate) async fn wait_until(
        &self,
        state: &str,
        check: impl AsyncFnMut() -> Result<()>,
    ) -> Result<()> {
        tokio::select! {
            error = self.failure() => Err(error),
            outcome = eventually(state, START_TIMEOUT, check) => {
                outcome.map_err(|error| anyhow!("{error}\n{}", self.log_tail()))
            }
        }
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child.lock();
        // Once the status is collected, the id may be another process's.
        if child.try_wait()?.is_none() {
            kill_process(Pid::from_child(&child), signal)?;
        }
        Ok(())
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub(crate) fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill();
        let _ = child.wait();
    }

    /// Resolves when the process has ended.
    pub(crate) async fn exited(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// Resolves when the process has ended, for callers to whom any end is a failure.
    pub(crate) async fn failure(&self) -> anyhow::Error {
        let status = self.exited().await;
        anyhow!("{} stopped ({status})\n{}", self.name, self.log_tail())
    }

    pub(crate) fn log(&self) -> String {
        match fs::read(&self.log) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => format!("cannot read {}: {error}", self.log.display()),
        }
    }

    /// The last lines of the log, under a heading.
    pub(crate) fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        format!("--- end of the log of {} ---\n{tail}", self.name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
