use planner::PodShape;
use scheduling_requirements::Labels;
use serde_json::from_value;

use crate::fixtures::{cluster, planned, pods, shape, yaml};

fn container(cpu: &str, more: &str) -> String {
    format!("{{name: c, resources: {{requests: {{cpu: {cpu}}}}}, {more}}}")
}

#[test]
fn requests_are_those_that_kube_scheduler_counts() {
    let [one, two, five] = ["1", "2", "5"].map(|cpu| container(cpu, ""));
    let sidecar = container("500m", "restartPolicy: Always");
    for (fields, expected) in [
        (format!("containers: [{one}, {two}]"), "cpu=3"),
        (format!("containers: [{one}], initContainers: [{five}, {two}]"), "cpu=5"),
        (format!("containers: [{two}], initContainers: [{sidecar}, {one}]"), "cpu=2500m"),
        (format!("containers: [{one}], initContainers: [{sidecar}, {five}]"), "cpu=5500m"),
        (format!("containers: [{one}], initContainers: [{five}, {sidecar}]"), "cpu=5"),
        (format!("containers: [{one}], overhead: {{cpu: 250m}}"), "cpu=1250m"),
        (format!("containers: [{one}], resources: {{requests: {{cpu: 4}}}}"), "cpu=4"),
        (
            format!("containers: [{one}], resources: {{limits: {{cpu: 4, memory: 1Gi}}}}"),
            "cpu=1, memory=1Gi",
        ),
        (
            "containers: [{resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 0.5}}}]"
                .into(),
            "cpu=500m, memory=1Gi",
        ),
    ] {
        assert_eq!(
            shape("", "", &fields).requests.to_string(),
            format!("{expected}, pods=1"),
            "{fields}"
        );
    }
}

#[test]
fn a_pod_being_resized_holds_the_larger_amount_unless_that_is_infeasible() {
    let held = |wanted: &str, conditions: &str| {
        let spec = from_value(yaml(&format!("containers: [{}]", container(wanted, "")))).unwrap();
        let status =
            format!("conditions: [{conditions}], containerStatuses: [{}]", container("2", ""));
        let shape = PodShape::new(
            "default",
            &Labels::new(),
            &spec,
            Some(&from_value(yaml(&status)).unwrap()),
        );
        shape.unwrap().requests.get("cpu").units()
    };
    assert_eq!(
        [held("1", ""), held("3", ""), held("3", "{type: PodResizePending, reason: Infeasible}")],
        [2, 3, 2]
    );
}

#[test]
fn a_pod_that_cannot_be_planned_stays_pending_and_no_other() {
    let claiming = pods("gpu", 1, "1", "resourceClaims: [{name: gpu}]");
    assert_eq!(
        planned(&cluster([claiming, pods("web", 1, "1", "")])),
        ["default small in a: 1 web", "pending 1 gpu: resource claims are not supported"]
    );
}

#[test]
fn a_bad_field_is_named() {
    let spec =
        from_value(yaml(&format!("containers: [{{}}, {}]", container("2 cores", "")))).unwrap();
    let error = PodShape::new("default", &Labels::new(), &spec, None).unwrap_err();
    assert_eq!(error.field, "containers[1].resources.requests");
}
