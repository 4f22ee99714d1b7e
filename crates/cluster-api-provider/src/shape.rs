//! What the node of a MachineDeployment will have, from its annotations and its template.

use std::sync::LazyLock;

use hcloud_api::{Architecture, ServerType, recorded};
use scheduling_requirements::resources::{CPU, EPHEMERAL_STORAGE, MEMORY, PODS};
use scheduling_requirements::{Labels, Quantity, Resources, Taint, WellKnownKeys, keys};

use crate::listing::{Cloud, Member};
use crate::names::CAPACITY;

const DEFAULT_PODS: i64 = 110;
/// For a disk of unknown size. With none, one DaemonSet that requests some would rule the blueprint out.
const ASSUMED_DISK: Quantity = Quantity::from_mebibytes(10 << 10);
/// Until a Node has shown what its kubelet reserves.
const RESERVED: [(&str, Quantity); 2] =
    [(CPU, Quantity::from_millis(100)), (MEMORY, Quantity::from_mebibytes(400))];
/// Pods are never planned into this much memory, whatever a Node reports.
const LEAST_SYSTEM_MEMORY: Quantity = Quantity::from_mebibytes(300);
/// Cluster API copies the labels of these domains from a Machine to its Node.
const COPIED_DOMAINS: [&str; 2] = ["node-restriction.kubernetes.io", "node.cluster.x-k8s.io"];

static HETZNER_TYPES: LazyLock<Vec<ServerType>> =
    LazyLock::new(|| recorded::server_types().unwrap_or_default());

/// What a machine has, and what pods may use of that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Room {
    pub capacity: Resources,
    pub allocatable: Resources,
}

impl Room {
    /// Cautious: the kernel keeps about 5 % of the memory, and the image and the eviction threshold some disk.
    pub(crate) fn expected(nominal: &Resources) -> Self {
        let share =
            |name, percent: i64| Quantity::from_units(nominal.get(name).units() / 100 * percent);
        let mut capacity = nominal.clone();
        capacity
            .set(MEMORY, (share(MEMORY, 95) - Quantity::from_mebibytes(150)).max(Quantity::ZERO));
        capacity.set(EPHEMERAL_STORAGE, share(EPHEMERAL_STORAGE, 95));
        let mut allocatable = capacity.minus(&RESERVED.into_iter().collect());
        allocatable.set(EPHEMERAL_STORAGE, share(EPHEMERAL_STORAGE, 85));
        Self { capacity, allocatable }
    }

    /// Zero in `seen` means that something has not reported, not that there is none.
    pub(crate) fn corrected_by(mut self, seen: &Self) -> Self {
        for (own, seen) in
            [(&mut self.capacity, &seen.capacity), (&mut self.allocatable, &seen.allocatable)]
        {
            for (name, amount) in seen.iter().filter(|(_, amount)| *amount > Quantity::ZERO) {
                if own.names(name) {
                    own.set(name, amount);
                }
            }
        }
        let most = (self.capacity.get(MEMORY) - LEAST_SYSTEM_MEMORY).max(Quantity::ZERO);
        self.allocatable.set(MEMORY, self.allocatable.get(MEMORY).min(most));
        self
    }
}

