//! Patches a worker's machine configuration, in the layout that it has.

use std::collections::HashSet;

use serde_json::json;

use crate::Join;
use crate::error::{Field, REMOVE, Result};
use crate::kubelet::{self, PLANNED};
use crate::version::{self, VERSION, core};
use crate::yaml::{self, Map, Node};

const KUBELET: &str = "KubeletConfig";
const NODE: &str = "KubeNodeConfig";
const DEFAULT_IMAGE: &str = "ghcr.io/siderolabs/kubelet";
const PRIVATE_KEYS: [&[&str]; 6] = [
    &["machine", "ca", "key"],
    &["cluster", "ca", "key"],
    &["cluster", "aggregatorCA", "key"],
    &["cluster", "serviceAccount", "key"],
    &["cluster", "etcd", "ca", "key"],
    &["issuingCA", "key"],
];
/// Under `machine`: what cannot stand beside a `KubeNodeConfig`.
const OLD_NODE_SETTINGS: [&[&str]; 4] =
    [&["nodeLabels"], &["nodeAnnotations"], &["nodeTaints"], &["kubelet", "nodeIP"]];

/// The documents of a configuration, in their order.
struct Config {
    documents: Vec<Map>,
    /// The place of the one without a kind.
    main: usize,
    field: Field,
}

pub(crate) fn render(join: &Join) -> Result<String> {
    let mut config = Config::read(join)?;
    config.check()?;
    config.set_kubelet(join)?;
    if let Some(network) = join.network {
        config.set_address(network.ip_range)?;
    }
    let (field, main) = (config.field, config.main);
    if let Some(server) = join.server()? {
        let endpoint = match config.position("KubeClusterConfig") {
            Some(position) => &mut config.documents[position],
            None => config.documents[main].map(&["cluster", "controlPlane"], field)?,
        };
        endpoint.set("endpoint", server.into());
    }
    let cluster = config.documents[main].map(&["cluster"], field)?;
    cluster.map(&["externalCloudProvider"], field)?.set("enabled", true.into());
    if join.token.is_some() {
        cluster.set("token", join.bootstrap_token()?.into());
    }
    Ok(config.documents.iter().map(yaml::write).collect::<Vec<_>>().join("---\n"))
}

impl Config {
    fn read(join: &Join) -> Result<Self> {
        let field = join.user_data_field();
        let documents = yaml::read_all(join.user_data.unwrap_or_default())
            .map_err(|problem| field.invalid(problem))?;
        let mut seen = HashSet::new();
        let mut names = documents.iter().map(|it| (it.text(&["kind"]), it.text(&["name"])));
        if let Some((kind, _)) = names.find(|name| !seen.insert(*name)) {
            let kind = kind.unwrap_or("v1alpha1");
            return Err(
                field.invalid(format_args!("a document {kind:?} is there twice; merge the two"))
            );
        }
        let is_main =
            |it: &Map| it.get(&["kind"]).is_none() && it.text(&["version"]) == Some("v1alpha1");
        let main = documents.iter().position(is_main).ok_or_else(|| {
            field.invalid(
                "Talos needs a worker's machine configuration, which has version: v1alpha1",
            )
        })?;
        Ok(Self { documents, main, field })
    }

    fn position(&self, kind: &str) -> Option<usize> {
        self.documents.iter().position(|it| it.text(&["kind"]) == Some(kind))
    }

    fn of_kind(&self, kind: &str, key: &str) -> Option<&Node> {
        self.documents[self.position(kind)?].get(&[key])
    }

    fn of_machine(&self, path: &[&str]) -> Option<&Node> {
        self.documents[self.main].get(&["machine"])?.as_map()?.get(path)
    }

    fn check(&self) -> Result<()> {
        let field = self.field;
        let is_text =
            |node: Option<&Node>| node.and_then(Node::as_text).is_some_and(|it| !it.is_empty());
        let has_key = |it: &Map| PRIVATE_KEYS.iter().any(|path| is_text(it.get(path)));
        if self.of_machine(&["type"]).and_then(Node::as_text) != Some("worker")
            || self.documents.iter().any(has_key)
        {
            return Err(field.invalid(
                "it must have machine.type: worker and none of the cluster's private keys, which \
                 any pod could read; use worker.yaml, not a control plane's configuration",
            ));
        }
        for (key, name) in [
            ("machine.network.hostname", self.of_machine(&["network", "hostname"])),
            ("HostnameConfig.hostname", self.of_kind("HostnameConfig", "hostname")),
        ] {
            if is_text(name) {
                return Err(field.clash(key, "remove it, as a Node must have its server's name"));
            }
        }
        // Talos would put it back for ever.
        for (key, taints) in [
            ("machine.nodeTaints", self.of_machine(&["nodeTaints"])),
            ("KubeNodeConfig.taints", self.of_kind(NODE, "taints")),
        ] {
            let mut taints = taints.and_then(Node::as_map).into_iter().flat_map(Map::entries);
            taints.try_for_each(|(taint, _)| kubelet::check_taint(field, key, taint))?;
        }
        if self.position(KUBELET).is_some() && self.of_machine(&["kubelet"]).is_some() {
            return Err(field.invalid("it has both machine.kubelet and a KubeletConfig; keep one"));
        }
        self.position(NODE).map_or(Ok(()), |_| self.check_node_settings())
    }

    fn check_node_settings(&self) -> Result<()> {
        match OLD_NODE_SETTINGS.iter().find(|path| self.of_machine(path).is_some()) {
            Some(path) => Err(self.field.invalid(format_args!(
                "machine.{} does not go with the layout of Talos 1.14; move it to a {NODE}",
                path.join(".")
            ))),
            None => Ok(()),
        }
    }

