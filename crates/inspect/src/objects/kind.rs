//! The kinds that bear on a plan.

use std::fmt;

use controllers::Extra;

use super::closest;

macro_rules! kinds {
    ($($kind:ident $version:literal,)*) => {
        /// Those with no namespace come first, and those that make pods last.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Kind { $($kind),* }

        const ALL: &[(Kind, &str, &str)] = &[$((Kind::$kind, stringify!($kind), $version)),*];
    };
}

kinds! {
    Snapshot "karpenter.hetzner.cloud/v1",
    HCloudNodeClass "karpenter.hetzner.cloud/v1",
    ClusterAPINodeClass "karpenter.cluster.x-k8s.io/v1alpha1",
    Blueprints "karpenter.hetzner.cloud/v1",
    NodePool "karpenter.sh/v1",
    NodeClaim "karpenter.sh/v1",
    NodeOverlay "karpenter.sh/v1alpha1",
    Node "v1",
    Namespace "v1",
    PersistentVolume "v1",
    StorageClass "storage.k8s.io/v1",
    CSINode "storage.k8s.io/v1",
    RuntimeClass "node.k8s.io/v1",
    PersistentVolumeClaim "v1",
    LimitRange "v1",
    PodDisruptionBudget "policy/v1",
    HorizontalPodAutoscaler "autoscaling/v2",
    CapacityBuffer "autoscaling.x-k8s.io/v1beta1",
    Service "v1",
    PodTemplate "v1",
    Pod "v1",
    ReplicationController "v1",
    DaemonSet "apps/v1",
    Deployment "apps/v1",
    ReplicaSet "apps/v1",
    StatefulSet "apps/v1",
    Job "batch/v1",
    CronJob "batch/v1",
}

impl Kind {
    /// `None` for a kind that does not matter. An error for what is probably meant to be one that does.
    pub(crate) fn of(api_version: &str, name: &str) -> Result<Option<Self>, String> {
        let group = group_of(api_version);
        let in_group = || ALL.iter().filter(|(.., version)| group_of(version) == group);
        if let Some((kind, ..)) = in_group().find(|(_, known, _)| *known == name) {
            return Ok(Some(*kind));
        }
        // Other projects have kinds of the same names, but in groups with a domain.
        let elsewhere = ALL.iter().find(|(_, known, _)| *known == name && !group.contains('.'));
        match (elsewhere, closest(name, in_group().map(|(_, known, _)| *known))) {
            (Some((.., version)), _) => Err(format!("a {name} needs apiVersion: {version}")),
            (None, Some(meant)) => Err(format!("{name} is not a kind: did you mean {meant}?")),
            (None, None) if !name.is_ascii() => {
                Err(format!("the kind {name} is not in ASCII letters"))
            }
            (None, None) => Ok(None),
        }
    }

    pub(crate) fn api_version(self) -> &'static str {
        ALL[self as usize].2
    }

    pub(crate) fn is_namespaced(self) -> bool {
        self >= Self::PersistentVolumeClaim
    }

    pub(crate) fn has_template(self) -> bool {
        self >= Self::PodTemplate
    }

    /// What the control loops call it, if only some features read it.
    pub(crate) fn extra(self) -> Option<Extra> {
        Extra::named(ALL[self as usize].1)
    }

    pub(crate) fn makes_pods(self) -> bool {
        self >= Self::Pod
    }

    /// The JSON pointer to what has the `metadata` and `spec` of its pods.
    pub(crate) fn template(self) -> &'static str {
        match self {
            Self::Pod => "",
            Self::PodTemplate => "/template",
            Self::CronJob => "/spec/jobTemplate/spec/template",
            _ => "/spec/template",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ALL[*self as usize].1)
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