impl Member {
    /// One of the cluster autoscaler's annotations. A blank one counts as missing.
    pub(crate) fn hint(&self, name: &str) -> Option<&str> {
        self.annotation(&format!("{CAPACITY}{name}"))
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.annotations.get(key)?.trim()).filter(|value| !value.is_empty())
    }

    /// The items of such an annotation, between its commas.
    fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.hint(name).unwrap_or_default().split(',').map(str::trim).filter(|it| !it.is_empty())
    }

    pub(crate) fn hetzner_type(&self) -> Option<&'static ServerType> {
        let name = self
            .hardware
            .size
            .as_ref()
            .filter(|_| matches!(self.hardware.cloud, Cloud::Hetzner { .. }))?;
        HETZNER_TYPES.iter().find(|it| it.name == *name)
    }

    /// The size as it is sold.
    pub(crate) fn nominal(&self) -> Result<Resources, String> {
        let published = self.hardware.capacity.iter().map(|(name, amount)| (&**name, &**amount));
        let mut size = Resources::parse(published)
            .map_err(|error| format!("status.capacity of its infrastructure template: {error}"))?;
        // The Hetzner provider publishes 4 GiB as 4G, and no disk.
        if let Some(listed) = self.hetzner_type() {
            size.set(CPU, Quantity::from_units(listed.cores.into()));
            size.set(MEMORY, format!("{}Gi", listed.memory).parse().unwrap_or_default());
            size.set(EPHEMERAL_STORAGE, format!("{}G", listed.disk).parse().unwrap_or_default());
        }
        let mut hints = vec![
            ("cpu", CPU),
            ("memory", MEMORY),
            ("ephemeral-disk", EPHEMERAL_STORAGE),
            ("maxPods", PODS),
        ];
        match (self.hint("gpu-count"), self.hint("gpu-type"), self.hint("dra-driver")) {
            (Some(_), Some(resource), _) => {
                keys::validate_key(resource).map_err(|error| wrong("gpu-type", error))?;
                hints.push(("gpu-count", resource));
            }
            (Some(count), None, None) if count != "0" => {
                return Err(wrong("gpu-count", "add gpu-type, as in nvidia.com/gpu"));
            }
            _ => {}
        }
        for (name, resource) in hints {
            if let Some(amount) = self.hint(name) {
                let parsed =
                    Resources::parse([(resource, amount)]).map_err(|error| wrong(name, error))?;
                size.set(resource, parsed.get(resource));
            }
        }
        for (name, default) in
            [(PODS, Quantity::from_units(DEFAULT_PODS)), (EPHEMERAL_STORAGE, ASSUMED_DISK)]
        {
            if !size.names(name) {
                size.set(name, default);
            }
        }
        if let Some(name) = [CPU, MEMORY].into_iter().find(|name| size.get(name) == Quantity::ZERO)
        {
            return Err(format!(
                "its template does not tell the {name} of a node: add the annotation {CAPACITY}{name}"
            ));
        }
        if Room::expected(&size).allocatable.get(MEMORY) == Quantity::ZERO {
            return Err(wrong("memory", "that leaves pods nothing: give it a unit, as in 8Gi"));
        }
        Ok(size)
    }

    /// The labels that its Nodes have whatever their failure domain.
    pub(crate) fn node_labels(&self) -> Result<Labels, String> {
        let hardware = &self.hardware;
        let is_arm = self.hetzner_type().is_some_and(|it| it.architecture == Architecture::Arm);
        let arch = hardware.architecture.as_deref().unwrap_or(if is_arm {
            keys::ARM64
        } else {
            keys::AMD64
        });
        let size = label_value(hardware.size.as_ref().unwrap_or(&self.name));
        let usual = [
            (keys::INSTANCE_TYPE, size.as_str()),
            (keys::ARCH, arch),
            (keys::OS, hardware.operating_system.as_deref().unwrap_or("linux")),
            (keys::CAPACITY_TYPE, keys::ON_DEMAND),
        ];
        let copied = self.machine_labels.iter().filter(|(key, _)| is_copied(key));
        let all = usual.into_iter().chain(copied.map(|(key, value)| (&**key, &**value)));
        let mut labels: Labels = all.map(|(key, value)| (key.into(), value.into())).collect();
        for item in self.items("labels") {
            let (key, value) = pair("labels", item)?;
            if key == keys::NODE_POOL || WellKnownKeys::default().is_restricted(key) {
                return Err(wrong("labels", format_args!("{key} is reserved: remove it")));
            }
            labels.insert(keys::canonical(key).into(), value.into());
        }
        Ok(labels)
    }

    /// The keys of those that it adds itself, even if they cannot all be read.
    pub(crate) fn label_keys(&self) -> impl Iterator<Item = &str> {
        let listed = self.items("labels").filter_map(|item| Some(item.split('=').next()?.trim()));
        let all = listed
            .chain(self.machine_labels.keys().map(String::as_str).filter(|key| is_copied(key)));
        let usual = WellKnownKeys::default();
        all.filter(move |key| keys::validate_key(key).is_ok() && !usual.is_restricted(key))
            .map(keys::canonical)
    }

    /// Those that stay until something of the user's lifts them.
    pub(crate) fn node_taints(&self) -> Result<Vec<Taint>, String> {
        let read = |item: &str| {
            let (rest, effect) = item.rsplit_once(':').unwrap_or((item, ""));
            let (key, value) = pair("taints", rest)?;
            let effect = effect.trim().parse().map_err(|error| wrong("taints", error))?;
            Ok(Taint { key: key.into(), value: value.into(), effect })
        };
        let all = self.items("taints").chain(self.machine_taints.iter().map(String::as_str));
        let mut taints: Vec<_> = all.map(read).collect::<Result<_, String>>()?;
        taints.retain(|taint| !taint.is_ephemeral());
        Ok(taints)
    }

    /// How many volumes of each CSI driver a node takes.
    pub(crate) fn volume_limits(&self) -> Result<Vec<(&str, u32)>, String> {
        let usual = match self.hardware.cloud {
            Cloud::Hetzner { .. } => Some(("csi.hetzner.cloud", 16)),
            Cloud::OpenStack { .. } | Cloud::Other => None,
        };
        let listed = self.items("csi-driver").map(|item| {
            let (driver, limit) = pair("csi-driver", item)?;
            Ok((driver, limit.parse().map_err(|_| wrong("csi-driver", "write driver=number"))?))
        });
        usual.map(Ok).into_iter().chain(listed).collect()
    }
}

/// `text` as a cloud controller manager makes it fit for a label.
pub(crate) fn label_value(text: &str) -> String {
    let fit = |c: char| if c.is_ascii_alphanumeric() || "-_.".contains(c) { c } else { '-' };
    let text: String = text.chars().map(fit).take(63).collect();
    text.trim_matches(['-', '_', '.']).to_owned()
}

fn is_copied(key: &str) -> bool {
    let domain = key.split('/').next().unwrap_or_default();
    let is_within = |parent| {
        domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    key != crate::names::MEMBER
        && (domain == "node-role.kubernetes.io" || COPIED_DOMAINS.into_iter().any(is_within))
}

fn pair<'a>(annotation: &str, item: &'a str) -> Result<(&'a str, &'a str), String> {
    let (key, value) = item.split_once('=').unwrap_or((item, ""));
    let (key, value) = (key.trim(), value.trim());
    let checked = keys::validate_key(key).and_then(|()| keys::validate_value(value));
    checked.map(|()| (key, value)).map_err(|error| wrong(annotation, error))
}

fn wrong(annotation: &str, problem: impl std::fmt::Display) -> String {
    format!("the annotation {CAPACITY}{annotation}: {problem}")
}
