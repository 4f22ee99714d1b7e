//! Installs from the makers' own downloads, each checked against the checksum published beside it.

use std::{
    env::consts::{ARCH, OS},
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, bail};

use super::{ALL, HELM_VERSION, KUBERNETES_VERSION};
use crate::{download, guard};

const ETCD_VERSION: &str = "3.5.16";

/// The folders that hold the pinned releases. The default is the makers' own.
#[derive(Debug, Clone)]
pub struct Releases {
    /// The URL above `bin/linux/ARCH/PROGRAM` and `bin/linux/ARCH/PROGRAM.sha256`.
    pub kubernetes: String,
    /// The URL above `etcd-VERSION-linux-ARCH.tar.gz` and `SHA256SUMS`.
    pub etcd: String,
    /// The URL above `helm-VERSION-linux-ARCH.tar.gz` and the same with `.sha256sum`.
    pub helm: String,
}

impl Default for Releases {
    fn default() -> Self {
        Self {
            kubernetes: format!("https://dl.k8s.io/release/v{KUBERNETES_VERSION}"),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"),
            helm: "https://get.helm.sh".to_owned(),
        }
    }
}

impl Releases {
    pub(super) fn install(&self, folder: &Path) -> Result<()> {
        let architecture = match (OS, ARCH) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            _ => bail!("releases are fetched for Linux on amd64 and arm64, not {OS} on {ARCH}"),
        };
        for program in ALL.iter().filter(|program| program.starts_with("kube")) {
            let url = format!("{}/bin/linux/{architecture}/{program}", self.kubernetes);
            let checksum = download::text(&format!("{url}.sha256"))?;
            let destination = folder.join(program);
            download::verified(&url, checksum.trim(), &destination)?;
            fs::set_permissions(destination, Permissions::from_mode(0o755))?;
        }
        let etcd = format!("etcd-v{ETCD_VERSION}-linux-{architecture}");
        unpack(
            &self.etcd,
            &format!("{etcd}.tar.gz"),
            "SHA256SUMS",
            &format!("{etcd}/etcd"),
            folder,
        )?;
        let helm = format!("helm-v{HELM_VERSION}-linux-{architecture}.tar.gz");
        let program = format!("linux-{architecture}/helm");
        unpack(&self.helm, &helm, &format!("{helm}.sha256sum"), &program, folder)
    }
}

/// Puts `program` from `archive` into `folder`. The archive and its `checksums` are under `url`.
fn unpack(url: &str, archive: &str, checksums: &str, program: &str, folder: &Path) -> Result<()> {
    let checksums_url = format!("{url}/{checksums}");
    let checksums = download::text(&checksums_url)?;
    let checksum = checksums
        .lines()
        .find_map(|line| line.strip_suffix(archive)?.split_whitespace().next())
        .with_context(|| format!("{checksums_url} does not list {archive}"))?;
    download::verified(&format!("{url}/{archive}"), checksum, folder.join(archive))?;
    let arguments = ["-xzf", archive, "--no-same-owner", "--strip-components=1", program];
    guard::run(Command::new("tar").current_dir(folder).args(arguments)).map(drop)
}
