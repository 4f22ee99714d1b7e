//! etcd and the Kubernetes control plane as plain processes on loopback.

mod access;
mod api_server;
mod audit;
mod credentials;
mod programs;
mod reuse;
mod storage;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;
use futures::future::select_all;
use k8s_openapi::{
    api::core::v1::ServiceAccount,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{Api, Client};

use self::api_server::ApiServer;
pub use self::audit::AuditedRequest;
use crate::process::Process;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Scope {
    Whole,
    ApiOnly,
}

/// A real control plane with RBAC on and no nodes. Dropping it stops it and removes its files.
pub struct ControlPlane {
    // They end first, so that an API server which is used again hears no more from them.
    controllers: Vec<Process>,
    server: Arc<ApiServer>,
    /// The bytes of the audit log that are an earlier user's.
    audited_before: u64,
    kubeconfig: PathBuf,
    kubectl: PathBuf,
    client: Client,
}

impl ControlPlane {
    /// Starts etcd, the API server, the controller manager and the scheduler, and waits until pods
    /// can be created in the namespace `default`.
    pub async fn start() -> Result<Self> {
        Self::with_crds(Vec::new(), None, false).await
    }

    /// Starts only etcd and the API server, which is enough to test schemas and admission.
    pub async fn start_api_only() -> Result<Self> {
        Self::on(ApiServer::start(Scope::ApiOnly, None).await?.into()).await
    }

    /// All who ask for `reuse` must bring the same `crds`.
    pub(crate) async fn with_crds(
        crds: Vec<CustomResourceDefinition>,
        log_dir: Option<PathBuf>,
        reuse: bool,
    ) -> Result<Self> {
        let used = if reuse { reuse::take().await? } else { None };
        let mut cluster = if let Some(server) = used {
            Self::on(server).await?
        } else {
            let cluster = Self::on(ApiServer::start(Scope::Whole, log_dir).await?.into()).await?;
            cluster.install_crds(crds).await?;
            if reuse {
                reuse::keep(&cluster.server).await?;
            }
            cluster
        };
        let (launcher, credentials) = (cluster.server.launcher(), &cluster.server.credentials);
        cluster.controllers =
            vec![launcher.controller_manager(credentials)?, launcher.scheduler(credentials)?];
        cluster.wait_for_default_account().await?;
        Ok(cluster)
    }

    async fn on(server: Arc<ApiServer>) -> Result<Self> {
        let kubeconfig = server.credentials.kubeconfig(credentials::ADMIN);
        Ok(Self {
            controllers: Vec::new(),
            audited_before: audit::length(server.folder.path()),
            client: Self::client_from(&kubeconfig).await?,
            kubeconfig,
            kubectl: server.binaries.join("kubectl"),
            server,
        })
    }

    /// Resolves when one of the programs stops, with an error that shows the end of its log.
    pub async fn failure(&self) -> anyhow::Error {
        let all = [&self.server.etcd, &self.server.process].into_iter().chain(&self.controllers);
        select_all(all.map(|process| Box::pin(process.failure()))).await.0
    }

    /// Kills the API server, and returns when another is ready.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.server.process.restart()?;
        self.server.wait_until_ready().await
    }

    /// Runs `work` while there is no API server, and returns when another is ready.
    pub async fn without_api_server<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.server.process.kill();
        let outcome = work.await;
        self.restart_api_server().await.map(|()| outcome)
    }

    /// Puts the JSON of each object into etcd, under its path below `/registry`, such as
    /// `pods/default/web`. Nothing checks it, and it is many times faster than the API.
    pub async fn store(&self, objects: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        self.server
            .storage
            .write(objects.into_iter().map(|(path, object)| (path, Some(object))))
            .await
    }

    pub(crate) fn stop_controllers(&self) {
        self.controllers.iter().for_each(Process::kill);
    }

    pub(crate) fn log_dir(&self) -> &Path {
        &self.server.log_dir
    }

    /// Admission refuses every pod until the controller manager has made this account.
    async fn wait_for_default_account(&self) -> Result<()> {
        let accounts = Api::<ServiceAccount>::namespaced(self.client(), "default");
        let exists = async || Ok(accounts.get("default").await.map(drop)?);
        tokio::select! {
            error = self.failure() => Err(error),
            outcome = self.controllers[0].wait_until("the default service account exists", exists) => outcome,
        }
    }
}
