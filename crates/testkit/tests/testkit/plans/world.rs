//! From Kubernetes objects to the planner and back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cloud_provider::{ClassKind, HourlyPrice, Offering, Vocabulary};
use k8s_openapi::api::core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod, PodSpec};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use planner::{
    Launch, Phase, Placement, Plan, PodGroup, PodShape, PreferencePolicy, Reservation, Resident,
    Role, Snapshot, Storage, Volumes, claim_names,
};
use scheduling_requirements::{WellKnownKeys, labels};
use serde_json::json;
use testkit::checker::{Cluster, Order, Proposal, check, daemon_pods, pod_key};

use super::case::{Case, Sale};
use super::machines::{ATTACH_LIMIT, CORES, DRIVER, Labels, Machine, csi_node};

const CLASS_KIND: ClassKind = ClassKind { group: "toy.example", kind: "Class" };

#[derive(Clone)]
pub(super) struct World<'a> {
    pub(super) case: &'a Case,
    pub(super) cluster: Cluster,
    /// By the name of a starting node.
    reservations: BTreeMap<String, Vec<Reservation>>,
}

/// A plan as the planner gives it, and as the checker takes it.
pub(super) struct Planned {
    pub(super) plan: Plan,
    pub(super) proposal: Proposal,
}

impl<'a> World<'a> {
    pub(super) fn new(case: &'a Case) -> Self {
        Self { case, cluster: case.cluster(), reservations: BTreeMap::new() }
    }

    pub(super) fn plan(&self) -> Planned {
        let (pending, mut members) = self.groups();
        let snapshot = Snapshot { pending, ..self.snapshot() };
        let plan = planner::provision(&snapshot);

        let mut take = |pods: &Placement| {
            let next = |_| members[pods.group].pop().unwrap_or_else(|| "one too many".into());
            (0..pods.count).map(next).collect::<Vec<_>>()
        };
        let mut proposal = Proposal::default();
        let mut homes: Vec<_> = (plan.fits.iter())
            .map(|fit| (snapshot.nodes[fit.node].name.to_string(), &fit.pods))
            .collect();
        for (launch, number) in plan.launches.iter().zip(snapshot.nodes.len()..) {
            let name = format!("{}-new{number}", self.case.name);
            proposal.new_nodes.push(self.launched(&name, launch, &launch.offering));
            homes.push((name, &launch.pods));
        }
        for (node, pods) in homes {
            proposal.placed.extend(pods.iter().flat_map(&mut take).map(|pod| (pod, node.clone())));
        }
        proposal.unplaced = plan.unplaced.iter().flat_map(|it| take(&it.pods)).collect();
        Planned { plan, proposal }
    }

    /// The Node that `launch` becomes if it gets `offering`.
    pub(super) fn launched(&self, name: &str, launch: &Launch, offering: &Offering) -> Node {
        let labels = launch.labels.iter().map(|(key, value)| (key.to_string(), value.to_string()));
        let spec = json!({"taints": self.case.pools[launch.pool].taints});
        let machine = Machine(offering.instance_type.to_string(), offering.location.to_string());
        machine.node(name, labels.collect(), &spec)
    }

    /// The checker's verdict, with the CSI driver running on the new nodes.
    pub(super) fn check(&self, proposal: &Proposal) -> Result<Order, String> {
        check(&self.expecting(proposal).cluster, proposal).map_err(|all| format!("{all:?}"))
    }

    fn expecting(&self, proposal: &Proposal) -> Self {
        let mut next = self.clone();
        next.cluster.csi_nodes.extend(proposal.new_nodes.iter().map(|it| csi_node(&it.name_any())));
        next
    }

