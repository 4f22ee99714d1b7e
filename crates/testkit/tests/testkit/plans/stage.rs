//! Puts one question at a time to the real kube-scheduler: would this pod go to that node?
//!
//! Each node has a resource of its own, which a pod requests in order to be offered no other node.
//! A cordon or a node selector would change the domains of its spreads.

use std::cell::Cell;
use std::fmt::Debug;
use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::api::core::v1::{Binding, Namespace, Node, PersistentVolumeClaim, Pod};
use k8s_openapi::api::node::v1::RuntimeClass;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use testkit::ControlPlane;
use testkit::checker::Cluster;

use super::case::Case;
use super::object;

/// Less than the 50 s after which nodes without a kubelet are tainted as unreachable.
const PATIENCE: Duration = Duration::from_secs(30);
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) struct Stage {
    control_plane: ControlPlane,
    namespaces: Vec<String>,
    serial: Cell<u32>,
}

impl Stage {
    /// A cluster with the namespaces and storage classes that all cases have.
    pub(super) async fn start() -> Self {
        let Cluster { namespaces, storage_classes, .. } = Case::default().cluster();
        let stage = Self {
            control_plane: ControlPlane::start().await.unwrap(),
            namespaces: namespaces.iter().map(ResourceExt::name_any).collect(),
            serial: 0.into(),
        };
        stage.create_all(&storage_classes).await;
        for namespace in namespaces {
            let (name, as_test) = (namespace.name_any(), PatchParams::apply("test"));
            let api = Api::<Namespace>::all(stage.client());
            api.patch(&name, &as_test, &Patch::Apply(namespace)).await.unwrap();
            let wait = ["wait", "--for=create", "serviceaccount/default", "--namespace", &name];
            stage.control_plane.kubectl(&wait).await.unwrap();
        }
        stage
    }

    /// Replaces the nodes and pods with the running nodes of `cluster` and their pods.
    pub(super) async fn set(&self, cluster: &Cluster) {
        let (at_once, all) = (DeleteParams::default().grace_period(0), ListParams::default());
        for namespace in &self.namespaces {
            let pods = Api::<Pod>::namespaced(self.client(), namespace);
            pods.delete_collection(&at_once, &all).await.unwrap();
        }
        Api::<Node>::all(self.client()).delete_collection(&at_once, &all).await.unwrap();

        self.create_all(&cluster.volumes).await;
        self.create_all(&cluster.csi_nodes).await;
        for claim in &cluster.claims {
            let api = Api::namespaced(self.client(), &claim.namespace().unwrap());
            api.create(&PostParams::default(), claim).await.unwrap();
        }
        let mut nodes = cluster.nodes.clone();
        nodes.retain(|node| node.metadata.deletion_timestamp.is_none());
        self.join(&nodes, &cluster.pods).await;
    }

    /// Adds `nodes`, with those of `pods` that are bound to them.
    pub(super) async fn join(&self, nodes: &[Node], pods: &[Pod]) {
        join_all(nodes.iter().map(async |node| {
            self.add_node(node).await;
            let is_here = |pod: &&Pod| pod.spec.as_ref().unwrap().node_name == node.metadata.name;
            for pod in pods.iter().filter(is_here) {
                self.add_pod(pod.clone()).await;
            }
        }))
        .await;

        // The scheduler hears of nodes in order, and of pods too, so it has caught up when it puts
        // the newest pod on the newest node. That has no labels, which keeps it out of every rule.
        let name = self.unique("marker");
        let status = json!({"allocatable": {"pods": "1"}, "conditions": [{"type": "Ready", "status": "True"}]});
        self.add_node(&object(json!({"metadata": {"name": name}, "status": status}))).await;
        let metadata = json!({"name": name, "namespace": "default"});
        let spec = json!({"containers": [{"name": "main", "image": "none"}]});
        self.accepts(&object(json!({"metadata": metadata, "spec": spec})), &name).await.unwrap();
    }

    /// Expects `pod` to go to `node`, and leaves it there. An error is the scheduler's complaint.
    pub(super) async fn accepts(&self, pod: &Pod, node: &str) -> Result<(), String> {
        let pod = &self.offer(pod, node).await;
        // A refusal may be for a volume that the scheduler has not heard of yet. It then tries again.
        self.verdict(pod, node, Result::is_ok).await
    }

    /// Expects `pod` to be kept off `node`, and deletes it again. Returns the complaint, if any.
    pub(super) async fn refuses(&self, pod: &Pod, node: &str) -> Option<String> {
        let pod = &self.offer(pod, node).await;
        let verdict = self.verdict(pod, node, |_| true).await;
        let at_once = DeleteParams::default().grace_period(0);
        self.pods(pod).delete(&pod.name_any(), &at_once).await.unwrap();
        verdict.err()
    }

