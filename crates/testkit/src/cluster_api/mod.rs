//! Simulated controllers of Cluster API and of its Hetzner and OpenStack providers.

mod crds;
mod machines;

use std::path::Path;

use anyhow::Result;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::{ControlPlane, Sandbox};

const CORE: &str = "cluster.x-k8s.io";
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

/// The version in which Cluster API's own kinds are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiVersion {
    /// Before Cluster API 1.11.
    V1beta1,
    /// Since then.
    V1beta2,
}

impl ApiVersion {
    fn of(self, group: &str) -> &'static str {
        if self == Self::V1beta2 && group != INFRASTRUCTURE { "v1beta2" } else { "v1beta1" }
    }
}

/// Turns the Machines of the Cluster `clusters/production` into a sandbox's servers until it is dropped.
///
/// The flavors `m1.small` and `m1.large`, the latter also under any id, are a cx23 and a cx43. The
/// availability zones `az-1` and `az-2` are fsn1 and nbg1.
pub struct ClusterApi {
    objects: Objects,
    _controllers: JoinSet<()>,
}

#[derive(Clone)]
struct Objects {
    client: Client,
    version: ApiVersion,
}

impl ClusterApi {
    /// The Cluster's namespace.
    pub const NAMESPACE: &str = "clusters";
    /// Its name.
    pub const CLUSTER: &str = "production";

    /// Installs the CRDs and the Cluster in `management`, which may be the sandbox's own control
    /// plane. The CRDs are stand-ins unless a folder has the `real` ones.
    pub async fn start(
        sandbox: &Sandbox,
        management: &ControlPlane,
        version: ApiVersion,
        failure_domains: &[&str],
        real: Option<&Path>,
    ) -> Result<Self> {
        management.install_crds(crds::all(version, real)?).await?;
        let objects = Objects { client: management.client(), version };
        let cluster = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": Self::NAMESPACE}},
            {
                "apiVersion": format!("{CORE}/{}", version.of(CORE)),
                "kind": "Cluster",
                "metadata": {"name": Self::CLUSTER, "namespace": Self::NAMESPACE},
                "spec": {"paused": false},
            },
        ]});
        management.kubectl_with_stdin(&["apply", "--filename=-"], &cluster.to_string()).await?;
        let domains: Value = match version {
            ApiVersion::V1beta1 => failure_domains.iter().map(|name| (*name, json!({}))).collect(),
            ApiVersion::V1beta2 => {
                failure_domains.iter().map(|name| json!({"name": name})).collect()
            }
        };
        objects.set_status("Cluster", Self::CLUSTER, json!({"failureDomains": domains})).await?;
        let controller = machines::Controller::new(objects.clone(), sandbox);
        Ok(Self { objects, _controllers: JoinSet::from_iter([controller.run()]) })
    }

    /// Every object of one of Cluster API's kinds.
    pub async fn list(&self, kind: &str) -> Result<Vec<DynamicObject>> {
        Ok(self.objects.api(kind).list(&ListParams::default()).await?.items)
    }

    /// Merges `changes` into one.
    pub async fn patch(&self, kind: &str, name: &str, changes: Value) -> Result<()> {
        self.objects.patch(kind, name, changes).await
    }

    /// The Machines and their parts, each as `Kind name`.
    pub async fn remains(&self) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for kind in ["Machine", "KubeadmConfig", "HCloudMachine", "OpenStackMachine"] {
            all.extend(self.list(kind).await?.iter().map(|it| format!("{kind} {}", it.name_any())));
        }
        Ok(all)
    }
}

impl Objects {
    fn api(&self, kind: &str) -> Api<DynamicObject> {
        let group = match kind {
            _ if kind.starts_with("Kubeadm") => BOOTSTRAP,
            "Cluster" | "Machine" | "MachineDeployment" => CORE,
            _ => INFRASTRUCTURE,
        };
        let resource =
            ApiResource::from_gvk(&GroupVersionKind::gvk(group, self.version.of(group), kind));
        Api::namespaced_with(self.client.clone(), ClusterApi::NAMESPACE, &resource)
    }

    async fn patch(&self, kind: &str, name: &str, changes: Value) -> Result<()> {
        self.api(kind).patch(name, &PatchParams::default(), &Patch::Merge(changes)).await?;
        Ok(())
    }

    async fn set_status(&self, kind: &str, name: &str, status: Value) -> Result<()> {
        let changes = Patch::Merge(json!({"status": status}));
        self.api(kind).patch_status(name, &PatchParams::default(), &changes).await?;
        Ok(())
    }
}
