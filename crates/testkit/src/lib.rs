//! A real Kubernetes control plane with simulated kubelets and Hetzner, for tests.
