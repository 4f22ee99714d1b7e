//! The part of every kubelet that starts and stops pods, on one watch for the whole cluster.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Container, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    CONCURRENCY, NodeConfig, TICK,
    fleet::{Fleet, Stage},
    is_settled,
};

/// Small enough that a drain is not held up behind thousands of starting pods.
const BATCH: usize = 256;

/// The next pod's, without which no EndpointSlice would list it.
static ADDRESSES: AtomicU32 = AtomicU32::new(Ipv4Addr::new(10, 128, 0, 1).to_bits());

/// The pods that a kubelet has yet to act on, by UID. Running pods cost nothing.
type Backlog = Mutex<HashMap<String, Job>>;

#[derive(Clone)]
struct Job {
    pod: Arc<Pod>,
    action: Action,
}

#[derive(Clone, Copy)]
enum Action {
    Start { since: Instant },
    Stop { since: Instant, grace: Duration },
}

pub(super) async fn run(client: Client, fleet: Arc<Fleet>) {
    let backlog = Backlog::default();
    tokio::join!(watch(&client, &backlog), work(&client, &fleet, &backlog));
}

async fn watch(client: &Client, backlog: &Backlog) {
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let mut events = pin!(watcher(Api::<Pod>::all(client.clone()), bound).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => note(backlog, pod),
            Ok(watcher::Event::Delete(pod)) => {
                backlog.lock().remove(&pod.uid().unwrap_or_default());
            }
            // The job of a pod that went unseen during a relist ends on a "not found".
            Ok(watcher::Event::Init | watcher::Event::InitDone) => {}
            Err(error) => tracing::warn!(%error, "the kubelets' pod watch will restart"),
        }
    }
}

fn note(backlog: &Backlog, pod: Pod) {
    let uid = pod.uid().unwrap_or_default();
    let mut backlog = backlog.lock();
    let since = match backlog.remove(&uid) {
        Some(Job { action: Action::Stop { since, .. }, .. }) => since,
        _ => Instant::now(),
    };
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    let action = match pod.metadata.deletion_grace_period_seconds {
        None if phase == Some("Pending") => Action::Start { since: Instant::now() },
        // With no grace left, only finalizers keep the pod.
        None | Some(0) => return,
        Some(seconds) => Action::Stop { since, grace: Duration::from_secs(seconds.unsigned_abs()) },
    };
    backlog.insert(uid, Job { pod: Arc::new(pod), action });
}

async fn work(client: &Client, fleet: &Fleet, backlog: &Backlog) {
    loop {
        let stages: HashMap<_, _> =
            fleet.hosts().values().map(|host| (host.server.name.clone(), host.stage())).collect();
        let config = fleet.config();
        let due: Vec<_> = (backlog.lock().values())
            .filter(|job| job.is_due(&stages, &config))
            .take(BATCH)
            .cloned()
            .collect();
        stream::iter(due).for_each_concurrent(CONCURRENCY, |job| job.run(client, backlog)).await;
        sleep(TICK).await;
    }
}

impl Job {
    fn is_due(&self, stages: &HashMap<String, Stage>, config: &NodeConfig) -> bool {
        let Some(spec) = &self.pod.spec else { return false };
        let stage = spec.node_name.as_ref().and_then(|name| stages.get(name)).copied();
        let registered = stage >= Some(Stage::Registered);
        match self.action {
            Action::Start { since } if since.elapsed() < config.pod_start => false,
            // Until a Node is Ready it has no pod network.
            Action::Start { .. } if spec.host_network == Some(true) => registered,
            Action::Start { .. } => stage == Some(Stage::Ready),
            Action::Stop { since, grace } => {
                registered && since.elapsed() >= config.pod_termination.min(grace)
            }
        }
    }

    async fn run(self, client: &Client, backlog: &Backlog) {
        let api = Api::namespaced(client.clone(), &self.pod.namespace().unwrap_or_default());
        let outcome = match self.action {
            Action::Start { .. } => set_status(&api, &self.pod, running(&self.pod)).await,
            Action::Stop { .. } => stop(&api, &self.pod).await,
        };
        if is_settled(outcome) {
            let uid = self.pod.uid().unwrap_or_default();
            let mut backlog = backlog.lock();
            // A newer version of the pod may have arrived meanwhile, and is a job of its own.
            if backlog.get(&uid).is_some_and(|job| Arc::ptr_eq(&job.pod, &self.pod)) {
                backlog.remove(&uid);
            }
        }
    }
}

async fn stop(api: &Api<Pod>, pod: &Pod) -> kube::Result<()> {
    // The Job controller may keep its finalizer until the pod has a final phase.
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    if !pod.finalizers().is_empty() && !matches!(phase, Some("Succeeded" | "Failed")) {
        set_status(api, pod, json!({"phase": "Failed"})).await?;
    }
    let same_pod = Preconditions { uid: pod.uid(), resource_version: None };
    let at_once = DeleteParams::default().grace_period(0).preconditions(same_pod);
    api.delete(&pod.name_any(), &at_once).await.map(drop)
}

async fn set_status(api: &Api<Pod>, pod: &Pod, status: Value) -> kube::Result<()> {
    let patch = json!({"metadata": {"resourceVersion": pod.resource_version()}, "status": status});
    let patch = Patch::Strategic(patch);
    api.patch_status(&pod.name_any(), &PatchParams::default(), &patch).await.map(drop)
}

fn running(pod: &Pod) -> Value {
    let now = Time(Timestamp::now());
    let conditions = ["PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
    let status = |container: &Container, runs: bool| {
        let state = if runs {
            json!({"running": {"startedAt": now}})
        } else {
            json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}})
        };
        json!({
            "name": container.name, "image": container.image, "imageID": "",
            "ready": true, "started": runs, "restartCount": 0, "state": state,
        })
    };
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let init_containers = pod.spec.iter().flat_map(|spec| &spec.init_containers).flatten();
    let is_sidecar = |container: &Container| container.restart_policy.as_deref() == Some("Always");
    let address = Ipv4Addr::from_bits(ADDRESSES.fetch_add(1, Ordering::Relaxed));
    json!({
        "phase": "Running",
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": now,
        "conditions": conditions,
        "containerStatuses": containers.map(|it| status(it, true)).collect::<Value>(),
        "initContainerStatuses": init_containers.map(|it| status(it, is_sidecar(it))).collect::<Value>(),
    })
}
