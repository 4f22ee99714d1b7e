//! The contract between the controllers and a cloud.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use jiff::Timestamp;
use karpenter_types::{NodeClaim, NodeClassRef};
use scheduling_requirements::Labels;

use crate::{
    Annotations, Bill, Conformance, Deletion, Instance, LaunchError, Machine, Marks, NodeSize,
    Offering, ProviderError, Quota, Tariff, Vocabulary,
};

/// A cloud in which nodes can be launched.
///
/// The caller may be killed at any moment and may repeat any call, so every method is idempotent.
#[async_trait]
pub trait CloudProvider: Send + Sync {
    /// The kind of node class that it serves. Pools and claims of any other kind are left alone.
    fn class_kind(&self) -> ClassKind;

    /// Returns once it has caught up with what an earlier leader did. Until then it may only be
    /// asked about its kind and vocabulary, and shown Nodes.
    async fn until_caught_up(&self) {}

    /// Its label keys and zone names, which may change with its node classes.
    fn vocabulary(&self) -> Arc<Vocabulary>;

    /// Why it can neither launch nor delete at present. All its pools are then paused, so that no
    /// node is drained in vain.
    fn pause(&self) -> Option<ProviderError> {
        None
    }

    /// How it charges, unless it is by the second.
    fn tariff(&self) -> Option<Tariff>;

    /// What the machine of `claim` is charged, if it has been seen.
    fn bill(&self, claim: &NodeClaim) -> Option<Bill>;

    /// The bounds that the cloud is known to put on the nodes.
    fn quotas(&self) -> Vec<Quota>;

    /// The state of the class `name`, or `None` if there is no such class.
    fn node_class(&self, name: &str) -> Option<NodeClassState>;

    /// The annotations that record on a claim what the class `name` is like now.
    fn class_annotations(&self, name: &str) -> Annotations;

    /// Yields whenever some of its answers may have changed.
    fn changes(&self) -> BoxStream<'static, Change>;

    /// Everything that the class `name` can launch, sold out or not, in a stable order.
    async fn offerings(&self, name: &str) -> Result<Vec<Arc<Offering>>, ProviderError>;

    /// Shows it a Node that the cloud controller manager has finished with, from which it may
    /// learn how new Nodes will be labelled.
    fn observe_node(&self, provider_id: &str, created: Timestamp, labels: &Labels);

    /// Shows it the newest Node of each class, type and image. Says whether that has changed the
    /// sizes of its offerings.
    fn observe_sizes(&self, sizes: &[NodeSize<'_>]) -> bool;

    /// Corrects the labels predicted at launch by what the cloud put on the real Node.
    fn correct_labels(&self, predicted: &mut Labels, node: &Labels);

    /// Gets `claim` its one machine, the cheapest that it allows, and returns once that has
    /// started. A machine from an earlier attempt is adopted.
    async fn launch(&self, claim: &NodeClaim) -> Result<Instance, LaunchError>;

    /// Takes back what the machine of `claim` needed only to join, and updates `claim` if it
    /// writes to that. It costs no request unless there is something to do.
    async fn registered(&self, claim: &mut NodeClaim) -> Result<(), ProviderError>;

    /// Whether the machine of `claim` still exists. A "no" is certain; a "yes" may be stale.
    async fn exists(&self, claim: &NodeClaim) -> Result<bool, ProviderError>;

    /// Cuts the power of the machine of `claim` and starts it again. Unlike the other calls, each
    /// repeat does that anew.
    async fn reset(&self, claim: &NodeClaim) -> Result<(), ProviderError> {
        let message = format!("a machine of a {} cannot be reset", claim.spec.node_class_ref.kind);
        Err(ProviderError::new("ResetUnsupported", message))
    }

    /// Deletes the machine of `claim`, also one whose launch was never recorded, and never one
    /// that is not ours. Call it until it answers [`Deletion::Gone`].
    async fn delete(&self, claim: &NodeClaim) -> Result<Deletion, ProviderError>;

    /// Marks the machine of a launched `claim` as this cluster's, and returns what the claim lacks
    /// because another program launched it. It costs no request unless there is something to do.
    async fn take_over(&self, claim: &NodeClaim) -> Marks;

    /// Compares the machine of a launched `claim`, as it was last seen, with its class.
    fn conformance(&self, claim: &NodeClaim) -> Conformance;

    /// The machines as they were last seen. One may be missing, or gone since.
    fn machines(&self) -> Vec<Machine>;

    /// Whether the machines have been listed since start-up.
    fn knows_machines(&self) -> bool {
        true
    }

    /// Starts to delete a machine that has no claim, if a fresh look shows that it is certainly ours.
    async fn delete_orphan(&self, provider_id: &str) -> Result<(), ProviderError>;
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

/// What a provider has news of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The answers about node classes.
    Classes,
    /// An offering that was in doubt has turned out to be in stock.
    Stock,
    /// The machines have been listed.
    Machines,
}
