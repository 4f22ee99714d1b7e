//! The groups, labels and annotations that are read and written.

pub(crate) const GROUP: &str = "cluster.x-k8s.io";
pub(crate) const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const PAUSED: &str = "cluster.x-k8s.io/paused";
/// On a MachineDeployment that may serve as a blueprint.
pub(crate) const MEMBER: &str = "node.cluster.x-k8s.io/karpenter-member";
/// The start of the annotations that describe a node before there is one.
pub(crate) const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";
pub(crate) const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub(crate) const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
pub(crate) const HOURLY_PRICE: &str = "karpenter.hetzner.cloud/hourly-price";

/// On a Machine and its parts: the claim that they are for.
pub(crate) const CLAIM: &str = "karpenter.sh/nodeclaim";
/// Likewise: the UID of the workload cluster's `kube-system`.
pub(crate) const CLUSTER_UID: &str = "karpenter.hetzner.cloud/cluster-uid";
/// On a Machine: its `Order`, in JSON.
pub(crate) const ORDER: &str = "karpenter.hetzner.cloud/order";
/// On a claim: its `Origin`, in JSON.
pub(crate) const ORIGIN: &str = "karpenter.hetzner.cloud/origin";
/// On a claim: a hash of what its class could launch.
pub(crate) const BLUEPRINTS_HASH: &str = "karpenter.hetzner.cloud/blueprints-hash";
/// On a claim of Cluster API's own Karpenter provider: its Machine, as `namespace/name`.
pub(crate) const UPSTREAM_MACHINE: &str = "cluster.x-k8s.io/machine";

/// The label of a claim or Node that names its blueprint.
pub const MACHINE_DEPLOYMENT: &str = "karpenter.hetzner.cloud/machine-deployment";
/// The label of a claim or Node that names the failure domain of its Machine.
pub const FAILURE_DOMAIN: &str = "karpenter.hetzner.cloud/failure-domain";
/// The annotation in which the operator notes on each class which Cluster it serves, as `namespace/name`.
pub const CLUSTER_NOTE: &str = "karpenter.hetzner.cloud/cluster";
