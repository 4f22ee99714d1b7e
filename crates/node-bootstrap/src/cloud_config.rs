//! A cloud-config that writes a distribution's settings and runs its script, merged with the user's.

use std::path::Path;

use serde_json::json;

use crate::Join;
use crate::error::Result;
use crate::join::trimmed;
use crate::yaml::{self, Map, Node};

const HEADER: &str = "#cloud-config";
const SCRIPT: &str = "/etc/karpenter/join.sh";

/// What a distribution does at first boot.
pub(crate) struct Setup<'a> {
    pub config_path: &'a str,
    pub config: &'a Map,
    /// It is the same for everyone: what varies reaches it as arguments.
    pub script: &'static str,
    /// They follow the id of the private network.
    pub arguments: &'a [&'a str],
    /// What the script writes.
    pub other_paths: &'a [&'a str],
}

impl Join<'_> {
    pub(crate) fn own_cloud_config(&self) -> Result<Map> {
        let (field, text) = (self.user_data_field(), trimmed(self.user_data.unwrap_or_default()));
        if !text.is_empty() && !is_cloud_config(text) {
            return Err(field.invalid(format_args!(
                "only a cloud-config can be merged with the join; start it with the line {HEADER}"
            )));
        }
        yaml::read_one(self.user_data.unwrap_or_default()).map_err(|problem| field.invalid(problem))
    }

    pub(crate) fn cloud_config(&self, setup: &Setup, own: Map) -> Result<String> {
        let field = self.user_data_field();
        for (path, _) in files(&own) {
            let mut ours =
                [SCRIPT, setup.config_path].into_iter().chain(setup.other_paths.iter().copied());
            if let Some(path) = ours.find(|it| Path::new(it) == path) {
                let fix = "put such settings in spec.bootstrap.extraConfig";
                return Err(field.clash(format_args!("write_files: {path}"), fix));
            }
        }
        let network = self.network.map_or_else(|| "none".to_owned(), |it| it.id.to_string());
        let script = include_str!("../scripts/common.sh").to_owned() + setup.script;
        let mut all = Map::of(json!({
            "write_files": [
                {"path": setup.config_path, "permissions": "0600", "content": yaml::write(setup.config)},
                {"path": SCRIPT, "permissions": "0700", "content": script},
            ],
            // cloud-init quotes each item of a list.
            "runcmd": [([&["sh", SCRIPT, &network], setup.arguments].concat())],
        }));
        all.merge(own, field)?;
        Ok(format!("{HEADER}\n{}", yaml::write(&all)))
    }
}

/// The header is written anew, so comments may precede it unless they make the text something else.
fn is_cloud_config(text: &str) -> bool {
    let is_preamble = |line: &&str| line.is_empty() || line.starts_with('#') || *line == "---";
    let mut preamble = text.split(['\r', '\n']).map(str::trim_end).take_while(is_preamble);
    !text.starts_with("#!") && !text.starts_with("## template") && preamble.any(|it| it == HEADER)
}

/// The path and content of each file that a cloud-config writes.
pub(crate) fn files(config: &Map) -> impl Iterator<Item = (&Path, &str)> {
    config.items(&["write_files"]).iter().filter_map(Node::as_map).filter_map(|file| {
        Some((Path::new(file.text(&["path"])?), file.text(&["content"]).unwrap_or_default()))
    })
}
