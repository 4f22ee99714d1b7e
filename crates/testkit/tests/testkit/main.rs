//! Tests of the kit itself, on the real control plane.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cleanup;
mod control_plane;
mod fetching;
mod nodes;
mod operator;
mod plans;

use std::{path::PathBuf, process::Command, time::Duration};

const TIMEOUT: Duration = Duration::from_mins(1);

/// Some tests need a second process, and get it by running themselves again with this variable.
const SECOND_PROCESS: &str = "TESTKIT_SECOND_PROCESS";

fn is_second_process() -> bool {
    std::env::var_os(SECOND_PROCESS).is_some()
}

/// The program and arguments that run only the test called `name`.
fn only_test(name: &str) -> (PathBuf, [&str; 3]) {
    (std::env::current_exe().unwrap(), ["--exact", name, "--nocapture"])
}

fn second_process(test: &str) -> Command {
    let (program, arguments) = only_test(test);
    let mut command = Command::new(program);
    command.args(arguments).env(SECOND_PROCESS, "1");
    command
}

fn write_script(path: &std::path::Path, script: &str) {
    use std::os::unix::fs::PermissionsExt;
    std::fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn entries(folder: &std::path::Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().display().to_string()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
