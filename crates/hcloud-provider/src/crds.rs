//! The CRDs that the operator needs, and whether the cluster's copies are as new.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Resource, ResourceExt};
use operator_runtime::control::{Event, check_crd};

use crate::HcloudProvider;

/// The command that brings them up to date.
pub const CRD_FIX: &str =
    "karpenter-hetzner crds | kubectl apply --server-side --force-conflicts -f -";

/// Every CRD, ready to install.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [required_crds(), karpenter_types::gated_crds()].concat()
}

/// Those that are needed whatever the feature gates: NodePool, NodeClaim and HCloudNodeClass.
pub fn required_crds() -> Vec<CustomResourceDefinition> {
    karpenter_types::crds().into_iter().chain([nodeclass_types::crd()]).collect()
}

/// A standby checks too, so that an upgrade can be put right before it leads.
pub(crate) async fn check_for_ever(provider: &HcloudProvider) {
    loop {
        for crd in required_crds() {
            match check_crd(provider.kube.clone(), &crd).await {
                Ok(None) => {}
                Ok(Some(problem)) => {
                    let message = format!("{problem}. Run: {CRD_FIX}");
                    tracing::error!("{message}");
                    if provider.supervision.leadership.is_leading() {
                        let event = Event::warning("OutdatedCRD", message);
                        let event = event.repeat_after(Duration::from_hours(1));
                        provider.events.publish(crd.object_ref(&()), event);
                    }
                }
                Err(error) => tracing::warn!(crd = crd.name_any(), %error, "cannot check a CRD"),
            }
        }
        tokio::time::sleep(provider.config.class_recheck).await;
    }
}
