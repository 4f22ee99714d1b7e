//! etcd and the Kubernetes control plane as plain processes on loopback.

mod access;
mod audit;
mod credentials;
mod programs;
mod storage;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::future::select_all;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};

pub use self::audit::AuditedRequest;
use self::{credentials::Credentials, programs::Launcher};
use crate::{binaries, guard::TemporaryPath, port::Port, process::Process};

/// Its place among the processes: after etcd, and before the controllers.
const API_SERVER: usize = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Whole,
    ApiOnly,
}

/// A real control plane with RBAC on and no nodes. Dropping it stops it and removes its files.
pub struct ControlPlane {
    // Fields drop in this order: the processes must end before their ports and files are given up.
    processes: Vec<Process>,
    etcd: Port,
    _ports: [Port; 2],
    folder: TemporaryPath,
    credentials: Credentials,
    kubeconfig: PathBuf,
    kubectl: PathBuf,
    log_dir: PathBuf,
    client: Client,
}

impl ControlPlane {
    /// Starts etcd, the API server, the controller manager and the scheduler, and waits until pods
    /// can be created in the namespace `default`.
    pub async fn start() -> Result<Self> {
        Self::launch(Scope::Whole, None).await
    }

    /// Starts only etcd and the API server, which is enough to test schemas and admission.
    pub async fn start_api_only() -> Result<Self> {
        Self::launch(Scope::ApiOnly, None).await
    }

    pub(crate) async fn launch(scope: Scope, log_dir: Option<PathBuf>) -> Result<Self> {
        let needed =
            if scope == Scope::Whole { binaries::CONTROL_PLANE } else { binaries::API_ONLY };
        let binaries = tokio::task::spawn_blocking(|| binaries::locate(needed)).await??;
        let folder = TemporaryPath::folder()?;
        let root = folder.path().to_owned();
        let log_dir = log_dir.unwrap_or_else(|| root.clone());
        let launcher = Launcher { binaries: &binaries, folder: &root, log_dir: &log_dir };
        let [api, etcd, etcd_peer] = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        let credentials = Credentials::generate(&root, &format!("https://127.0.0.1:{api}"))?;
        audit::write_policy(&root)?;
        let kubeconfig = credentials.kubeconfig(credentials::ADMIN);

        let mut cluster = Self {
            client: Self::client_from(&kubeconfig).await?,
            processes: vec![
                launcher.etcd(&etcd, &etcd_peer)?,
                launcher.api_server(&api, &etcd, scope)?,
            ],
            etcd,
            _ports: [api, etcd_peer],
            folder,
            credentials,
            kubeconfig,
            kubectl: binaries.join("kubectl"),
            log_dir: log_dir.clone(),
        };
        cluster.wait_for_api_server().await?;
        if scope == Scope::Whole {
            cluster.processes.push(launcher.scheduler(&cluster.credentials)?);
            cluster.processes.push(launcher.controller_manager(&cluster.credentials)?);
            cluster.wait_for_default_account().await?;
        }
        Ok(cluster)
    }

    /// Resolves when one of the programs stops, with an error that shows the end of its log.
    pub async fn failure(&self) -> anyhow::Error {
        select_all(self.processes.iter().map(|process| Box::pin(process.failure()))).await.0
    }

    /// Kills the API server, and returns when another is ready.
    pub async fn restart_api_server(&self) -> Result<()> {
        let api_server = &self.processes[API_SERVER];
        api_server.restart()?;
        api_server
            .wait_until("the API server is ready again", async || self.check_ready().await)
            .await
    }

    pub(crate) fn stop_controllers(&self) {
        self.processes[API_SERVER + 1..].iter().for_each(Process::kill);
    }

    pub(crate) fn log_dir(&self) -> &Path {
        &self.log_dir
    }

    async fn wait_for_api_server(&self) -> Result<()> {
        self.wait_until("the API server is ready", async || self.check_ready().await).await
    }

    async fn check_ready(&self) -> Result<()> {
        self.client.request_text(http::Request::get("/readyz").body(Vec::new())?).await?;
        Ok(())
    }

    /// Admission refuses every pod until the controller manager has made this account.
    async fn wait_for_default_account(&self) -> Result<()> {
        let accounts = Api::<ServiceAccount>::namespaced(self.client(), "default");
        self.wait_until("the default service account exists", async || {
            accounts.get("default").await?;
            Ok(())
        })
        .await
    }

    /// Waits for the program that was started last, unless any of them stops.
    async fn wait_until(&self, state: &str, check: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        let newest = self.processes.last().context("no program was started")?;
        tokio::select! {
            error = self.failure() => Err(error),
            outcome = newest.wait_until(state, check) => outcome,
        }
    }
}
