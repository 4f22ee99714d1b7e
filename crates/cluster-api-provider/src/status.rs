//! Keeps the status of each class, and tells of what is wrong with its blueprints.

use std::time::Duration;

use cloud_provider::CloudProvider;
use jiff::Timestamp;
use karpenter_types::conditions::{self, Stamp, Status};
use kube::{Api, Resource, ResourceExt};
use operator_runtime::Supervision;
use operator_runtime::control::{Event, OrGone, patch, patch_status};
use serde_json::json;

use crate::names::CLUSTER_NOTE;
use crate::provider::Known;
use crate::{ClusterAPINodeClass, ClusterApiProvider};

const CLUSTER_READY: &str = "ClusterReady";
const BLUEPRINTS_READY: &str = "BlueprintsReady";
pub(crate) const NO_BLUEPRINT: &str = "NoUsableBlueprint";
/// The API server keeps an event for an hour.
const REPEAT: Duration = Duration::from_mins(50);

pub(crate) async fn run(provider: &ClusterApiProvider, supervision: &Supervision) {
    let mut news = provider.news.subscribe();
    provider.until_caught_up().await;
    loop {
        let classes: Vec<_> = provider.known.lock().classes.values().cloned().collect();
        for class in classes {
            if let Err(error) =
                supervision.step("node classes", update(provider, &class)).await.or_gone()
            {
                tracing::warn!(class = class.name_any(), %error, "cannot record the state of a class yet");
            }
        }
        _ = tokio::time::timeout(provider.config.refresh, news.changed()).await;
    }
}

async fn update(provider: &ClusterApiProvider, class: &ClusterAPINodeClass) -> kube::Result<()> {
    let (api, cluster) = (Api::all(provider.kube.clone()), provider.config.cluster.to_string());
    if class.annotations().get(CLUSTER_NOTE) != Some(&cluster) {
        // The write brings the class back here.
        let note = json!({"metadata": {"annotations": {CLUSTER_NOTE: cluster}}});
        return patch(&api, class, note).await.map(drop);
    }
    let old = class.status.clone().unwrap_or_default().conditions;
    let (mut list, stamp) =
        (old.clone(), Stamp { now: Timestamp::now(), generation: class.metadata.generation });
    match provider.pause() {
        Some(why) => {
            conditions::set_false(&mut list, CLUSTER_READY, why.reason, &why.message, stamp)
        }
        None => conditions::set_true(&mut list, CLUSTER_READY, stamp),
    };
    let catalog = provider.known.lock().catalog.clone();
    if let Some(catalog) = catalog {
        let (status, reason, message) = match catalog.check(class) {
            Ok(names) => {
                (Status::True, BLUEPRINTS_READY, format!("it launches from {}", names.join(", ")))
            }
            Err(why) => (Status::False, NO_BLUEPRINT, why),
        };
        conditions::set(&mut list, BLUEPRINTS_READY, status, reason, &message, stamp);
        for remark in catalog.remarks(class) {
            let reason = if remark.is_fatal { "BlueprintUnusable" } else { "BlueprintDoubtful" };
            warn(provider, class, reason, &remark.message);
        }
    }
    conditions::roll_up_ready(&mut list, &[CLUSTER_READY, BLUEPRINTS_READY], stamp);
    if list != old {
        patch_status(&api, class, json!({"conditions": list})).await?;
    }
    Ok(())
}

/// For what concerns no one class.
pub(crate) fn warn_of_all(
    provider: &ClusterApiProvider,
    known: &Known,
    reason: &'static str,
    message: &str,
) {
    for class in known.classes.values() {
        warn(provider, class, reason, message);
    }
}

fn warn(
    provider: &ClusterApiProvider,
    class: &ClusterAPINodeClass,
    reason: &'static str,
    message: &str,
) {
    if provider
        .events
        .publish(class.object_ref(&()), Event::warning(reason, message).repeat_after(REPEAT))
    {
        tracing::warn!(class = class.name_any(), reason, "{message}");
    }
}
