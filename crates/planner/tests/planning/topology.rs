use std::sync::Arc;

use planner::{Node, PodGroup, PreferencePolicy, Role, Snapshot, provision};

use crate::fixtures::{cluster, node, planned, pod, pods, pool, shape, with_pod};

const ZONE: &str = "topology.kubernetes.io/zone";
const HOST: &str = "kubernetes.io/hostname";
const IN_B: &str = "nodeSelector: {topology.kubernetes.io/zone: b-dc}";

fn term(key: &str, app: &str, more: &str) -> String {
    format!("{{topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}, {more}}}")
}

fn spread(key: &str, app: &str, more: &str) -> String {
    let mut fields = more.to_owned();
    for (name, default) in [("maxSkew", "1"), ("whenUnsatisfiable", "DoNotSchedule")] {
        if !more.contains(name) {
            fields = format!("{name}: {default}, {fields}");
        }
    }
    format!("topologySpreadConstraints: [{}]", term(key, app, &fields))
}

fn must(kind: &str, term: &str) -> String {
    format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
}

fn apart(key: &str, app: &str) -> String {
    must("podAntiAffinity", &term(key, app, ""))
}

fn near(key: &str, app: &str) -> String {
    must("podAffinity", &term(key, app, ""))
}

fn in_b(mut node: Node) -> Node {
    Arc::make_mut(&mut node.labels).insert(ZONE.into(), "b-dc".into());
    node
}

/// A node with no room, which runs a pod of the app `old`.
fn full(name: &str) -> Node {
    with_pod(node(name, "small"), Role::Workload, "2", "")
}

fn beside<const N: usize>(nodes: Vec<Node>, pending: [PodGroup; N]) -> Vec<String> {
    planned(&Snapshot { nodes, ..cluster(pending) })
}

#[test]
fn a_spread_reaches_zones_that_no_pool_lists_and_puts_the_odd_pod_in_the_cheapest() {
    let mut snapshot = cluster([pods("web", 3, "500m", &spread(ZONE, "web", ""))]);
    assert_eq!(planned(&snapshot), ["default small in a: 2 web", "default small in b: 1 web"]);
    for offering in snapshot.pools[0].offerings.iter_mut().filter(|each| each.location == "a") {
        Arc::make_mut(offering).price = offering.price + offering.price;
    }
    assert_eq!(planned(&snapshot), ["default small in a: 1 web", "default small in b: 2 web"]);
}

#[test]
fn a_zone_that_cannot_be_bought_holds_a_spread_back_only_if_it_has_a_node() {
    let only_a = vec![pool("default", "", "labels: {topology.kubernetes.io/zone: a}")];
    let with = |more, nodes| {
        let pending = cluster([pods("web", 3, "500m", &spread(ZONE, "web", more))]);
        planned(&Snapshot { pools: only_a.clone(), nodes, ..pending })
    };
    let held_back = [
        "default small in a: 1 web".to_owned(),
        format!(
            "pending 2 web: NodePool default: the pod would exceed the maxSkew of its spread over {ZONE} wherever a node can be bought"
        ),
    ];
    assert_eq!(with("", vec![]), ["default small in a: 3 web"]);
    assert_eq!(with("minDomains: 2", vec![]), held_back);
    assert_eq!(with("", vec![in_b(full("other"))]), held_back);
    assert_eq!(with("maxSkew: 3", vec![in_b(full("other"))]), ["default small in a: 3 web"]);
    assert_eq!(
        with("whenUnsatisfiable: ScheduleAnyway", vec![in_b(full("other"))]),
        ["default small in a: 3 web"]
    );

    let tainted = || {
        vec![Node {
            taints: pool("x", "", "taints: [{key: a, effect: NoSchedule}]").taints,
            ..in_b(full("other"))
        }]
    };
    assert_eq!(with("", tainted()), held_back);
    assert_eq!(with("nodeTaintsPolicy: Honor", tainted()), ["default small in a: 3 web"]);
}

#[test]
fn a_spread_counts_running_pods_but_not_terminating_ones() {
    let replica = || [pods("old", 1, "1", &spread(ZONE, "old", ""))];
    assert_eq!(beside(vec![full("first")], replica()), ["default small in b: 1 old"]);
    let mut going = full("first");
    going.residents[0].is_terminating = true;
    assert_eq!(beside(vec![going], replica()), ["default small in a: 1 old"]);
}

#[test]
fn a_hostname_spread_allows_max_skew_pods_to_a_node() {
    let plan = planned(&cluster([pods("web", 5, "100m", &spread(HOST, "web", "maxSkew: 2"))]));
    assert_eq!(
        plan,
        ["default small in a: 1 web", "default small in a: 2 web", "default small in a: 2 web"]
    );
}

