//! No process and no file outlives a test, however the test ends.

#![cfg(target_os = "linux")]

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
};

use anyhow::ensure;
use testkit::{ControlPlane, eventually};

use crate::{TIMEOUT, entries, is_second_process, second_process};

#[tokio::test]
async fn nothing_outlives_a_panic() {
    check("cleanup::nothing_outlives_a_panic", |test| drop(test.stdin.take())).await;
}

#[tokio::test]
async fn nothing_outlives_sigkill() {
    check("cleanup::nothing_outlives_sigkill", |test| test.kill().unwrap()).await;
}

async fn check(name: &str, end: fn(&mut Child)) {
    if is_second_process() {
        let _cluster = ControlPlane::start().await.unwrap();
        eprintln!("started");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        panic!("a failing test");
    }
    let temporary = tempfile::tempdir().unwrap();
    let mut test = second_process(name)
        .env("TMPDIR", temporary.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(test.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "started"), "the control plane did not start");
    let mut children = living_processes();
    children.retain(|process| process.parent == test.id());
    for program in ["etcd", "kube-apiserver", "kube-controller", "kube-scheduler"] {
        assert!(children.iter().any(|child| child.name == program), "{program}: {children:?}");
    }
    assert_eq!(entries(temporary.path()).len(), 1);

    end(&mut test);
    assert!(!test.wait().unwrap().success());

    eventually("all is cleaned up", TIMEOUT, async || {
        let mut left = living_processes();
        left.retain(|it| children.iter().any(|child| child.id == it.id && child.name == it.name));
        let files = entries(temporary.path());
        ensure!(left.is_empty() && files.is_empty(), "{left:?} and {files:?}");
        Ok(())
    })
    .await
    .unwrap();
}

#[derive(Debug)]
struct Process {
    id: u32,
    name: String,
    parent: u32,
}

fn living_processes() -> Vec<Process> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let stat = fs::read_to_string(entry.ok()?.path().join("stat")).ok()?;
        let (id, rest) = stat.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        fields.next().filter(|state| *state != "Z")?;
        let parent = fields.next()?.parse().ok()?;
        Some(Process { id: id.parse().ok()?, name: name.to_owned(), parent })
    };
    fs::read_dir("/proc").unwrap().filter_map(read).collect()
}
