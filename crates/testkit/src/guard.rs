//! Cleaning up after a process that had no chance to do so itself.
//!
//! Destructors do not run on SIGKILL, but the kernel still closes the process's pipes. Each guard
//! here is a small shell that sleeps on such a pipe and does its work when the pipe closes.

use std::{
    ffi::OsStr,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// Kills the processes that it adopted, and their children, once it is dropped or this process dies.
#[derive(Debug)]
pub struct Guardian(Child);

impl Guardian {
    /// Starts a guardian with nothing to watch over yet.
    pub fn start() -> Result<Self> {
        when_pipe_closes("kill -s KILL 0", OsStr::new("")).map(Self)
    }

    /// Makes `command` start in the guardian's process group, so it is never unguarded.
    pub fn adopt(&self, command: &mut Command) {
        command.process_group(self.0.id().cast_signed()).stdin(Stdio::null());
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

/// A file or folder that is removed once this value is dropped or this process dies.
#[derive(Debug)]
pub struct TemporaryPath {
    path: PathBuf,
    janitor: Child,
}

impl TemporaryPath {
    /// Takes charge of `path`, which need not exist yet.
    pub fn new(path: PathBuf) -> Result<Self> {
        // The pause lets guardians kill whatever still writes there.
        let janitor = when_pipe_closes(r#"sleep 1; rm -rf -- "$1""#, path.as_os_str())?;
        Ok(Self { path, janitor })
    }

    /// Creates a folder that only this user can read, in the system's temporary folder.
    pub fn folder() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::Builder::new()
            .prefix("karpenter-testkit-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot create a temporary folder")?;
        Self::new(folder.keep())
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        let _ = if self.path.is_dir() {
            std::fs::remove_dir_all(&self.path)
        } else {
            std::fs::remove_file(&self.path)
        };
        let _ = self.janitor.kill();
        let _ = self.janitor.wait();
    }
}

/// Runs `command` to its end under a guardian and returns what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let guardian = Guardian::start()?;
    guardian.adopt(command);
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed ({}): {}", output.status, complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn when_pipe_closes(script: &str, argument: &OsStr) -> Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", &format!("read _; {script}"), "testkit-guard"])
        .arg(argument)
        // In a group of its own, the Ctrl-C that ends its parent does not reach it.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot run /bin/sh")
}
