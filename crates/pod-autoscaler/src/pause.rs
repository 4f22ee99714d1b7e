//! Holds a target at a number of replicas, as far as the autoscaler's own account could.

use k8s_openapi::api::authorization::v1::LocalSubjectAccessReview;
use kube::api::{ApiResource, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use operator_runtime::control::{Event, Raw, create_strictly};
use serde_json::json;

use crate::outcome::Error;
use crate::wanted::is_name;
use crate::{Context, CustomPodAutoscaler, ScaleTarget};

const PAUSED_REPLICAS: &str = "v1.custompodautoscaler.com/paused-replicas";

pub(crate) fn replicas(autoscaler: &CustomPodAutoscaler) -> Result<Option<i32>, Error> {
    let read = |text: &String| {
        text.trim().parse().ok().filter(|count| *count >= 0).ok_or_else(|| {
            let message = format!("the annotation {PAUSED_REPLICAS}: write a whole number from 0, or remove it to resume");
            Error::blocked("InvalidPause", message)
        })
    };
    autoscaler.annotations().get(PAUSED_REPLICAS).map(read).transpose()
}

pub(crate) async fn scale(
    context: &Context,
    autoscaler: &CustomPodAutoscaler,
    count: i32,
) -> Result<(), Error> {
    let (target, namespace) =
        (&autoscaler.spec.scale_target_ref, autoscaler.namespace().unwrap_or_default());
    let (resource, ScaleTarget { kind, name, .. }) =
        (discover(&context.client, target).await?, target);
    if !may_scale(&context.client, autoscaler, &resource).await? {
        let (account, plural) = (autoscaler.name_any(), &resource.plural);
        let message = format!(
            "the ServiceAccount {account} may not scale the {kind} {name}: grant it patch on {plural}/scale"
        );
        return Err(Error::blocked("TargetForbidden", message));
    }
    let api = Api::<Raw>::namespaced_with(context.client.clone(), &namespace, &resource);
    let failed = |error| Error::of_write(format_args!("scale the {kind} {name}"), error);
    let current = api.get_subresource("scale", name).await.map_err(failed)?.json();
    if current["spec"]["replicas"].as_i64().unwrap_or_default() != i64::from(count) {
        let changes = Patch::Merge(json!({"spec": {"replicas": count}}));
        api.patch_subresource("scale", name, &PatchParams::default(), &changes)
            .await
            .map_err(failed)?;
        let event = Event::normal(
            "Scaled",
            format!("Scaled the {kind} {name} to {count}, as the autoscaler is paused"),
        );
        context.events.publish(autoscaler.object_ref(&()), event);
    }
    Ok(())
}

/// Anew each time, as kinds come and go.
async fn discover(client: &Client, target: &ScaleTarget) -> Result<ApiResource, Error> {
    let invalid =
        |problem: &str| Error::blocked("InvalidTarget", format!("spec.scaleTargetRef: {problem}"));
    let api_version = match (target.api_version.as_str(), target.kind.as_str()) {
        ("", "ReplicationController") => "v1",
        ("", "Deployment" | "ReplicaSet" | "StatefulSet") => "apps/v1",
        ("", _) => return Err(invalid("add apiVersion")),
        (given, _) => given,
    };
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    if !(is_name(&target.name) && is_name(version) && (group.is_empty() || is_name(group))) {
        return Err(invalid("its name or apiVersion has a character that none can have"));
    }
    let listed = if group.is_empty() {
        client.list_core_api_resources(version).await
    } else {
        client.list_api_group_resources(api_version).await
    };
    let resources = match listed {
        Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
        other => other?.resources,
    };
    let is_scalable =
        |plural: &str| resources.iter().any(|it| it.name == format!("{plural}/scale"));
    let found = resources
        .iter()
        .find(|it| it.kind == target.kind && it.namespaced && is_scalable(&it.name));
    let found = found.ok_or_else(|| {
        invalid("the cluster has no such kind with a namespace and a scale subresource")
    })?;
    Ok(ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk(group, version, &target.kind),
        &found.name,
    ))
}

/// The operator may scale any kind, and must not lend that to whoever writes an autoscaler.
async fn may_scale(
    client: &Client,
    autoscaler: &CustomPodAutoscaler,
    resource: &ApiResource,
) -> kube::Result<bool> {
    let namespace = autoscaler.namespace().unwrap_or_default();
    let reviews = Api::<LocalSubjectAccessReview>::namespaced(client.clone(), &namespace);
    for verb in ["patch", "update"] {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "LocalSubjectAccessReview",
            "metadata": {"namespace": namespace},
            "spec": {
                "user": format!("system:serviceaccount:{namespace}:{}", autoscaler.name_any()),
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                "resourceAttributes": {
                    "namespace": namespace, "verb": verb, "group": resource.group, "resource": resource.plural,
                    "subresource": "scale", "name": autoscaler.spec.scale_target_ref.name,
                },
            },
        });
        if create_strictly(&reviews, &review, false).await?.json()["status"]["allowed"] == true {
            return Ok(true);
        }
    }
    Ok(false)
}
