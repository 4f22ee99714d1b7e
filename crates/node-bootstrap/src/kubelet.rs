//! What every distribution's kubelet is told.

use std::collections::BTreeMap;

use nodeclass_types::Kubelet;
use scheduling_requirements::{Effect, Quantity, Taint, keys};
use serde_json::{Value, json};

use crate::Join;
use crate::error::{Field, REMOVE, Result};
use crate::yaml::Node;

pub(crate) const UNREGISTERED: &str = "karpenter.sh/unregistered";
/// Each flag that the planner must know of, with its name in a class and in a kubelet's file.
pub(crate) const PLANNED: [(&str, &str); 4] = [
    ("eviction-hard", "evictionHard"),
    ("kube-reserved", "kubeReserved"),
    ("max-pods", "maxPods"),
    ("system-reserved", "systemReserved"),
];
/// These would hide the Node from its claim, let pods on too early, or take room unknown to the planner.
const FIXED: [&str; 6] = [
    "cloud-provider",
    "hostname-override",
    "provider-id",
    "register-with-taints",
    "reserved-cpus",
    "pods-per-core",
];

/// Kubernetes' own labels that a kubelet may give its Node.
const SELF_ASSIGNED: [&str; 6] =
    [keys::HOSTNAME, keys::OS, keys::ARCH, keys::INSTANCE_TYPE, keys::ZONE, keys::REGION];

impl Join<'_> {
    /// All the taints to register with, each key and effect once.
    pub(crate) fn all_taints(&self) -> Result<Vec<Taint>> {
        let mut all = vec![Taint::new(UNREGISTERED, Effect::NoExecute)];
        for taint in self.taints {
            // They end up in one flag, with commas between.
            (keys::validate_key(&taint.key).and_then(|()| keys::validate_value(&taint.value)))
                .map_err(|error| Field("the claim's taints").invalid(error))?;
            if !all.iter().any(|other| other.same_as(taint)) {
                all.push(taint.clone());
            }
        }
        Ok(all)
    }

    /// The same without `theirs`, the `key=value:effect` that the user's own settings have. A
    /// kubelet does not start with a key and effect twice.
    pub(crate) fn taints_beside(&self, theirs: &[String]) -> Result<Vec<Taint>> {
        let mut ours = Vec::new();
        for taint in self.all_taints()? {
            match theirs.iter().find(|text| is_like(&taint, text)) {
                None => ours.push(taint),
                Some(text) if text.replace("=:", ":") == taint.to_string() => {}
                Some(_) => {
                    let key = format_args!("the taint {}", taint.key);
                    return Err(
                        Field("spec").clash(key, "remove it, as the pool gives it another value")
                    );
                }
            }
        }
        Ok(ours)
    }

    /// The settings that the planner uses. No map is empty, as an empty one would let in the
    /// cluster's or the distribution's own.
    pub(crate) fn kubelet(&self) -> Result<Kubelet> {
        let mut kubelet = self.class.kubelet_in_effect();
        let Kubelet { system_reserved, kube_reserved, eviction_hard, .. } = &mut kubelet;
        for amounts in [system_reserved, kube_reserved, eviction_hard] {
            let is_word = |text: &&String| {
                !text.is_empty()
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || ".+-%".contains(c))
            };
            if let Some(text) = amounts.keys().chain(amounts.values()).find(|it| !is_word(it)) {
                return Err(Field("spec.kubelet")
                    .invalid(format_args!("{text:?} is not a name or an amount such as 100Mi")));
            }
            if amounts.is_empty() {
                amounts.insert("cpu".into(), "0".into());
            }
        }
        // The kubelet refuses an amount of zero, and takes `100.0%` at its word.
        for level in kubelet.eviction_hard.values_mut() {
            let is_whole = level.strip_suffix('%').is_some_and(|it| it.parse() == Ok(100.0));
            if is_whole || level.parse() == Ok(Quantity::ZERO) {
                *level = "0%".into();
            }
        }
        Ok(kubelet)
    }

    pub(crate) fn kubelet_flags(&self) -> Result<[(&'static str, String); 5]> {
        let kubelet = self.kubelet()?;
        let listed = |amounts: &BTreeMap<String, String>, sign| {
            let pairs = amounts.iter().map(|(name, amount)| format!("{name}{sign}{amount}"));
            pairs.collect::<Vec<_>>().join(",")
        };
        Ok([
            ("cloud-provider", "external".into()),
            ("eviction-hard", listed(&kubelet.eviction_hard, '<')),
            ("kube-reserved", listed(&kubelet.kube_reserved, '=')),
            ("max-pods", kubelet.max_pods.unwrap_or(Kubelet::DEFAULT_MAX_PODS).to_string()),
            ("system-reserved", listed(&kubelet.system_reserved, '=')),
        ])
    }
}

