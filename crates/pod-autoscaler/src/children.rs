//! An autoscaler's objects: whose each is, and the writes that are allowed on it.

use kube::api::{ApiResource, DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use operator_runtime::control::{self, Event, OrGone, Raw};
use serde_json::{Value, json};

use crate::outcome::Error;
use crate::wanted::OWNED_BY;
use crate::{Context, CustomPodAutoscaler};

/// The objects of one kind in an autoscaler's namespace.
pub(crate) struct Children<'a> {
    context: &'a Context,
    autoscaler: &'a CustomPodAutoscaler,
    api: Api<Raw>,
    kind: String,
}

/// What an autoscaler may do with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It is its controller.
    Own,
    /// The user has labelled it for it, and nothing else controls it.
    Labelled,
    /// Nothing.
    Foreign,
}

impl<'a> Children<'a> {
    pub(crate) fn of<K: Resource<DynamicType = ()>>(
        context: &'a Context,
        autoscaler: &'a CustomPodAutoscaler,
    ) -> Self {
        let (resource, namespace) =
            (ApiResource::erase::<K>(&()), autoscaler.namespace().unwrap_or_default());
        Self {
            context,
            autoscaler,
            api: Api::namespaced_with(context.client.clone(), &namespace, &resource),
            kind: resource.kind,
        }
    }

    pub(crate) async fn get(&self, name: &str) -> kube::Result<Option<Value>> {
        Ok(self.api.get_opt(name).await?.map(|it| it.json()))
    }

    /// Those that it controls and that have its label.
    pub(crate) async fn own(&self) -> kube::Result<Vec<Value>> {
        let labelled =
            ListParams::default().labels(&format!("{OWNED_BY}={}", self.autoscaler.label_value()));
        control::list_raw(&self.api, labelled, |it| {
            Some(it.json()).filter(|it| self.standing(it) == Standing::Own)
        })
        .await
    }

    pub(crate) fn standing(&self, object: &Value) -> Standing {
        match owners(object).iter().find(|owner| owner["controller"] == true) {
            Some(owner) if self.is_autoscaler(owner) => Standing::Own,
            None if object["metadata"]["labels"][OWNED_BY] == self.autoscaler.label_value() => {
                Standing::Labelled
            }
            _ => Standing::Foreign,
        }
    }

    /// Fails if `object` is there and is not the autoscaler's to use.
    pub(crate) fn check(&self, object: Option<&Value>) -> Result<(), Error> {
        let Some(object) = object.filter(|it| self.standing(it) == Standing::Foreign) else {
            return Ok(());
        };
        let fix = match owners(object).iter().find(|owner| owner["controller"] == true) {
            Some(owner) => {
                format!("it belongs to a {}, so choose another name", text(&owner["kind"]))
            }
            None => format!(
                "choose another name, or hand it over with the label {OWNED_BY}={}",
                self.autoscaler.label_value()
            ),
        };
        Err(Error::blocked(
            "NotOwned",
            format!("the {} {} is not this autoscaler's: {fix}", self.kind, name(object)),
        ))
    }

