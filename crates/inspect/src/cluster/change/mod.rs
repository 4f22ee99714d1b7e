//! What applying some manifests does to a cluster's objects.

mod budgets;
mod templates;

use std::collections::{HashMap, HashSet};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use planner::DefaultSpreads;
use serde_json::json;

use self::budgets::update_budgets;
use self::templates::{Additions, relabelled, template_metadata};
use crate::InputError;
use crate::manifests::{Manifests, scaling_range};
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
        spreads: &DefaultSpreads,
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
        add_targets(&mut files, &existing)?;

        let ids: HashSet<_> = files.iter().map(|it| it.id.clone()).collect();
        let (mut objects, mut replicas) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for object in cluster {
            let owner = object
                .owners
                .iter()
                .rfind(|it| it.kind.makes_pods() && it.kind != Kind::DaemonSet && ids.contains(it));
            match (object.id.kind, owner) {
                (Kind::Pod, Some(owner)) if is_live(&object.stored()?) => {
                    replicas.entry(owner).or_default().push(object);
                }
                (Kind::PodDisruptionBudget | Kind::StorageClass | Kind::ClusterAPINodeClass, _)
                    if ids.contains(&object.id) => {}
                (kind, _) if kind.extra().is_some() && ids.contains(&object.id) => {}
                _ => objects.push(object.clone()),
            }
        }
        let mut additions = HashMap::new();
        for (id, pods) in &mut replicas {
            // Controllers delete waiting pods first, and a StatefulSet its highest ordinals.
            let is_waiting = |pod: &Object| {
                id.kind != Kind::StatefulSet && pod.value()["spec"]["nodeName"].is_null()
            };
            pods.sort_by_cached_key(|pod| (is_waiting(pod), pod.id.name.len()));
            additions.extend(existing.get(id).map(|old| (*id, Additions::new(old, pods[0]))));
        }
        for new in &mut files {
            *new = additions.get(&new.id).map_or_else(|| new.clone(), |it| it.put_into(new));
        }
        let mut manifests = Manifests::new(&files, cluster, warnings)?;
        let applied: HashMap<_, _> = files.iter().map(|it| (&it.id, it)).collect();

        let mut pods_stopped = 0;
        for new in applied.values().filter(|it| it.id.kind.makes_pods()) {
            let (old, pods) =
                (existing.get(&new.id).copied(), replicas.remove(&new.id).unwrap_or_default());
            let old = old.map(|old| {
                additions.get(&new.id).map_or_else(|| old.clone(), |it| it.put_into(old))
            });
            let (staying, stopped) = pods.split_at(manifests.revise(new, old.as_ref(), &pods));
            pods_stopped += stopped.len();
            let templates = [old.as_ref().filter(|_| new.rolls_out()).unwrap_or(new), new]
                .map(template_metadata);
            objects.extend(staying.iter().map(|pod| relabelled(pod, &templates)));
        }
        manifests.spread_by_default(spreads);
        objects.retain(|it| !manifests.daemon_sets.contains_key(&it.id));
        let others = [
            Kind::ClusterAPINodeClass,
            Kind::PodDisruptionBudget,
            Kind::StorageClass,
            Kind::PersistentVolume,
            Kind::PersistentVolumeClaim,
        ];
        for object in applied
            .values()
            .filter(|it| others.contains(&it.id.kind) || it.id.kind.extra().is_some())
        {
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

/// An autoscaler changes its target, also one that is not in the files.
fn add_targets(
    files: &mut Vec<Object>,
    existing: &HashMap<&Id, &Object>,
) -> Result<(), InputError> {
    let scalers = files.iter().filter(|it| it.id.kind == Kind::HorizontalPodAutoscaler);
    let ranges = scalers.map(scaling_range).collect::<Result<Vec<_>, _>>()?;
    let targets = ranges.iter().flatten().filter_map(|(target, _)| existing.get(target));
    // A later copy replaces an earlier one.
    files.splice(..0, targets.map(|it| (*it).clone()));
    Ok(())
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
