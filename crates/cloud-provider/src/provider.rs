//! The contract between the controllers and a cloud.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use karpenter_types::{NodeClaim, NodeClassRef};
use scheduling_requirements::{Labels, Resources};

use crate::{LaunchError, Offering, ProviderError, Vocabulary};

/// A cloud in which nodes can be launched.
///
/// The caller may be killed at any moment and may repeat any call, so every method is idempotent.
#[async_trait]
pub trait CloudProvider: Send + Sync {
    /// The kind of node class that it serves. Pools and claims of any other kind are left alone.
    fn class_kind(&self) -> ClassKind;

    /// Its label keys and zone names.
    fn vocabulary(&self) -> &Vocabulary;

    /// The unit of time that is paid in full once it has begun, if there is one.
    fn billing_period(&self) -> Option<Duration>;

    /// The most nodes that the cluster can have, those of others included.
    fn node_limit(&self) -> Option<u32>;

    /// The state of the class `name`, or `None` if there is no such class.
    fn node_class(&self, name: &str) -> Option<NodeClassState>;

    /// Yields whenever the answer of [`node_class`](Self::node_class) may have changed.
    fn class_changes(&self) -> BoxStream<'static, ()>;

    /// Everything that the class `name` can launch, sold out or not, in a stable order.
    async fn offerings(&self, name: &str) -> Result<Vec<Arc<Offering>>, ProviderError>;

    /// Shows it a Node that the cloud controller manager has finished with, from which it may
    /// learn how new Nodes will be labelled.
    fn observe_node(&self, provider_id: &str, created: Timestamp, labels: &Labels);

    /// Corrects the labels predicted at launch by what the cloud put on the real Node.
    fn correct_labels(&self, predicted: &mut Labels, node: &Labels);

    /// Gets `claim` its one machine, the cheapest that it allows, and returns once that has
    /// started. A machine from an earlier attempt is adopted.
    async fn launch(&self, claim: &NodeClaim) -> Result<Instance, LaunchError>;

    /// Whether the machine of `claim` still exists. A "no" is certain; a "yes" may be stale.
    async fn exists(&self, claim: &NodeClaim) -> Result<bool, ProviderError>;

    /// Deletes the machine of `claim`, also one whose launch was never recorded, and never one
    /// that is not ours. Call it until it answers [`Deletion::Gone`].
    async fn delete(&self, claim: &NodeClaim) -> Result<Deletion, ProviderError>;
}

/// The API group and kind of a provider's node classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassKind {
    /// Such as `karpenter.hetzner.cloud`.
    pub group: &'static str,
    /// Such as `HCloudNodeClass`.
    pub kind: &'static str,
}

impl ClassKind {
    /// Whether `reference` names a class of this kind.
    pub fn is_named_by(self, reference: &NodeClassRef) -> bool {
        reference.group == self.group && reference.kind == self.kind
    }

    /// The label under which claims and Nodes carry the name of their class.
    pub fn label_key(self) -> String {
        format!("{}/{}", self.group, self.kind.to_lowercase())
    }
}

/// What the controllers need to know of a node class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeClassState {
    /// Its `metadata.generation`.
    pub generation: i64,
    /// Whether it can launch machines.
    pub readiness: ClassReadiness,
}

/// Whether a node class can launch machines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClassReadiness {
    /// It can.
    Ready,
    /// Its present spec has not been checked yet.
    Unknown,
    /// It is being deleted.
    Terminating,
    /// It cannot until it is fixed.
    NotReady {
        /// The reason of its `Ready` condition.
        reason: String,
        /// What is wrong.
        message: String,
    },
}

/// A machine that was launched for a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// What its Node will have in `spec.providerID`.
    pub provider_id: String,
    /// The image that it runs, if that is known.
    pub image_id: Option<String>,
    /// The labels to put on the claim and its Node.
    pub labels: Labels,
    /// What the machine has.
    pub capacity: Resources,
    /// What pods may use of that.
    pub allocatable: Resources,
}

/// How far the deletion of a machine has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    /// The machine may still exist.
    InProgress,
    /// The machine is confirmed not to exist.
    Gone,
}
