use std::sync::Arc;

use planner::{PodGroup, Snapshot, provision};

use crate::fixtures::{cluster, node, planned, pod, pods, pool, requiring, shape};

const BOTH_ARCHITECTURES: &str =
    "requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}]";

fn with_pool(spec: &str, template: &str, snapshot: Snapshot) -> Snapshot {
    Snapshot { pools: vec![pool("default", spec, template)], ..snapshot }
}

fn sold_out(mut snapshot: Snapshot, instance_type: &str) -> Snapshot {
    for offering in snapshot.pools.iter_mut().flat_map(|pool| &mut pool.offerings) {
        if offering.instance_type == instance_type {
            Arc::make_mut(offering).stock = cloud_provider::Stock::SoldOut;
        }
    }
    snapshot
}

#[test]
fn daemon_sets_take_room_where_they_run_and_so_favour_larger_nodes() {
    let mut snapshot = cluster([pods("web", 3, "1", "")]);
    assert_eq!(planned(&snapshot), ["default small in a: 1 web", "default small in a: 2 web"]);
    snapshot.daemon_sets = vec![pod("agent", shape("500m", "1Mi", ""))];
    assert_eq!(planned(&snapshot), ["default medium in a: 3 web"]);
    assert_eq!(
        provision(&snapshot).launches[0].requests.to_string(),
        "cpu=3500m, memory=3073Mi, pods=4"
    );
    snapshot.daemon_sets = vec![pod(
        "agent",
        shape("500m", "1Mi", "nodeSelector: {topology.kubernetes.io/zone: a-dc}"),
    )];
    assert_eq!(provision(&snapshot).hourly_cost().nanos(), 20);
}

#[test]
fn a_pod_with_no_memory_request_counts_as_200_mebibytes() {
    let tiny = PodGroup { pod: pod("other", shape("1m", "0", "")), ..pods("tiny", 21, "1m", "") };
    assert_eq!(provision(&cluster([tiny])).launches.len(), 2);
}

#[test]
fn the_other_architecture_is_used_only_when_the_pool_or_the_pod_names_it() {
    let unpinned = || cluster([pods("web", 4, "1", "")]);
    assert_eq!(planned(&unpinned()), ["default small in a: 2 web"; 2]);
    assert_eq!(
        planned(&with_pool("", BOTH_ARCHITECTURES, unpinned())),
        ["default arm in a: 4 web"]
    );
    for selector in ["kubernetes.io/arch: arm64", "node.kubernetes.io/instance-type: arm"] {
        let pinned = pods("web", 1, "1", &format!("nodeSelector: {{{selector}}}"));
        assert_eq!(planned(&cluster([pinned])), ["default arm in a: 1 web"]);
    }

    let none_left = ["small", "medium", "large"].into_iter().fold(unpinned(), sold_out);
    assert_eq!(
        planned(&none_left),
        ["pending 4 web: NodePool default: every instance type that fits the pod is sold out"]
    );
    let has_arm =
        Snapshot { nodes: vec![node("old", "arm")], ..cluster([pods("web", 5, "1", "")]) };
    assert_eq!(planned(&has_arm), ["default arm in a: 1 web", "on old: 4 web"]);
}

#[test]
fn weight_outranks_price_until_a_limit_is_reached() {
    let only_medium = "labels: {node.kubernetes.io/instance-type: medium}";
    let pools =
        vec![pool("default", "", ""), pool("heavy", "weight: 10, limits: {cpu: 7}", only_medium)];
    let snapshot = Snapshot { pools, ..cluster([pods("web", 6, "1", "")]) };
    assert_eq!(planned(&snapshot), ["default small in a: 2 web", "heavy medium in a: 4 web"]);
}

#[test]
fn spare_room_in_a_heavier_pool_is_used_before_a_lighter_one_buys() {
    let pools = vec![pool("default", "", ""), pool("heavy", "weight: 10", "labels: {tier: gold}")];
    let wish = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [\
        {weight: 1, preference: {matchExpressions: [{key: nowhere, operator: Exists}]}}]}}";
    let snapshot =
        Snapshot { pools, ..cluster([pods("big", 1, "3", ""), pods("picky", 1, "1", wish)]) };
    assert_eq!(planned(&snapshot), ["heavy medium in a: 1 big, 1 picky"]);
}

