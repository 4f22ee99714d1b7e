//! What applying some manifests does to a cluster's objects.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::{Selector, SelectorExt};
use planner::PodGroup;
use serde_json::{Value, json};

use crate::InputError;
use crate::manifests::Manifests;
use crate::objects::{Id, Kind, Object};
use crate::text::Warnings;

/// Applying one of these again starts no pod and moves no volume.
const SETTLED: [Kind; 5] =
    [Kind::Pod, Kind::Job, Kind::CronJob, Kind::PersistentVolumeClaim, Kind::PersistentVolume];

/// A cluster just after some manifests have been applied.
pub(crate) struct Change {
    /// Their pending pods are those that the change starts.
    pub manifests: Manifests,
    /// Without the edits to pools and classes, which must be seen beside the originals.
    pub objects: Vec<Object>,
    pub pods_stopped: usize,
}

impl Change {
    pub(crate) fn new(
        cluster: &[Object],
        files: &[Object],
        warnings: &mut Warnings,
    ) -> Result<Self, InputError> {
        let existing: HashMap<_, _> = cluster.iter().map(|it| (&it.id, it)).collect();
        let (nodes, mut files): (Vec<_>, Vec<_>) =
            files.iter().cloned().partition(|it| it.id.kind == Kind::Node);
        warnings.list(
            "passed over the Nodes in the files, as the cluster has its own",
            nodes.iter().map(|it| &it.id.name),
        );
        warn_of_namesakes(&files, &existing, warnings);
        files.retain(|it| !(SETTLED.contains(&it.id.kind) && existing.contains_key(&it.id)));
        let mut manifests = Manifests::new(&files, cluster, warnings)?;
        let applied: HashMap<_, _> = files.iter().map(|it| (&it.id, it)).collect();

        let (mut objects, mut replicas) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for object in cluster {
            let owner = object.owners.iter().find(|it| manifests.has_workload(it));
            match (object.id.kind, owner) {
                (Kind::Pod, Some(owner)) if is_live(&object.stored()?) => {
                    replicas.entry(owner).or_default().push(object);
                }
                (Kind::DaemonSet, _) if manifests.daemon_sets.contains_key(&object.id) => {}
                (Kind::PodDisruptionBudget | Kind::StorageClass, _)
                    if applied.contains_key(&object.id) => {}
                _ => objects.push(object.clone()),
            }
        }
        let mut pods_stopped = 0;
        for new in applied.values().filter(|it| it.id.kind.makes_pods()) {
            let (old, mut pods) =
                (existing.get(&new.id).copied(), replicas.remove(&new.id).unwrap_or_default());
            // Controllers delete waiting pods first, and a StatefulSet its highest ordinals.
            let is_waiting = |pod: &Object| {
                new.id.kind != Kind::StatefulSet && pod.value()["spec"]["nodeName"].is_null()
            };
            pods.sort_by_cached_key(|pod| (is_waiting(pod), pod.id.name.len()));
            let (staying, stopped) = pods.split_at(manifests.revise(&new.id, old, &pods));
            pods_stopped += stopped.len();
            let templates = [old.unwrap_or(new), new].map(template_metadata);
            objects.extend(staying.iter().map(|pod| relabelled(pod, &templates)));
        }
        let others = [
            Kind::PodDisruptionBudget,
            Kind::StorageClass,
            Kind::PersistentVolume,
            Kind::PersistentVolumeClaim,
        ];
        for object in applied.values().filter(|it| others.contains(&it.id.kind)) {
            if object.id.kind == Kind::PodDisruptionBudget {
                object.parse::<PodDisruptionBudget>(warnings)?;
            }
            let namespace = Some(object.id.namespace.as_str()).filter(|it| !it.is_empty());
            objects.push(object.edited(|it| it["metadata"]["namespace"] = json!(namespace)));
        }
        objects.sort_by(|a, b| a.id.cmp(&b.id));
        let touched = applied.keys().map(|id| id.namespace.as_str()).collect();
        update_budgets(&mut objects, cluster, &manifests.pending(), &touched)?;
        Ok(Self { manifests, objects, pods_stopped })
    }
}

/// `helm template` leaves the namespace out, and a wrong guess would count each pod twice.
fn warn_of_namesakes(files: &[Object], existing: &HashMap<&Id, &Object>, warnings: &mut Warnings) {
    let workloads = existing.keys().filter(|id| id.kind.makes_pods());
    let names: HashSet<_> = workloads.map(|id| (id.kind, &id.name)).collect();
    for Object { id, .. } in
        files.iter().filter(|it| it.lacks_namespace && !existing.contains_key(&it.id))
    {
        if names.contains(&(id.kind, &id.name)) {
            let topic = format!(
                "took these to be new in {}, so pass -n if you mean those of another namespace",
                id.namespace
            );
            warnings.note(&topic, format_args!("{} {}", id.kind, id.name));
        }
    }
}