    /// One that the user has chosen stays.
    fn set_address(&mut self, range: &str) -> Result<()> {
        if self.position(KUBELET).is_some() && self.position(NODE).is_none() {
            self.check_node_settings()?;
            self.documents.push(Map::of(json!({"apiVersion": "v1alpha1", "kind": NODE})));
        }
        let address = match self.position(NODE) {
            Some(position) => self.documents[position].map(&["nodeIP"], self.field)?,
            None => self.documents[self.main].map(&["machine", "kubelet", "nodeIP"], self.field)?,
        };
        let subnets = address.list("validSubnets", self.field)?;
        if subnets.is_empty() {
            subnets.push(json!(range).into());
        }
        Ok(())
    }

    fn set_kubelet(&mut self, join: &Join) -> Result<()> {
        let field = self.field;
        let (kubelet, within, settings) = if let Some(position) = self.position(KUBELET) {
            (&mut self.documents[position], KUBELET, "config")
        } else {
            let kubelet = self.documents[self.main].map(&["machine", "kubelet"], field)?;
            (kubelet, "machine.kubelet", "extraConfig")
        };
        kubelet.set("image", image(join, kubelet.text(&["image"]))?.into());

        let flags = format!("{within}.extraArgs");
        let stated = json!(join.class.kubelet.clone().unwrap_or_default());
        let in_effect = json!(join.kubelet()?);
        for (flag, setting) in PLANNED {
            let ours = in_effect[setting].clone();
            let theirs = kubelet.map(&[settings], field)?.set(setting, ours.clone());
            let as_flag = kubelet.get_mut("extraArgs").and_then(|flags| flags.remove(flag));
            // The class's word replaces them, but its silence must not lower them.
            let key = match (theirs.filter(|theirs| *theirs != ours.into()), as_flag) {
                (Some(_), _) => format!("{within}.{settings}.{setting}"),
                (_, Some(_)) => format!("{flags}.{flag}"),
                _ => continue,
            };
            if stated.get(setting).is_none() {
                return Err(field.clash(key, kubelet::move_to_class(setting)));
            }
        }

        let unplanned = ["reservedSystemCPUs", "podsPerCore", "providerID"];
        if let Some(key) = unplanned.iter().find(|key| kubelet.get(&[settings, key]).is_some()) {
            return Err(field.clash(format_args!("{within}.{settings}.{key}"), REMOVE));
        }

        let theirs = kubelet.get(&["extraArgs"]).and_then(Node::as_map);
        for (name, value) in theirs.into_iter().flat_map(Map::entries) {
            match (name, value.as_text().unwrap_or_default()) {
                ("cloud-provider", "external") | ("register-with-taints", _) => {}
                ("node-ip", _) => return Err(field.clash(format_args!("{flags}: {name}"), REMOVE)),
                (_, value) => kubelet::check_flag(field, &flags, &format!("{name}={value}"))?,
            }
        }
        add_taints(join, kubelet, settings)
    }
}

fn add_taints(join: &Join, kubelet: &mut Map, settings: &str) -> Result<()> {
    let (field, ours) = (join.user_data_field(), join.all_taints()?);
    let is_ours = |text: &str| ours.iter().any(|taint| kubelet::is_like(taint, text));
    let flag = "register-with-taints";
    // The flag overrides the list.
    if let Some(theirs) = kubelet.get(&["extraArgs", flag]) {
        let theirs = theirs.one_or_many().iter().filter_map(Node::as_text);
        let others =
            theirs.flat_map(|text| text.split(',')).filter(|it| !it.is_empty() && !is_ours(it));
        let all: Vec<_> =
            others.map(str::to_owned).chain(ours.iter().map(ToString::to_string)).collect();
        kubelet.map(&["extraArgs"], field)?.set(flag, all.join(",").into());
        return Ok(());
    }
    let list = kubelet.map(&[settings], field)?.list("registerWithTaints", field)?;
    list.retain(|it| !kubelet::as_text(it).is_some_and(|text| is_ours(&text)));
    list.extend(ours.iter().map(|taint| kubelet::as_object(taint).into()));
    Ok(())
}

/// An older release that the configuration names stays, as the snapshot's Talos may run no later one.
fn image(join: &Join, theirs: Option<&str>) -> Result<String> {
    let theirs = theirs.filter(|it| !it.is_empty()).unwrap_or(DEFAULT_IMAGE);
    let (reference, digest) = theirs.split_once('@').unwrap_or((theirs, ""));
    let (repository, tag) =
        reference.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((reference, ""));
    let (named, newest) = (version::parse(tag), core(&join.control_plane_version()?));
    let wanted = match (join.pinned_version()?, &named) {
        (Some(pinned), _) => core(&pinned),
        (None, Some(named)) => core(named).min(newest),
        (None, None) => newest,
    };
    join.check_skew(&wanted, join.user_data_field())?;
    if named.as_ref().is_some_and(|named| core(named) == wanted) {
        return Ok(theirs.to_owned());
    }
    if !digest.is_empty() {
        return Err(VERSION.invalid(format_args!(
            "the configuration pins a kubelet image other than v{wanted} by its digest; change that"
        )));
    }
    let flavour = ["-fat", "-slim"].into_iter().find(|it| tag.ends_with(it)).unwrap_or_default();
    Ok(format!("{repository}:v{wanted}{flavour}"))
}
