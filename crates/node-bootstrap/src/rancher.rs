//! The agent of k3s or RKE2, which read the same settings.

use nodeclass_types::Distribution;
use serde_json::json;

use crate::cloud_config::{Setup, files};
use crate::error::{EXTRA_CONFIG, Field, REMOVE, Result, SERVER, TOKEN};
use crate::join::trimmed;
use crate::version::{VERSION, core};
use crate::yaml::{self, Map, Node};
use crate::{BootstrapToken, Join, Token, authority, kubelet};

/// Ours, their other spellings, and what would rename the Node.
const RESERVED: [&str; 7] =
    ["server", "s", "token", "t", "token-file", "node-name", "with-node-id"];
const TAINTS: &str = "node-taint";
const FLAGS: &str = "kubelet-arg";

pub(crate) fn render(join: &Join) -> Result<String> {
    let distribution = join.bootstrap()?.distribution;
    let name = distribution.as_str();
    let server = join.server()?.ok_or_else(|| SERVER.invalid("add the URL that agents join"))?;
    let (own, config_path) = (join.own_cloud_config()?, format!("/etc/rancher/{name}/config.yaml"));
    let mut extra = join.extra_config()?;
    let mut their_taints = check(&extra, EXTRA_CONFIG, "")?;
    let drop_ins = format!("{config_path}.d");
    for (path, content) in files(&own).filter(|(path, _)| path.starts_with(&drop_ins)) {
        let (field, within) =
            (join.user_data_field(), format!("write_files: {}: ", path.display()));
        let drop_in = yaml::read_one(content).unwrap_or_default();
        their_taints.extend(check(&drop_in, field, &within)?);
        if let Some(key) = [TAINTS, FLAGS].iter().find(|key| drop_in.get(&[key]).is_some()) {
            return Err(field.clash(within + key, format_args!("write {key}+ to add to the list")));
        }
    }

    let mut config = Map::of(json!({
        "server": server,
        "token": token(join)?,
        "node-name": join.node_name,
        TAINTS: join.taints_beside(&their_taints)?.iter().map(ToString::to_string).collect::<Vec<_>>(),
        FLAGS: join.kubelet_flags()?.map(|(name, value)| format!("{name}={value}")),
    }));
    for key in [TAINTS, FLAGS] {
        for more in [key, &format!("{key}+")].into_iter().filter_map(|key| extra.remove(key)) {
            config.list(key, EXTRA_CONFIG)?.extend_from_slice(more.one_or_many());
        }
    }
    config.merge(extra, EXTRA_CONFIG)?;
    let setup = Setup {
        config_path: &config_path,
        config: &config,
        script: include_str!("../scripts/rancher.sh"),
        arguments: &[&release(join, distribution)?, name],
        other_paths: &[],
    };
    join.cloud_config(&setup, own)
}

fn token(join: &Join) -> Result<String> {
    let Some(Token::Shared(text)) = join.token else {
        let hash = join.ca_hashes(None, authority::of_file)?.concat();
        return Ok(format!("K10{hash}::{}", join.bootstrap_token()?));
    };
    match (trimmed(text), &join.bootstrap()?.ca_hash) {
        ("", _) => Err(TOKEN.invalid("the entry is blank; put the token in it")),
        (text, Some(_)) if !text.starts_with("K10") => {
            let hash = join.ca_hashes(None, authority::of_file)?.concat();
            let user = if BootstrapToken::is_well_formed(text) { "" } else { "node:" };
            Ok(format!("K10{hash}::{user}{text}"))
        }
        (text, _) => Ok(text.to_owned()),
    }
}

/// Such as `v1.34.3+k3s1`. Without such a suffix it is the first build of that Kubernetes release.
fn release(join: &Join, distribution: Distribution) -> Result<String> {
    let mark = if distribution == Distribution::K3s { "k3s" } else { "rke2r" };
    let version = join.version()?;
    if version.build.starts_with(mark) {
        return Ok(format!("v{version}"));
    }
    let first = format!("v{}+{mark}1", core(&version));
    if ["k3s", "rke2"].iter().any(|other| version.build.starts_with(other)) {
        return Err(VERSION.invalid(format_args!(
            "v{version} is no release of {}; change the distribution, or write {first}",
            distribution.as_str()
        )));
    }
    Ok(first)
}

/// Returns the taints in it.
fn check(config: &Map, field: Field, within: &str) -> Result<Vec<String>> {
    let mut taints = Vec::new();
    for (key, value) in config.entries() {
        let place = format!("{within}{key}");
        let mut values = value.one_or_many().iter().filter_map(Node::as_text);
        match key.trim_end_matches('+') {
            key if RESERVED.contains(&key) => return Err(field.clash(place, REMOVE)),
            TAINTS => {
                for taint in values.flat_map(|text| text.split(',')) {
                    kubelet::check_taint(field, &place, taint)?;
                    taints.push(taint.to_owned());
                }
            }
            FLAGS => values.try_for_each(|flag| kubelet::check_flag(field, &place, flag))?,
            "node-label" => {
                values.try_for_each(|label| kubelet::check_labels(field, &place, label))?;
            }
            _ => {}
        }
    }
    Ok(taints)
}