/// Refuses a user's flag, found under `key`, that the join or the planner must decide.
pub(crate) fn check_flag(field: Field, key: &str, flag: &str) -> Result<()> {
    // The kubelet takes `_` for `-`, and k3s has `name+=` and `name-=`.
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    let name = name.replace('_', "-");
    let name = name.trim().trim_matches(['-', '+']);
    if let Some((_, setting)) = PLANNED.iter().find(|(flag, _)| *flag == name) {
        return Err(field.clash(format_args!("{key}: {name}"), move_to_class(setting)));
    }
    if name == "node-labels" {
        return check_labels(field, key, value);
    }
    if FIXED.contains(&name) {
        return Err(field.clash(format_args!("{key}: {name}"), REMOVE));
    }
    Ok(())
}

pub(crate) fn move_to_class(setting: &str) -> String {
    format!("set it in spec.kubelet.{setting}, so that servers are planned with it")
}

/// Refuses a user's taint, found under `key`, that the operator must be free to lift.
pub(crate) fn check_taint(field: Field, key: &str, taint: &str) -> Result<()> {
    if taint.split(['=', ':']).next() == Some(UNREGISTERED) {
        return Err(field.clash(format_args!("{key}: {UNREGISTERED}"), REMOVE));
    }
    Ok(())
}

/// Whether `text`, as in `key=value:effect`, has the key and the effect of `taint`.
pub(crate) fn is_like(taint: &Taint, text: &str) -> bool {
    text.split(['=', ':']).next() == Some(&taint.key)
        && text.rsplit(':').next() == Some(taint.effect.as_str())
}

/// A taint of the user's as `key=value:effect`.
pub(crate) fn as_text(object: &Node) -> Option<String> {
    let [key, value, effect] =
        ["key", "value", "effect"].map(|part| object.as_map()?.text(&[part]));
    Some(format!("{}={}:{}", key?, value.unwrap_or_default(), effect?))
}

pub(crate) fn as_object(taint: &Taint) -> Value {
    let mut object = json!({"key": taint.key.as_str(), "effect": taint.effect.as_str()});
    if !taint.value.is_empty() {
        object["value"] = taint.value.as_str().into();
    }
    object
}

/// Refuses a user's `key=value,...`, found under `key`, with which a kubelet would not start.
pub(crate) fn check_labels(field: Field, key: &str, labels: &str) -> Result<()> {
    let is_forbidden = |label: &&str| {
        let domain = format!(".{}", label.split_once('/').unwrap_or_default().0);
        let is_under = |parents: [&str; 2]| parents.iter().any(|parent| domain.ends_with(parent));
        is_under([".kubernetes.io", ".k8s.io"])
            && !is_under([".node.kubernetes.io", ".kubelet.kubernetes.io"])
            && !SELF_ASSIGNED.contains(&keys::canonical(label))
    };
    match labels.split(',').filter_map(|label| label.split('=').next()).find(is_forbidden) {
        Some(label) => Err(field.invalid(format_args!(
            "{key}: a kubelet does not start with the label {label:?}; put it in the NodePool"
        ))),
        None => Ok(()),
    }
}
