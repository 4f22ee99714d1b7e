//! One look at an autoscaler. Everything is read afresh, and checked before anything is written.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::{Api, ResourceExt};
use operator_runtime::control::{self, OrGone};
use serde_json::Value;

use crate::children::{Children, Standing};
use crate::outcome::{self, Error, State};
use crate::{Context, CustomPodAutoscaler, pause, pod, wanted};

pub(crate) async fn reconcile(
    context: &Context,
    seen: Arc<CustomPodAutoscaler>,
) -> Result<Option<Duration>, Error> {
    let api = Api::namespaced(context.client.clone(), &seen.namespace().unwrap_or_default());
    // In a foreground deletion the children go first, and the cache may not show why.
    let current: Option<CustomPodAutoscaler> = control::get_opt(&api, &seen.name_any()).await?;
    let Some(autoscaler) = current.filter(|it| it.metadata.deletion_timestamp.is_none()) else {
        return Ok(None);
    };
    let outcome = Box::pin(converge(context, &autoscaler)).await;
    outcome::record(context, &api, &autoscaler, &outcome).await.or_gone()?;
    match outcome {
        Ok(State::Ended) | Err(Error::Blocked { .. }) => Ok(Some(context.settings.retry)),
        other => other.map(|_| Some(context.settings.resync)),
    }
}

async fn converge(context: &Context, autoscaler: &CustomPodAutoscaler) -> Result<State, Error> {
    let (spec, name) = (&autoscaler.spec, autoscaler.name_any());
    let [makes_account, makes_role, makes_binding, makes_pod] = [
        spec.provision_service_account,
        spec.provision_role,
        spec.provision_role_binding,
        spec.provision_pod,
    ]
    .map(|flag| flag != Some(false));
    let paused_at = pause::replicas(autoscaler)?;
    // A mistake in the template must not stand in the way of a pause.
    let wanted_pod = (makes_pod && paused_at.is_none()).then(|| autoscaler.pod()).transpose()?;

    let accounts = Children::of::<ServiceAccount>(context, autoscaler);
    let roles = Children::of::<Role>(context, autoscaler);
    let bindings = Children::of::<RoleBinding>(context, autoscaler);
    let pods = Children::of::<Pod>(context, autoscaler);
    let pod_name = Some(autoscaler.pod_name())
        .filter(|it| wanted::is_name(it))
        .unwrap_or_else(|| name.clone());
    let (account, role, mut binding, found_pod) = tokio::try_join!(
        accounts.get(&name),
        roles.get(&name),
        bindings.get(&name),
        pods.get(&pod_name)
    )?;
    let is_stopped = match paused_at {
        Some(_) => {
            pod::stop(&pods, found_pod.clone().filter(|_| makes_pod), "the autoscaler is paused")
                .await?
        }
        None => false,
    };
    // What has been bound or run as may have changed hands since.
    let is_lost = |children: &Children, found: Option<&Value>, is_made: bool| {
        found.map_or(!is_made, |it| children.standing(it) == Standing::Foreign)
    };
    let lacks_account = is_lost(&accounts, account.as_ref(), makes_account);
    if lacks_account {
        pod::stop(&pods, None, "its account is not the autoscaler's").await?;
    }
    let is_dangling = lacks_account || is_lost(&roles, role.as_ref(), makes_role);
    if let Some(own) = binding.take_if(|it| is_dangling && bindings.standing(it) == Standing::Own) {
        bindings.delete(&own, "its account or Role is not the autoscaler's").await?;
    }
    for (children, found) in
        [(&accounts, &account), (&roles, &role), (&bindings, &binding), (&pods, &found_pod)]
    {
        children.disown(found.as_ref()).await?;
    }

    // What is neither written to nor relied on may be anyone's.
    let uses_account = makes_account || makes_binding || makes_pod || paused_at.is_some();
    accounts.check(account.as_ref().filter(|_| uses_account))?;
    roles.check(role.as_ref().filter(|_| makes_role || makes_binding))?;
    bindings.check(binding.as_ref().filter(|_| makes_binding))?;
    pods.check(found_pod.as_ref().filter(|_| wanted_pod.is_some()))?;

    let account =
        keep(&accounts, account, makes_account.then(|| autoscaler.account()), &[]).await?;
    let role = keep(&roles, role, makes_role.then(|| autoscaler.role()), &["rules"]).await?;
    let missing = |kind: &str| {
        let label = format!("{}={}", wanted::OWNED_BY, autoscaler.label_value());
        Error::blocked(
            "Missing",
            format!("provision{kind} is false: create the {kind} {name}, with the label {label}"),
        )
    };
    // Whoever later made an account or a Role of that name would be bound.
    let can_bind = account.is_some() && role.is_some();
    let wanted_binding = (makes_binding && can_bind).then(|| autoscaler.binding());
    let is_for_another =
        |it: &mut Value| wanted_binding.as_ref().is_some_and(|own| it["roleRef"] != own["roleRef"]);
    if let Some(old) = binding.take_if(is_for_another) {
        bindings.delete(&old, "the Role of a binding cannot be changed").await?;
    }
    keep(&bindings, binding, wanted_binding, &["subjects"]).await?;

    let state = match (paused_at, wanted_pod, account) {
        (Some(_), ..) if !is_stopped => return Ok(State::Pausing),
        (Some(count), _, Some(_)) => {
            return pause::scale(context, autoscaler, count).await.map(|()| State::Paused(count));
        }
        (None, Some(wanted), Some(account)) => {
            pod::keep(&pods, found_pod, &wanted::stamp(wanted, &account), context.settings.retry)
                .await?
        }
        (None, None, account) if account.is_some() || !makes_binding => {
            pods.adopt(found_pod).await?;
            State::Provisioned
        }
        _ => return Err(missing("ServiceAccount")),
    };
    if makes_binding && role.is_none() { Err(missing("Role")) } else { Ok(state) }
}

/// Provisions what is `wanted`, and otherwise adopts what is `found`.
async fn keep(
    children: &Children<'_>,
    found: Option<Value>,
    wanted: Option<Value>,
    fields: &[&str],
) -> Result<Option<Value>, Error> {
    match wanted {
        Some(wanted) => children.provision(found, &wanted, fields).await.map(Some),
        None => children.adopt(found).await,
    }
}