#[test]
fn a_limit_does_not_leave_a_spread_lopsided_on_nodes_that_stay_empty() {
    let pending = cluster([pods("web", 40, "1", &spread(ZONE, "web", ""))]);
    let snapshot = Snapshot {
        pools: vec![pool("default", "limits: {cpu: 12}", "")],
        nodes: vec![full("a"), in_b(full("b"))],
        ..pending
    };
    let plan = provision(&snapshot);
    let placed = |place| {
        plan.launches
            .iter()
            .filter(|each| each.offering.location == place)
            .map(|each| each.pods[0].count)
            .sum::<u32>()
    };
    assert_eq!([placed("a"), placed("b")], [4, 4]);
}

#[test]
fn zonally_anti_affine_pods_get_their_nodes_in_one_pass() {
    assert_eq!(
        planned(&cluster([pods("db", 3, "1", &apart(ZONE, "db"))])),
        [
            "default small in a: 1 db".to_owned(),
            "default small in b: 1 db".to_owned(),
            format!(
                "pending 1 db: NodePool default: the pod's anti-affinity rules out every {ZONE} in which a node can be bought"
            ),
        ]
    );
    let pinned = pods("db", 1, "500m", "nodeSelector: {topology.kubernetes.io/zone: a-dc}");
    let plan = planned(&cluster([pods("web", 1, "1", &apart(ZONE, "db")), pinned]));
    assert_eq!(plan, ["default small in a: 1 db", "default small in b: 1 web"]);
}

#[test]
fn anti_affinity_to_others_keeps_the_two_apart_and_each_together() {
    let plan =
        planned(&cluster([pods("web", 2, "100m", &apart(HOST, "db")), pods("db", 2, "100m", "")]));
    assert_eq!(plan, ["default small in a: 2 db", "default small in a: 2 web"]);
}

#[test]
fn a_term_covers_other_namespaces_by_name_or_by_their_labels() {
    let lands_in_a = |more: &str| {
        let mut web = pods("web", 1, "1", &must("podAntiAffinity", &term(ZONE, "old", more)));
        web.pod.namespace = "shop".into();
        let namespaces = [("default".into(), [("team".into(), "red".into())].into())].into();
        planned(&Snapshot { nodes: vec![full("first")], namespaces, ..cluster([web]) })
            == ["default small in a: 1 web"]
    };
    for more in ["namespaces: [other]", "namespaceSelector: {matchLabels: {team: blue}}"] {
        assert!(lands_in_a(more), "{more}");
    }
    for more in [
        "namespaces: [default]",
        "namespaceSelector: {}",
        "namespaceSelector: {matchLabels: {team: red}}",
    ] {
        assert!(!lands_in_a(more), "{more}");
    }
}

#[test]
fn affinity_follows_a_running_or_pending_pod_to_a_zone_that_suits_both() {
    assert_eq!(
        beside(vec![in_b(full("first"))], [pods("web", 1, "1", &near(ZONE, "old"))]),
        ["default small in b: 1 web"]
    );
    let follower = pods("web", 1, "1", &format!("{}, {IN_B}", near(ZONE, "db")));
    assert_eq!(
        planned(&cluster([follower, pods("db", 1, "500m", "")])),
        ["default small in b: 1 db, 1 web"]
    );
    assert_eq!(
        planned(&cluster([pods("web", 1, "1", &near(ZONE, "db"))])),
        [format!(
            "pending 1 web: NodePool default: the pod's affinity needs a matching pod in the same {ZONE}, and a new node would have none"
        )]
    );
}

#[test]
fn pods_that_must_share_a_node_are_bought_one_together() {
    assert_eq!(
        planned(&cluster([pods("web", 7, "1", &near(HOST, "web"))])),
        ["default large in a: 7 web"]
    );
    let term = |app| {
        format!("{{requiredDuringSchedulingIgnoredDuringExecution: [{}]}}", term(HOST, app, ""))
    };
    let web = pods(
        "web",
        3,
        "2",
        &format!("affinity: {{podAffinity: {}, podAntiAffinity: {}}}", term("cache"), term("web")),
    );
    let plan = planned(&cluster([web, pods("cache", 3, "1", &apart(HOST, "cache"))]));
    assert_eq!(plan, ["default medium in a: 1 cache, 1 web"; 3]);
}

#[test]
fn pairs_of_different_workloads_share_nodes() {
    let pair = |web, cache| {
        [pods(web, 2, "500m", &near(HOST, cache)), pods(cache, 2, "500m", &apart(HOST, cache))]
    };
    let ([a, b], [c, d]) = (pair("web", "cache"), pair("api", "store"));
    assert_eq!(provision(&cluster([a, b, c, d])).launches.len(), 2);
}

#[test]
fn daemon_sets_count_on_nodes_that_do_not_exist_yet() {
    let with_agent = |agent: &str, web: &str| {
        planned(&Snapshot {
            daemon_sets: vec![pod("agent", shape("1m", "1Mi", agent))],
            ..cluster([pods("web", 1, "1", web)])
        })
    };
    assert_eq!(with_agent(IN_B, &near(HOST, "agent")), ["default small in b: 1 web"]);
    let repelled = format!(
        "pending 1 web: NodePool default: the anti-affinity of other pods rules out every {HOST} in which a node can be bought"
    );
    assert_eq!(with_agent(&apart(HOST, "web"), ""), [repelled]);
    let port = "containers: [{ports: [{hostPort: 80}]}]";
    assert_eq!(
        with_agent(port, port),
        ["pending 1 web: NodePool default: a DaemonSet already uses the host port 80/TCP"]
    );
}

