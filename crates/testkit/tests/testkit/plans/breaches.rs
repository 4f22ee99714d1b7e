//! A planted breach of each rule, beside a plan that only just keeps it.

use serde_json::json;
use testkit::checker::{Order, Proposal, Rule, Violation, check};

use super::case::Case;
use super::machines::{DRIVER, Machine, csi_node};
use super::{HOSTNAME, POOL, REQUIRED, ZONE};

/// Small nodes, with 1.9 CPUs free. The letter is the zone.
const HOSTS: &str = "hosts: [{name: a1, machine: [small, a]}, {name: a2, machine: [small, a]},
    {name: b1, machine: [small, b], labels: {rack: '1'}}]";

/// Judges the `plan`, of entries such as `web-0>a1`, for the fields of a [`Case`].
///
/// A node such as `new-b` is a small one of the pool `p`, and a pod with no node is reported.
fn judge(fields: &str, plan: &str) -> Result<Order, Vec<Violation>> {
    let hosts = if fields.contains("hosts:") { "" } else { &format!(", {HOSTS}") };
    let pools = if fields.contains("pools:") { "" } else { ", pools: [{name: p}]" };
    let case: Case = serde_saphyr::from_str(&format!("{{{fields}{hosts}{pools}}}")).unwrap();
    let (mut cluster, mut proposal) = (case.cluster(), Proposal::default());
    for entry in plan.split(' ') {
        let Some((pod, node)) = entry.split_once('>') else {
            proposal.unplaced.push(format!("default/{entry}"));
            continue;
        };
        let is_new = proposal.placed.iter().all(|it| it.1 != node);
        if let Some(zone) = node.strip_prefix("new-").filter(|_| is_new) {
            let labels = [(POOL.into(), "p".into())].into();
            proposal.new_nodes.push(Machine("small".into(), zone.into()).node(
                node,
                labels,
                &json!({}),
            ));
            cluster.csi_nodes.push(csi_node(node));
        }
        proposal.placed.push((format!("default/{pod}"), node.into()));
    }
    check(&cluster, &proposal)
}

#[track_caller]
fn holds(fields: &str, plan: &str) {
    assert_eq!(judge(fields, plan).err(), None);
}

#[track_caller]
fn breaks(fields: &str, plan: &str, expected: &Rule) {
    let violations = judge(fields, plan).unwrap_err();
    let is_expected =
        |it: &Violation| matches!(it, Violation::Refused { rule, .. } if rule == expected);
    assert!(!violations.is_empty() && violations.iter().all(is_expected), "{violations:?}");
}

/// A workload with the label `app`, more fields of its own, and fields of its pods' spec.
fn workload(name: &str, fields: &str, spec: &str) -> String {
    format!(
        "{{name: {name}, labels: {{app: {name}, version: '{}'}}, {fields}, spec: {{{spec}}}}}",
        name.len()
    )
}

fn web(pending: u32, spec: &str) -> String {
    beside("", pending, spec)
}

fn beside(other: &str, pending: u32, spec: &str) -> String {
    format!("workloads: [{}, {other}]", workload("web", &format!("pending: {pending}"), spec))
}

fn cpu(amount: &str) -> String {
    format!("resources: {{requests: {{cpu: '{amount}'}}}}")
}

fn spread(key: &str, fields: &str) -> String {
    format!(
        "topologySpreadConstraints: [{{topologyKey: {key}, maxSkew: 1, whenUnsatisfiable: DoNotSchedule,
        labelSelector: {{matchExpressions: [{{key: app, operator: Exists}}]}}, {fields}}}]"
    )
}

fn term(kind: &str, key: &str, app: &str, fields: &str) -> String {
    let term =
        format!("topologyKey: {key}, labelSelector: {{matchLabels: {{app: {app}}}}}, {fields}");
    format!("affinity: {{{kind}: {{{REQUIRED}: [{{{term}}}]}}}}")
}

