//! Taints and the tolerations that let pods past them.

use std::fmt;
use std::str::FromStr;

use smol_str::SmolStr;

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// They are not scheduled there.
    NoSchedule,
    /// They are scheduled there only for want of another node.
    PreferNoSchedule,
    /// They are not scheduled there, and those that run there are evicted.
    NoExecute,
}

/// Text that is not an [`Effect`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a taint effect: use NoSchedule, PreferNoSchedule or NoExecute")]
pub struct UnknownEffect(String);

impl Effect {
    /// Kubernetes' name for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

impl FromStr for Effect {
    type Err = UnknownEffect;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute]
            .into_iter()
            .find(|effect| effect.as_str() == text)
            .ok_or_else(|| UnknownEffect(text.to_owned()))
    }
}

/// A mark on a node that repels pods.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    /// Its name.
    pub key: SmolStr,
    /// Its value, which may be empty.
    pub value: SmolStr,
    /// What it does.
    pub effect: Effect,
}

impl Taint {
    /// A taint without a value.
    pub fn new(key: &str, effect: Effect) -> Self {
        Self { key: key.into(), value: SmolStr::default(), effect }
    }

    /// Whether both have the same key and effect, which a node can have only once.
    pub fn same_as(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// Whether it keeps pods away, rather than only discouraging them.
    pub fn is_hard(&self) -> bool {
        self.effect != Effect::PreferNoSchedule
    }

    /// Whether every new node may carry it for a while, so that it says nothing about which pods
    /// the node will take once it is up.
    pub fn is_ephemeral(&self) -> bool {
        match self.key.as_str() {
            "node.kubernetes.io/not-ready" => self.is_hard(),
            "node.kubernetes.io/unreachable"
            | "node.kubernetes.io/network-unavailable"
            | "node.cloudprovider.kubernetes.io/uninitialized"
            | "node.cluster.x-k8s.io/uninitialized" => self.effect == Effect::NoSchedule,
            "karpenter.sh/unregistered" => true,
            key => key.starts_with("readiness.k8s.io/"),
        }
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect.as_str())
    }
}

/// A pod's acceptance of some taints. A field that is `None` accepts anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Toleration {
    /// The key that it accepts.
    pub key: Option<SmolStr>,
    /// The value that it accepts: `None` for the operator `Exists`.
    pub value: Option<SmolStr>,
    /// The effect that it accepts.
    pub effect: Option<Effect>,
}

impl Toleration {
    /// Whether it accepts `taint`.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}

/// The first of `taints` that none of `tolerations` accepts.
pub fn untolerated<'a>(
    taints: impl IntoIterator<Item = &'a Taint>,
    tolerations: &[Toleration],
) -> Option<&'a Taint> {
    taints.into_iter().find(|taint| !tolerations.iter().any(|each| each.tolerates(taint)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toleration_must_agree_on_each_field_that_it_names() {
        let taint = Taint { key: "team".into(), value: "a".into(), effect: Effect::NoSchedule };
        for (key, value, effect, expected) in [
            (None, None, None, true),
            (Some("team"), None, None, true),
            (Some("team"), Some("a"), Some(Effect::NoSchedule), true),
            (Some("team"), Some(""), None, false),
            (Some("other"), None, None, false),
            (None, None, Some(Effect::NoExecute), false),
        ] {
            let toleration =
                Toleration { key: key.map(Into::into), value: value.map(Into::into), effect };
            let tolerations = [toleration];
            assert_eq!(untolerated([&taint], &tolerations).is_none(), expected, "{tolerations:?}");
        }
    }

    #[test]
    fn an_unreachable_node_that_evicts_is_not_merely_starting() {
        assert!(Taint::new("node.kubernetes.io/unreachable", Effect::NoSchedule).is_ephemeral());
        assert!(!Taint::new("node.kubernetes.io/unreachable", Effect::NoExecute).is_ephemeral());
        assert!(Taint::new("readiness.k8s.io/cni", Effect::NoSchedule).is_ephemeral());
    }
}
