#![doc = include_str!("../README.md")]

mod children;
mod outcome;
mod pause;
mod pod;
mod reconcile;
mod resource;
mod wanted;

use std::fmt::Debug;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use k8s_openapi::api::core::v1::{Pod, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::{Client, Resource, ResourceExt};
use operator_runtime::Supervision;
use operator_runtime::control::{Clients, Events, Mirror, Queue, Retry, Scope, Trigger};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

pub use crate::outcome::FAMILIES;
pub use crate::resource::{
    ConfigEntry, CustomPodAutoscaler, CustomPodAutoscalerSpec, CustomPodAutoscalerStatus,
    ScaleTarget, crd,
};

/// The name under which it publishes events and holds its Lease.
pub const COMPONENT: &str = "pod-autoscaler";
/// Each holds five objects, and makes as many requests at once.
const CONCURRENT_LOOKS: usize = 8;

/// The settings of [`run`].
#[derive(Clone, Debug)]
pub struct Settings {
    /// The only namespace to serve.
    pub namespace: Option<String>,
    /// How soon what is refused is looked at again, and the least life of a Pod that has ended.
    pub retry: Duration,
    /// How often everything else is.
    pub resync: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self { namespace: None, retry: Duration::from_secs(10), resync: Duration::from_mins(5) }
    }
}

struct Context {
    client: Client,
    events: Events,
    settings: Settings,
}

/// Keeps the objects of every CustomPodAutoscaler, for ever. It adds its readiness gates at once,
/// and acts only while the process leads.
pub fn run(
    clients: Clients,
    settings: Settings,
    supervision: &Supervision,
) -> impl Future<Output = ()> + use<> {
    let (supervision, (trigger, queue)) = (supervision.clone(), Queue::new());
    let scope = Scope { namespace: settings.namespace.clone(), labels: None };
    let gate = supervision.readiness.gate("custompodautoscalers");
    let autoscalers = Mirror::<CustomPodAutoscaler>::new(gate, |_| {}).within(scope.clone());
    let ours = Scope { labels: Some(wanted::OWNED_BY.to_owned()), ..scope };
    let (children, listings): (Vec<_>, Vec<_>) = [
        follow::<ServiceAccount>(&clients, &ours, &trigger, &supervision),
        follow::<Role>(&clients, &ours, &trigger, &supervision),
        follow::<RoleBinding>(&clients, &ours, &trigger, &supervision),
        follow::<Pod>(&clients, &ours, &trigger, &supervision),
    ]
    .into_iter()
    .unzip();
    let retry =
        Retry { debounce: Duration::ZERO, first: settings.retry / 10, longest: settings.retry * 6 };
    let context = Context {
        events: Events::start(clients.calls.clone(), COMPONENT),
        client: clients.calls,
        settings,
    };
    async move {
        let store = autoscalers.store();
        let inputs =
            |it: &CustomPodAutoscaler| (it.uid(), it.metadata.generation, it.annotations().clone());
        let changed = |old: Option<&CustomPodAutoscaler>, new: Option<&CustomPodAutoscaler>| {
            if let Some(new) = new.filter(|new| old.map(inputs) != Some(inputs(new))) {
                trigger.push_in(new.namespace(), &new.name_any());
            }
        };
        let turns = Semaphore::new(CONCURRENT_LOOKS);
        let look = async |seen| {
            let _turn = turns.acquire().await;
            supervision.step("autoscalers", Box::pin(reconcile::reconcile(&context, seen))).await
        };
        let work = async {
            // Or the first list of each kind would wake every autoscaler again.
            join_all(listings).await;
            queue.run(store, retry, &look).await;
        };
        tokio::join!(autoscalers.run(clients.watches, changed), join_all(children), work);
    }
}

/// The first wakes the owners of each labelled object of a kind when that changes or goes. The
/// second ends when they have all been listed.
fn follow<K>(
    clients: &Clients,
    scope: &Scope,
    trigger: &Trigger,
    supervision: &Supervision,
) -> (LocalBoxFuture<'static, ()>, LocalBoxFuture<'static, ()>)
where
    K: Resource<DynamicType = ()>
        + Clone
        + Debug
        + Default
        + DeserializeOwned
        + Send
        + Sync
        + 'static,
{
    let only_metadata =
        |object: &mut K| *object.meta_mut() = std::mem::take(std::mem::take(object).meta_mut());
    let mirror = Mirror::<K>::new(supervision.readiness.gate(&K::plural(&())), only_metadata);
    let (trigger, store) = (trigger.clone(), mirror.store());
    let wake = mirror.within(scope.clone()).run(clients.watches.clone(), move |old, new| {
        for object in old.into_iter().chain(new) {
            // One that has just been labelled has no owner yet.
            let owners = object.owner_references().iter().map(|owner| &owner.name);
            for name in owners.chain(object.labels().get(wanted::OWNED_BY)) {
                trigger.push_in(object.namespace(), name);
            }
        }
    });
    (wake.boxed_local(), async move { _ = store.wait_until_ready().await }.boxed_local())
}
