//! The command lines of the four programs.

use std::{path::Path, process::Command};

use anyhow::Result;

use super::{
    Scope, audit,
    credentials::{CONTROLLER_MANAGER, Credentials, SCHEDULER},
};
use crate::{port::Port, process::Process};

/// Shared by the controller manager and the scheduler. The default request rate would make large
/// Deployments trickle in.
const CLIENT_FLAGS: [&str; 4] =
    ["--secure-port=0", "--leader-elect=false", "--kube-api-qps=200", "--kube-api-burst=400"];

/// Starts programs inside the folder that holds the credentials.
pub(super) struct Launcher<'a> {
    pub(super) binaries: &'a Path,
    pub(super) folder: &'a Path,
    pub(super) log_dir: &'a Path,
}

impl Launcher<'_> {
    pub(super) fn etcd(&self, client: &Port, peer: &Port) -> Result<Process> {
        self.spawn("etcd", |command| {
            // etcd 3.4 starts on arm64 only when told so.
            if cfg!(target_arch = "aarch64") {
                command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
            }
            command
                .arg(format!("--listen-client-urls=http://127.0.0.1:{client}"))
                .arg(format!("--advertise-client-urls=http://127.0.0.1:{client}"))
                .arg(format!("--listen-peer-urls=http://127.0.0.1:{peer}"))
                .arg(format!("--initial-advertise-peer-urls=http://127.0.0.1:{peer}"))
                .arg(format!("--initial-cluster=default=http://127.0.0.1:{peer}"))
                .args(["--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap"])
                .arg("--experimental-watch-progress-notify-interval=5s");
        })
    }

    pub(super) fn api_server(&self, port: &Port, etcd: &Port, scope: Scope) -> Result<Process> {
        self.spawn("kube-apiserver", |command| {
            command
                .arg(format!("--etcd-servers=http://127.0.0.1:{etcd}"))
                .arg(format!("--secure-port={port}"))
                .arg(format!("--service-account-issuer=https://127.0.0.1:{port}"))
                .args(audit::FLAGS)
                .args([
                    "--bind-address=127.0.0.1",
                    "--advertise-address=127.0.0.1",
                    // A loopback address is not a valid Endpoint.
                    "--endpoint-reconciler-type=none",
                    "--tls-cert-file=serving.crt",
                    "--tls-private-key-file=serving.key",
                    "--client-ca-file=ca.crt",
                    "--token-auth-file=tokens.csv",
                    "--authorization-mode=Node,RBAC",
                    "--enable-admission-plugins=NodeRestriction",
                    "--enable-bootstrap-token-auth",
                    "--allow-privileged",
                    "--service-account-key-file=service-accounts.pub",
                    "--service-account-signing-key-file=service-accounts.key",
                    "--service-cluster-ip-range=10.96.0.0/16",
                ]);
            if scope == Scope::ApiOnly {
                // Nothing would create the `default` account that this plugin demands of a pod.
                command.arg("--disable-admission-plugins=ServiceAccount");
            }
        })
    }

    pub(super) fn controller_manager(&self, credentials: &Credentials) -> Result<Process> {
        self.spawn("kube-controller-manager", |command| {
            command.arg("--kubeconfig").arg(credentials.kubeconfig(CONTROLLER_MANAGER));
            command.args(CLIENT_FLAGS).args([
                "--use-service-account-credentials",
                "--service-account-private-key-file=service-accounts.key",
                "--root-ca-file=ca.crt",
                "--cluster-signing-cert-file=ca.crt",
                "--cluster-signing-key-file=ca.key",
                "--controllers=*,bootstrapsigner,tokencleaner",
            ]);
            command.arg("--flex-volume-plugin-dir").arg(self.folder.join("volume-plugins"));
        })
    }

    pub(super) fn scheduler(&self, credentials: &Credentials) -> Result<Process> {
        self.spawn("kube-scheduler", |command| {
            command.arg("--kubeconfig").arg(credentials.kubeconfig(SCHEDULER)).args(CLIENT_FLAGS);
        })
    }

    fn spawn(&self, program: &str, configure: impl FnOnce(&mut Command)) -> Result<Process> {
        let mut command = Command::new(self.binaries.join(program));
        // Collecting garbage less often saves much of the time that a start takes.
        command.env_clear().env("GOGC", "800").env("GOMEMLIMIT", "6GiB");
        configure(command.current_dir(self.folder));
        Process::spawn(program, command, self.log_dir)
    }
}
