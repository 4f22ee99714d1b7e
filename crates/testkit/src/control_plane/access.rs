//! Ways to talk to a running control plane.

use std::{
    env,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use tokio::{io::AsyncWriteExt, process::Command};

use super::ControlPlane;
use crate::{binaries, eventually, guard::Guardian, process::START_TIMEOUT};

impl ControlPlane {
    /// A client with every permission.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A kubectl of the API server's version.
    pub fn kubectl_path(&self) -> &Path {
        &self.kubectl
    }

    /// A client for one of this control plane's kubeconfig files. It never retries by itself.
    pub async fn client_from(kubeconfig: &Path) -> Result<Client> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        // A proxy from the environment could not reach this machine's loopback.
        config.proxy_url = None;
        config.default_retry = false;
        Ok(Client::try_from(config)?)
    }

    /// Runs kubectl as the administrator and returns its output. An error holds its complaint.
    pub async fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.kubectl_with_stdin(arguments, "").await
    }

    /// Like [`kubectl`](Self::kubectl), with `stdin` as the input that `-f -` reads.
    pub async fn kubectl_with_stdin(&self, arguments: &[&str], stdin: &str) -> Result<String> {
        self.run(&self.kubectl, arguments, stdin).await
    }

    /// Runs Helm as the administrator, likewise.
    pub async fn helm(&self, arguments: &[&str]) -> Result<String> {
        self.run(&tokio::task::spawn_blocking(binaries::helm).await??, arguments, "").await
    }

    /// Runs `script` in bash, where `kubectl` is the administrator's.
    pub async fn bash(&self, script: &str) -> Result<String> {
        self.run(Path::new("bash"), &[], script).await
    }

    async fn run(&self, program: &Path, arguments: &[&str], stdin: &str) -> Result<String> {
        let (guardian, path) = (Guardian::start()?, env::var_os("PATH").unwrap_or_default());
        let path =
            self.kubectl.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&path));
        let (mut command, name) =
            (Command::new(program), program.file_name().unwrap_or_default().display());
        guardian.adopt(command.as_std_mut());
        let mut child = command
            .args(arguments)
            .env_clear()
            .env("GOGC", "800")
            .env("PATH", env::join_paths(path)?)
            .env("KUBECONFIG", &self.kubeconfig)
            // Keeps the user's preferences out, and the discovery cache out of the user's home.
            .env("HOME", self.server.folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let mut input = child.stdin.take().context("the program has no input")?;
        // If it stops reading, its exit status says why.
        let (_, output) = tokio::join!(
            async move { input.write_all(stdin.as_bytes()).await },
            child.wait_with_output()
        );
        let output = output?;
        ensure!(
            output.status.success(),
            "{name} {} failed: {}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Creates or updates `crds`, and waits until their resources are served and discoverable.
    pub async fn install_crds(&self, crds: Vec<CustomResourceDefinition>) -> Result<()> {
        let api = Api::<CustomResourceDefinition>::all(self.client());
        for crd in &crds {
            let name = crd.name_any();
            api.patch(&name, &PatchParams::apply("testkit").force(), &Patch::Apply(crd))
                .await
                .with_context(|| format!("cannot install the CRD {name}"))?;
        }
        for crd in &crds {
            let state = format!("{} is served", crd.name_any());
            eventually(&state, START_TIMEOUT, async || self.check_served(crd).await).await?;
        }
        Ok(())
    }

    async fn check_served(&self, crd: &CustomResourceDefinition) -> Result<()> {
        let plural = &crd.spec.names.plural;
        for version in crd.spec.versions.iter().filter(|version| version.served) {
            let group = format!("{}/{}", crd.spec.group, version.name);
            let known = self.client.list_api_group_resources(&group).await?.resources;
            ensure!(known.iter().any(|it| it.name == *plural), "{group} does not list {plural}");
            let list = http::Request::get(format!("/apis/{group}/{plural}")).body(Vec::new())?;
            self.client.request_text(list).await?;
        }
        Ok(())
    }

    /// Writes a kubeconfig that acts as an existing service account, to test its permissions.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Result<PathBuf> {
        let arguments = ["create", "token", "--duration=24h", "--namespace", namespace, name];
        let token = self.kubectl(&arguments).await?;
        let user = format!("system:serviceaccount:{namespace}:{name}");
        self.server.credentials.write_kubeconfig(&user, token.trim(), namespace)
    }
}