    /// Just after the new nodes were ordered.
    pub(super) fn ordered(&self, Planned { plan, proposal }: &Planned) -> Self {
        let mut next = self.expecting(proposal);
        for (node, launch) in proposal.new_nodes.iter().zip(&plan.launches) {
            next.cluster.starting.push(node.clone());
            next.reservations.insert(node.name_any(), launch.reservations.clone());
        }
        let nodes = self.snapshot().nodes;
        for fit in plan.fits.iter().filter(|fit| nodes[fit.node].phase.is_coming()) {
            next.reservations.insert(nodes[fit.node].name.to_string(), fit.reservations.clone());
        }
        next
    }

    /// When every node has started and every placed pod is bound.
    pub(super) fn settled(&self, planned: &Planned) -> Self {
        let mut cluster = self.ordered(planned).cluster;
        for node in std::mem::take(&mut cluster.starting) {
            cluster.pods.extend(daemon_pods(&cluster, &node));
            cluster.nodes.push(node);
        }
        for (key, node) in &planned.proposal.placed {
            let pod = cluster.pods.iter_mut().find(|pod| pod_key(pod) == *key).unwrap();
            pod.spec.as_mut().unwrap().node_name = Some(node.clone());
        }
        Self { cluster, ..self.clone() }
    }

    pub(super) fn pods_on(&self, node: Option<&str>) -> impl Iterator<Item = &Pod> {
        self.cluster.pods.iter().filter(move |pod| spec(pod).node_name.as_deref() == node)
    }

    /// The pending pods in groups, and the keys of each group's pods.
    fn groups(&self) -> (Vec<PodGroup>, Vec<Vec<String>>) {
        let (mut groups, mut members) = (Vec::<PodGroup>::new(), Vec::<Vec<String>>::new());
        for pod in self.pods_on(None) {
            let name = pod.name_any().split('-').next().unwrap().into();
            let volumes = self.volumes(pod);
            if groups.last().is_none_or(|last| (&last.name, &last.volumes) != (&name, &volumes)) {
                let pod = convert(&pod.metadata, spec(pod));
                groups.push(PodGroup { name, pod, volumes, architecture: None, count: 0 });
                members.push(Vec::new());
            }
            groups.last_mut().unwrap().count += 1;
            members.last_mut().unwrap().push(pod_key(pod));
        }
        (groups, members)
    }

    fn volumes(&self, pod: &Pod) -> Volumes {
        Volumes::resolve(self, &pod.namespace().unwrap(), &claim_names(&pod.name_any(), spec(pod)))
    }

    /// Everything but the pending pods.
    fn snapshot(&self) -> Snapshot {
        let cluster = &self.cluster;
        let vocabulary = Vocabulary {
            well_known: WellKnownKeys::with([CORES]),
            volume_limits: [(DRIVER.into(), ATTACH_LIMIT)].into(),
            ..Vocabulary::default()
        };
        let offerings: Vec<_> = self.case.sales.iter().map(offering).collect();
        let pools = cluster.pools.iter().map(|pool| planner::Pool {
            offerings: offerings.clone(),
            ..planner::Pool::new(pool, CLASS_KIND, &vocabulary).unwrap()
        });
        let starting = cluster.starting.iter().map(|node| planner::Node {
            phase: Phase::Starting,
            volume_limits: BTreeMap::new(),
            reservations: self.reservations.get(&node.name_any()).cloned().unwrap_or_default(),
            ..self.node(node)
        });
        let daemon_sets = cluster.daemon_sets.iter().map(|set| {
            let template = &set.spec.as_ref().unwrap().template;
            let metadata =
                ObjectMeta { namespace: set.namespace(), ..template.metadata.clone().unwrap() };
            convert(&metadata, template.spec.as_ref().unwrap())
        });
        let namespaces = cluster.namespaces.iter();
        let mut snapshot = Snapshot {
            pools: pools.collect(),
            nodes: cluster.nodes.iter().map(|node| self.node(node)).chain(starting).collect(),
            daemon_sets: daemon_sets.collect(),
            namespaces: namespaces.map(|it| (it.name_any().into(), labels(it.labels()))).collect(),
            quotas: self
                .case
                .node_limit
                .map(cloud_provider::Quota::on_cluster)
                .into_iter()
                .collect(),
            vocabulary,
            ..Snapshot::default()
        };
        if self.case.ignores_preferences {
            snapshot.policy.preferences = PreferencePolicy::Ignore;
        }
        snapshot
    }