#[test]
fn host_ports_clash_on_number_protocol_and_address() {
    let listening = |port: &str| format!("containers: [{{ports: [{{{port}}}]}}]");
    let sidecar = "initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]".to_owned();
    for (other, nodes) in [
        (listening("hostPort: 80"), 2),
        (listening("hostPort: 80, hostIP: 10.0.0.1"), 2),
        (format!("hostNetwork: true, {}", listening("containerPort: 80")), 2),
        (sidecar, 2),
        (listening("hostPort: 80, hostIP: 10.0.0.2"), 1),
        (listening("hostPort: 80, protocol: UDP"), 1),
        (listening("containerPort: 80"), 1),
    ] {
        let pending = [
            pods("a", 1, "", &listening("hostPort: 80, hostIP: 10.0.0.1")),
            pods("b", 1, "100m", &other),
        ];
        assert_eq!(provision(&cluster(pending)).launches.len(), nodes, "{other}");
    }
}

#[test]
fn wishes_are_met_while_they_can_be_unless_the_policy_ignores_them() {
    let wish = format!(
        "affinity: {{podAntiAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 1, podAffinityTerm: {}}}]}}}}",
        term(ZONE, "web", "")
    );
    let mut snapshot = cluster([pods("web", 3, "500m", &wish)]);
    let plan = provision(&snapshot);
    assert_eq!((plan.launches.len(), plan.unplaced.len()), (2, 0));
    assert_ne!(plan.launches[0].offering.location, plan.launches[1].offering.location);
    snapshot.policy.preferences = PreferencePolicy::Ignore;
    assert_eq!(planned(&snapshot), ["default small in a: 3 web"]);
}

#[test]
fn a_wish_for_a_neighbour_goes_before_a_wish_for_a_node() {
    let node_wish = format!(
        "{{weight: 1, preference: {{matchExpressions: [{{key: {ZONE}, operator: In, values: [b-dc]}}]}}}}"
    );
    let pod_wish = format!("{{weight: 100, podAffinityTerm: {}}}", term(ZONE, "old", ""));
    let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
    let fields = format!(
        "affinity: {{nodeAffinity: {{{preferred}: [{node_wish}]}}, podAffinity: {{{preferred}: [{pod_wish}]}}}}"
    );
    assert_eq!(
        beside(vec![full("first")], [pods("web", 1, "1", &fields)]),
        ["default small in b: 1 web"]
    );
}

#[test]
fn a_spread_over_a_custom_key_uses_each_value_that_the_pool_lists() {
    let pending = || cluster([pods("web", 2, "100m", &spread("rack", "web", ""))]);
    let pools =
        vec![pool("default", "", "requirements: [{key: rack, operator: In, values: [x, z]}]")];
    let plan = provision(&Snapshot { pools, ..pending() });
    assert_eq!(
        plan.launches.iter().map(|each| each.labels["rack"].as_str()).collect::<Vec<_>>(),
        ["x", "z"]
    );
    assert_eq!(
        planned(&pending()),
        [
            "pending 2 web: NodePool default: new nodes would not have the label rack, which the pod uses as a topologyKey"
        ]
    );
}

#[test]
fn wishes_give_way_before_a_limit_leaves_pods_out() {
    let wish = spread(HOST, "web", "whenUnsatisfiable: ScheduleAnyway");
    let mut snapshot = cluster([pods("web", 6, "100m", &wish)]);
    assert_eq!(provision(&snapshot).launches.len(), 6);
    snapshot.pools = vec![pool("default", "limits: {nodes: 2}", "")];
    assert!(provision(&snapshot).unplaced.is_empty(), "{:?}", planned(&snapshot));
}

#[test]
fn a_zonal_rule_passes_over_a_pool_that_must_keep_a_choice_of_zones() {
    let two_zones = format!("requirements: [{{key: {ZONE}, operator: Exists, minValues: 2}}]");
    let heavy = pool("heavy", "weight: 10", &two_zones);
    let mut snapshot = cluster([pods("web", 2, "1", &spread(ZONE, "web", ""))]);
    snapshot.pools = vec![heavy.clone(), pool("default", "", "")];
    let plan = provision(&snapshot);
    assert!(plan.unplaced.is_empty() && plan.launches.iter().all(|launch| launch.pool == 1));

    snapshot.pools = vec![heavy];
    let reason = provision(&snapshot).unplaced[0].reason.to_string();
    assert!(reason.contains("minValues"), "{reason}");

    let wish = spread(ZONE, "web", "whenUnsatisfiable: ScheduleAnyway");
    snapshot.pending = vec![pods("web", 2, "1", &wish)];
    assert_eq!(provision(&snapshot).unplaced, [] as [planner::Unplaced; 0]);
}
