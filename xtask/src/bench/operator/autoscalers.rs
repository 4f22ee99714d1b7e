//! The operator of CustomPodAutoscalers, in a cluster without nodes.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ListParams, PostParams};
use kube::core::PartialObjectMeta;
use pod_autoscaler::CustomPodAutoscaler;
use testkit::{Operator, Sandbox, eventually};

use super::rig::{PATIENCE, Rig};

const EXAMPLE: &str = include_str!("../../../../examples/pod-autoscaler.yaml");

pub(in crate::bench) async fn run(binary: &Path) -> Result<()> {
    let prepare = async |sandbox: &Sandbox| {
        sandbox.control_plane().install_crds(vec![pod_autoscaler::crd()]).await
    };
    let (mut rig, ()) = Rig::with(Operator::command(binary), prepare).await?;
    Rig::print_header();
    let example: CustomPodAutoscaler = serde_saphyr::from_str(EXAMPLE)?;
    let (autoscalers, pods) = (
        Api::default_namespaced(rig.sandbox.client()),
        Api::<PartialObjectMeta<Pod>>::all(rig.sandbox.client()),
    );
    for numbers in [0..1, 1..500] {
        let create = async {
            for number in numbers.clone() {
                let copy =
                    CustomPodAutoscaler::new(&format!("scaler-{number}"), example.spec.clone());
                autoscalers.create(&PostParams::default(), &copy).await?;
            }
            let has_all = async || {
                ensure!(
                    pods.list(&ListParams::default()).await?.items.len() == numbers.end,
                    "fewer"
                );
                Ok(())
            };
            eventually("each has its Pod", PATIENCE, has_all).await
        };
        rig.measure(&format!("Pods for {} autoscalers", numbers.len()), create).await?;
    }
    rig.operator.terminate().await?;
    rig.start_again().await?;
    rig.measure_for("A restart", Duration::from_secs(30)).await
}
