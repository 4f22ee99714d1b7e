//! What is read of a Cluster and its blueprints. It holds nothing of a bootstrap template but a hash.

use std::collections::BTreeMap;

use cloud_provider::ProviderError;
use jiff::Timestamp;
use karpenter_types::names::taint::UNREGISTERED;
use kube::api::ListParams;
use operator_runtime::control::describe;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Management;
use crate::management::{REFUSED, Reference, is_paused, text};
use crate::names::{CAPACITY, GROUP, HOURLY_PRICE, MAX_SIZE, MEMBER, MIN_SIZE, PAUSED};
use crate::origin::{Recipe, TemplateMark};

pub(crate) type Texts = BTreeMap<String, String>;

/// A Cluster and the MachineDeployments that have opted in, without any secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listing {
    pub(crate) pause: Option<String>,
    pub(crate) failure_domains: Vec<String>,
    /// Each that some part of the control plane is said to have.
    pub(crate) control_plane_versions: Vec<String>,
    pub(crate) members: Vec<Member>,
}

/// A MachineDeployment that has opted in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Member {
    pub name: String,
    pub labels: Texts,
    pub annotations: Texts,
    pub replicas: u64,
    pub machine_labels: Texts,
    /// As `key=value:Effect`.
    pub machine_taints: Vec<String>,
    pub holds_rollout: bool,
    pub rollout_after: Option<Timestamp>,
    /// Why it cannot be used, if that is plain already.
    pub problem: Option<String>,
    pub recipe: Recipe,
    pub hardware: Hardware,
    pub joins_tainted: bool,
}

/// What an infrastructure template says of its servers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Hardware {
    pub cloud: Cloud,
    pub size: Option<String>,
    pub capacity: Texts,
    pub architecture: Option<String>,
    pub operating_system: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(crate) enum Cloud {
    Hetzner {
        has_ipv4: bool,
    },
    OpenStack {
        region: Option<String>,
        is_size_an_id: bool,
    },
    #[default]
    Other,
}

impl Management {
    /// Reads the Cluster and its blueprints. `workload` is a client of the cluster itself.
    pub async fn listing(&self, workload: &kube::Client) -> Result<Listing, ProviderError> {
        let (mut members, opted_in) = (Vec::new(), ListParams::default().labels(MEMBER));
        let listed = self.list((GROUP, "MachineDeployment"), opted_in, |it| it).await?;
        for deployment in listed.iter().filter(|it| self.is_ours(it)) {
            members.push(self.member(deployment).await?);
        }
        // Last, so that a move which has taken blueprints away is seen as a pause.
        let cluster = self.read_cluster().await?;
        Ok(Listing {
            pause: self.pause_of(&cluster),
            failure_domains: failure_domains(&cluster["status"]["failureDomains"]),
            control_plane_versions: self.control_plane_versions(&cluster, workload).await?,
            members,
        })
    }

    pub(crate) fn is_ours(&self, deployment: &Value) -> bool {
        deployment["spec"]["clusterName"] == self.cluster.name()
            && deployment["metadata"]["deletionTimestamp"].is_null()
    }

    /// In an upgrade the API servers differ, and only the control plane's object knows the oldest.
    async fn control_plane_versions(
        &self,
        cluster: &Value,
        workload: &kube::Client,
    ) -> Result<Vec<String>, ProviderError> {
        let served = workload.apiserver_version().await.map_err(|error| {
            let message = format!("cannot read the cluster's version: {}", describe(&error));
            ProviderError::new("VersionUnknown", message)
        })?;
        let mut versions = vec![served.git_version];
        if let Some(reference) = Reference::read(&cluster["spec"]["controlPlaneRef"]) {
            let object = self.get(&reference).await?.unwrap_or_default();
            versions.extend(object["status"]["version"].as_str().map(str::to_owned));
        }
        Ok(versions)
    }

    pub(crate) async fn member(&self, deployment: &Value) -> Result<Member, ProviderError> {
        let mut member = Member::new(deployment);
        match self.read_templates(&deployment["spec"]["template"]["spec"], &mut member).await {
            Err(error) if error.reason == REFUSED => member.problem = Some(error.message),
            other => other?,
        }
        Ok(member)
    }

