//! Runs one of the binary's commands to its end.

use std::process::Command;

use serde_json::Value;

pub(crate) struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap(), stdout, stderr }
    }

    pub(crate) fn json(&self) -> Value {
        assert!(!self.stdout.is_empty(), "{}", self.stderr);
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Asserts the exit status, and that either stream has each of `parts`.
    #[track_caller]
    pub(crate) fn has(&self, status: i32, parts: &[&str]) {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(
            self.status == status && parts.iter().all(|it| all.contains(it)),
            "{parts:?}, {}:\n{all}",
            self.status
        );
    }
}

/// In the repository's root, with no token and no cluster, and a variable that the operator would refuse.
pub(crate) fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(crate::BINARY);
    command.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    command.env_clear().env("METRICS_PORT", "tcp://x").args(arguments);
    command
}

pub(crate) fn file(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

pub(crate) fn plan(arguments: &[&str]) -> Run {
    Run::of(command(&["plan"]).args(arguments))
}

pub(crate) fn plan_on(content: impl AsRef<[u8]>, arguments: &[&str]) -> Run {
    plan(&[&["-f", file(content).path().to_str().unwrap()], arguments].concat())
}

pub(crate) fn joined(documents: &[&str]) -> String {
    documents.join("\n---\n")
}
