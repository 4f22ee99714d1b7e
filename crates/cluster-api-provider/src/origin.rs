//! What a node was made from, and whether its blueprint still says the same.

use std::collections::BTreeMap;

use cloud_provider::{Conformance, HourlyPrice, Instance, Marks, Offering, convert};
use karpenter_types::{NodeClaim, ResourceList};
use kube::ResourceExt;
use scheduling_requirements::{keys, labels};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::management::{Reference, text};
use crate::names::{FAILURE_DOMAIN, MACHINE_DEPLOYMENT, ORIGIN};

const DIGEST_BYTES: usize = 8;

/// One state of a template. A bootstrap Secret has only its name here.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TemplateMark {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub hash: String,
}

/// All that decides what a Machine is like.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Recipe {
    pub version: Option<String>,
    /// The blueprint's own.
    pub failure_domain: Option<String>,
    pub infrastructure: TemplateMark,
    pub bootstrap: TemplateMark,
}

/// What is noted on a claim.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Origin {
    pub machine_deployment: String,
    pub recipe: Recipe,
    pub hourly_nanos: u64,
}

/// What is noted on a Machine, so that any later attempt can finish it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Order {
    pub origin: Origin,
    pub labels: BTreeMap<String, String>,
    capacity: ResourceList,
    allocatable: ResourceList,
}

pub(crate) fn hash(mut value: Value) -> String {
    value.sort_all_objects();
    hex::encode(&Sha256::digest(value.to_string())[..DIGEST_BYTES])
}

impl TemplateMark {
    pub(crate) fn of(template: &Value) -> Self {
        Self {
            api_version: text(&template["apiVersion"]).to_owned(),
            kind: text(&template["kind"]).to_owned(),
            name: text(&template["metadata"]["name"]).to_owned(),
            uid: text(&template["metadata"]["uid"]).to_owned(),
            generation: template["metadata"]["generation"].as_i64().unwrap_or_default(),
            hash: hash(template["spec"]["template"]["spec"].clone()),
        }
    }

    pub(crate) fn reference(&self) -> Option<Reference> {
        let (group, _) = self.api_version.split_once('/')?;
        Some(Reference {
            group: group.to_owned(),
            kind: self.kind.clone(),
            name: self.name.clone(),
        })
    }

    /// An upgrade of Cluster API changes the text or the version of a template, and a move its UID
    /// and generation. An edit changes the text and one of those two.
    pub(crate) fn change_to(&self, now: &Self) -> Option<String> {
        let (kind, name) = (&now.kind, &now.name);
        if (&self.kind, &self.name) != (kind, name) {
            return Some(format!("it is {kind} {name}, and was {}", self.name));
        }
        let is_rewritten = (&self.uid, self.generation) != (&now.uid, now.generation);
        (self.api_version == now.api_version && self.hash != now.hash && is_rewritten)
            .then(|| format!("{kind} {name} has been edited"))
    }
}

impl Origin {
    pub(crate) fn of(claim: &NodeClaim) -> Option<Self> {
        serde_json::from_str(claim.annotations().get(ORIGIN)?).ok()
    }

    pub(crate) fn price(&self) -> HourlyPrice {
        HourlyPrice::from_nanos(self.hourly_nanos)
    }

    pub(crate) fn marks(&self) -> Marks {
        let annotations = [(ORIGIN.to_owned(), json!(self).to_string())].into();
        Marks { annotations, ..Marks::default() }
    }

    pub(crate) fn compare(&self, now: &Recipe, is_in_its_domain: bool) -> Conformance {
        let was = &self.recipe;
        let or_none = |it: &Option<String>| it.clone().unwrap_or_else(|| "not set".to_owned());
        let version = (was.version != now.version)
            .then(|| format!("it is {}, and was {}", or_none(&now.version), or_none(&was.version)));
        let domain = now.failure_domain.as_ref().filter(|_| !is_in_its_domain);
        let differences = [
            ("VersionDrift", "version", version),
            (
                "TemplateDrift",
                "infrastructureRef",
                was.infrastructure.change_to(&now.infrastructure),
            ),
            ("TemplateDrift", "bootstrap", was.bootstrap.change_to(&now.bootstrap)),
            (
                "LocationDrift",
                "failureDomain",
                domain.map(|it| format!("it is {it}, and the node is elsewhere")),
            ),
        ];
        let first = differences.into_iter().find_map(|(reason, field, detail)| {
            Some(self.drifted(reason, &format!("spec.template.spec.{field}"), &detail?))
        });
        first.unwrap_or(Conformance::Current)
    }

    pub(crate) fn drifted(&self, reason: &'static str, field: &str, detail: &str) -> Conformance {
        let message = format!("{field} of MachineDeployment {}: {detail}", self.machine_deployment);
        Conformance::Drifted { reason, message }
    }
}

impl Order {
    pub(crate) fn new(machine_deployment: &str, recipe: Recipe, offering: &Offering) -> Self {
        let written = offering.labels.iter().filter(|(key, _)| keys::canonical(key) == *key);
        Self {
            origin: Origin {
                machine_deployment: machine_deployment.to_owned(),
                recipe,
                hourly_nanos: offering.price.nanos(),
            },
            labels: written.map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            capacity: convert::resource_list(&offering.capacity),
            allocatable: convert::resource_list(&offering.allocatable),
        }
    }

    /// Its blueprint and its failure domain.
    pub(crate) fn key(&self) -> [String; 2] {
        [MACHINE_DEPLOYMENT, FAILURE_DOMAIN]
            .map(|key| self.labels.get(key).cloned().unwrap_or_default())
    }

    pub(crate) fn instance(&self, provider_id: String) -> Instance {
        let amounts = |list| convert::resources("", list).unwrap_or_default();
        Instance {
            provider_id,
            // Nodes of one class, type and image are taken to be alike.
            image_id: Some(self.key().join("/")),
            marks: Marks { labels: labels(&self.labels), ..self.origin.marks() },
            capacity: amounts(&self.capacity),
            allocatable: amounts(&self.allocatable),
            warnings: Vec::new(),
        }
    }
}
