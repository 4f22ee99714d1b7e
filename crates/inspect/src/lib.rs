//! Plans from manifests, without a cluster.