#[test]
fn requests_are_added_up_as_the_scheduler_does() {
    let (main, sidecar) = (format!("containers: [{{{}}}]", cpu("1")), "restartPolicy: Always");
    for (spec, fits, too_much) in [
        (format!("containers: [{{{}}}, {{{}}}]", cpu("1"), cpu("X")), "0.9", "901m"),
        ("containers: [{resources: {limits: {cpu: 'X'}}}]".into(), "19e-1", "0.002k"),
        (format!("{main}, initContainers: [{{{}}}]", cpu("X")), "1900m", "1900001u"),
        (format!("{main}, initContainers: [{{{sidecar}, {}}}]", cpu("X")), ".9", "1"),
        (format!("initContainers: [{{{sidecar}, {}}}, {{{}}}]", cpu("1"), cpu("X")), ".9", "1"),
        (format!("initContainers: [{{{}}}, {{{sidecar}, {}}}]", cpu("X"), cpu("1")), "1.9", "2"),
        (format!("{main}, overhead: {{cpu: 'X'}}"), "900m", "1"),
        (format!("{main}, {}", cpu("X")), "1.9", "much"),
    ] {
        holds(&web(1, &spec.replace('X', fits)), "web-0>a1");
        breaks(&web(1, &spec.replace('X', too_much)), "web-0>a1", &Rule::Room("cpu".into()));
    }
    let memory = |amount| {
        web(2, &format!("containers: [{{resources: {{requests: {{memory: {amount}}}}}}}]"))
    };
    holds(&memory("1.75Gi"), "web-0>a1 web-1>a1");
    breaks(&memory("1880M"), "web-0>a1 web-1>a1", &Rule::Room("memory".into()));
    let crowd =
        |count| beside(&workload("old", &format!("running: {:?}", vec!["a1"; count]), ""), 1, "");
    holds(&crowd(4), "web-0>a1");
    breaks(&crowd(5), "web-0>a1", &Rule::Room("pods".into()));
}

#[test]
fn daemon_sets_take_room_and_ports_and_are_counted() {
    let with = |daemon: &str, spec: &str| {
        let daemon =
            workload("agent", "pending: 0", &format!("nodeSelector: {{{ZONE}: c}}, {daemon}"));
        format!("daemons: [{daemon}], {}", web(1, spec))
    };
    let needs = |amount| format!("containers: [{{{}}}]", cpu(amount));
    let port = "containers: [{ports: [{containerPort: 80, hostPort: 80}]}]";
    let shy = term("podAntiAffinity", HOSTNAME, "agent", "");
    for (fields, rule) in [
        (with(&needs("1"), &needs("1")), Rule::Room("cpu".into())),
        (with(&needs("2"), ""), Rule::Room("cpu".into())),
        (with(port, port), Rule::HostPort(80)),
        (with("", &shy), Rule::AntiAffinity(HOSTNAME.into())),
    ] {
        holds(&fields, "web-0>new-b");
        breaks(&fields, "web-0>new-c", &rule);
    }
}

#[test]
fn labels_and_taints_keep_pods_off() {
    let requiring = |terms: &str| {
        format!("affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{terms}]}}}}}}")
    };
    for spec in [
        "nodeSelector: {rack: '1'}".to_owned(),
        requiring("{}, {matchExpressions: [{key: rack, operator: Gt, values: ['0']}]}"),
        requiring("{matchFields: [{key: metadata.name, operator: NotIn, values: [a1]}]}"),
    ] {
        holds(&web(1, &spec), "web-0>b1");
        breaks(&web(1, &spec), "web-0>a1", &Rule::NodeAffinity);
    }
    let tainted = |effect: &str, toleration: &str| {
        let host = format!(
            "name: a1, machine: [small, a], taints: [{{key: k, value: v, effect: {effect}}}]"
        );
        format!("hosts: [{{{host}}}], {}", web(1, &format!("tolerations: [{toleration}]")))
    };
    holds(&tainted("PreferNoSchedule", ""), "web-0>a1");
    holds(&tainted("NoExecute", "{key: k, value: v}"), "web-0>a1");
    for toleration in ["", "{key: k, value: w}", "{operator: Exists, effect: NoSchedule}"] {
        breaks(&tainted("NoExecute", toleration), "web-0>a1", &Rule::Taint("k".into()));
    }
}

#[test]
fn host_ports_clash_on_port_protocol_and_address() {
    let port = |fields: &str| format!("ports: [{{containerPort: 80, hostPort: 80, {fields}}}]");
    let old = workload(
        "old",
        "running: [a1]",
        &format!("containers: [{{{}}}]", port("hostIP: 10.0.0.1")),
    );
    for fields in ["protocol: UDP", "hostIP: 10.0.0.2"] {
        holds(&beside(&old, 1, &format!("containers: [{{{}}}]", port(fields))), "web-0>a1");
    }
    for spec in [
        format!("containers: [{{{}}}]", port("")),
        format!("initContainers: [{{restartPolicy: Always, {}}}]", port("")),
        "hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]".into(),
    ] {
        breaks(&beside(&old, 1, &spec), "web-0>a1", &Rule::HostPort(80));
    }
}