fn is_live(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
    pod.metadata.deletion_timestamp.is_none() && !matches!(phase, Some("Succeeded" | "Failed"))
}

fn template_metadata(workload: &Object) -> Value {
    workload
        .value()
        .pointer(workload.id.kind.template())
        .map(|it| it["metadata"].clone())
        .unwrap_or_default()
}

/// A rollout that changes nothing about placement is taken to leave each pod's successor where it is.
fn relabelled(pod: &Object, [old, new]: &[Value; 2]) -> Object {
    pod.edited(|pod| {
        for field in ["labels", "annotations"].into_iter().filter(|it| old[it] != new[it]) {
            let entries =
                |metadata: &Value| metadata[field].as_object().cloned().unwrap_or_default();
            let mut own = entries(&pod["metadata"]);
            own.retain(|key, _| old[field].get(key).is_none());
            own.extend(entries(new));
            pod["metadata"][field] = own.into();
        }
    })
}

/// The labels of the live pods in each of `namespaces`, with how many have them.
type Census<'a> = HashMap<&'a str, BTreeMap<BTreeMap<String, String>, i64>>;

fn census<'a>(
    objects: &[Object],
    pending: &[PodGroup],
    namespaces: &HashSet<&'a str>,
) -> Result<Census<'a>, InputError> {
    let mut census = Census::new();
    let mut count = |namespace: &str, labels, more: i64| {
        if let Some(namespace) = namespaces.get(namespace) {
            *census.entry(namespace).or_default().entry(labels).or_default() += more;
        }
    };
    for object in objects
        .iter()
        .filter(|it| it.id.kind == Kind::Pod && namespaces.contains(&*it.id.namespace))
    {
        let pod: Pod = object.stored()?;
        let more = is_live(&pod).into();
        count(&object.id.namespace, pod.metadata.labels.unwrap_or_default(), more);
    }
    for group in pending {
        let labels =
            group.pod.labels.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        count(&group.pod.namespace, labels.collect(), group.count.into());
    }
    Ok(census)
}

/// Gives a budget whose spec or pods have changed the status that it gets once they are all ready.
fn update_budgets(
    objects: &mut [Object],
    before: &[Object],
    pending: &[PodGroup],
    namespaces: &HashSet<&str>,
) -> Result<(), InputError> {
    let is_budget = |it: &Object| {
        it.id.kind == Kind::PodDisruptionBudget && namespaces.contains(&*it.id.namespace)
    };
    if !objects.iter().any(is_budget) {
        return Ok(());
    }
    let censuses = [census(before, &[], namespaces)?, census(objects, pending, namespaces)?];
    let originals: HashMap<_, _> =
        before.iter().filter(|it| is_budget(it)).map(|it| (&it.id, it)).collect();
    for object in objects.iter_mut().filter(|it| is_budget(it)) {
        let spec = object.stored::<PodDisruptionBudget>()?.spec.unwrap_or_default();
        let selector = spec.selector.clone().and_then(|it| Selector::try_from(it).ok());
        let [earlier, pods] = censuses.each_ref().map(|census| {
            let all = census.get(&*object.id.namespace).into_iter().flatten();
            all.filter(|(labels, _)| selector.as_ref().is_some_and(|it| it.matches(labels)))
                .map(|(_, count)| count)
                .sum::<i64>()
        });
        let is_same =
            |it: &&&Object| earlier == pods && it.value()["spec"] == object.value()["spec"];
        *object = originals.get(&object.id).filter(is_same).map_or_else(
            || {
                object
                    .edited(|it| it["status"] = json!({"disruptionsAllowed": allowed(&spec, pods)}))
            },
            |original| (*original).clone(),
        );
    }
    Ok(())
}

fn allowed(spec: &PodDisruptionBudgetSpec, pods: i64) -> i64 {
    let amount = |given: &IntOrString| match given {
        IntOrString::Int(count) => i64::from(*count),
        IntOrString::String(share) => {
            (i64::from(share.trim_end_matches('%').parse::<u8>().unwrap_or(0)) * pods + 99) / 100
        }
    };
    let spare = || pods - spec.min_available.as_ref().map_or(0, amount);
    spec.max_unavailable.as_ref().map_or_else(spare, amount).clamp(0, pods)
}
