//! The HCloudNodeClass resource of karpenter.hetzner.cloud/v1.
