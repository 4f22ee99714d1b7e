//! Kubernetes label requirements, taints and exact resource quantities.
