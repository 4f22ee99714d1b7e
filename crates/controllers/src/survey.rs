//! The snapshot that the control loops would take of a cluster, from objects that the caller has.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cloud_provider::{CloudProvider, Conformance};
use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::{Namespace, Node, PersistentVolume, PersistentVolumeClaim, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::{CSINode, StorageClass};
use karpenter_types::conditions::{self, Status};
use karpenter_types::names::condition::DRIFTED;
use karpenter_types::{NodeClaim, NodePool};
use kube::ResourceExt;
use kube::core::DynamicObject;
use kube::runtime::watcher::Event;
use operator_runtime::Supervision;
use operator_runtime::control::Clients;
use planner::{BufferProblem, Snapshot};
use scheduling_requirements::{SmolStr, keys};
use serde_json::Value;

use crate::audit::template::Template;
use crate::audit::{drifted, is_audited};
use crate::context::Context;
use crate::extras::buffers::Resolved;
use crate::index::Key;
use crate::objects::{self, label};
use crate::view::{Member, View};
use crate::watches::{self, Watches};
use crate::{Extra, Settings, buffer_pods};

/// An object of a kind that the control loops watch.
#[expect(missing_docs, reason = "each is named after its kind")]
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
#[derive(Debug)]
pub enum Listed {
    NodePool(NodePool),
    NodeClaim(NodeClaim),
    Node(Node),
    Pod(Pod),
    DaemonSet(DaemonSet),
    Namespace(Namespace),
    PodDisruptionBudget(PodDisruptionBudget),
    PersistentVolumeClaim(PersistentVolumeClaim),
    PersistentVolume(PersistentVolume),
    StorageClass(StorageClass),
    CsiNode(CSINode),
    Extra(Extra, DynamicObject),
}

/// Gathers a cluster's objects. It has no connection, so it can change nothing.
pub struct Survey {
    context: Context,
    watches: Watches,
    pools: BTreeMap<String, NodePool>,
    edited_pools: Vec<NodePool>,
    claims: Vec<NodeClaim>,
    /// What buffers may refer to.
    sources: HashMap<(Extra, Key), Value>,
}

/// A cluster as the control loops would see it.
#[derive(Debug)]
pub struct Surveyed {
    /// With each node's price, and what moving each pod takes.
    pub snapshot: Snapshot,
    /// The claim and the Node behind each of its nodes. A claim's `Drifted` condition is up to date.
    pub objects: Vec<Member>,
    /// The buffers that keep no room, as `namespace/name`.
    pub broken_buffers: Vec<(SmolStr, BufferProblem)>,
}

impl Survey {
    /// An empty cluster. It needs a tokio runtime.
    pub fn new(provider: Arc<dyn CloudProvider>, settings: &Settings) -> Self {
        let supervision = Supervision::default();
        let (watches, _) = Watches::new(&supervision.readiness);
        let context =
            Context::new(Clients::unconnected().calls, provider, settings, &watches, &supervision);
        Self {
            context: context.without_events(),
            watches,
            pools: BTreeMap::new(),
            edited_pools: Vec::new(),
            claims: Vec::new(),
            sources: HashMap::new(),
        }
    }

    /// Takes in one object.
    pub fn add(&mut self, object: Listed) {
        let (mut index, lookups) = (self.context.index.lock(), &mut self.watches.lookups);
        match object {
            Listed::NodePool(pool) => _ = self.pools.insert(pool.name_any(), pool),
            Listed::NodeClaim(claim) => self.claims.push(claim),
            Listed::Node(node) => {
                watches::show_to_provider(&self.context, &node);
                self.watches.nodes.insert(node);
            }
            Listed::Pod(pod) => _ = index.apply_pod_event(Event::Apply(pod)),
            Listed::DaemonSet(set) => index.apply_daemon_set_event(Event::Apply(set)),
            Listed::Namespace(it) => lookups.namespaces.insert(it),
            Listed::PodDisruptionBudget(it) => lookups.budgets.insert(it),
            Listed::PersistentVolumeClaim(it) => lookups.claims.insert(it),
            Listed::PersistentVolume(it) => lookups.volumes.insert(it),
            Listed::StorageClass(it) => lookups.classes.insert(it),
            Listed::CsiNode(it) => lookups.csi_nodes.insert(it),
            Listed::Extra(kind, it) => {
                let (gates, mut extras) =
                    (self.context.settings.features.gates, self.context.extras.lock());
                if gates.capacity_buffer {
                    self.sources.insert((kind, Key::of(&it)), it.data.clone());
                }
                match kind {
                    Extra::NodeOverlay if !gates.node_overlay => {}
                    Extra::CapacityBuffer if !gates.capacity_buffer => {}
                    _ => extras.apply(kind, Event::Apply(it)),
                }
            }
        }
    }

    /// Supposes that `pool` is applied, so that the nodes of its namesake may drift.
    pub fn edit(&mut self, pool: NodePool) {
        self.edited_pools.push(pool);
    }

    /// Audits the claims, and takes the snapshot.
    pub async fn finish(self) -> Surveyed {
        let Self { context, mut watches, mut pools, edited_pools, claims, sources } = self;
        let mut broken_buffers = Vec::new();
        for (key, buffer) in &context.extras.lock().buffers.entries {
            let pods = buffer_pods(buffer, |it| {
                sources.get(&(Extra::named(it.kind)?, key.sibling(it.name))).cloned()
            });
            broken_buffers.extend(pods.clone().err().map(|problem| (key.full_name(), problem)));
            context.buffers.lock().insert(key.clone(), Resolved { pods, generations: [None; 2] });
        }
        broken_buffers.sort_by(|a, b| a.0.cmp(&b.0));
        let templates = |pools: &BTreeMap<String, NodePool>| -> HashMap<_, _> {
            pools.iter().map(|(name, pool)| (name.clone(), Template::of(&context, pool))).collect()
        };
        let before = templates(&pools);
        for edited in edited_pools {
            let pool = pools.entry(edited.name_any()).or_insert_with(|| edited.clone());
            pool.annotations_mut().extend(edited.annotations().clone());
            pool.spec = edited.spec;
        }
        let after = templates(&pools);
        for mut claim in claims {
            let pool = label(&claim, keys::NODE_POOL).filter(|_| is_audited(&claim));
            if let Some((before, after)) =
                pool.and_then(|pool| before.get(pool).zip(after.get(pool)))
            {
                let missing = before.missing_on(&claim);
                claim.annotations_mut().extend(missing);
                let (conformance, stamp) =
                    (drifted::judge(&context, &claim, after), objects::stamp(&claim));
                let list = &mut claim.status.get_or_insert_default().conditions;
                _ = match conformance {
                    Conformance::Drifted { reason, message } => {
                        conditions::set(list, DRIFTED, Status::True, reason, &message, stamp)
                    }
                    Conformance::Current => conditions::remove(list, DRIFTED),
                    Conformance::Unknown => false,
                };
            }
            watches.claims.insert(claim);
        }
        for pool in pools.into_values() {
            watches.pools.insert(pool);
        }

        let View { snapshot, members, .. } = View::for_moving(&context).await;
        let (mut snapshot, mut newest) = (Arc::unwrap_or_clone(snapshot), HashMap::new());
        for (node, created) in context
            .index
            .lock()
            .pods()
            .filter_map(|(_, it)| Some((it.occupied()?.clone(), it.created)))
        {
            newest.entry(node).and_modify(|at| *at = created.max(*at)).or_insert(created);
        }
        for (node, member) in snapshot.nodes.iter_mut().zip(&members) {
            // The index has no order, and a replay should give the same answer each time.
            node.residents.sort_by_cached_key(|it| {
                (it.pod.namespace.clone(), it.mobility.as_ref().map(|it| it.name.clone()))
            });
            // Nothing was watched, so this comes from what the objects record.
            let arrival =
                member.node.as_ref().and_then(|node| newest.get(objects::name(&**node))).copied();
            let recorded = member
                .claim
                .as_ref()
                .and_then(|it| it.status.as_ref()?.last_pod_event_time.as_ref());
            node.quiet_since =
                arrival.max(recorded.map(|it| it.0)).unwrap_or_default().max(node.running_since);
        }
        Surveyed { snapshot, objects: members, broken_buffers }
    }
}
