use crate::fixtures::try_pool;

#[test]
fn what_the_schema_cannot_refuse_is_refused_with_its_field() {
    for (template, expected) in [
        ("labels: {'a b': c}", "spec.template.metadata.labels: \"a b\" is not a valid key"),
        (
            "labels: {karpenter.sh/x: c}",
            "spec.template.metadata.labels: karpenter.sh/x is reserved",
        ),
        (
            "requirements: [{key: a, operator: In, values: [b/c]}]",
            "spec.template.spec.requirements[0]: \"b/c\"",
        ),
        (
            "requirements: [{key: a, operator: Gt, values: [x]}]",
            "spec.template.spec.requirements[0]: the operator Gt",
        ),
        (
            "labels: {a: b}, requirements: [{key: a, operator: In, values: [c]}]",
            "spec.template.spec.requirements: no value of a",
        ),
        (
            "labels: {karpenter.sh/capacity-type: cheap}",
            "spec.template.spec.requirements: karpenter.sh/capacity-type In [cheap]",
        ),
        (
            "taints: [{key: a, effect: NoSchedule}], startupTaints: [{key: a, value: b, effect: NoSchedule}]",
            "spec.template.spec.startupTaints[0]: a=b:NoSchedule repeats",
        ),
    ] {
        let error = try_pool("default", "", template).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    assert_eq!(try_pool(&"a".repeat(64), "", "").unwrap_err().field, "metadata.name");
}

#[test]
fn two_spellings_of_one_zone_do_not_contradict_each_other() {
    let template = "labels: {topology.kubernetes.io/zone: a}, \
        requirements: [{key: failure-domain.beta.kubernetes.io/zone, operator: In, values: [a-dc]}]";
    let pool = try_pool("default", "", template).unwrap();
    assert_eq!(
        pool.requirements.get("topology.kubernetes.io/zone").unwrap().to_string(),
        "In [a, a-dc]"
    );
}
