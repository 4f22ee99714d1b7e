//! The makers' own validators, from the folder that `JOIN_TOOLS` names.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::case::Case;
use crate::hostile;

struct Tools {
    bin: PathBuf,
    folder: TempDir,
}

impl Tools {
    fn find() -> Option<Self> {
        let Some(tools) = env::var_os("JOIN_TOOLS") else {
            // Not through a macro, whose output the test harness would swallow.
            io::stderr().write_all(b"SKIPPED: a validator, as JOIN_TOOLS is not set\n").unwrap();
            return None;
        };
        Some(Self { bin: Path::new(&tools).join("bin"), folder: TempDir::new().unwrap() })
    }

    /// Runs a program with a file that holds `input` as its last argument.
    fn run(&self, line: &[&str], input: &str) -> Result<String, String> {
        fs::write(self.folder.path().join("input"), input).unwrap();
        let mut command = Command::new(self.bin.join(line[0]));
        command
            .args(&line[1..])
            .arg("input")
            .current_dir(&self.folder)
            .env("HOME", self.folder.path());
        let output = command.output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        if output.status.success() { Ok(out) } else { Err(out + &error) }
    }

    /// Spoils the input too, to show that the validator can refuse.
    #[track_caller]
    fn assert_accepts(&self, line: &[&str], input: &str, [good, bad]: [&str; 2]) {
        self.run(line, input).unwrap();
        self.run(line, &input.replacen(good, bad, 1)).unwrap_err();
    }
}

fn kubelet() -> Value {
    json!({"maxPods": 50, "kubeReserved": {"cpu": "100m", "pid": "1000"}, "evictionHard": {"memory.available": "5%"}})
}

#[test]
fn cloud_init_and_shellcheck_accept_every_cloud_config() {
    let Some(tools) = Tools::find() else { return };
    let own = "#cloud-config\npackage_update: yes\nruncmd: [\"echo 'a'\"]\nwrite_files: [{path: /a, permissions: '0644'}]";
    for case in ["kubeadm", "k3s", "rke2"].map(Case::new) {
        for case in [Case { has_network: false, ..case.clone() }, case.with_user_data(own)] {
            tools.assert_accepts(
                &["cloud-init", "schema", "--config-file"],
                &case.render().unwrap(),
                ["- content:", "- text:"],
            );
            tools.assert_accepts(&["shellcheck"], &case.file(1), ["\"$tries\" -gt", "$tries > "]);
        }
    }
}

#[test]
fn kubeadm_accepts_its_configuration() {
    let Some(tools) = Tools::find() else { return };
    let extra =
        "nodeRegistration: {kubeletExtraArgs: [{name: v, value: '2'}]}\ntimeouts: {discovery: 9m}";
    for case in [
        Case::new("kubeadm"),
        Case::new("kubeadm").with_kubelet(kubelet()).with("extraConfig", extra),
    ] {
        tools.assert_accepts(
            &["kubeadm", "config", "validate", "--config"],
            &case.file(0),
            ["taints:", "taint:"],
        );
    }
}

#[test]
fn talosctl_accepts_a_patched_worker_and_we_refuse_its_control_plane() {
    let Some(tools) = Tools::find() else { return };
    let generate = |kind| {
        let line = [
            "talosctl",
            "gen",
            "config",
            "a",
            "https://10.0.0.2:6443",
            "-o-",
            "-t",
            kind,
            "--config-patch",
        ];
        let patch = "machine: {sysctls: {vm.swappiness: 10}, files: [{path: /var/a, op: create, permissions: 0o644, content: a}]}";
        let mut command = Command::new(tools.bin.join(line[0]));
        let output =
            command.args(&line[1..]).arg(patch).env("HOME", tools.folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Case::new("talos").with_user_data(&String::from_utf8(output.stdout).unwrap())
    };
    let worker = generate("worker");
    for case in [worker.clone(), worker.with_kubelet(kubelet()).with("server", "https://b:6443")] {
        let rendered = case.render().unwrap();
        assert!(rendered.len() * 4 < case.user_data.unwrap().len(), "{}", rendered.len());
        let line = ["talosctl", "validate", "--mode=cloud", "--strict", "--config"];
        tools.assert_accepts(&line, &rendered, ["nodeIP:", "nodeIp:"]);
    }
    let control_plane = generate("controlplane");
    control_plane.assert_refused("not a control plane's");
    let relabelled =
        control_plane.user_data.clone().unwrap().replace("type: controlplane", "type: worker");
    control_plane.with_user_data(&relabelled).assert_refused("private keys");
}

#[test]
fn cloud_init_reads_from_our_user_data_what_it_would_have_read_from_the_users() {
    let Some(tools) = Tools::find() else { return };
    let odd = "[0644, 0o17, 1_000, 1.10, .5, -.inf, 12:30, yes, Off, y, ~, 2027-01-02, 0x1F, 1e3, !!binary aGk=, \
        !!str 5, a b, 'no', -a, {<<: {a: 1}, 2: b}]";
    let random = (0..300)
        .map(|seed| hostile::as_yaml(&hostile::value(&mut fastrand::Rng::with_seed(seed), 3)));
    let large = format!("'{}'", "a b".repeat(20_000));
    let pairs = random.chain([odd.into(), large]).map(|value| {
        let theirs = format!("#cloud-config\ntheirs: {value}");
        (Case::new("k3s").with_user_data(&theirs).render().unwrap(), theirs)
    });
    let compare = "
import json, sys
from cloudinit import safeyaml, util
from cloudinit.sources.helpers import hetzner
pairs = json.load(open(sys.argv[1], encoding='utf-8'))
for ours, theirs in pairs:
    ours = safeyaml.load(util.decomp_gzip(hetzner.maybe_b64decode(ours.encode())))
    assert sorted(ours) == ['runcmd', 'theirs', 'write_files'], theirs
    assert ours['theirs'] == safeyaml.load(theirs)['theirs'], theirs
print(len(pairs))";
    let input = json!(pairs.collect::<Vec<_>>()).to_string();
    assert_eq!(tools.run(&["python", "-c", compare], &input).unwrap().trim(), "302");
}
