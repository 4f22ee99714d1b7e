use cloud_provider::Quota;
use karpenter_types::CapacityBuffer;
use planner::{BufferSource, Snapshot, provision};
use serde_json::json;

use crate::fixtures::{cluster, planned, pods, yaml};

#[test]
fn a_buffer_is_the_larger_of_its_two_sizes_within_its_limits() {
    let web = "scalableRef: {apiGroup: apps, kind: Deployment, name: web}";
    let template = yaml("spec: {containers: [{name: main, resources: {requests: {cpu: 500m}}}]}");
    for (spec, expected) in [
        (format!("{web}, replicas: 2, percentage: 21"), "3"),
        (format!("{web}, replicas: 4, percentage: 21"), "4"),
        (format!("{web}, replicas: 9, limits: {{cpu: 1900m, memory: 1}}"), "3"),
        (format!("{web}, limits: {{cpu: 3}}"), "6"),
        (format!("{web}, percentage: 0"), "0"),
        ("podTemplateRef: {name: web}, replicas: 1, percentage: 900".to_owned(), "1"),
        (format!("{web}, limits: {{memory: 1Gi}}"), "spec: give replicas"),
        (format!("{web}, percentage: 2147483647"), "spec: it asks for 214748365 pods"),
        (format!("{web}, replicas: 1, provisioningStrategy: other"), "spec.provisioningStrategy"),
        (web.replace("Deployment", "Secret"), "spec.scalableRef: name a Deployment"),
        (web.replace("web", "../secrets/a"), "spec.scalableRef.name"),
        ("replicas: 1".to_owned(), "spec: give podTemplateRef"),
    ] {
        let buffer: CapacityBuffer =
            serde_json::from_value(json!({"metadata": {}, "spec": yaml(&spec)})).unwrap();
        let template = serde_json::from_value(template.clone()).unwrap();
        match BufferSource::of(&buffer.spec).and_then(|it| it.pods(&buffer, &template, Some(10))) {
            Ok(pods) => assert_eq!(pods.count.to_string(), expected, "{spec}"),
            Err(error) => assert!(error.to_string().starts_with(expected), "{spec}: {error}"),
        }
    }
}

#[test]
fn a_buffer_is_packed_with_the_pending_pods_and_never_takes_their_place() {
    let mut snapshot =
        Snapshot { buffers: vec![pods("spare", 1, "1", "")], ..cluster([pods("web", 1, "1", "")]) };
    assert_eq!(planned(&snapshot), ["default small in a: 1 web"]);
    assert_eq!(provision(&snapshot).launches[0].spare.len(), 1);

    // More of the buffer's pods than of the real ones would fit under the limit.
    (snapshot.buffers, snapshot.pending) =
        (vec![pods("spare", 16, "1", "")], vec![pods("web", 1, "16", "")]);
    snapshot.quotas.push(Quota::on_cluster(1));
    assert_eq!(planned(&snapshot), ["default large in a: 1 web"]);
    assert_eq!(provision(&snapshot).unbuffered[0].pods.count, 16);
}
