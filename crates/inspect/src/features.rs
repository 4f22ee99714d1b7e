//! The flags for the features that are off by default, which the operator and the commands share.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use clap::builder::BoolishValueParser;
use controllers::{Features, Gates};
use k8s_openapi::api::core::v1::TopologySpreadConstraint;
use planner::{DefaultSpreads, MonthlyCost};
use serde::Deserialize;
use serde_json::Value;

use crate::objects::{Kind, Object, parse_strictly};
use crate::text::Warnings;

/// What is not given is off for the operator. For a command, it is as the cluster's operator has it.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct FeatureArgs {
    /// Any of NodeRepair, StaticCapacity, NodeOverlay and CapacityBuffer
    #[arg(long, env, value_name = "NAME=BOOL,...", value_parser = feature_gates)]
    pub feature_gates: Option<BTreeMap<String, bool>>,
    /// The most servers that all pools may have together, replacements included
    #[arg(long, env, value_name = "N", value_parser = server_limit)]
    pub cluster_server_limit: Option<NonZeroU32>,
    /// The most that they may cost in a month of 744 hours, without VAT
    #[arg(long, env, value_name = "AMOUNT")]
    pub cluster_monthly_limit: Option<MonthlyCost>,
    /// kube-scheduler's podTopologySpread.defaultConstraints, as YAML or JSON
    #[arg(long, env, value_name = "YAML", value_parser = scheduler_config)]
    pub scheduler_config: Option<DefaultSpreads>,
    /// Give a pod that asks for it a Ready successor before it is evicted
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    pub surge: Option<bool>,
}

impl FeatureArgs {
    /// `features` with what these flags change.
    pub fn over(&self, mut features: Features) -> Features {
        for (name, is_on) in features.gates.by_name() {
            *is_on = self.gate(name).unwrap_or(*is_on);
        }
        let limits = &mut features.limits;
        limits.servers = self.cluster_server_limit.or(limits.servers);
        limits.monthly_cost = self.cluster_monthly_limit.or(limits.monthly_cost);
        features.default_spreads =
            self.scheduler_config.clone().unwrap_or(features.default_spreads);
        features.surge = self.surge.unwrap_or(features.surge);
        features
    }

    /// Those to plan `cluster` and `files` with. Where no operator has left word of its own, an
    /// object is taken to be meant to work.
    pub(crate) fn resolve(
        &self,
        cluster: &[Object],
        files: &[Object],
        warnings: &mut Warnings,
    ) -> Features {
        let recorded = recorded(cluster).or_else(|| recorded(files));
        let gates = Gates {
            node_repair: false,
            static_capacity: true,
            node_overlay: true,
            capacity_buffer: true,
        };
        let features =
            self.over(recorded.clone().unwrap_or(Features { gates, ..Features::default() }));
        let needs = |gate: &str, object: &Object| match object.id.kind {
            Kind::NodePool => {
                gate == "StaticCapacity" && object.value()["spec"]["replicas"].is_number()
            }
            Kind::NodeOverlay | Kind::CapacityBuffer => object.id.kind.to_string() == gate,
            _ => false,
        };
        for (gate, is_on) in { features.gates }.by_name() {
            if !cluster.iter().chain(files).any(|object| needs(gate, object)) {
                continue;
            }
            if !*is_on {
                warnings.note("passed over what needs these feature gates, as they are off", gate);
            } else if recorded.is_none() && self.gate(gate).is_none() {
                warnings
                    .note("took these feature gates to be on, which by default they are not", gate);
            }
        }
        features
    }

    /// As a container's variables give them. What cannot be read counts as not given.
    pub(crate) fn of_variables<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self {
            feature_gates: variable("FEATURE_GATES").and_then(|it| feature_gates(it).ok()),
            scheduler_config: variable("SCHEDULER_CONFIG").and_then(|it| scheduler_config(it).ok()),
            surge: variable("SURGE").and_then(|it| it.parse().ok()),
            ..Self::default()
        }
    }

    fn gate(&self, name: &str) -> Option<bool> {
        self.feature_gates.as_ref()?.get(name).copied()
    }
}

/// The features of the operator that looks after the pools among `objects`.
pub(crate) fn recorded<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Option<Features> {
    let mut pools = objects.into_iter().filter(|object| object.id.kind == Kind::NodePool);
    pools.find_map(|pool| Features::recorded_on(&pool.stored().ok()?))
}

/// As in Karpenter, a name that is not known is ignored.
fn feature_gates(text: &str) -> Result<BTreeMap<String, bool>, String> {
    let gate = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
        match value.trim().to_lowercase().as_str() {
            "true" | "t" | "1" => Ok((name.trim().to_owned(), true)),
            "false" | "f" | "0" => Ok((name.trim().to_owned(), false)),
            _ => Err(format!("write {name:?} as NAME=true or NAME=false")),
        }
    };
    text.split(',').filter(|entry| !entry.trim().is_empty()).map(gate).collect()
}

fn server_limit(text: &str) -> Result<NonZeroU32, &'static str> {
    text.trim().parse().map_err(|_| "write a whole number above 0, or leave it out for no limit")
}

fn scheduler_config(text: &str) -> Result<DefaultSpreads, String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Config {
        pod_topology_spread: Option<Plugin>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Plugin {
        default_constraints: Option<Vec<TopologySpreadConstraint>>,
    }

    let value = crate::objects::parse_yaml(text)?;
    if !matches!(value, Value::Object(_) | Value::Null) {
        return Err(
            "give the YAML itself, which begins with podTopologySpread:, and no file's name"
                .to_owned(),
        );
    }
    let config: Option<Config> = parse_strictly(&value)?;
    let listed = config.and_then(|it| it.pod_topology_spread?.default_constraints);
    DefaultSpreads::new(listed.unwrap_or_default()).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn the_last_word_on_a_gate_counts_and_one_bad_entry_refuses_all(
            entries in prop::collection::vec(("[Abé]", any::<bool>(), 0..4_usize), 0..5),
            bad in "A(=(yes|é|1=1)?)?",
        ) {
            let spellings = [["false", "F", "0", " False "], ["true", "T", "1", " TRUE "]];
            let written = entries.iter().map(|(name, is_on, spelling)| {
                format!(" {name}={}", spellings[usize::from(*is_on)][*spelling])
            });
            let text = written.collect::<Vec<_>>().join(",");
            let expected: BTreeMap<_, _> =
                entries.into_iter().map(|(name, is_on, _)| (name, is_on)).collect();
            prop_assert_eq!(feature_gates(&text), Ok(expected));
            let spoilt = format!("{text},{bad}");
            prop_assert!(feature_gates(&spoilt).is_err());
        }
    }
}
