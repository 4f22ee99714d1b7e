//! Runs the scripts in a folder, where every program that could reach the machine or a network is a stub.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

use crate::case::Case;

/// Logs its call. The interface comes up at the third look, and the first `apt-get` fails.
const STUB: &str = r#"#!/bin/sh
echo "${0##*/} $*" >>"$ROOT/calls"
case "${0##*/} $*" in
  curl*private-networks) printf -- '- ip: 10.9.0.7\n  network_id: 420\n- alias_ips:\n  - 10.0.0.99\n  network_id: 42\n  ip: 10.0.0.5\n' ;;
  curl*get.*) echo 'echo "install $INSTALL_K3S_VERSION$INSTALL_RKE2_VERSION $INSTALL_RKE2_TYPE$*" >>"$ROOT/calls"' >"$ROOT/etc/karpenter/install.sh" ;;
  curl*stable.txt) echo v1.37.2 >"$ROOT/etc/karpenter/stable" ;;
  "ip "*10.0.0.5) [ "$(grep -c '^ip ' "$ROOT/calls")" -lt 3 ] || echo '3: enp7s0    inet 10.0.0.5/32' ;;
  apt-get*) [ "$(grep -c '^apt-get' "$ROOT/calls")" -gt 1 ] ;;
esac
"#;
const STUBBED: [&str; 10] = [
    "curl",
    "ip",
    "sleep",
    "apt-get",
    "apt-mark",
    "modprobe",
    "sysctl",
    "swapoff",
    "systemctl",
    "kubeadm",
];
const REAL: [&str; 7] = ["sh", "awk", "grep", "env", "mkdir", "cat", "rm"];

struct Server(TempDir);

impl Server {
    fn boot(case: &Case) -> Self {
        let server = Self(TempDir::new().unwrap());
        let root = server.0.path();
        for folder in
            ["bin", "etc/modules-load.d", "etc/sysctl.d", "etc/default", "etc/apt/sources.list.d"]
        {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        // Written by a child, as a file that this process has open could not be run.
        let write_stub = Command::new("sh")
            .args(["-c", r#"printf %s "$1" >stub"#, "sh", STUB])
            .current_dir(root)
            .status();
        assert!(write_stub.unwrap().success());
        fs::set_permissions(root.join("stub"), fs::Permissions::from_mode(0o755)).unwrap();
        for name in STUBBED {
            symlink(root.join("stub"), root.join("bin").join(name)).unwrap();
        }
        for name in REAL {
            let path = env::var_os("PATH").unwrap();
            let real = env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
            symlink(real.unwrap(), root.join("bin").join(name)).unwrap();
        }
        fs::write(root.join("etc/os-release"), "ID=debian\nVERSION_CODENAME=trixie").unwrap();
        for file in case.documents()[0]["write_files"].as_array().unwrap() {
            let [path, content] =
                ["path", "content"].map(|key| file[key].as_str().unwrap().replace("/etc/", "etc/"));
            fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content.replace(". etc/", ". ./etc/")).unwrap();
        }
        let mut command = Command::new(root.join("bin/sh"));
        command.arg("etc/karpenter/join.sh").args(case.arguments()).current_dir(root);
        let output =
            command.env_clear().env("PATH", root.join("bin")).env("ROOT", root).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        server
    }

    fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.0.path().join(path)).unwrap_or_default()
    }
}

#[test]
fn an_agent_waits_for_its_own_network_and_installs_its_release() {
    let k3s = Server::boot(&Case::new("k3s"));
    assert!(
        k3s.read("etc/rancher/k3s/config.yaml")
            .ends_with("node-ip: \"10.0.0.5\"\nflannel-iface: \"enp7s0\"\n")
    );
    assert!(k3s.read("calls").ends_with("https://get.k3s.io\ninstall v1.34.3+k3s1 agent\n"));

    let chosen = Server::boot(&Case::new("k3s").with("extraConfig", "flannel-iface: eth0"));
    assert!(
        chosen
            .read("etc/rancher/k3s/config.yaml")
            .ends_with("flannel-iface: eth0\nnode-ip: \"10.0.0.5\"\n")
    );

    let rke2 = Server::boot(&Case { has_network: false, ..Case::new("rke2") });
    let calls = rke2.read("calls");
    assert!(
        calls.ends_with("install v1.34.3+rke2r1 agent\nsystemctl enable --now rke2-agent\n"),
        "{calls}"
    );
    assert!(
        !calls.contains("private-networks")
            && !rke2.read("etc/rancher/rke2/config.yaml").contains("node-ip")
    );
}

#[test]
fn kubeadm_gets_its_runtime_and_packages_and_leaves_no_token() {
    let server = Server::boot(&Case::new("kubeadm"));
    let calls = server.read("calls");
    let steps = [
        "containerd.io\n",
        "/v1.36/deb/Release.key\n",
        "kubelet=1.34.3-* kubeadm=1.34.3-*\n",
        "apt-mark hold",
        "kubeadm join --config",
    ];
    assert!(steps.map(|step| calls.find(step).unwrap()).is_sorted(), "{calls}");
    let source = |name| server.read(format!("etc/apt/sources.list.d/{name}.list"));
    assert!(source("kubernetes").ends_with("] https://pkgs.k8s.io/core:/stable:/v1.34/deb/ /\n"));
    assert!(
        source("docker").ends_with("] https://download.docker.com/linux/debian/ trixie stable\n")
    );
    assert!(server.read("etc/containerd/config.toml").contains("SystemdCgroup = true"));
    assert_eq!(server.read("etc/default/kubelet"), "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.5\n");
    assert_eq!(server.read("etc/karpenter/kubeadm.yaml"), "");
}