#[test]
fn a_limit_on_nodes_buys_larger_ones_and_is_never_overshot() {
    let limited =
        |count| with_pool("limits: {nodes: 1}", "", cluster([pods("web", count, "1", "")]));
    assert_eq!(planned(&limited(10)), ["default large in a: 10 web"]);
    let over = "pending 4 web: NodePool default: a node for the pod would exceed spec.limits.nodes";
    assert_eq!(planned(&limited(20)), ["default large in a: 16 web", over]);

    let capped = Snapshot {
        quotas: vec![cloud_provider::Quota::on_cluster(1)],
        nodes: vec![node("old", "small")],
        ..cluster([pods("web", 3, "1", "")])
    };
    let over = "pending 1 web: NodePool default: the cluster is at its limit of 1 servers";
    assert_eq!(planned(&capped), ["on old: 2 web", over]);
}

#[test]
fn a_pool_accepts_either_spelling_of_a_zone_and_a_pod_only_the_real_one() {
    let in_b = with_pool(
        "",
        "labels: {topology.kubernetes.io/zone: b}",
        cluster([pods("web", 1, "1", "")]),
    );
    assert_eq!(planned(&in_b), ["default small in b: 1 web"]);
    assert_eq!(
        planned(&cluster([pods("web", 1, "1", "nodeSelector: {topology.kubernetes.io/zone: b}")])),
        [
            "pending 1 web: NodePool default: the pod needs topology.kubernetes.io/zone In [b], and new nodes would have [a-dc, b-dc]"
        ]
    );
}

#[test]
fn alternatives_are_the_places_that_suit_every_pod_on_the_node() {
    let alternatives = |fields| {
        let plan = provision(&cluster([pods("web", 1, "1", ""), pods("db", 1, "1", fields)]));
        plan.launches[0].alternatives.iter().map(|each| each.location.clone()).collect::<Vec<_>>()
    };
    assert_eq!(alternatives(""), ["b"]);
    assert_eq!(alternatives("nodeSelector: {topology.kubernetes.io/zone: a-dc}"), [""; 0]);
}

#[test]
fn pods_that_need_different_values_of_a_custom_label_get_different_nodes() {
    let team = |name| pods(name, 1, "500m", &format!("nodeSelector: {{team: {name}}}"));
    let open = "requirements: [{key: team, operator: Exists}]";
    let snapshot =
        with_pool("", open, cluster([team("red"), team("blue"), pods("any", 1, "500m", "")]));
    let mut teams: Vec<_> =
        provision(&snapshot).launches.iter().map(|launch| launch.labels["team"].clone()).collect();
    teams.sort();
    assert_eq!(teams, ["blue", "red"]);
}

#[test]
fn required_terms_are_tried_in_order_and_wishes_are_dropped_last() {
    let is =
        |name| format!("{{key: node.kubernetes.io/instance-type, operator: In, values: [{name}]}}");
    let either = || cluster([pods("web", 1, "1", &requiring(&[&is("medium"), &is("small")]))]);
    assert_eq!(planned(&either()), ["default medium in a: 1 web"]);
    assert_eq!(planned(&sold_out(either(), "medium")), ["default small in a: 1 web"]);

    let wish = |weight, name| {
        format!("{{weight: {weight}, preference: {{matchExpressions: [{}]}}}}", is(name))
    };
    let wishes = [wish(1, "medium"), wish(9, "large")].join(", ");
    let fields = format!(
        "affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{wishes}]}}}}"
    );
    let mut snapshot = cluster([pods("web", 1, "1", &fields)]);
    for expected in ["large", "medium", "small"] {
        assert_eq!(planned(&snapshot), [format!("default {expected} in a: 1 web")]);
        snapshot = sold_out(snapshot, expected);
    }
}

