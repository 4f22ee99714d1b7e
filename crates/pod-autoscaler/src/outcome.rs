//! How a look at an autoscaler has ended, and how the user is told.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{Api, Resource};
use operator_runtime::control::{Event, describe, patch_status};
use serde_json::json;

use crate::{Context, CustomPodAutoscaler};

operator_runtime::families! {
    RECONCILES: Counter "pod_autoscaler_reconciles_total" ["reason"] "Looks at an autoscaler, by the reason of its Ready condition";
}

/// A state that needs nothing from the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// All is there, but the Pod is the user's own business.
    Provisioned,
    Starting,
    /// The Pod has ended, and is replaced after a pause.
    Ended,
    /// It has succeeded, and its restart policy leaves it at that.
    Completed,
    Pausing,
    Paused(i32),
}

/// Why a look has stopped short.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The user must act.
    #[error("{message}")]
    Blocked { reason: &'static str, message: String },
    /// It may pass.
    #[error("{}", describe(.0))]
    Kube(#[from] kube::Error),
}

impl Error {
    pub(crate) fn blocked(reason: &'static str, message: impl Into<String>) -> Self {
        Self::Blocked { reason, message: message.into() }
    }

    /// What the API server would refuse again is for the user to mend.
    pub(crate) fn of_write(what: impl std::fmt::Display, error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if [400, 403, 404, 422].contains(&status.code) => {
                Self::blocked("Refused", format!("cannot {what}: {}", status.message))
            }
            _ => error.into(),
        }
    }
}

impl State {
    fn words(self) -> (&'static str, String) {
        let (reason, message) = match self {
            Self::Running => ("Running", "its Pod is ready"),
            Self::Provisioned => ("Provisioned", "provisionPod is false, so it runs no Pod"),
            Self::Starting => ("Starting", "its Pod is not ready"),
            Self::Ended => ("PodEnded", "its Pod is about to be replaced"),
            Self::Completed => ("Completed", "its Pod has succeeded"),
            Self::Pausing => ("Pausing", "the target is scaled once the Pod has stopped"),
            Self::Paused(count) => {
                return ("Paused", format!("the target is held at {count} replicas"));
            }
        };
        (reason, message.to_owned())
    }
}

/// Writes the conditions if they have changed. A failure that may pass leaves them alone.
pub(crate) async fn record(
    context: &Context,
    api: &Api<CustomPodAutoscaler>,
    autoscaler: &CustomPodAutoscaler,
    outcome: &Result<State, Error>,
) -> kube::Result<()> {
    let (reason, message) = match outcome {
        Ok(state) => state.words(),
        Err(Error::Blocked { reason, message }) => {
            context.events.publish(autoscaler.object_ref(&()), Event::warning(reason, message));
            (*reason, message.clone())
        }
        Err(Error::Kube(_)) => return Ok(()),
    };
    RECONCILES.count(&[reason]);
    let old = autoscaler.status.clone().unwrap_or_default().conditions;
    let condition = |type_: &str, holds: bool| {
        let status = if holds { "True" } else { "False" }.to_owned();
        let same = old.iter().find(|it| it.type_ == type_ && it.status == status);
        Condition {
            last_transition_time: same
                .map_or(Time(Timestamp::now()), |it| it.last_transition_time.clone()),
            type_: type_.to_owned(),
            status,
            reason: reason.to_owned(),
            message: message.clone(),
            observed_generation: autoscaler.metadata.generation,
        }
    };
    let mut new =
        vec![condition("Ready", matches!(outcome, Ok(State::Running | State::Provisioned)))];
    new.extend(matches!(outcome, Ok(State::Paused(_))).then(|| condition("Paused", true)));
    if new != old {
        let stored = patch_status(api, autoscaler, json!({"conditions": new})).await?;
        if stored.status.is_none_or(|it| it.conditions.is_empty()) {
            let message =
                "The installed CRD drops the status: apply the chart's, from its folder crds";
            context.events.publish(
                autoscaler.object_ref(&()),
                Event::warning("OutdatedCRD", message)
                    .repeat_after(std::time::Duration::from_hours(1)),
            );
        }
    }
    Ok(())
}
