//! Logging, probes, metrics and shutdown for a Kubernetes operator.
