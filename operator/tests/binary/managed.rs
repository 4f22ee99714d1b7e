//! A cluster whose nodes come from Cluster API, set up from the examples.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use testkit::{ApiVersion, ClusterApi, ControlPlane, Operator, Sandbox, SandboxConfig};

use crate::cluster::{Cluster, MACHINE, SHORT_TIMINGS};
use crate::release;

pub(crate) const POOL: &str = include_str!("../../../examples/cluster-api/nodepool.yaml");
const MANAGEMENT_RIGHTS: &str = include_str!("../../../examples/cluster-api/rbac-management.yaml");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Infrastructure {
    /// The cluster manages itself.
    Hetzner,
    /// Its management cluster is another.
    OpenStack,
}

pub(crate) struct Managed {
    pub cluster: Cluster,
    pub api: ClusterApi,
    /// The management cluster, if it is another, with the operator's kubeconfig for it.
    pub other: Option<(ControlPlane, PathBuf)>,
}

impl Managed {
    /// It has the example's blueprints, class and pool.
    pub(crate) async fn start(infrastructure: Infrastructure) -> Result<Self> {
        Self::with(SandboxConfig::default(), (infrastructure, ApiVersion::V1beta2), None, "").await
    }

    /// The CRDs are stand-ins, unless `real` has them.
    pub(crate) async fn with(
        config: SandboxConfig,
        (infrastructure, version): (Infrastructure, ApiVersion),
        real: Option<&Path>,
        timings: &str,
    ) -> Result<Self> {
        let share = MACHINE.acquire().await?;
        let sandbox = Sandbox::start(SandboxConfig { reuses_api_server: true, ..config }).await?;
        let (other, domains, blueprints, values) = match infrastructure {
            Infrastructure::Hetzner => (
                None,
                ["fsn1", "nbg1"],
                include_str!("../../../examples/cluster-api/hetzner.yaml"),
                "",
            ),
            Infrastructure::OpenStack => (
                Some(ControlPlane::start_api_only().await?),
                ["az-1", "az-2"],
                include_str!("../../../examples/cluster-api/openstack.yaml"),
                "kubeconfigSecretRef: {name: management}",
            ),
        };
        let management = other.as_ref().unwrap_or(sandbox.control_plane());
        let api = ClusterApi::start(&sandbox, management, version, &domains, real).await?;
        let apply = ["apply", "--validate=strict", "--filename=-"];
        management.kubectl_with_stdin(&apply, &in_version(blueprints, version)?).await?;

        let account = release::cluster_api_account(&sandbox, values).await?;
        let mut command = (Operator::command(crate::BINARY).env_remove("HCLOUD_TOKEN"))
            .env("CLOUD_PROVIDER", "cluster-api")
            .env("CLUSTER_API_NAMESPACE", ClusterApi::NAMESPACE)
            .env("CLUSTER_NAME", ClusterApi::CLUSTER)
            .env("KUBECONFIG", account.to_string_lossy())
            .env("LEADER_ELECTION_NAMESPACE", release::NAMESPACE)
            .env(
                "TIMINGS",
                format!("{SHORT_TIMINGS},server-list=1s,{timings}").trim_end_matches(','),
            );
        let mut kubeconfig = None;
        if let Some(other) = &other {
            other.kubectl_with_stdin(&apply, MANAGEMENT_RIGHTS).await?;
            let path = other.service_account_kubeconfig(ClusterApi::NAMESPACE, "karpenter").await?;
            command = command.env("CLUSTER_API_KUBECONFIG", path.to_string_lossy());
            kubeconfig = Some(path);
        }
        let cluster = Cluster::around(share, sandbox, command, account).await?;
        cluster.apply(&[POOL]).await?;
        Ok(Self { cluster, api, other: other.zip(kubeconfig) })
    }
}

/// The examples are in v1beta2.
fn in_version(yaml: &str, version: ApiVersion) -> Result<String> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    for object in objects.iter_mut().filter(|_| version == ApiVersion::V1beta1) {
        object["apiVersion"] =
            object["apiVersion"].as_str().unwrap().replace("v1beta2", "v1beta1").into();
        let spec = &mut object["spec"]["template"]["spec"];
        for path in ["/infrastructureRef", "/bootstrap/configRef"] {
            if let Some(it) = spec.pointer_mut(path) {
                let version = format!("{}/v1beta1", it["apiGroup"].as_str().unwrap());
                *it = json!({"apiVersion": version, "kind": it["kind"], "name": it["name"]});
            }
        }
        if let Some(flags) =
            spec.pointer_mut("/joinConfiguration/nodeRegistration/kubeletExtraArgs")
        {
            let pairs = flags.as_array().unwrap().iter();
            *flags = pairs
                .map(|it| (it["name"].as_str().unwrap().to_owned(), it["value"].clone()))
                .collect();
        }
    }
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())
}
