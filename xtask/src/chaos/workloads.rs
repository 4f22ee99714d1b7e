//! The pools and the pods of a run, and what their owners do to them.

use anyhow::Result;
use fastrand::Rng;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, Pod};
use karpenter_types::NodePool;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use operator_runtime::control::OrGone;
use serde_json::{Value, json};
use testkit::Sandbox;

use super::Stage;
use crate::objects::{self, apart, deployment, manifests};

pub(super) const SERVER_LIMIT: usize = 10;
/// The workload whose pods must never be evicted.
pub(super) const PROTECTED: &str = "protected";
/// The pool and the workload of the last order.
pub(super) const LAST: &str = "last";
/// It is in the class's user data.
pub(super) const PASSWORD: &str = "s3cr3t-of-the-user-data";

pub(super) struct Pool {
    pub name: &'static str,
    pub limit: usize,
    pub budget: usize,
}

/// Together they could exceed the cluster's limit.
pub(super) const POOLS: [Pool; 3] = [
    Pool { name: "main", limit: 6, budget: 2 },
    Pool { name: "batch", limit: 6, budget: 1 },
    Pool { name: LAST, limit: 2, budget: 1 },
];

struct Workload {
    name: &'static str,
    pool: &'static str,
    millicores: u32,
    /// In the storm, which is more than the limits allow.
    most: u32,
    /// Before and after it, which fits on the smallest servers.
    usual: u32,
}

const WORKLOADS: [Workload; 5] = [
    Workload { name: "web", pool: "main", millicores: 400, most: 24, usual: 5 },
    Workload { name: "worker", pool: "main", millicores: 900, most: 12, usual: 2 },
    Workload { name: PROTECTED, pool: "main", millicores: 200, most: 3, usual: 1 },
    Workload { name: "loner", pool: "batch", millicores: 100, most: 8, usual: 1 },
    Workload { name: LAST, pool: LAST, millicores: 100, most: 0, usual: 1 },
];

impl Workload {
    fn manifest(&self) -> Value {
        let mut spec = if self.name == "loner" { apart(self.name) } else { json!({}) };
        spec["nodeSelector"] = json!({"karpenter.sh/nodepool": self.pool});
        spec["terminationGracePeriodSeconds"] = json!(1);
        let mut manifest =
            deployment(self.name, self.usual.min(self.most), self.millicores, 256, spec);
        if self.name == PROTECTED {
            let annotations = json!({"karpenter.sh/do-not-disrupt": "true"});
            manifest["spec"]["template"]["metadata"]["annotations"] = annotations;
        }
        manifest
    }
}

pub(super) async fn install(sandbox: &Sandbox) -> Result<()> {
    let class = objects::class(&json!({
        "bootstrap": {"distribution": "k3s", "server": "https://10.0.0.2:6443"},
        "userData": format!("#cloud-config\nruncmd: [echo {PASSWORD}]"),
    }));
    let pool = |Pool { name, limit, budget }: &Pool| {
        let mut pool = objects::pool(name, &["cx23", "cx33", "cpx22", "cpx32"]);
        pool["spec"]["limits"] = json!({"nodes": limit});
        pool["spec"]["disruption"] =
            json!({"consolidateAfter": "0s", "budgets": [{"nodes": budget.to_string()}]});
        pool
    };
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"},
        "spec": {"maxUnavailable": 2, "selector": {"matchLabels": {"app": "web"}}},
    });
    let agent = objects::daemon_set("agent", 50, json!({"terminationGracePeriodSeconds": 1}));
    let all = [class, budget, agent].into_iter().chain(POOLS.iter().map(pool));
    sandbox
        .apply(&manifests(&all.chain(WORKLOADS.iter().map(Workload::manifest)).collect::<Vec<_>>()))
        .await
}

pub(super) async fn change(stage: &Stage, rng: &mut Rng) -> Result<()> {
    let (sandbox, params) = (&stage.sandbox, PatchParams::default());
    tidy(sandbox).await?;
    let Workload { name, pool, most, .. } = WORKLOADS[rng.usize(..WORKLOADS.len() - 1)];
    let template = Patch::Merge(
        json!({"spec": {"template": {"metadata": {"labels": {"edit": rng.u32(..).to_string()}}}}}),
    );
    match rng.u32(..12) {
        0 => {
            stage.note(format_args!("the pool {pool} drifts"));
            Api::<NodePool>::all(sandbox.client()).patch(pool, &params, &template).await?;
        }
        1 => {
            stage.note(format_args!("{name} rolls out"));
            deployments(sandbox).patch(name, &params, &template).await?;
        }
        _ => {
            // The ends of the range are what buys and frees servers.
            let replicas = [0, most, rng.u32(..=most), rng.u32(..=most / 2)][rng.usize(..4)];
            stage.note(format_args!("{name} is scaled to {replicas}"));
            scale(sandbox, name, replicas).await?;
        }
    }
    Ok(())
}

pub(super) async fn settle(sandbox: &Sandbox) -> Result<()> {
    for workload in &WORKLOADS {
        scale(sandbox, workload.name, workload.usual).await?;
    }
    Ok(())
}

pub(super) async fn delete(sandbox: &Sandbox) -> Result<()> {
    deployments(sandbox)
        .delete_collection(&DeleteParams::default(), &ListParams::default())
        .await?;
    Ok(())
}

/// Deletes the protected pods that keep a deleted or drifted node, as their owner would, and the
/// pods whose Node has gone, which the controller manager would do only after a minute.
pub(super) async fn tidy(sandbox: &Sandbox) -> Result<()> {
    let (pods, nodes) = (sandbox.list::<Pod>().await?, sandbox.list::<Node>().await?);
    let claims = sandbox.list::<karpenter_types::NodeClaim>().await?;
    let has_drifted = |name: &str| {
        let status =
            claims.iter().find(|it| it.name_any() == name).and_then(|it| it.status.as_ref());
        status.is_some_and(|it| karpenter_types::conditions::is_true(&it.conditions, "Drifted"))
    };
    for pod in pods {
        let Some(name) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()) else {
            continue;
        };
        let is_old = pod
            .creation_timestamp()
            .is_some_and(|at| jiff::Timestamp::now().duration_since(at.0).as_secs() > 8);
        let node = nodes.iter().find(|node| node.name_any() == name);
        let is_due = node.is_none_or(|node| {
            let must_go = node.metadata.deletion_timestamp.is_some() || has_drifted(name);
            must_go && is_old && pod.name_any().starts_with(PROTECTED)
        });
        if is_due {
            // Or its successor would land there again, where no other node has room.
            if node.is_some() {
                Api::<Node>::all(sandbox.client()).cordon(name).await.or_gone()?;
            }
            let api = Api::<Pod>::default_namespaced(sandbox.client());
            api.delete(&pod.name_any(), &DeleteParams::default().grace_period(0))
                .await
                .or_gone()?;
        }
    }
    Ok(())
}

async fn scale(sandbox: &Sandbox, name: &str, replicas: u32) -> Result<()> {
    let changes = Patch::Merge(json!({"spec": {"replicas": replicas}}));
    deployments(sandbox).patch(name, &PatchParams::default(), &changes).await?;
    Ok(())
}

fn deployments(sandbox: &Sandbox) -> Api<Deployment> {
    Api::default_namespaced(sandbox.client())
}
