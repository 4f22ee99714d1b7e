//! The way to the management cluster. Every read is a list, as only that tells an object that is
//! missing from an API that is.

use std::collections::HashMap;

use cloud_provider::ProviderError;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::core::{ApiResource, GroupVersionKind};
use kube::{Api, Client};
use operator_runtime::control::{self, OrGone, Raw, describe, list_raw};
use parking_lot::Mutex;
use serde_json::Value;

use crate::names::{CLAIM, CLUSTER_NAME, GROUP, PAUSED};
use crate::{ClusterRef, Machine};

/// Those of Cluster API's own kinds that we can read.
const VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
/// The reason of an answer that a second try would get too.
pub(crate) const REFUSED: &str = "ManagementRefused";
pub(crate) const CLUSTER_PAUSED: &str = "ClusterPaused";

type Result<T> = std::result::Result<T, ProviderError>;

/// An object in the Cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reference {
    pub group: String,
    pub kind: String,
    pub name: String,
}

impl Reference {
    /// From a reference of either API version.
    pub(crate) fn read(value: &Value) -> Option<Self> {
        let group =
            value["apiGroup"].as_str().or(value["apiVersion"].as_str())?.split('/').next()?;
        let [kind, name] = ["kind", "name"].map(|key| value[key].as_str().map(str::to_owned));
        Some(Self { group: group.to_owned(), kind: kind?, name: name? })
    }

    pub(crate) fn core(kind: &str, name: &str) -> Self {
        Self { group: GROUP.to_owned(), kind: kind.to_owned(), name: name.to_owned() }
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// One Cluster's objects in a management cluster.
pub struct Management {
    client: Client,
    pub(crate) cluster: ClusterRef,
    /// By group and kind.
    discovered: Mutex<HashMap<(String, String), ApiResource>>,
}

impl Management {
    /// Nothing is contacted yet.
    pub fn new(client: Client, cluster: ClusterRef) -> Self {
        Self { client, cluster, discovered: Mutex::default() }
    }

    /// Which Cluster that is.
    pub fn cluster(&self) -> &ClusterRef {
        &self.cluster
    }

    /// The Machines that were made for claims.
    pub async fn machines(&self) -> Result<Vec<Machine>> {
        self.machines_with(CLAIM).await
    }

    pub(crate) async fn machines_with(&self, label: &str) -> Result<Vec<Machine>> {
        self.list((GROUP, "Machine"), self.labelled(label), |it| Machine::read(&it)).await
    }

    /// For the objects of the Cluster that also meet `selector`.
    pub(crate) fn labelled(&self, selector: &str) -> ListParams {
        ListParams::default().labels(&format!("{CLUSTER_NAME}={},{selector}", self.cluster.name()))
    }

    /// A Cluster that is missing is an error: it may have been moved, with all its Machines.
    pub(crate) async fn read_cluster(&self) -> Result<Value> {
        self.get(&Reference::core("Cluster", self.cluster.name())).await?.ok_or_else(|| {
            let message = format!(
                "the management cluster has no Cluster {}: check CLUSTER_API_NAMESPACE, CLUSTER_NAME and CLUSTER_API_KUBECONFIG",
                self.cluster
            );
            ProviderError::new("ClusterNotFound", message)
        })
    }

    /// Fails unless the Cluster is there, and not paused.
    pub(crate) async fn check_active(&self) -> Result<()> {
        let pause = self.pause_of(&self.read_cluster().await?);
        pause.map_or(Ok(()), |why| Err(ProviderError::new(CLUSTER_PAUSED, why)))
    }

    pub(crate) fn pause_of(&self, cluster: &Value) -> Option<String> {
        (cluster["spec"]["paused"] == true || is_paused(cluster))
            .then(|| format!("the Cluster {} is paused", self.cluster))
    }

    pub(crate) async fn get(&self, object: &Reference) -> Result<Option<Value>> {
        let named = ListParams::default().fields(&format!("metadata.name={}", object.name));
        Ok(self.list((&object.group, &object.kind), named, |it| it).await?.pop())
    }

    pub(crate) async fn list<T>(
        &self,
        (group, kind): (&str, &str),
        params: ListParams,
        read: impl Fn(Value) -> T,
    ) -> Result<Vec<T>> {
        let api = self.api(group, kind).await?;
        let listed = list_raw(&api, params, |it| Some(read(it.json()))).await;
        listed.map_err(|error| self.failure(format_args!("list its {kind} objects"), &error))
    }

    /// `object` must have a kind and an API version. `None` means that its name is taken.
    pub(crate) async fn create(&self, object: &Value) -> Result<Option<Value>> {
        let [version, kind] = ["apiVersion", "kind"].map(|key| text(&object[key]));
        let (group, own) = version.split_once('/').unwrap_or_default();
        // Its template may have been read before an upgrade brought a newer version.
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, own, kind),
            &self.resource(group, kind).await?.plural,
        );
        let api =
            Api::<Raw>::namespaced_with(self.client.clone(), self.cluster.namespace(), &resource);
        match control::create_strictly(&api, object, false).await {
            Ok(created) => Ok(Some(created.json())),
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(None),
            Err(mut error) => {
                // A refusal may quote values, and a bootstrap config holds secrets.
                if let kube::Error::Api(status) = &mut error
                    && kind != "Machine"
                {
                    let causes = status.details.iter().flat_map(|it| &it.causes);
                    let fields = causes.map(|cause| [" ", &cause.field].concat());
                    let fields: String = fields.collect();
                    status.message = format!("{} {}{fields}", status.code, status.reason);
                }
                Err(self.failure(format_args!("create a {kind}"), &error))
            }
        }
    }

