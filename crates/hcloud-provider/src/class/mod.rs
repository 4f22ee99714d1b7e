//! Keeps the status of each HCloudNodeClass, and reads from it whether the class can launch.

mod bootstrap;
mod finalizer;
mod images;
mod network;
mod project;
mod resolved;
mod resources;
mod secret;
mod user_data;

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{Change, ClassReadiness, CloudProvider, ProviderError};
use hcloud_api::Priority;
use jiff::Timestamp;
use karpenter_types::conditions::{self, Stamp, Status};
use kube::{Api, Client, Resource, ResourceExt};
use nodeclass_types::names::condition::{BOOTSTRAP_READY, READY_INPUTS, USER_DATA_READY};
use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec, HCloudNodeClassStatus};
use operator_runtime::control::{Event, Mirror, OrGone, Queue, Retry, patch_status};
use serde_json::json;

pub(crate) use self::bootstrap::user_data_for;
pub use self::project::{ClassCheck, check_class};
pub use self::resolved::without_user_data;
pub(crate) use self::resolved::{Class, not_ready, state};
use crate::{HcloudProvider, telemetry};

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

fn wrong(reason: &'static str, message: impl Into<String>) -> Finding {
    Finding::Wrong(ProviderError::new(reason, message))
}

fn unchecked(reason: &'static str, error: impl std::fmt::Display) -> Finding {
    Finding::Unchecked(ProviderError::new(reason, error.to_string()))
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

pub(crate) async fn run(
    provider: &HcloudProvider,
    classes: Mirror<HCloudNodeClass>,
    queue: Queue,
    watches: Client,
) {
    let changed = |old: Option<&HCloudNodeClass>, new: Option<&HCloudNodeClass>| {
        let version = |class: &HCloudNodeClass| {
            let meta = class.meta();
            (class.uid(), meta.generation, meta.deletion_timestamp.is_some())
        };
        if let Some(class) = new.filter(|new| old.map(version) != Some(version(new))) {
            provider.recheck.push(&class.name_any());
            // It may name a group that has just been made.
            if class.spec.as_ref().is_some_and(|spec| !spec.placement_group_ids.is_empty()) {
                provider.groups.forget_listing();
            }
        }
        let mut resolved = provider.resolved.lock();
        resolved.remove(&new.or(old).map_or_default(ResourceExt::name_any));
        resolved
            .extend(new.and_then(Class::new).map(|class| (class.name.clone(), Arc::new(class))));
        provider.found_images.lock().retain(|name, _| resolved.contains_key(name));
        provider.announce(Change::Classes);
    };
    let retry = Retry {
        debounce: Duration::ZERO,
        first: FIRST_RECHECK,
        longest: provider.config.class_recheck,
    };
    let reconcile = |class| provider.supervision.step("node classes", reconcile(provider, class));
    let check_each = async {
        provider.until_caught_up().await;
        queue.run(provider.classes.clone(), retry, reconcile).await;
    };
    tokio::join!(classes.run(watches, changed), check_each);
}

async fn reconcile(
    provider: &HcloudProvider,
    class: Arc<HCloudNodeClass>,
) -> Result<Option<Duration>, Error> {
    if class.metadata.deletion_timestamp.is_some() {
        return Ok(finalizer::release(provider, &class).await?);
    }
    let class = finalizer::hold(provider, &class).await?;
    let is_routine = state(&class).readiness == ClassReadiness::Ready;
    let hcloud = provider.hcloud.with_priority(if is_routine {
        Priority::Background
    } else {
        Priority::Normal
    });
    let old = class.status.clone().unwrap_or_default();
    let (mut new, stamp) =
        (old.clone(), Stamp { now: Timestamp::now(), generation: class.metadata.generation });
    let findings = if let Some(spec) = &class.spec {
        check(provider, &hcloud, spec, &mut new).await
    } else {
        let missing =
            ProviderError::new("SpecMissing", "spec is missing: add locations and imageSelector");
        READY_INPUTS.iter().map(|type_| (*type_, Err(Finding::Wrong(missing.clone())))).collect()
    };
    if new.resolved_images.iter().all(|image| image.disk_gb.is_some()) {
        provider.found_images.lock().insert(class.name_any(), new.resolved_images.clone());
    }

    let mut first_problem = None;
    for (type_, finding) in findings {
        let earlier = conditions::find(&new.conditions, type_);
        let was_decided = earlier
            .is_some_and(|it| it.observed_generation == stamp.generation && it.status != "Unknown");
        // The Go provider 2.x lacks some conditions, and its Ready stands for them.
        let is_vouched_for = earlier.is_none() && is_routine;
        let (status, error) = match finding {
            Err(Finding::Unchecked(error)) if is_vouched_for => {
                conditions::set_true(&mut new.conditions, type_, stamp);
                first_problem.get_or_insert(error);
                continue;
            }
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
            provider.events.publish(
                class.object_ref(&()),
                Event::warning(error.reason, error.message.clone()),
            );
        }
        first_problem.get_or_insert(error);
    }
    conditions::roll_up_ready(&mut new.conditions, READY_INPUTS, stamp);

    if new != old {
        let status = json!({
            "conditions": new.conditions,
            "resolvedImages": new.resolved_images,
            "selectedNetworkID": new.selected_network_id,
            "networkIPRange": new.network_ip_range,
            "selectedFirewallIDs": Some(&new.selected_firewall_ids).filter(|ids| !ids.is_empty()),
            "selectedSSHKeyIDs": Some(&new.selected_ssh_key_ids).filter(|ids| !ids.is_empty()),
        });
        patch_status(&Api::all(provider.kube.clone()), &class, status).await.or_gone()?;
    }
    first_problem
        .map_or(Ok(Some(provider.config.class_recheck)), |problem| Err(Error::Check(problem)))
}

/// Makes every check, and records in `status` what was found.
async fn check(
    provider: &HcloudProvider,
    hcloud: &hcloud_api::Client,
    spec: &HCloudNodeClassSpec,
    status: &mut HCloudNodeClassStatus,
) -> Vec<(&'static str, Result<(), Finding>)> {
    let (prices, user_data) =
        tokio::join!(provider.prices(), user_data::read(&provider.kube, spec));
    let ((network, [attached, locations, resources, images]), bootstrap) = tokio::join!(
        project::look_up(hcloud, prices.as_deref(), spec, status),
        bootstrap::check(provider, spec, &user_data),
    );
    network.inspect(|network| provider.quotas.saw_network(network));
    if matches!(images.1, Err(Finding::Unchecked(_))) {
        telemetry::IMAGE_ERRORS.count(&[]);
    }
    let own = [(USER_DATA_READY, user_data.map(drop)), (BOOTSTRAP_READY, bootstrap)];
    [attached, locations, resources].into_iter().chain(own).chain([images]).collect()
}