    /// Creates `pod` so that only `node` can take it.
    async fn offer(&self, pod: &Pod, node: &str) -> Pod {
        let mut pod = pod.clone();
        // The scheduler files pods by name, and might confuse it with one that was just deleted.
        pod.metadata.name = Some(self.unique(&pod.name_any()));
        let resources = pod.spec.as_mut().unwrap().containers[0].resources.get_or_insert_default();
        resources.limits.get_or_insert_default().insert(own_resource(node), Quantity("1".into()));
        self.add_pod(pod.clone()).await;
        pod
    }

    fn unique(&self, name: &str) -> String {
        format!("{name}-{}", self.serial.replace(self.serial.get() + 1))
    }

    async fn verdict(
        &self,
        pod: &Pod,
        node: &str,
        is_final: impl Fn(&Result<(), String>) -> bool,
    ) -> Result<(), String> {
        let deadline = tokio::time::Instant::now() + PATIENCE;
        loop {
            let is_late = tokio::time::Instant::now() > deadline;
            match self.verdict_so_far(pod, node).await {
                Some(verdict) if is_late || is_final(&verdict) => return verdict,
                _ => assert!(!is_late, "the scheduler says nothing of {}", pod.name_any()),
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    async fn verdict_so_far(&self, pod: &Pod, node: &str) -> Option<Result<(), String>> {
        let (pods, name) = (self.pods(pod), pod.name_any());
        let Pod { spec, status, .. } = pods.get(&name).await.unwrap();
        let spec = spec.unwrap();
        if let Some(chosen) = spec.node_name {
            assert_eq!(chosen, node);
            return Some(Ok(()));
        }
        // With an unbound claim the scheduler chooses the node, and then waits for a CSI driver.
        let claims =
            Api::<PersistentVolumeClaim>::namespaced(self.client(), &pod.namespace().unwrap());
        for source in spec.volumes.iter().flatten().flat_map(|it| &it.persistent_volume_claim) {
            let claim = claims.get(&source.claim_name).await.unwrap();
            if let Some(chosen) = claim.annotations().get(SELECTED_NODE) {
                assert_eq!(chosen, node);
                let binding: Binding =
                    object(json!({"metadata": {"name": name}, "target": {"name": node}}));
                let options = PostParams::default();
                let bound = pods.create_subresource("binding", &name, &options, &binding);
                let _: serde_json::Value = bound.await.unwrap();
                return Some(Ok(()));
            }
        }
        let mut conditions = status?.conditions?.into_iter();
        conditions.find(|it| it.reason.as_deref() == Some("Unschedulable"))?.message.map(Err)
    }

    async fn add_node(&self, node: &Node) {
        let (name, mut node) = (node.name_any(), node.clone());
        let allocatable = node.status.as_mut().unwrap().allocatable.as_mut().unwrap();
        allocatable.insert(own_resource(&name), Quantity("1000".into()));
        let nodes = Api::all(self.client());
        nodes.create(&PostParams::default(), &node).await.unwrap();
        // Admission adds a taint to every new Node.
        let taints = json!({"spec": {"taints": node.spec.and_then(|spec| spec.taints)}});
        nodes.patch(&name, &PatchParams::default(), &Patch::Merge(taints)).await.unwrap();
    }

    async fn add_pod(&self, mut pod: Pod) {
        let is_terminating = pod.metadata.deletion_timestamp.take().is_some();
        // The DaemonSets are not created, and their pods would be collected as orphans.
        pod.metadata.owner_references = None;
        // Admission takes the overhead from a RuntimeClass, and refuses it without one.
        let spec = pod.spec.as_mut().unwrap();
        if let Some(overhead) = &spec.overhead {
            let class: RuntimeClass = object(json!({
                "metadata": {"name": "heavy"}, "handler": "heavy", "overhead": {"podFixed": overhead},
            }));
            let api = Api::<RuntimeClass>::all(self.client());
            api.patch("heavy", &PatchParams::apply("test"), &Patch::Apply(class)).await.unwrap();
            spec.runtime_class_name = Some("heavy".into());
        }
        let pods = self.pods(&pod);
        pods.create(&PostParams::default(), &pod).await.unwrap();
        if is_terminating {
            // With no kubelet to finish it, it stays.
            pods.delete(&pod.name_any(), &DeleteParams::default()).await.unwrap();
        }
    }

    async fn create_all<T>(&self, objects: &[T])
    where
        T: Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned,
    {
        for object in objects {
            Api::<T>::all(self.client()).create(&PostParams::default(), object).await.unwrap();
        }
    }

    fn pods(&self, beside: &Pod) -> Api<Pod> {
        Api::namespaced(self.client(), &beside.namespace().unwrap())
    }

    fn client(&self) -> kube::Client {
        self.control_plane.client()
    }
}

fn own_resource(node: &str) -> String {
    format!("only.example/{node}")
}