    fn node(&self, object: &Node) -> planner::Node {
        let mut node = planner::Node::new(object);
        node.pool = node.labels.get(super::POOL).cloned();
        node.volume_limits = [(DRIVER.into(), ATTACH_LIMIT)].into();
        let mut claims = BTreeSet::new();
        for pod in self.pods_on(Some(&object.name_any())) {
            let is_terminating = pod.metadata.deletion_timestamp.is_some();
            let role = match (pod.owner_references(), is_terminating) {
                ([_, ..], _) => Role::Daemon,
                ([], true) => Role::Incidental,
                ([], false) => Role::Workload,
            };
            claims.extend(claim_names(&pod.name_any(), spec(pod)));
            let pod = convert(&pod.metadata, spec(pod));
            node.residents.push(Resident { pod, role, is_terminating, mobility: None });
        }
        node.volumes = Volumes::resolve(self, "", &claims).counts;
        node
    }
}

/// Claims are found by name alone, as no two in a case share one.
impl Storage for World<'_> {
    fn claim(&self, _: &str, name: &str) -> Option<Arc<PersistentVolumeClaim>> {
        named(&self.cluster.claims, name)
    }

    fn volume(&self, name: &str) -> Option<Arc<PersistentVolume>> {
        named(&self.cluster.volumes, name)
    }

    fn class(&self, name: &str) -> Option<Arc<StorageClass>> {
        named(&self.cluster.storage_classes, name)
    }
}

impl Planned {
    /// For a failed test to print.
    pub(super) fn describe(&self) -> String {
        let launches = self.proposal.new_nodes.iter().zip(&self.plan.launches).map(|(node, it)| {
            let Offering { instance_type, location, .. } = &*it.offering;
            format!("\n  {}: {instance_type} in {location}, {:?}", node.name_any(), it.labels)
        });
        let placed = self.proposal.placed.iter().map(|(pod, node)| format!("\n  {pod} on {node}"));
        let unplaced =
            self.plan.unplaced.iter().map(|it| format!("\n  {:?}: {}", it.pods, it.reason));
        launches.chain(placed).chain(unplaced).collect()
    }
}

fn named<T: ResourceExt + Clone>(objects: &[T], name: &str) -> Option<Arc<T>> {
    objects.iter().find(|it| it.name_any() == name).cloned().map(Arc::new)
}

fn spec(pod: &Pod) -> &PodSpec {
    pod.spec.as_ref().unwrap()
}

fn convert(metadata: &ObjectMeta, spec: &PodSpec) -> planner::Pod {
    let namespace = metadata.namespace.as_deref().unwrap();
    let labels = labels(metadata.labels.iter().flatten());
    let shape = PodShape::new(namespace, &labels, spec, None).unwrap();
    planner::Pod { namespace: namespace.into(), labels: Arc::new(labels), shape: Arc::new(shape) }
}

fn offering(Sale(machine, price, in_stock): &Sale) -> Arc<Offering> {
    let node = planner::Node::new(&machine.node("", Labels::new(), &json!({})));
    Arc::new(Offering {
        list_price: None,
        taints: Vec::new(),
        instance_type: machine.0.as_str().into(),
        location: machine.1.as_str().into(),
        labels: labels(&machine.labels()),
        capacity: node.capacity,
        allocatable: node.allocatable,
        price: HourlyPrice::from_nanos(*price),
        stock: if *in_stock {
            cloud_provider::Stock::Available
        } else {
            cloud_provider::Stock::SoldOut
        },
    })
}
