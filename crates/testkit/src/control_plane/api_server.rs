//! etcd and the API server, which take most of the time that a control plane needs to start.

use std::path::PathBuf;

use anyhow::Result;

use super::{
    ControlPlane, Scope, audit,
    credentials::{ADMIN, Credentials},
    programs::Launcher,
    storage::Storage,
};
use crate::{binaries, guard::TemporaryPath, port::Port, process::Process};

pub(super) struct ApiServer {
    // Fields drop in this order: the processes must end before their ports and files are given up.
    pub(super) process: Process,
    pub(super) etcd: Process,
    pub(super) storage: Storage,
    _ports: [Port; 2],
    pub(super) folder: TemporaryPath,
    pub(super) credentials: Credentials,
    pub(super) binaries: PathBuf,
    pub(super) log_dir: PathBuf,
}

impl ApiServer {
    pub(super) async fn start(scope: Scope, log_dir: Option<PathBuf>) -> Result<Self> {
        let needed =
            if scope == Scope::Whole { binaries::CONTROL_PLANE } else { binaries::API_ONLY };
        let binaries = tokio::task::spawn_blocking(|| binaries::locate(needed)).await??;
        let folder = TemporaryPath::folder()?;
        let log_dir = log_dir.unwrap_or_else(|| folder.path().to_owned());
        let launcher = Launcher { binaries: &binaries, folder: folder.path(), log_dir: &log_dir };
        let [api, etcd, etcd_peer] = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        let credentials =
            Credentials::generate(folder.path(), &format!("https://127.0.0.1:{api}"))?;
        audit::write_policy(folder.path())?;
        let server = Self {
            etcd: launcher.etcd(&etcd, &etcd_peer)?,
            process: launcher.api_server(&api, &etcd, scope)?,
            storage: Storage(etcd),
            _ports: [api, etcd_peer],
            folder,
            credentials,
            binaries,
            log_dir,
        };
        server.wait_until_ready().await?;
        Ok(server)
    }

    pub(super) fn launcher(&self) -> Launcher<'_> {
        Launcher { binaries: &self.binaries, folder: self.folder.path(), log_dir: &self.log_dir }
    }

    pub(super) async fn wait_until_ready(&self) -> Result<()> {
        let client = ControlPlane::client_from(&self.credentials.kubeconfig(ADMIN)).await?;
        let is_ready = async || {
            client.request_text(http::Request::get("/readyz").body(Vec::new())?).await?;
            Ok(())
        };
        tokio::select! {
            error = self.etcd.failure() => Err(error),
            outcome = self.process.wait_until("the API server is ready", is_ready) => outcome,
        }
    }
}