    /// Gives `machine` these `annotations`, and starts to delete it.
    pub(crate) async fn delete(&self, machine: &Machine, annotations: &[&str]) -> Result<()> {
        let api = self.api(GROUP, "Machine").await?;
        let (name, uid) = (&machine.name, Some(machine.uid.clone()));
        let delete = async {
            if !annotations.is_empty() {
                let annotations: Value = annotations.iter().map(|key| (*key, "true")).collect();
                let changes =
                    serde_json::json!({"metadata": {"uid": uid, "annotations": annotations}});
                api.patch(name, &PatchParams::default(), &Patch::Merge(changes)).await?;
            }
            let only = Preconditions { uid, resource_version: None };
            control::delete(&api, name, &DeleteParams::default().preconditions(only)).await
        };
        let deleted = delete.await.or_gone();
        deleted.map_err(|error| self.failure(format_args!("delete the Machine {name}"), &error))
    }

    /// The newest version in which the management cluster serves a kind.
    pub(crate) async fn resource(&self, group: &str, kind: &str) -> Result<ApiResource> {
        let key = (group.to_owned(), kind.to_owned());
        if let Some(known) = self.discovered.lock().get(&key) {
            return Ok(known.clone());
        }
        let found = self.discover(group, kind).await;
        let found = found.map_err(|error| self.failure(format_args!("list its APIs"), &error))?;
        let found = found.ok_or_else(|| {
            let message = format!("the management cluster does not know the kind {kind} of {group}: install what provides it");
            ProviderError::new(REFUSED, message)
        })?;
        self.discovered.lock().insert(key, found.clone());
        Ok(found)
    }

    async fn discover(&self, group: &str, kind: &str) -> kube::Result<Option<ApiResource>> {
        let groups = self.client.list_api_groups().await?.groups;
        let served = groups.into_iter().filter(|it| it.name == group).flat_map(|it| it.versions);
        for version in served {
            if group == GROUP && !VERSIONS.contains(&version.version.as_str()) {
                continue;
            }
            let listed = self.client.list_api_group_resources(&version.group_version).await?;
            let mut resources = listed.resources.into_iter();
            if let Some(found) = resources.find(|it| it.kind == kind && !it.name.contains('/')) {
                let gvk = GroupVersionKind::gvk(group, &version.version, kind);
                return Ok(Some(ApiResource::from_gvk_with_plural(&gvk, &found.name)));
            }
        }
        Ok(None)
    }

    async fn api(&self, group: &str, kind: &str) -> Result<Api<Raw>> {
        let resource = self.resource(group, kind).await?;
        Ok(Api::namespaced_with(self.client.clone(), self.cluster.namespace(), &resource))
    }

    fn failure(&self, attempt: std::fmt::Arguments, error: &kube::Error) -> ProviderError {
        let code = if let kube::Error::Api(status) = error { status.code } else { 0 };
        if code == 404 {
            // An upgrade may have ended the version.
            self.discovered.lock().clear();
        }
        let reason =
            if [400, 403, 422].contains(&code) { REFUSED } else { "ManagementUnreachable" };
        let message = format!("cannot have the management cluster {attempt}: {}", describe(error));
        ProviderError::new(reason, message)
    }
}

/// The string, or an empty one.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn is_paused(object: &Value) -> bool {
    object["metadata"]["annotations"].get(PAUSED).is_some()
}
