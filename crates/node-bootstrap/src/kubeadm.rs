//! A JoinConfiguration, and the script that installs kubeadm and runs it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use semver::Version;
use serde_json::json;

use crate::cloud_config::Setup;
use crate::error::{EXTRA_CONFIG, REMOVE, Result, SERVER};
use crate::join::host_and_port;
use crate::version::{VERSION, core};
use crate::yaml::{self, Map, Node};
use crate::{Join, authority, kubelet};

/// The first that reads `v1beta4`.
const OLDEST: Version = Version::new(1, 31, 0);

pub(crate) fn render(join: &Join) -> Result<String> {
    let version = core(&join.version()?);
    if version < OLDEST {
        return Err(
            VERSION.invalid(format_args!("kubeadm v{version} is too old; use v{OLDEST} or later"))
        );
    }
    let info = join.cluster.cluster_info.as_deref().and_then(|text| yaml::read_one(text).ok());
    let published =
        |key| info.as_ref()?.items(&["clusters"]).first()?.as_map()?.text(&["cluster", key]);
    let server = join.server()?.or_else(|| published("server")).ok_or_else(|| {
        SERVER.invalid("the ConfigMap kube-public/cluster-info names no server; give its URL here")
    })?;
    let ca = published("certificate-authority-data").and_then(|text| STANDARD.decode(text).ok());
    let hashes = join.ca_hashes(ca.as_deref(), authority::of_keys)?;

    let mut extra = join.extra_config()?;
    check(&extra, join)?;
    let theirs = extra.items(&["nodeRegistration", "taints"]).iter().filter_map(kubelet::as_text);
    let taints = join.taints_beside(&theirs.collect::<Vec<_>>())?;
    // kubeadm refuses `value: 2`.
    for flag in
        extra.get_mut("nodeRegistration").into_iter().flat_map(|it| it.maps_in("kubeletExtraArgs"))
    {
        flag.set("value", flag.text(&["value"]).unwrap_or_default().into());
    }

    let flags = join.kubelet_flags()?.map(|(name, value)| json!({"name": name, "value": value}));
    let mut config = Map::of(json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": {
            "apiServerEndpoint": host_and_port(server)?,
            "token": join.bootstrap_token()?,
            "caCertHashes": hashes.iter().map(|hash| format!("sha256:{hash}")).collect::<Vec<_>>(),
        }},
        "nodeRegistration": {
            "name": join.node_name,
            "taints": taints.iter().map(kubelet::as_object).collect::<Vec<_>>(),
            "kubeletExtraArgs": flags,
        },
    }));
    config.merge(extra, EXTRA_CONFIG)?;

    let setup = Setup {
        config_path: "/etc/karpenter/kubeadm.yaml",
        config: &config,
        script: include_str!("../scripts/kubeadm.sh"),
        arguments: &[&version.to_string()],
        other_paths: if join.network.is_some() { &["/etc/default/kubelet"] } else { &[] },
    };
    join.cloud_config(&setup, join.own_cloud_config()?)
}

fn check(extra: &Map, join: &Join) -> Result<()> {
    if let Some(key) = ["controlPlane", "discovery"].iter().find(|key| extra.get(&[key]).is_some())
    {
        return Err(EXTRA_CONFIG.clash(key, REMOVE));
    }
    let listed = |key| extra.items(&["nodeRegistration", key]).iter().filter_map(Node::as_map);
    for key in listed("taints").filter_map(|taint| taint.text(&["key"])) {
        kubelet::check_taint(EXTRA_CONFIG, "nodeRegistration.taints", key)?;
    }
    let key = "nodeRegistration.kubeletExtraArgs";
    for flag in listed("kubeletExtraArgs") {
        let [name, value] = ["name", "value"].map(|part| flag.text(&[part]).unwrap_or_default());
        // kubeadm writes them, unquoted, on one line that systemd splits again.
        if [name, value].iter().any(|it| it.contains(|c: char| c <= ' ' || "\"'\\".contains(c))) {
            return Err(EXTRA_CONFIG.invalid(format_args!(
                "{key}: kubeadm cannot pass on a space, quote or backslash; remove it"
            )));
        }
        if name == "node-ip" && join.network.is_some() {
            return Err(EXTRA_CONFIG.clash(format_args!("{key}: {name}"), REMOVE));
        }
        kubelet::check_flag(EXTRA_CONFIG, key, &format!("{name}={value}"))?;
    }
    Ok(())
}
