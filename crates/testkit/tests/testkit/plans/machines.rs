//! A toy cloud.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::api::storage::v1::CSINode;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ARCH, HOSTNAME, INSTANCE_TYPE, REGION, ZONE, object};

pub(super) const ZONES: [&str; 3] = ["a", "b", "c"];
pub(super) const CORES: &str = "toy.example/cores";
pub(super) const GPU: &str = "toy.example/gpu";
pub(super) const DRIVER: &str = "disks.toy.example";
pub(super) const ATTACH_LIMIT: u32 = 3;

/// Name, cores, GiB, pods and the usual price.
pub(super) const TYPES: [(&str, u32, u32, u32, u64); 5] = [
    ("small", 2, 4, 5, 100),
    ("medium", 4, 8, 8, 190),
    ("large", 8, 32, 12, 450),
    ("arm", 4, 8, 8, 140),
    ("gpu", 4, 16, 8, 700),
];

pub(super) type Labels = BTreeMap<String, String>;

/// One of the [`TYPES`] in one of the [`ZONES`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Machine(pub(super) String, pub(super) String);

impl Machine {
    fn size(&self) -> (u32, u32, u32) {
        let (_, cores, gibibytes, pods, _) = TYPES.into_iter().find(|it| it.0 == self.0).unwrap();
        (cores, gibibytes, pods)
    }

    pub(super) fn labels(&self) -> Labels {
        let Self(instance_type, zone) = self;
        object(json!({
            INSTANCE_TYPE: instance_type,
            ZONE: zone,
            REGION: if zone == "c" { "north" } else { "south" },
            ARCH: if instance_type == "arm" { "arm64" } else { "amd64" },
            CORES: self.size().0.to_string(),
        }))
    }

    /// Its Node once it has started, with `more` labels and the given `spec`.
    pub(super) fn node(&self, name: &str, more: Labels, spec: &serde_json::Value) -> Node {
        let (cores, gibibytes, pods) = self.size();
        let amounts = |millicores: u32, mebibytes: u32| {
            json!({
                "cpu": format!("{millicores}m"),
                "memory": format!("{mebibytes}Mi"),
                "pods": pods.to_string(),
                "ephemeral-storage": format!("{}G", cores * 10),
                GPU: if self.0 == "gpu" { "2" } else { "0" },
            })
        };
        let mut labels = self.labels();
        labels.extend(more);
        labels.insert(HOSTNAME.into(), name.into());
        let status = json!({
            "capacity": amounts(cores * 1000, gibibytes * 1024),
            "allocatable": amounts(cores * 1000 - 100, gibibytes * 1024 - 512),
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        object(
            json!({"metadata": {"name": name, "labels": labels}, "spec": spec, "status": status}),
        )
    }
}

pub(super) fn csi_node(name: &str) -> CSINode {
    let driver = json!({"name": DRIVER, "nodeID": name, "allocatable": {"count": ATTACH_LIMIT}});
    object(json!({"metadata": {"name": name}, "spec": {"drivers": [driver]}}))
}
