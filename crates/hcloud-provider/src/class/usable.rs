//! What a class's status says about launching from it.

use cloud_provider::{ClassReadiness, LaunchError, NodeClassState, ProviderError};
use hcloud_api::{Architecture, ImageId};
use karpenter_types::conditions;
use karpenter_types::names::condition::READY;
use nodeclass_types::{HCloudNodeClass, HCloudNodeClassSpec, ResolvedImage};

use crate::labels;

/// A class whose present spec has passed every check.
pub(crate) struct UsableClass {
    pub spec: HCloudNodeClassSpec,
    pub generation: Option<i64>,
    images: Vec<ResolvedImage>,
}

impl UsableClass {
    pub(crate) fn new(name: &str, class: Option<&HCloudNodeClass>) -> Result<Self, LaunchError> {
        let refuse =
            |why: &str| LaunchError::NodeClassNotReady(format!("HCloudNodeClass {name} {why}"));
        let class = class.ok_or_else(|| refuse("does not exist"))?;
        match (state(class).readiness, &class.spec, &class.status) {
            (ClassReadiness::Ready, Some(spec), Some(status)) => Ok(Self {
                spec: spec.clone(),
                generation: class.metadata.generation,
                images: status.resolved_images.clone(),
            }),
            (ClassReadiness::Terminating, ..) => Err(refuse("is being deleted")),
            (ClassReadiness::NotReady { message, .. }, ..) => {
                Err(refuse(&format!("is not ready: {message}")))
            }
            _ => {
                let message = format!("HCloudNodeClass {name} has not been checked yet");
                Err(ProviderError::new("NodeClassReadinessUnknown", message).into())
            }
        }
    }

    /// The image for nodes with this `kubernetes.io/arch`.
    pub(crate) fn image(&self, arch: &str) -> Option<ImageId> {
        let suits = |image: &&ResolvedImage| {
            labels::arch(&Architecture::from(image.architecture.clone())) == Some(arch)
        };
        self.images.iter().find(suits).map(|image| ImageId(super::id(image.image_id)))
    }
}

pub(crate) fn state(class: &HCloudNodeClass) -> NodeClassState {
    let generation = class.metadata.generation;
    let list = class.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let readiness = match conditions::find(list, READY)
        .filter(|ready| ready.observed_generation == generation)
    {
        _ if class.metadata.deletion_timestamp.is_some() => ClassReadiness::Terminating,
        None => ClassReadiness::Unknown,
        Some(ready) if ready.status == "True" => ClassReadiness::Ready,
        Some(ready) => {
            let cause = list.iter().find(|each| each.type_ != READY && each.status == ready.status);
            let reason =
                if ready.status == "False" { &ready.reason } else { "NodeClassReadinessUnknown" };
            ClassReadiness::NotReady {
                reason: reason.to_owned(),
                message: cause.unwrap_or(ready).message.clone(),
            }
        }
    };
    NodeClassState { generation: generation.unwrap_or_default(), readiness }
}
