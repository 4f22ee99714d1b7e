//! Downloads and the cache, against a server on loopback that is laid out like the makers' own.

#![cfg(target_os = "linux")]

use std::{collections::HashMap, fs, path::Path, process::Command, sync::Arc};

use axum::{
    Router,
    http::{StatusCode, Uri},
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use testkit::{
    binaries::{self, Releases, Source},
    download,
};
use tokio::runtime::Runtime;

use crate::{assert_contains, entries, write_script};

const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

#[test]
fn a_download_is_kept_only_if_its_checksum_is_right() {
    let site = Site::start();
    site.put("/file", "content");
    let folder = tempfile::tempdir().unwrap();
    let (url, destination) = (format!("{}/file", site.url), folder.path().join("file"));

    let error = download::verified(&url, &sha256("other"), &destination).unwrap_err();
    assert_contains(&error.to_string(), &sha256("content"));
    let error = download::verified(&format!("{url}s"), &sha256(""), &destination).unwrap_err();
    assert_contains(&format!("{error:#}"), "404");
    assert_eq!(entries(folder.path()), [""; 0]);

    download::verified(&url, &sha256("content"), &destination).unwrap();
    download::verified(&url, &sha256("other"), &destination).unwrap_err();
    assert_eq!(entries(folder.path()), ["file"]);
    assert_eq!(fs::read_to_string(destination).unwrap(), "content");
}

#[test]
fn callers_at_the_same_moment_share_one_install_of_the_releases() {
    let site = Site::start();
    let source = site.publish_releases();
    let cache = tempfile::tempdir().unwrap();

    let folders = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| binaries::cached(cache.path(), &source).unwrap()))
            .map(|caller| caller.join().unwrap())
    });

    for folder in folders {
        assert_installed(&folder);
    }
    assert_eq!(site.requests.lock().len(), site.files.lock().len());
}

#[test]
fn a_tampered_release_installs_nothing_and_the_next_attempt_recovers() {
    let site = Site::start();
    let cache = tempfile::tempdir().unwrap();
    for tampered in [
        format!("/kubernetes/bin/linux/{ARCHITECTURE}/kube-scheduler"),
        format!("/etcd/etcd-v3.5.16-linux-{ARCHITECTURE}.tar.gz"),
    ] {
        let source = site.publish_releases();
        site.put(&tampered, "tampered");
        let error = binaries::cached(cache.path(), &source).unwrap_err();
        assert_contains(&format!("{error:#}"), &format!("{tampered} has the SHA-256 checksum"));
        assert_eq!(entries(cache.path()), ["install.lock"]);
    }

    // What an install leaves when it is killed.
    fs::create_dir_all(cache.path().join("staging/bin")).unwrap();
    fs::write(cache.path().join("staging/bin/etcd"), "half a prog").unwrap();
    assert_installed(&binaries::cached(cache.path(), &site.publish_releases()).unwrap());
}

#[test]
fn a_failure_of_micromamba_is_passed_on() {
    let folder = tempfile::tempdir().unwrap();
    let micromamba = folder.path().join("micromamba");
    write_script(&micromamba, r#"echo "nothing provides $*" >&2; exit 1"#);
    let error = binaries::cached(folder.path(), &Source::CondaForge(micromamba)).unwrap_err();
    let error = format!("{error:#}");
    assert_contains(&error, "set KUBEBUILDER_ASSETS");
    assert_contains(&error, "conda-forge --override-channels kubernetes-server=1.34.3");
}

fn assert_installed(folder: &Path) {
    for program in binaries::ALL {
        let output = Command::new(folder.join(program)).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().trim(), *program);
    }
}

fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

struct Site {
    url: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<Uri>>>,
    runtime: Runtime,
}

impl Site {
    fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let site = Self { url, files: Arc::default(), requests: Arc::default(), runtime };
        let (files, requests) = (site.files.clone(), site.requests.clone());
        let router = Router::new().fallback(move |uri: Uri| async move {
            requests.lock().push(uri.clone());
            files.lock().get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND)
        });
        site.runtime.spawn(axum::serve(listener, router).into_future());
        site
    }

    fn put(&self, path: &str, content: impl Into<Vec<u8>>) {
        self.files.lock().insert(path.to_owned(), content.into());
    }

    /// Each program is a script that prints its name.
    fn publish_releases(&self) -> Source {
        for program in binaries::ALL.iter().filter(|program| program.starts_with("kube")) {
            let path = format!("/kubernetes/bin/linux/{ARCHITECTURE}/{program}");
            let script = format!("#!/bin/sh\necho {program}\n");
            self.put(&format!("{path}.sha256"), sha256(&script));
            self.put(&path, script);
        }

        let release = format!("etcd-v3.5.16-linux-{ARCHITECTURE}");
        let etcd = archive(&release, "etcd");
        let other = format!("{}  etcd-v3.5.16-linux-s390x.tar.gz", sha256("other"));
        self.put("/etcd/SHA256SUMS", format!("{other}\n{}  {release}.tar.gz\n", sha256(&etcd)));
        self.put(&format!("/etcd/{release}.tar.gz"), etcd);

        let name = format!("helm-v4.2.0-linux-{ARCHITECTURE}.tar.gz");
        let helm = archive(&format!("linux-{ARCHITECTURE}"), "helm");
        self.put(&format!("/helm/{name}.sha256sum"), format!("{}  {name}\n", sha256(&helm)));
        self.put(&format!("/helm/{name}"), helm);

        let [kubernetes, etcd, helm] =
            ["kubernetes", "etcd", "helm"].map(|it| format!("{}/{it}", self.url));
        Source::Releases(Releases { kubernetes, etcd, helm })
    }
}

fn archive(top: &str, program: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(top)).unwrap();
    write_script(&folder.path().join(top).join(program), &format!("echo {program}"));
    Command::new("tar").current_dir(&folder).args(["-czf", "-", top]).output().unwrap().stdout
}
