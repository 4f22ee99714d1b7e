//! The four objects that an autoscaler asks for.

use kube::{Resource, ResourceExt};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::CustomPodAutoscaler;
use crate::outcome::Error;

/// Marks what an autoscaler has made, and what a user lets it have.
pub(crate) const OWNED_BY: &str = "v1.custompodautoscaler.com/owned-by";
/// On the Pod: a hash of all that it was made from.
pub(crate) const POD_HASH: &str = "v1.custompodautoscaler.com/pod-hash";
const LONGEST_LABEL: usize = 63;
const RBAC: &str = "rbac.authorization.k8s.io";

fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

impl CustomPodAutoscaler {
    /// Its name, or for one that is too long for a label the start of that and a hash.
    pub(crate) fn label_value(&self) -> String {
        let name = self.name_any();
        if name.len() <= LONGEST_LABEL {
            return name;
        }
        let hash = hash(&name);
        format!("{}-{hash}", &name[..name.floor_char_boundary(LONGEST_LABEL - hash.len() - 1)])
    }

    pub(crate) fn child_labels(&self) -> Value {
        json!({"app.kubernetes.io/managed-by": "custom-pod-autoscaler-operator", OWNED_BY: self.label_value()})
    }

    pub(crate) fn as_owner(&self, is_controller: bool) -> Value {
        json!({
            "apiVersion": Self::api_version(&()),
            "kind": Self::kind(&()),
            "name": self.name_any(),
            "uid": self.uid(),
            "controller": is_controller,
            "blockOwnerDeletion": is_controller,
        })
    }

    fn child(&self, api_version: &str, kind: &str) -> Value {
        let metadata = json!({"name": self.name_any(), "labels": self.child_labels(), "ownerReferences": [self.as_owner(true)]});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }

    pub(crate) fn account(&self) -> Value {
        self.child("v1", "ServiceAccount")
    }

    pub(crate) fn role(&self) -> Value {
        let rule = |groups: &[&str], resources: &[&str]| json!({"apiGroups": groups, "resources": resources, "verbs": ["*"]});
        let workloads = [
            "deployments",
            "deployments/scale",
            "replicasets",
            "replicasets/scale",
            "statefulsets",
            "statefulsets/scale",
        ];
        let mut rules = vec![
            rule(&[""], &["pods", "replicationcontrollers", "replicationcontrollers/scale"]),
            rule(&["apps"], &workloads),
        ];
        if self.spec.role_requires_metrics_server == Some(true) {
            rules.push(rule(
                &["metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io"],
                &["*"],
            ));
        }
        if self.spec.role_requires_argo_rollouts == Some(true) {
            rules.push(rule(&["argoproj.io"], &["rollouts", "rollouts/scale"]));
        }
        let mut object = self.child(&format!("{RBAC}/v1"), "Role");
        object["rules"] = rules.into();
        object
    }

    pub(crate) fn binding(&self) -> Value {
        let mut binding = self.child(&format!("{RBAC}/v1"), "RoleBinding");
        binding["roleRef"] = json!({"apiGroup": RBAC, "kind": "Role", "name": self.name_any()});
        binding["subjects"] = json!([{"kind": "ServiceAccount", "name": self.name_any(), "namespace": self.namespace()}]);
        binding
    }

    pub(crate) fn pod_name(&self) -> String {
        let own = self.spec.template["metadata"]["name"].as_str().filter(|name| !name.is_empty());
        own.map_or_else(|| self.name_any(), str::to_owned)
    }

    /// The Pod, which has yet to be [`stamp`]ed.
    pub(crate) fn pod(&self) -> Result<Value, Error> {
        let invalid =
            |problem: &str| Error::blocked("InvalidTemplate", format!("spec.template.{problem}"));
        let object = |path: &str| match self
            .spec
            .template
            .pointer(&format!("/{}", path.replace('.', "/")))
        {
            None | Some(Value::Null) => Ok(Map::new()),
            Some(value) => {
                value.as_object().cloned().ok_or_else(|| invalid(&format!("{path} must be a map")))
            }
        };
        let (mut metadata, mut spec) = (object("metadata")?, object("spec")?);
        if metadata
            .get("namespace")
            .and_then(Value::as_str)
            .is_some_and(|it| !it.is_empty() && Some(it) != self.namespace().as_deref())
        {
            return Err(invalid("metadata.namespace differs from the autoscaler's: remove it"));
        }
        if !is_name(&self.pod_name()) {
            return Err(invalid("metadata.name: use lower-case letters, digits, '-' and '.'"));
        }
        let mut fields = self.spec.template.as_object().into_iter().flatten().map(|(key, _)| key);
        if let Some(key) = fields.find(|key| !["metadata", "spec"].contains(&key.as_str())) {
            return Err(invalid(&format!("{key} is not a field: put it under metadata or spec")));
        }
        metadata.retain(|key, _| {
            !["creationTimestamp", "resourceVersion", "uid"].contains(&key.as_str())
        });
        let mut labels = object("metadata.labels")?;
        labels.extend(self.child_labels().as_object().cloned().unwrap_or_default());
        let mut metadata = Value::from(metadata);
        (metadata["name"], metadata["labels"]) = (self.pod_name().into(), labels.into());
        metadata["annotations"] = object("metadata.annotations")?.into();
        metadata["ownerReferences"] = json!([self.as_owner(true)]);

        spec.remove("serviceAccount");
        spec.insert("serviceAccountName".to_owned(), self.name_any().into());
        let containers = spec.get_mut("containers").and_then(Value::as_array_mut);
        for container in containers.ok_or_else(|| invalid("spec.containers is missing"))? {
            let wrong = || invalid("spec.containers: each must be a map, and its env a list");
            let env =
                container.as_object_mut().ok_or_else(wrong)?.entry("env").or_insert(Value::Null);
            let own: Option<Vec<Value>> =
                serde_json::from_value(env.take()).map_err(|_| wrong())?;
            *env = own.into_iter().flatten().chain(self.variables()).collect();
        }
        Ok(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
    }

    fn variables(&self) -> impl Iterator<Item = Value> {
        // Three strings cannot fail to serialise.
        let target = serde_json::to_string(&self.spec.scale_target_ref).unwrap_or_default();
        let fixed = [
            json!({"name": "scaleTargetRef", "value": target}),
            json!({"name": "namespace", "value": self.namespace()}),
        ];
        fixed.into_iter().chain(self.spec.config.iter().flatten().map(|entry| json!(entry)))
    }
}

/// Gives `pod` its hash. That covers the account's UID, as tokens end with their account.
pub(crate) fn stamp(mut pod: Value, account: &Value) -> Value {
    pod.sort_all_objects();
    pod["metadata"]["annotations"][POD_HASH] =
        hash(&format!("{pod}{}", account["metadata"]["uid"])).into();
    pod
}

/// Whether `text` can be one part of a URL, and the name of most kinds of object.
pub(crate) fn is_name(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "-.".contains(c))
}
