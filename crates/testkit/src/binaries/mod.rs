//! Finds or fetches the control plane's programs, and Helm.

mod releases;

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
pub use releases::Releases;

use crate::guard;

/// The Kubernetes release that is fetched.
pub const KUBERNETES_VERSION: &str = "1.34.3";
/// The newest etcd that conda-forge has.
const CONDA_ETCD_VERSION: &str = "3.4.16";
const HELM_VERSION: &str = "4.2.0";

/// Everything that is fetched.
pub const ALL: &[&str] =
    &["etcd", "kube-apiserver", "kubectl", "kube-controller-manager", "kube-scheduler", "helm"];
/// What a whole control plane needs.
pub const CONTROL_PLANE: &[&str] = ALL.split_at(5).0;
/// What an API server alone needs, and what an envtest folder holds.
pub const API_ONLY: &[&str] = ALL.split_at(3).0;

/// Returns a folder that holds `programs`. Blocks while they are fetched.
///
/// That is `KUBEBUILDER_ASSETS` if it is set. Otherwise it is a folder in the user's cache, filled
/// on first use from conda-forge if `micromamba` is installed, else from the makers' releases.
pub fn locate(programs: &[&str]) -> Result<PathBuf> {
    match variable("KUBEBUILDER_ASSETS") {
        Some(folder) => provided(&folder, programs),
        None => cached(&cache_root()?, &Source::detect()),
    }
}

/// Returns Helm: the fetched one or, beside `KUBEBUILDER_ASSETS`, the one in `PATH`.
pub fn helm() -> Result<PathBuf> {
    match variable("KUBEBUILDER_ASSETS") {
        Some(_) => in_path("helm").context("with KUBEBUILDER_ASSETS, helm must be in PATH"),
        None => Ok(locate(ALL)?.join("helm")),
    }
}

fn in_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.is_file())
}

/// Where the programs are fetched from.
#[derive(Debug, Clone)]
pub enum Source {
    /// conda-forge, through the `micromamba` at this path.
    CondaForge(PathBuf),
    /// The downloads that the Kubernetes, etcd and Helm projects publish.
    Releases(Releases),
}

impl Source {
    fn detect() -> Self {
        in_path("micromamba").map_or_else(|| Self::Releases(Releases::default()), Self::CondaForge)
    }

    /// Leaves the programs in `bin` under `prefix`.
    fn install(&self, prefix: &Path) -> Result<()> {
        match self {
            Self::CondaForge(micromamba) => guard::run(
                Command::new(micromamba)
                    .args(["create", "--yes", "--quiet", "--prefix"])
                    .arg(prefix)
                    .args(["--channel", "conda-forge", "--override-channels"])
                    .arg(format!("kubernetes-server={KUBERNETES_VERSION}"))
                    .arg(format!("kubernetes-client={KUBERNETES_VERSION}"))
                    .arg(format!("etcd={CONDA_ETCD_VERSION}"))
                    .arg(format!("kubernetes-helm={HELM_VERSION}")),
            )
            .map(drop),
            Self::Releases(releases) => releases.install(&prefix.join("bin")),
        }
    }
}

/// Returns the folder under `root` that holds [`ALL`] programs, filling it from `source` if needed.
///
/// Any number of processes may call this at once, and any of them may be killed while it does.
pub fn cached(root: &Path, source: &Source) -> Result<PathBuf> {
    let folder = root.join(format!("kubernetes-{KUBERNETES_VERSION}-{}", env::consts::ARCH));
    let cannot_write = || format!("cannot write to the cache folder {}", root.display());
    if missing(&folder, ALL).is_empty() {
        return Ok(folder);
    }
    fs::create_dir_all(root).with_context(cannot_write)?;
    let lock = File::create(root.join("install.lock")).with_context(cannot_write)?;
    lock.lock().with_context(cannot_write)?;
    if missing(&folder, ALL).is_empty() {
        return Ok(folder);
    }

    eprintln!("Fetching Kubernetes {KUBERNETES_VERSION}, etcd and Helm into {}", folder.display());
    let staging = root.join("staging");
    if staging.exists() {
        fs::remove_dir_all(&staging).with_context(cannot_write)?;
    }
    let installed = source.install(&staging).and_then(|()| publish(&staging.join("bin"), &folder));
    let _ = fs::remove_dir_all(&staging);
    installed.context(
        "cannot fetch Kubernetes, etcd and Helm (to use your own copies, set KUBEBUILDER_ASSETS)",
    )?;
    Ok(folder)
}

/// Moves each program with one rename, so that a file in the cache is always a whole one.
fn publish(staged: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    ALL.iter().try_for_each(|program| {
        fs::rename(staged.join(program), folder.join(program))
            .with_context(|| format!("cannot move {program} to {}", folder.display()))
    })
}

fn provided(folder: &Path, programs: &[&str]) -> Result<PathBuf> {
    let missing = missing(folder, programs);
    ensure!(
        missing.is_empty(),
        "KUBEBUILDER_ASSETS is {}, which lacks {}. Add what is missing (envtest's folders have no \
         scheduler or controller manager), or unset the variable to have everything fetched",
        folder.display(),
        missing.join(", ")
    );
    Ok(std::path::absolute(folder)?)
}

fn missing<'a>(folder: &Path, programs: &[&'a str]) -> Vec<&'a str> {
    programs.iter().copied().filter(|program| !folder.join(program).is_file()).collect()
}

fn cache_root() -> Result<PathBuf> {
    let cache = variable("XDG_CACHE_HOME")
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("there is no cache folder: set XDG_CACHE_HOME or HOME")?;
    Ok(cache.join("karpenter-hetzner"))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envtest_folder_serves_an_api_server_but_not_a_whole_control_plane() {
        let folder = tempfile::tempdir().unwrap();
        for program in API_ONLY {
            File::create(folder.path().join(program)).unwrap();
        }
        assert_eq!(provided(folder.path(), API_ONLY).unwrap(), folder.path());
        let error = provided(folder.path(), CONTROL_PLANE).unwrap_err().to_string();
        assert!(error.contains("lacks kube-controller-manager, kube-scheduler."), "{error}");
    }
}