    /// Makes `wanted`, or brings the owner, the labels and these `fields` of the checked object `found` in line with it.
    pub(crate) async fn provision(
        &self,
        found: Option<Value>,
        wanted: &Value,
        fields: &[&str],
    ) -> Result<Value, Error> {
        let Some(found) = found else { return self.create(wanted).await };
        let mut changes = json!({});
        for field in fields.iter().filter(|field| found[field] != wanted[field]) {
            changes[field] = wanted[field].clone();
        }
        let labels = self.autoscaler.child_labels();
        if labels
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, value)| found["metadata"]["labels"][key] != *value)
        {
            changes["metadata"]["labels"] = labels;
        }
        if self.standing(&found) == Standing::Labelled {
            changes["metadata"]["ownerReferences"] = self.with_owner(&found, true);
        }
        self.update(found, changes).await
    }

    /// Has an object that the user provides go with the autoscaler, if it is labelled for that.
    pub(crate) async fn adopt(&self, found: Option<Value>) -> Result<Option<Value>, Error> {
        match found {
            Some(found)
                if self.standing(&found) == Standing::Labelled
                    && !owners(&found).iter().any(|it| self.is_autoscaler(it)) =>
            {
                let changes =
                    json!({"metadata": {"ownerReferences": self.with_owner(&found, false)}});
                self.update(found, changes).await.map(Some)
            }
            other => Ok(other),
        }
    }

    /// Takes back the adoption of an object that is not labelled, so that it does not go with the autoscaler.
    pub(crate) async fn disown(&self, found: Option<&Value>) -> Result<(), Error> {
        let Some(found) = found.filter(|it| self.standing(it) == Standing::Foreign) else {
            return Ok(());
        };
        let others: Vec<_> =
            owners(found).iter().filter(|owner| !self.is_autoscaler(owner)).collect();
        if others.len() < owners(found).len() {
            self.update(found.clone(), json!({"metadata": {"ownerReferences": others}})).await?;
        }
        Ok(())
    }

    pub(crate) async fn create(&self, wanted: &Value) -> Result<Value, Error> {
        let created = control::create_strictly(&self.api, wanted, false).await;
        let created = created.map_err(|error| self.failure("create", wanted, error))?;
        self.tell("Created", wanted, "");
        Ok(created.json())
    }

    /// Whether the API server would take `wanted` once its predecessor has gone.
    pub(crate) async fn try_out(&self, wanted: &Value) -> Result<(), Error> {
        match control::create_strictly(&self.api, wanted, true).await {
            Err(kube::Error::Api(status))
                if status.is_already_exists() || status.message.contains("exceeded quota") =>
            {
                Ok(())
            }
            other => other.map(drop).map_err(|error| self.failure("create", wanted, error)),
        }
    }

    /// Only as it was seen, so that it is still the autoscaler's.
    pub(crate) async fn delete(&self, found: &Value, why: &str) -> Result<(), Error> {
        if is_going(found) {
            return Ok(());
        }
        let [uid, resource_version] =
            ["uid", "resourceVersion"].map(|key| Some(text(&found["metadata"][key]).to_owned()));
        let params = DeleteParams::default().preconditions(Preconditions { resource_version, uid });
        let deleted = control::delete(&self.api, name(found), &params).await.or_gone();
        deleted.map_err(|error| self.failure("delete", found, error))?;
        self.tell("Deleted", found, &format!(", as {why}"));
        Ok(())
    }

    pub(crate) async fn update(&self, found: Value, mut changes: Value) -> Result<Value, Error> {
        if changes == json!({}) {
            return Ok(found);
        }
        changes["metadata"]["resourceVersion"] = found["metadata"]["resourceVersion"].clone();
        let patched =
            self.api.patch(name(&found), &PatchParams::default(), &Patch::Merge(changes)).await;
        let patched = patched.map_err(|error| self.failure("update", &found, error))?;
        self.tell("Updated", &found, "");
        Ok(patched.json())
    }

    fn with_owner(&self, object: &Value, is_controller: bool) -> Value {
        let others = owners(object).iter().filter(|owner| !self.is_autoscaler(owner)).cloned();
        others.chain([self.autoscaler.as_owner(is_controller)]).collect()
    }

    fn is_autoscaler(&self, owner: &Value) -> bool {
        owner["uid"].as_str() == self.autoscaler.metadata.uid.as_deref()
    }

    fn failure(&self, verb: &str, object: &Value, error: kube::Error) -> Error {
        Error::of_write(format_args!("{verb} the {} {}", self.kind, name(object)), error)
    }

    fn tell(&self, reason: &'static str, object: &Value, more: &str) {
        let message = format!("{reason} the {} {}{more}", self.kind, name(object));
        tracing::info!(
            namespace = self.autoscaler.namespace(),
            autoscaler = self.autoscaler.name_any(),
            "{message}"
        );
        self.context
            .events
            .publish(self.autoscaler.object_ref(&()), Event::normal(reason, message));
    }
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub(crate) fn is_going(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}