#[test]
fn volumes_must_be_in_reach_and_attachable() {
    let with = |disks| format!("name: c, workloads: [{{name: db, pending: 2, disks: [{disks}]}}]");
    for disks in ["{Own: a}", "{Unbound: south}"] {
        holds(&with(disks), "db-0>new-a db-1");
        breaks(&with(disks), "db-0>new-c db-1", &Rule::VolumeReach("c-db-0-0".into()));
    }
    breaks(&with("{Unbound: missing}"), "db-0>a1 db-1", &Rule::UnusableClaim("c-db-0-0".into()));
    holds(&with("{Shared: a}, {Unbound: anywhere}"), "db-0>new-a db-1>new-a");
    let four = with("{Own: a}, {Unbound: anywhere}");
    breaks(&four, "db-0>new-a db-1>new-a", &Rule::AttachLimit(DRIVER.into()));
}

#[test]
fn new_nodes_must_be_what_their_pool_allows() {
    let judged = |pool: &str| {
        let hosts = format!(
            "hosts: [{{name: a1, machine: [small, a], labels: {{{POOL}: p}}, oddity: Starting}},
            {{name: a2, machine: [large, a], labels: {{{POOL}: p}}, oddity: Deleting}}]"
        );
        judge(&format!("pools: [{{{pool}}}], {hosts}, {}", web(1, "")), "web-0>new-c").err()
    };
    let node = || "new-c".to_owned();
    let unlike = |key: &str| Some(vec![Violation::UnlikePool { node: node(), key: key.into() }]);
    let over =
        |it: &str| Some(vec![Violation::OverLimit { pool: "p".into(), resource: it.into() }]);
    assert_eq!(judged("name: p, limits: {cpu: '4', nodes: '2'}"), None);
    assert_eq!(judged("name: p, limits: {cpu: 3900m}"), over("cpu"));
    assert_eq!(judged("name: p, limits: {nodes: '1'}"), over("nodes"));
    assert_eq!(judged("name: p, requirements: [{key: rack, operator: Exists}]"), unlike("rack"));
    assert_eq!(judged("name: p, labels: {team: red}"), unlike("team"));
    assert_eq!(judged("name: p, taints: [{key: k, effect: NoSchedule}]"), unlike("k"));
    assert_eq!(judged("name: q"), Some(vec![Violation::NoSuchPool { node: node() }]));
}

#[test]
fn each_pending_pod_is_listed_once() {
    let judged = |plan| judge(&web(2, ""), plan).unwrap_err();
    let pod = |name: &str| format!("default/{name}");
    assert_eq!(judged("web-0>a1"), [Violation::Miscounted { pod: pod("web-1"), times: 0 }]);
    assert_eq!(
        judged("web-0>a1 web-0 web-1"),
        [Violation::Miscounted { pod: pod("web-0"), times: 2 }]
    );
    assert_eq!(judged("web-0 web-1 web-2>a1"), [Violation::NotPending { pod: pod("web-2") }]);
    assert_eq!(
        judged("web-0>z web-1"),
        [Violation::NoSuchNode { pod: pod("web-0"), node: "z".into() }]
    );
}

#[test]
fn each_field_of_a_spread_counts() {
    let (uneven, both_in_a) = (Rule::Spread(ZONE.into()), "web-0>a1 web-1>a2");
    holds(&web(3, &spread(ZONE, "")), "web-0>a1 web-1>a2 web-2>b1");
    breaks(&web(2, &spread(ZONE, "")), both_in_a, &uneven);
    holds(&web(2, &spread(ZONE, "").replace("maxSkew: 1", "maxSkew: 2")), both_in_a);
    holds(&web(2, &spread(ZONE, "").replace("DoNotSchedule", "ScheduleAnyway")), both_in_a);
    breaks(&web(3, &spread(ZONE, "minDomains: 3")), "web-0>a1 web-1>a2 web-2>b1", &uneven);
    breaks(&web(1, &spread("rack", "")), "web-0>a1", &Rule::Spread("rack".into()));
    let everywhere = "web-0>a1 web-1>a2 web-2>b1 web-3>a1";
    breaks(&web(4, &spread(HOSTNAME, "")), everywhere, &Rule::Spread(HOSTNAME.into()));

    let only_a = |fields| web(2, &format!("nodeSelector: {{{ZONE}: a}}, {}", spread(ZONE, fields)));
    holds(&only_a(""), both_in_a);
    breaks(&only_a("nodeAffinityPolicy: Ignore"), both_in_a, &uneven);
    let odd = |oddity: &str, fields| {
        let hosts = HOSTS.replace("labels:", &format!("oddity: {oddity}, labels:"));
        format!("{hosts}, {}", web(2, &spread(ZONE, fields)))
    };
    holds(&odd("Deleting", ""), both_in_a);
    holds(&odd("Cordoned", "nodeTaintsPolicy: Honor"), both_in_a);
    breaks(&odd("Cordoned", ""), both_in_a, &uneven);

    let after = |old, fields| beside(&workload("older", old, ""), 1, &spread(ZONE, fields));
    breaks(&after("running: [a1]", ""), "web-0>a2", &uneven);
    holds(&after("running: [a1]", "matchLabelKeys: [version]"), "web-0>a2");
    holds(&after("running: [a1], namespace: lab", ""), "web-0>a2");
    holds(&after("terminating: [a1]", ""), "web-0>a2");
}

