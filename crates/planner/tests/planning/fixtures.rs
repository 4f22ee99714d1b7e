use std::sync::Arc;

use cloud_provider::convert::InvalidField;
use cloud_provider::{ClassKind, HourlyPrice, Offering, Price, Vocabulary};
use planner::{Launch, Node, Phase, Plan, Pod, PodGroup, PodShape, Pool, Resident, Role, Snapshot};
use scheduling_requirements::{Labels, Resources, keys};
use serde_json::{Value, json};

/// Name, architecture, cores, GiB and price. Per core, `small` is the cheapest amd64.
const TYPES: [(&str, &str, u32, u32, u64); 4] = [
    ("small", "amd64", 2, 4, 10),
    ("medium", "amd64", 4, 8, 22),
    ("large", "amd64", 16, 32, 100),
    ("arm", "arm64", 4, 8, 12),
];

pub(crate) fn yaml(fields: &str) -> Value {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

pub(crate) fn vocabulary() -> Vocabulary {
    let zone_spellings = ["a", "b"].map(|place| vec![place.into(), format!("{place}-dc").into()]);
    Vocabulary {
        zone_spellings: zone_spellings.into(),
        volume_limits: [("disks".into(), 2)].into(),
        ..Vocabulary::default()
    }
}

fn offerings() -> Vec<Arc<Offering>> {
    let offering =
        |place: &str, (name, arch, cores, gibibytes, price): (&str, &str, u32, u32, u64)| {
            let (cores, memory, zone) =
                (cores.to_string(), format!("{gibibytes}Gi"), format!("{place}-dc"));
            let size = Resources::parse([("cpu", &*cores), ("memory", &*memory), ("pods", "110")])
                .unwrap();
            let labels = [(keys::INSTANCE_TYPE, name), (keys::ARCH, arch), (keys::ZONE, &zone)];
            Arc::new(Offering {
                list_price: None,
                taints: Vec::new(),
                instance_type: name.into(),
                location: place.into(),
                labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
                capacity: size.clone(),
                allocatable: size,
                price: HourlyPrice::from_nanos(price),
                stock: cloud_provider::Stock::Available,
            })
        };
    ["a", "b"].into_iter().flat_map(|place| TYPES.map(|each| offering(place, each))).collect()
}

/// A pool from fields of its spec and of its template's spec. `labels` may be among the latter.
pub(crate) fn try_pool(name: &str, spec: &str, template: &str) -> Result<Pool, InvalidField> {
    let (mut spec, mut template) = (yaml(spec), yaml(template));
    template["nodeClassRef"] = json!({"group": "toy.example", "kind": "Class", "name": "default"});
    if template["requirements"].is_null() {
        template["requirements"] = json!([]);
    }
    spec["template"] = json!({"metadata": {"labels": template["labels"]}, "spec": template});
    let object = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec});
    let kind = ClassKind { group: "toy.example", kind: "Class" };
    let pool = Pool::new(&serde_json::from_value(object).unwrap(), kind, &vocabulary())?;
    Ok(Pool { offerings: offerings(), ..pool })
}

pub(crate) fn pool(name: &str, spec: &str, template: &str) -> Pool {
    try_pool(name, spec, template).unwrap()
}

/// A pod with one container, and more fields of its spec.
pub(crate) fn shape(cpu: &str, memory: &str, fields: &str) -> Arc<PodShape> {
    let mut spec = yaml(fields);
    if spec["containers"].is_null() {
        spec["containers"] =
            json!([{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": memory}}}]);
    }
    Arc::new(
        PodShape::new("default", &Labels::new(), &serde_json::from_value(spec).unwrap(), None)
            .unwrap(),
    )
}

/// A pod in the namespace `default` with the label `app`.
pub(crate) fn pod(app: &str, shape: Arc<PodShape>) -> Pod {
    Pod {
        namespace: "default".into(),
        labels: Arc::new([("app".into(), app.into())].into()),
        shape,
    }
}

pub(crate) fn pods(name: &str, count: u32, cpu: &str, fields: &str) -> PodGroup {
    PodGroup {
        name: name.into(),
        pod: pod(name, shape(cpu, "1Gi", fields)),
        count,
        ..PodGroup::default()
    }
}

pub(crate) fn cluster<const N: usize>(pending: [PodGroup; N]) -> Snapshot {
    let pools = vec![pool("default", "", "")];
    Snapshot { vocabulary: vocabulary(), pools, pending: pending.into(), ..Snapshot::default() }
}

/// A running node of the pool `default`, in the place `a`.
pub(crate) fn node(name: &str, instance_type: &str) -> Node {
    let offering =
        offerings().into_iter().find(|each| each.instance_type == instance_type).unwrap();
    let mut labels = offering.labels.clone();
    Node::add_started_labels(&mut labels, name);
    Node {
        name: name.into(),
        pool: Some("default".into()),
        labels: Arc::new(labels),
        capacity: offering.capacity.clone(),
        allocatable: offering.allocatable.clone(),
        price: Some(Price::Known(offering.price)),
        ..Node::default()
    }
}

pub(crate) fn with_pod(mut node: Node, role: Role, cpu: &str, fields: &str) -> Node {
    node.residents.push(Resident {
        pod: pod("old", shape(cpu, "1Gi", fields)),
        role,
        is_terminating: false,
        mobility: None,
    });
    node
}

/// The node that `launch` is while it starts.
pub(crate) fn starting(snapshot: &Snapshot, launch: &Launch) -> Node {
    let pool = &snapshot.pools[launch.pool];
    let mut labels = launch.offering.labels.clone();
    labels.extend(launch.labels.clone());
    Node {
        pool: Some(pool.name.clone()),
        phase: Phase::Starting,
        labels: Arc::new(labels),
        taints: pool.taints.clone(),
        capacity: launch.offering.capacity.clone(),
        allocatable: launch.offering.allocatable.clone(),
        reservations: launch
            .reservations
            .iter()
            .map(|each| each.to_string().parse().unwrap())
            .collect(),
        ..Node::default()
    }
}

/// The plan for `snapshot`, a line for each node and for each group left pending.
pub(crate) fn planned(snapshot: &Snapshot) -> Vec<String> {
    let Plan { launches, fits, unplaced, .. } = planner::provision(snapshot);
    let names = |pods: &[planner::Placement]| {
        let each =
            pods.iter().map(|pods| format!("{} {}", pods.count, snapshot.pending[pods.group].name));
        each.collect::<Vec<_>>().join(", ")
    };
    let fits = fits
        .iter()
        .map(|fit| format!("on {}: {}", snapshot.nodes[fit.node].name, names(&fit.pods)));
    let launches = launches.iter().map(|launch| {
        let Offering { instance_type, location, .. } = &*launch.offering;
        format!(
            "{} {instance_type} in {location}: {}",
            snapshot.pools[launch.pool].name,
            names(&launch.pods)
        )
    });
    let unplaced =
        unplaced.iter().map(|each| format!("pending {}: {}", names(&[each.pods]), each.reason));
    let mut lines: Vec<_> = fits.chain(launches).chain(unplaced).collect();
    lines.sort();
    lines
}

/// Pod fields for required node affinity, with the expressions of each term.
pub(crate) fn requiring(terms: &[&str]) -> String {
    let terms: Vec<_> =
        terms.iter().map(|term| format!("{{matchExpressions: [{term}]}}")).collect();
    format!(
        "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{}]}}}}}}",
        terms.join(", ")
    )
}
