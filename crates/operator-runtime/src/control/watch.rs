use std::fmt::Debug;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt, stream};
use kube::core::{ApiResource, DynamicObject, ObjectMeta};
use kube::runtime::watcher::{self, Error, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::{PAGE_SIZE, Raw, Unreadable};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Also how much older than an outage the objects can be when it ends.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// Which objects of a kind to follow. The default is all.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Only those of this namespace, which needs no right beyond it.
    pub namespace: Option<String>,
    /// Only those that meet this label selector.
    pub labels: Option<String>,
}

/// What it means that the cluster does not know a kind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Absence {
    Awaited,
    NoObjects,
}

/// Every object of a kind, then every change, for ever. Failures are logged and retried, and an
/// object that cannot be read is logged and passed over. Objects come without their managed fields.
pub fn watch<K>(client: Client) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    follow(client, ApiResource::erase::<K>(&()), Scope::default(), Absence::Awaited, bare)
}

/// The same for a kind that is chosen at run time. While the cluster does not know it, it counts
/// as having no objects.
pub fn watch_optional(
    client: Client,
    resource: &ApiResource,
) -> impl Stream<Item = Event<DynamicObject>> + Send + use<> {
    follow(client, resource.clone(), Scope::default(), Absence::NoObjects, bare)
}

fn bare<K: DeserializeOwned>(metadata: &ObjectMeta) -> Option<K> {
    Raw::new(&json!({"metadata": metadata})).read().ok()
}