    async fn read_templates(&self, spec: &Value, member: &mut Member) -> Result<(), ProviderError> {
        let template = async |field: &str, listed: &Value| {
            let wrong = |problem| {
                ProviderError::new(REFUSED, format!("spec.template.spec.{field}: {problem}"))
            };
            let reference = Reference::read(listed).filter(|it| it.kind.ends_with("Template"));
            let reference = reference.ok_or_else(|| wrong("it must name a template".to_owned()))?;
            self.get(&reference).await?.ok_or_else(|| wrong(format!("there is no {reference}")))
        };
        let infrastructure = template("infrastructureRef", &spec["infrastructureRef"]).await?;
        member.recipe.infrastructure = TemplateMark::of(&infrastructure);
        member.hardware = Hardware::new(&infrastructure);
        let bootstrap = &spec["bootstrap"];
        if let (None, Some(name)) =
            (Reference::read(&bootstrap["configRef"]), bootstrap["dataSecretName"].as_str())
        {
            member.recipe.bootstrap = TemplateMark {
                kind: "Secret".into(),
                name: name.into(),
                ..TemplateMark::default()
            };
            return Ok(());
        }
        let bootstrap = template("bootstrap.configRef", &bootstrap["configRef"]).await?;
        member.recipe.bootstrap = TemplateMark::of(&bootstrap);
        member.joins_tainted = bootstrap["kind"] == "KubeadmConfigTemplate"
            || bootstrap["spec"].to_string().contains(UNREGISTERED);
        Ok(())
    }
}

impl Member {
    pub(crate) fn new(deployment: &Value) -> Self {
        let (metadata, spec) = (&deployment["metadata"], &deployment["spec"]);
        let machine = &spec["template"]["spec"];
        let mut annotations = texts(&metadata["annotations"]);
        annotations.retain(|key, _| {
            key.starts_with(CAPACITY) || [MIN_SIZE, MAX_SIZE, HOURLY_PRICE].contains(&key.as_str())
        });
        let taint = |it: &Value| {
            format!("{}={}:{}", text(&it["key"]), text(&it["value"]), text(&it["effect"]))
        };
        let taints = machine["taints"].as_array().into_iter().flatten().map(taint);
        let after = spec["rollout"]["after"].as_str().or(spec["rolloutAfter"].as_str());
        Self {
            name: text(&metadata["name"]).to_owned(),
            labels: texts(&metadata["labels"]),
            annotations,
            replicas: spec["replicas"].as_u64().unwrap_or_default(),
            machine_labels: texts(&spec["template"]["metadata"]["labels"]),
            machine_taints: taints.collect(),
            holds_rollout: spec["paused"] == true,
            rollout_after: after.and_then(|time| time.parse().ok()),
            problem: is_paused(deployment).then(|| format!("it has the annotation {PAUSED}")),
            recipe: Recipe {
                version: given(&machine["version"]),
                failure_domain: given(&machine["failureDomain"]),
                ..Recipe::default()
            },
            hardware: Hardware::default(),
            joins_tainted: true,
        }
    }
}

impl Hardware {
    pub(crate) fn new(template: &Value) -> Self {
        let (spec, status) = (&template["spec"]["template"]["spec"], &template["status"]);
        let mut capacity = texts(&status["capacity"]);
        let (cloud, size) = match text(&template["kind"]) {
            "HCloudMachineTemplate" => {
                let has_ipv4 = spec["publicNetwork"]["enableIPv4"] != false;
                (Cloud::Hetzner { has_ipv4 }, given(&spec["type"]))
            }
            "OpenStackMachineTemplate" => {
                // Its `ephemeral-storage` is the flavor's second disk, which the kubelet does not use.
                capacity.remove("ephemeral-storage");
                let volume = spec["rootVolume"]["sizeGiB"].as_u64().map(|size| format!("{size}Gi"));
                let root = volume.or(capacity.remove("storage"));
                capacity.extend(root.map(|size| ("ephemeral-storage".to_owned(), size)));
                // The id wins where a template has both. The provider's next API has them under `flavor`.
                let id = given(&spec["flavorID"]).or(given(&spec["flavor"]["id"]));
                let name = given(&spec["flavor"]).or(given(&spec["flavor"]["filter"]["name"]));
                let region = given(&spec["identityRef"]["region"]);
                (Cloud::OpenStack { region, is_size_an_id: id.is_some() }, id.or(name))
            }
            _ => (Cloud::Other, None),
        };
        let [architecture, operating_system] =
            ["architecture", "operatingSystem"].map(|key| given(&status["nodeInfo"][key]));
        Self { cloud, size, capacity, architecture, operating_system }
    }
}

/// v1beta1 has a map, and v1beta2 a list.
fn failure_domains(listed: &Value) -> Vec<String> {
    let keys = listed.as_object().into_iter().flatten().map(|(name, _)| name.clone());
    let names = listed.as_array().into_iter().flatten().filter_map(|it| given(&it["name"]));
    let mut all: Vec<_> = keys.chain(names).collect();
    all.sort();
    all
}

fn given(value: &Value) -> Option<String> {
    Some(text(value).to_owned()).filter(|it| !it.is_empty())
}

/// A quantity may be a number.
pub(crate) fn texts(map: &Value) -> Texts {
    let entry = |(key, value): (&String, &Value)| {
        (key.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    map.as_object().into_iter().flatten().map(entry).collect()
}
