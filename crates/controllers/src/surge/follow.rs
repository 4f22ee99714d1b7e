//! Evicts each pod that stands aside once its successor is Ready, or else puts it back.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use karpenter_types::NodeClaim;
use operator_runtime::control::get_opt;
use planner::Role;
use tokio::time::Instant;

use super::{Notes, api, roll_back};
use crate::context::Context;
use crate::index::pod::{self, Protection};
use crate::index::{Key, PodEntry};
use crate::objects::{deleted, since};
use crate::{Extra, eviction};

/// The Ready pods of a Deployment, but for those that stand aside.
#[derive(Clone)]
struct Serving {
    count: i32,
    newest: Key,
}

/// It runs whatever the settings, so that no pod is left aside when the feature is turned off.
pub(crate) async fn run(context: &Context) {
    // For each pod, its successor and since when we have seen that Ready.
    let mut ready = HashMap::new();
    loop {
        tokio::time::sleep(context.settings.poll).await;
        let mut before = std::mem::take(&mut ready);
        for (key, entry, serving) in waiting(context) {
            let successor = serving.map(|serving| {
                let seen = before.remove(&key).filter(|(was, _)| *was == serving.newest);
                let seen = seen.map_or_else(Instant::now, |(_, seen)| seen);
                ready.insert(key.clone(), (serving.newest.clone(), seen));
                (serving, seen)
            });
            let step = advance(context, &key, &entry, successor);
            if let Err(error) = context.supervision.step("surge", step).await {
                tracing::warn!(pod = %key.full_name(), %error, "cannot go on with a surge yet");
            }
        }
    }
}

/// The pods that stand aside.
fn waiting(context: &Context) -> Vec<(Key, PodEntry, Option<Serving>)> {
    let index = context.index.lock();
    let aside =
        index.pods().filter(|(_, it)| it.details.surge.stands_aside() && !it.is_terminating);
    let aside: Vec<_> = aside.collect();
    let deployment =
        |key: &Key, pod: &PodEntry| Some(key.sibling(pod.details.deployment.as_ref()?));
    let mut ready = HashMap::<_, Vec<_>>::new();
    if !aside.is_empty() {
        for (key, pod) in index.pods().filter(|(_, it)| it.is_ready && it.role == Role::Workload) {
            ready.entry(deployment(key, pod)).or_default().push((pod.created, key));
        }
        ready.remove(&None);
    }
    let serving = |key, pod| {
        let pods = ready.get(&deployment(key, pod))?;
        Some(Serving { count: pods.len().try_into().ok()?, newest: pods.iter().max()?.1.clone() })
    };
    aside.into_iter().map(|(key, pod)| (key.clone(), pod.clone(), serving(key, pod))).collect()
}

async fn advance(
    context: &Context,
    key: &Key,
    entry: &PodEntry,
    successor: Option<(Serving, Instant)>,
) -> kube::Result<()> {
    let (settings, api) = (&context.settings, api(context, key));
    let deployment = entry.details.deployment.as_ref().map(|name| key.sibling(name));
    let deployment =
        deployment.and_then(|it| context.extras.lock().workload(Extra::Deployment, &it).cloned());
    let replicas = deployment.as_ref().map_or(1, |it| it.replicas);
    let is_unwanted = replicas == 0;
    // Proxies need a moment to learn of the new endpoint.
    let wait =
        deployment.map_or(Duration::ZERO, |it| it.min_ready).max(settings.disruption.settling);
    let is_late = entry.details.surge.aside_since.is_some_and(|at| since(at) >= settings.surge);
    let is_due = successor.as_ref().map_or(is_late, |(serving, seen)| {
        seen.elapsed() >= wait && (serving.count >= replicas || is_late)
    });
    if !is_due && !is_unwanted && !entry.protection.holds_at(Timestamp::now()) {
        return Ok(());
    }

    let Some(own) =
        get_opt(&api, &key.name).await?.filter(|it| Notes::of(it) == entry.details.surge)
    else {
        return Ok(());
    };
    let why = match successor {
        _ if Protection::of(&own).holds_at(Timestamp::now()) => {
            "it must not be disrupted".to_owned()
        }
        _ if is_unwanted => "its Deployment has been scaled to zero".to_owned(),
        // Its successor would be deleted, only for the drain to evict it all the same.
        None if is_drained(context, entry) => {
            let message =
                "Evicted, as its node is being deleted and its successor is late".to_owned();
            _ = eviction::evict_now(context, &own, "Surge", message).await;
            return Ok(());
        }
        None => format!("its successor was not Ready within {}s", settings.surge.as_secs()),
        Some((Serving { newest: successor, .. }, _)) => {
            let fresh = get_opt(&api, &successor.name).await?;
            if !fresh.is_some_and(|it| pod::is_ready(&it) && pod::role(&it) == Role::Workload) {
                return Ok(());
            }
            let message = format!("Evicted, as its successor {} is Ready", successor.name);
            match eviction::evict_now(context, &own, "Surge", message).await {
                Err(why) if is_late => format!("it cannot be evicted: {why}"),
                _ => return Ok(()),
            }
        }
    };
    roll_back(context, &own, &why).await
}

fn is_drained(context: &Context, pod: &PodEntry) -> bool {
    let is_its = |claim: &NodeClaim| {
        let node = claim.status.as_ref().and_then(|it| it.node_name.as_deref());
        deleted(claim).is_some() && node == pod.node.as_deref()
    };
    context.claims.find(is_its).is_some()
}