/// `stand_in` gives the object for the deletion of one that cannot be read.
pub(super) fn follow<K: DeserializeOwned + Send>(
    client: Client,
    resource: ApiResource,
    Scope { namespace, labels }: Scope,
    absence: Absence,
    stand_in: impl Fn(&ObjectMeta) -> Option<K> + Send,
) -> impl Stream<Item = Event<K>> + Send {
    let api = match namespace {
        Some(namespace) => Api::namespaced_with(client, &namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    let events = retried(api, labels, resource.kind.clone(), absence);
    events.filter_map(move |event| {
        let read = |object: Raw| object.read().map_err(|it| report(&resource.kind, &it)).ok();
        std::future::ready(match event {
            Event::Init => Some(Event::Init),
            Event::InitDone => Some(Event::InitDone),
            Event::InitApply(object) => read(object).map(Event::InitApply),
            Event::Apply(object) => read(object).map(Event::Apply),
            Event::Delete(object) => {
                object.read().map_or_else(|it| stand_in(&it.metadata), Some).map(Event::Delete)
            }
        })
    })
}

fn report(
    kind: &str,
    Unreadable { metadata: ObjectMeta { name, namespace, .. }, field }: &Unreadable,
) {
    tracing::error!(kind, namespace, name, field, "cannot read this object: correct the field");
}

/// kube's back-off takes the start of a list for a success, and so never grows while lists fail.
fn retried(
    api: Api<Raw>,
    label_selector: Option<String>,
    kind: String,
    absence: Absence,
) -> BoxStream<'static, Event<Raw>> {
    let config =
        watcher::Config { label_selector, ..watcher::Config::default() }.page_size(PAGE_SIZE);
    let start = move || watcher::watcher(api.clone(), config.clone()).boxed();
    let state = (start(), start, kind, Pace { pause: FIRST_PAUSE, not_before: Instant::now() });
    let next = stream::unfold(state, move |(mut events, start, kind, mut pace)| async move {
        if Instant::now() < pace.not_before {
            sleep_until(pace.not_before).await;
        }
        let event = match events.next().await? {
            Ok(event) => Some(event),
            Err(Error::InitialListFailed(kube::Error::Api(status))) if status.code == 404 => {
                tracing::error!(%kind, "the cluster does not know this kind: install its CRD");
                pace.fail();
                (absence == Absence::NoObjects).then_some(Event::InitDone)
            }
            Err(error) => {
                tracing::warn!(%kind, %error, "a watch failed and will be restarted");
                pace.fail();
                if cannot_resume(&error) {
                    events = start();
                }
                None
            }
        };
        Some((event, (events, start, kind, pace)))
    });
    next.filter_map(std::future::ready).boxed()
}

/// Whether the API server lacks the version to go on from, as after a restore of etcd, and says so
/// in a way that kube would retry for ever.
fn cannot_resume(error: &Error) -> bool {
    match error {
        Error::WatchStartFailed(kube::Error::Api(status)) | Error::WatchError(status) => {
            [410, 504].contains(&status.code)
        }
        _ => false,
    }
}

struct Pace {
    pause: Duration,
    not_before: Instant,
}

impl Pace {
    /// A quiet watch never shows that it works, so only time ends a run of failures.
    fn fail(&mut self) {
        if self.not_before.elapsed() > LONGEST_PAUSE {
            self.pause = FIRST_PAUSE;
        }
        self.not_before = Instant::now() + self.pause.mul_f64(1.0 - fastrand::f64() / 2.0);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::pin::pin;
    use std::sync::Arc;

    use k8s_openapi::api::core::v1::Pod;
    use kube::ResourceExt;
    use kube::client::Body;
    use parking_lot::Mutex;
    use serde_json::Value;

    use super::*;

    /// The events of `time` and the number of requests, where `answer` gets whether it is a watch.
    async fn watched(time: Duration, answer: fn(bool) -> (u16, Vec<Value>)) -> (Vec<String>, u32) {
        let requests = Arc::new(Mutex::new(0));
        let counter = Arc::clone(&requests);
        let serve = move |request: http::Request<Body>| {
            *counter.lock() += 1;
            let (status, lines) = answer(request.uri().to_string().contains("watch=true"));
            let body: Vec<_> = lines.iter().map(Value::to_string).collect();
            let answer = http::Response::builder().status(status);
            let answer = answer.body(Body::from(body.join("\n").into_bytes())).unwrap();
            std::future::ready(Ok::<_, Infallible>(answer))
        };
        let events = watch::<Pod>(Client::new(tower::service_fn(serve), "default"));
        let names = events.take_until(tokio::time::sleep(time)).map(|event| match event {
            Event::InitApply(pod) | Event::Apply(pod) => pod.name_any(),
            Event::Delete(pod) => format!("-{}", pod.name_any()),
            Event::Init => "(".to_owned(),
            Event::InitDone => ")".to_owned(),
        });
        (pin!(names).collect().await, *requests.lock())
    }

    fn pod(name: &str, spec: &Value) -> Value {
        json!({"metadata": {"name": name, "resourceVersion": "2"}, "spec": spec})
    }

    fn listed(items: &[Value]) -> (u16, Vec<Value>) {
        (200, vec![json!({"metadata": {"resourceVersion": "1"}, "items": items})])
    }

    fn refused(code: u16) -> Value {
        json!({"kind": "Status", "status": "Failure", "code": code})
    }

    #[tokio::test(start_paused = true)]
    async fn a_malformed_object_is_passed_over_and_its_deletion_is_seen() {
        let answer = |is_watch: bool| {
            let (good, bad) = (json!({}), json!({"priority": "high"}));
            if !is_watch {
                return listed(&[pod("bad", &bad), pod("a", &good)]);
            }
            let changes = [
                ("MODIFIED", pod("a", &bad)),
                ("ADDED", pod("b", &good)),
                ("DELETED", pod("a", &bad)),
            ];
            let changes = changes.into_iter().chain([("ERROR", refused(410))]);
            (200, changes.map(|(type_, object)| json!({"type": type_, "object": object})).collect())
        };
        assert_eq!(watched(FIRST_PAUSE / 4, answer).await.0, ["(", "a", ")", "b", "-a"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_list_that_keeps_failing_is_tried_ever_more_seldom() {
        let (_, requests) = watched(LONGEST_PAUSE * 10, |_| (429, vec![refused(429)])).await;
        assert!((10..30).contains(&requests), "{requests}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_version_that_the_server_lacks_leads_to_a_new_list() {
        let answer = |is_watch| if is_watch { (504, vec![refused(504)]) } else { listed(&[]) };
        assert_eq!(watched(FIRST_PAUSE * 2, answer).await.0[..4], ["(", ")", "(", ")"]);
    }
}
