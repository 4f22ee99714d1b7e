//! What becomes of a Machine: it waits for its parts, gets its provider id late, and goes slowly.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hcloud_sim::{ServerInfo, ServerStatus, Simulator};
use http::{Request, header};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::{ClusterApi, Objects};
use crate::nodes::{MACHINE_TAINT, openstack};
use crate::{Sandbox, web};

const TICK: Duration = Duration::from_millis(200);
const FINALIZER: &str = "machine.cluster.x-k8s.io";

pub(super) struct Controller {
    objects: Objects,
    nodes: Api<Node>,
    cloud: Arc<Simulator>,
    /// The UIDs of the Machines that have their Node, or have failed.
    settled: HashSet<Option<String>>,
}

impl Controller {
    pub(super) fn new(objects: Objects, sandbox: &Sandbox) -> Self {
        Self {
            objects,
            nodes: Api::all(sandbox.client()),
            cloud: sandbox.shared_simulator(),
            settled: HashSet::new(),
        }
    }

    pub(super) async fn run(mut self) {
        loop {
            if let Err(error) = self.pass().await {
                tracing::debug!(%error, "the simulated Cluster API will retry");
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn pass(&mut self) -> Result<()> {
        let mut machines = self.objects.api("Machine").list(&ListParams::default()).await?.items;
        machines.retain(|it| {
            it.metadata.deletion_timestamp.is_some() || !self.settled.contains(&it.uid())
        });
        if machines.is_empty()
            || self.objects.api("Cluster").get(ClusterApi::CLUSTER).await?.data["spec"]["paused"]
                == true
        {
            return Ok(());
        }
        for machine in machines {
            let server = self.cloud.servers().into_iter().find(|it| it.name == machine.name_any());
            if machine.metadata.deletion_timestamp.is_some() {
                self.delete(&machine, server).await?;
            } else if self.provision(&machine, server).await? {
                self.settled.insert(machine.uid());
            }
        }
        Ok(())
    }

    /// Says whether there is nothing more to do.
    async fn provision(&self, machine: &DynamicObject, server: Option<ServerInfo>) -> Result<bool> {
        let (name, spec) = (machine.name_any(), &machine.data["spec"]);
        if machine.finalizers().is_empty() {
            self.objects
                .patch("Machine", &name, json!({"metadata": {"finalizers": [FINALIZER]}}))
                .await?;
        }
        let mut parts = Vec::new();
        for (kind, name) in references(machine) {
            parts.extend(self.objects.api(kind).get_opt(name).await?);
        }
        let [bootstrap, infrastructure] = &parts[..] else { return Ok(false) };
        let Some(server) = server else {
            return self.order(machine, bootstrap, infrastructure).await;
        };
        if server.status != ServerStatus::Running {
            return Ok(false);
        }
        let id = if server.labels.contains_key(openstack::FLAVOR) {
            let region = infrastructure.data["spec"]["identityRef"]["region"].as_str();
            openstack::instance_id(server.id, region.unwrap_or_default())
        } else {
            openstack::provider_id(&server)
        };
        if spec["providerID"] != id {
            self.objects.patch("Machine", &name, json!({"spec": {"providerID": id}})).await?;
        }
        let node = self.nodes.get_opt(&name).await?;
        let Some(node) =
            node.filter(|it| it.spec.as_ref().is_some_and(|it| it.provider_id == Some(id.clone())))
        else {
            return Ok(false);
        };
        let mut taints = node.spec.clone().and_then(|it| it.taints).unwrap_or_default();
        taints.retain(|taint| taint.key != MACHINE_TAINT);
        let changes = json!({"metadata": {"resourceVersion": node.resource_version()}, "spec": {"taints": taints}});
        self.nodes.patch(&name, &PatchParams::default(), &Patch::Merge(changes)).await?;
        Ok(true)
    }

    /// Says whether it has failed for good.
    async fn order(
        &self,
        machine: &DynamicObject,
        bootstrap: &DynamicObject,
        part: &DynamicObject,
    ) -> Result<bool> {
        let (spec, domain) = (&part.data["spec"], machine.data["spec"]["failureDomain"].as_str());
        let mut order = json!({
            "name": machine.name_any(),
            "image": "ubuntu-24.04",
            "user_data": format!("{} {MACHINE_TAINT}", bootstrap.data["spec"]),
            "server_type": spec["type"],
            "location": domain.unwrap_or("fsn1"),
        });
        let is_openstack = spec["type"].is_null();
        if is_openstack {
            let (flavor, size) = if spec["flavor"] == "m1.small" {
                ("m1.small", "cx23")
            } else {
                ("m1.large", "cx43")
            };
            let zone = domain.unwrap_or("az-1");
            (order["server_type"], order["location"]) =
                (size.into(), if zone == "az-1" { "fsn1" } else { "nbg1" }.into());
            order["labels"] = json!({openstack::FLAVOR: flavor, openstack::ZONE: zone});
            // An identity that is called "local" stands for a cloud controller manager without regions.
            if spec["identityRef"]["region"].is_string() && spec["identityRef"]["name"] != "local" {
                order["labels"][openstack::REGION] = spec["identityRef"]["region"].clone();
            }
        }
        let request = Request::post(self.cloud.endpoint() + "/servers")
            .header(header::AUTHORIZATION, format!("Bearer {}", self.cloud.token()))
            .header(header::CONTENT_TYPE, "application/json")
            .body(order.to_string())?;
        let Err(refusal) = web::send(request).await?.success() else { return Ok(false) };
        let reason = if is_openstack {
            "InstanceCreateFailed"
        } else {
            "ServerCreateFailedIrrecoverableError"
        };
        let condition = json!({
            "type": "InstanceReady", "status": "False", "reason": reason, "message": refusal.to_string(),
            "lastTransitionTime": format!("{:.0}", Timestamp::now()),
        });
        let (kind, name) = references(machine).last().context("a Machine has no parts")?;
        self.objects.set_status(kind, name, json!({"conditions": [condition]})).await?;
        Ok(true)
    }

    async fn delete(&self, machine: &DynamicObject, server: Option<ServerInfo>) -> Result<()> {
        if let Some(server) = server {
            // It is refused while the server is locked or going already.
            _ = self.cloud.delete_server(server.id);
            return Ok(());
        }
        for (kind, name) in references(machine) {
            if self.objects.api(kind).get_opt(name).await?.is_some() {
                self.objects.api(kind).delete(name, &DeleteParams::default()).await?;
            }
        }
        if self.nodes.get_opt(&machine.name_any()).await?.is_some() {
            self.nodes.delete(&machine.name_any(), &DeleteParams::default()).await?;
        }
        self.objects
            .patch("Machine", &machine.name_any(), json!({"metadata": {"finalizers": Value::Null}}))
            .await
    }
}

/// The kind and name of its bootstrap config, and of its infrastructure machine.
fn references(machine: &DynamicObject) -> impl Iterator<Item = (&str, &str)> {
    let spec = &machine.data["spec"];
    let both = [&spec["bootstrap"]["configRef"], &spec["infrastructureRef"]];
    both.into_iter().filter_map(|it| it["kind"].as_str().zip(it["name"].as_str()))
}