#[test]
fn a_soft_taint_is_a_last_resort_and_a_startup_taint_no_obstacle() {
    let soft = pool("soft", "weight: 10", "taints: [{key: a, effect: PreferNoSchedule}]");
    let plain = pool("plain", "", "startupTaints: [{key: a, effect: NoSchedule}]");
    let on = |pools| planned(&Snapshot { pools, ..cluster([pods("web", 1, "1", "")]) });
    assert_eq!(on(vec![soft.clone(), plain]), ["plain small in a: 1 web"]);
    assert_eq!(on(vec![soft]), ["soft small in a: 1 web"]);
}

#[test]
fn each_refusal_says_what_to_change() {
    let min_values =
        "requirements: [{key: node.kubernetes.io/instance-type, operator: Exists, minValues: 2}]";
    for (template, cpu, fields, expected) in [
        (
            "",
            "17",
            "",
            "the pod needs 17 of cpu, and the most that an allowed instance type has free is 16",
        ),
        (
            "taints: [{key: a, effect: NoSchedule}]",
            "1",
            "",
            "the pod does not tolerate the taint a:NoSchedule",
        ),
        (
            "labels: {team: a}",
            "1",
            "nodeSelector: {team: b}",
            "team In [b] conflicts with team In [a]",
        ),
        (
            "labels: {x.io/teams: a}",
            "1",
            "nodeSelector: {x.io/team: a}",
            "the label x.io/team is not defined (did you mean x.io/teams?)",
        ),
        (
            "labels: {kubernetes.io/arch: s390x}",
            "1",
            "",
            "no instance type of its node class meets its requirements",
        ),
        (
            min_values,
            "8",
            "",
            "minValues asks for 2 values of node.kubernetes.io/instance-type, and only 1 are possible",
        ),
        (
            "",
            "1",
            "nodeSelector: {kubernetes.io/hostname: old}",
            "the pod needs kubernetes.io/hostname In [old], and new nodes would have [(a new name)]",
        ),
        (
            "",
            "1",
            "overhead: {x.io/gpu: 1}",
            "the pod needs 1 of x.io/gpu, and the most that an allowed instance type has free is 0",
        ),
    ] {
        let snapshot = with_pool("", template, cluster([pods("web", 1, cpu, fields)]));
        assert_eq!(planned(&snapshot), [format!("pending 1 web: NodePool default: {expected}")]);
    }
}

#[test]
fn min_values_keeps_a_choice_of_types_for_each_node_or_is_relaxed_on_request() {
    let two_types =
        "requirements: [{key: node.kubernetes.io/instance-type, operator: Exists, minValues: 2}]";
    let mut snapshot = with_pool("", two_types, cluster([pods("web", 5, "3", "")]));
    assert_eq!(planned(&snapshot), ["default medium in a: 1 web"; 5]);
    let launch = provision(&snapshot).launches.remove(0);
    assert!(
        launch.alternatives.iter().any(|other| other.instance_type == "large")
            && !launch.relaxes_min_values
    );

    snapshot.pending = vec![pods("big", 1, "8", "")];
    snapshot.policy.min_values = planner::MinValuesPolicy::BestEffort;
    assert!(provision(&snapshot).launches[0].relaxes_min_values);
}

#[test]
fn a_heavy_pools_limit_is_not_squeezed_at_any_price_when_a_lighter_pool_can_help() {
    let mut heavy = pool("heavy", "weight: 10, limits: {cpu: 4}", "");
    for offering in heavy.offerings.iter_mut().filter(|each| each.instance_type == "medium") {
        let dear = Arc::make_mut(offering);
        dear.allocatable.set("memory", "64Gi".parse().unwrap());
        dear.price = cloud_provider::HourlyPrice::from_nanos(1000);
    }
    let snapshot = Snapshot {
        pools: vec![pool("default", "", ""), heavy],
        ..cluster([pods("web", 16, "100m", "")])
    };
    assert_eq!(
        planned(&snapshot),
        [["default small in a: 4 web"; 2], ["heavy small in a: 4 web"; 2]].concat()
    );
}