#[test]
fn only_running_nodes_take_pods_before_a_new_zone_joins() {
    let old = workload("old", "running: [a1, a1, b1, b1]", "");
    let fields = beside(&old, 2, &spread(ZONE, ""));
    let order = judge(&fields, "web-0>new-c web-1>a2").unwrap();
    assert_eq!(order.before, [("default/web-1".into(), "a2".into())]);
    assert_eq!(order.after, [("default/web-0".into(), "new-c".into())]);
    breaks(&fields, "web-0>new-c web-1>new-a", &Rule::Spread(ZONE.into()));
}

#[test]
fn the_search_backs_out_of_a_wrong_start() {
    // `free` may go at any time, but once it has, the spread of `web` refuses.
    let free = workload("free", "pending: 1", "");
    let order = judge(&beside(&free, 1, &spread(ZONE, "")), "free-0>a1 web-0>a1").unwrap();
    assert_eq!(order.before[0].0, "default/web-0");
}

#[test]
fn affinity_needs_company_unless_the_pod_is_the_first() {
    let near = |app| term("podAffinity", ZONE, app, "");
    let with_db = beside(&workload("db", "pending: 1", ""), 1, &near("db"));
    holds(&with_db, "web-0>a1 db-0>new-a");
    breaks(&with_db, "web-0>a1 db-0>b1", &Rule::Affinity);
    breaks(&with_db, "web-0>a1 db-0", &Rule::Affinity);
    holds(&web(2, &near("web")), "web-0>a1 web-1>a2");
    breaks(&web(2, &near("web")), "web-0>a1 web-1>b1", &Rule::Affinity);
    let circle = beside(&workload("db", "pending: 1", &near("web")), 1, &near("db"));
    breaks(&circle, "web-0>a1 db-0>a1", &Rule::Affinity);
}

#[test]
fn anti_affinity_works_both_ways_and_across_namespaces() {
    let avoid = |app, fields| term("podAntiAffinity", ZONE, app, fields);
    let crowded = Rule::AntiAffinity(ZONE.into());
    let db = workload("db", "namespace: lab, terminating: [a1]", "");
    for fields in ["", "namespaces: [shop]", "namespaceSelector: {matchLabels: {stage: live}}"] {
        holds(&beside(&db, 1, &avoid("db", fields)), "web-0>a2");
    }
    holds(
        &beside(&db, 1, &avoid("db", "namespaces: [lab], matchLabelKeys: [version]")),
        "web-0>a2",
    );
    for fields in [
        "namespaces: [lab], mismatchLabelKeys: [version]",
        "namespaceSelector: {}",
        "namespaces: [shop], namespaceSelector: {matchLabels: {stage: test}}",
    ] {
        holds(&beside(&db, 1, &avoid("db", fields)), "web-0>b1");
        breaks(&beside(&db, 1, &avoid("db", fields)), "web-0>a2", &crowded);
    }
    let shy = beside(&workload("db", "running: [a1]", &avoid("web", "")), 1, "");
    breaks(&shy, "web-0>new-a", &Rule::Repelled(ZONE.into()));
    holds(&format!("{}, {shy}", HOSTS.replacen("a]}", "a], oddity: Deleting}", 1)), "web-0>a2");
    let both_pending = beside(&workload("db", "pending: 1", ""), 1, &avoid("db", ""));
    assert!(judge(&both_pending, "web-0>a1 db-0>new-a").is_err());
}
