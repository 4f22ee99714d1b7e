//! Keeps the status of each HCloudNodeClass, and reads from it whether the class can launch.

mod checks;
mod images;
mod usable;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::ProviderError;
use jiff::Timestamp;
use karpenter_types::conditions::{self, Stamp, Status};
use kube::{Api, Client, Resource, ResourceExt};
use nodeclass_types::names::condition::{
    IMAGES_READY, LOCATIONS_READY, NETWORK_READY, READY_INPUTS, RESOURCES_READY, USER_DATA_READY,
};
use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec, HCloudNodeClassStatus};
use operator_runtime::control::{Event, Events, Mirror, OrGone, Queue, Retry, patch_status};
use serde_json::json;

pub(crate) use self::checks::user_data;
pub(crate) use self::usable::{UsableClass, state};
use crate::HcloudProvider;

/// A class that is not ready is checked again after this, then at doubling intervals.
const FIRST_RECHECK: Duration = Duration::from_secs(2);

/// Why a check did not pass.
#[derive(Clone, Debug)]
pub(crate) enum Finding {
    /// The class must be fixed.
    Wrong(ProviderError),
    /// The check could not be made.
    Unchecked(ProviderError),
}

impl Finding {
    pub(crate) fn into_error(self) -> ProviderError {
        let (Self::Wrong(error) | Self::Unchecked(error)) = self;
        error
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{0}")]
    Kube(#[from] kube::Error),
    #[error("{0}")]
    Check(ProviderError),
}

/// An id from a class. No resource has the id 0, so a negative one is simply not found.
pub(crate) fn id(listed: i64) -> u64 {
    listed.try_into().unwrap_or(0)
}

pub(crate) fn ids(listed: &[i64]) -> impl Iterator<Item = u64> {
    listed.iter().copied().map(id)
}

pub(crate) async fn run(
    provider: Arc<HcloudProvider>,
    classes: Mirror<HCloudNodeClass>,
    watches: Client,
) {
    let events = Events::start(provider.kube.clone(), "karpenter");
    let (trigger, queue) = Queue::new();
    let changed = |old: Option<&HCloudNodeClass>, new: Option<&HCloudNodeClass>| {
        let version = |class: &HCloudNodeClass| (class.uid(), class.metadata.generation);
        if let Some(class) = new.filter(|new| old.map(version) != Some(version(new))) {
            trigger.push(&class.name_any());
        }
        provider.class_changed.send_replace(());
    };
    let retry = Retry {
        debounce: Duration::ZERO,
        first: FIRST_RECHECK,
        longest: provider.config.class_recheck,
    };
    let reconcile = |class| reconcile(&provider, &events, class);
    tokio::join!(
        classes.run(watches, changed),
        queue.run(provider.classes.clone(), retry, reconcile)
    );
}

async fn reconcile(
    provider: &HcloudProvider,
    events: &Events,
    class: Arc<HCloudNodeClass>,
) -> Result<Option<Duration>, Error> {
    let old = class.status.clone().unwrap_or_default();
    let (mut new, stamp) =
        (old.clone(), Stamp { now: Timestamp::now(), generation: class.metadata.generation });
    let findings = if let Some(spec) = &class.spec {
        check(provider, spec, &mut new).await
    } else {
        let missing = ProviderError::new(
            "SpecMissing",
            "spec is missing: add locations, networkID and imageSelector",
        );
        READY_INPUTS.iter().map(|type_| (*type_, Err(Finding::Wrong(missing.clone())))).collect()
    };

    let mut first_problem = None;
    for (type_, finding) in findings {
        let earlier = conditions::find(&new.conditions, type_);
        let was_decided = earlier
            .is_some_and(|it| it.observed_generation == stamp.generation && it.status != "Unknown");
        let (status, error) = match finding {
            Ok(()) => {
                conditions::set_true(&mut new.conditions, type_, stamp);
                continue;
            }
            Err(Finding::Wrong(error)) => (Status::False, error),
            Err(Finding::Unchecked(error)) => (Status::Unknown, error),
        };
        // An outage of the API says nothing about a class that has not changed.
        if status == Status::False || !was_decided {
            conditions::set(
                &mut new.conditions,
                type_,
                status,
                error.reason,
                &error.message,
                stamp,
            );
            events.publish(
                class.object_ref(&()),
                Event::warning(error.reason, error.message.clone()),
            );
        }
        first_problem.get_or_insert(error);
    }
    conditions::roll_up_ready(&mut new.conditions, READY_INPUTS, stamp);

    if new != old {
        let status = json!({"conditions": new.conditions, "resolvedImages": new.resolved_images});
        patch_status(&Api::all(provider.kube.clone()), &*class, status).await.or_gone()?;
    }
    first_problem
        .map_or(Ok(Some(provider.config.class_recheck)), |problem| Err(Error::Check(problem)))
}

/// Makes every check, and records the images in `status`.
async fn check(
    provider: &HcloudProvider,
    spec: &HCloudNodeClassSpec,
    status: &mut HCloudNodeClassStatus,
) -> Vec<(&'static str, Result<(), Finding>)> {
    let (network, resources, user_data, images) = tokio::join!(
        checks::network(&provider.hcloud, spec),
        checks::resources(&provider.hcloud, spec),
        checks::user_data(&provider.kube, spec),
        images::resolve(&provider.hcloud, &spec.image_selector),
    );
    let locations = checks::locations(provider, spec, network.as_ref().ok()).await;
    if !matches!(images, Err(Finding::Unchecked(_))) {
        status.resolved_images = images.clone().unwrap_or_default();
    }
    vec![
        (NETWORK_READY, network.map(drop)),
        (LOCATIONS_READY, locations),
        (RESOURCES_READY, resources),
        (USER_DATA_READY, user_data.map(drop)),
        (IMAGES_READY, images.map(drop)),
    ]
}
