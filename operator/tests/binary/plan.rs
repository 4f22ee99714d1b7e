//! `plan` and its options, with no cluster.

use serde_json::{Value, json};

use crate::cluster::{class, deployment, one_pod, pool};
use crate::command::{Run, command, joined, plan, plan_on};

pub(crate) fn example(name: &str) -> String {
    format!("{}/../examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn json(arguments: &[&str]) -> Value {
    plan(&[arguments, &["-o", "json"]].concat()).json()
}

#[test]
fn the_json_has_each_node_and_each_pod_left_out() {
    let manifests = joined(&[&one_pod(), &deployment("db", 2, "100", "")]);
    let run = plan_on(manifests, &["-o", "json"]);
    let reason = "NodePool default: the pod needs 100 of cpu, and the most that an allowed instance type has free is 48";
    let expected = json!({
        "currency": "EUR",
        "hourlyCost": 0.0096,
        "lowerBound": 0.0096,
        "nodes": [{
            "nodePool": "default", "instanceType": "cx23", "location": "fsn1", "hourlyCost": 0.0096,
            "pods": [{"namespace": "default", "workload": "web", "count": 1}],
        }],
        "unplaced": [{"namespace": "default", "workload": "db", "count": 2, "reason": reason}],
    });
    assert_eq!((run.status, run.json()), (1, expected));
}

#[test]
fn the_flags_change_the_plan() {
    let setup = joined(&[&class("enablePublicIPv4: false"), &pool("default", "", "")]);
    let in_hel1 = joined(&[
        &setup,
        &deployment("web", 1, "1500m", "nodeSelector: {topology.kubernetes.io/zone: hel1}"),
    ]);
    assert_eq!(plan_on(&in_hel1, &[]).status, 1);
    assert!(plan_on(&in_hel1, &["--zone-label", "location"]).stdout.contains("0.0088 EUR an hour"));

    // In the recording, cx and cax are sold out and the cheap cpx11 is retired.
    let recorded = example("../crates/hcloud-api/data/server_types.json");
    assert!(
        plan_on(&in_hel1, &["--zone-label", "location", "--catalog", &recorded])
            .stdout
            .contains("cpx22")
    );

    let many = joined(&[&setup, &deployment("web", 120, "12", "")]);
    assert!(plan_on(&many, &[]).stderr.contains("this plan has 120"));
    let capped = plan_on(&many, &["--max-servers", "100"]);
    assert!(
        capped.stdout.contains("99 servers for 120 pods") && capped.stderr.is_empty(),
        "{}",
        capped.stdout
    );
}

#[test]
fn a_huge_replica_count_buys_a_bounded_number_of_servers() {
    let many = deployment("web", 1_000_000, "40", "");
    plan_on(&many, &[]).has(1, &["(950000 pods)", "its limit of 50000 servers"]);
    plan_on(&many, &["examples/cluster.snapshot"]).has(2, &["more than 250000 pods"]);
}

#[test]
fn what_is_supposed_to_be_sold_out_is_not_bought() {
    let bought =
        |names| plan_on(one_pod(), &["--sold-out", names, "-o", "json"]).json()["nodes"][0].take();
    assert_eq!(bought("cx23")["instanceType"], "cx33");
    assert_eq!(bought("FSN1, hel1")["location"], "nbg1");
    plan_on(one_pod(), &["--sold-out", "cx,cax"])
        .has(0, &["cpx22", "With those in stock it would be 0.0096"]);
    plan_on(one_pod(), &["--sold-out", "cxx"]).has(2, &["--sold-out: \"cxx\" is no family"]);
    plan_on(one_pod(), &["--live-prices"]).has(2, &["HCLOUD_TOKEN"]);
}

#[test]
fn each_command_has_examples_and_completes_in_a_shell() {
    let script = Run::of(&mut command(&["completions", "bash"]));
    for name in ["plan", "explain", "top", "snapshot", "doctor", "purge"] {
        Run::of(&mut command(&[name, "--help"]))
            .has(0, &["Example", &format!(" karpenter-hetzner {name}")]);
        script.has(0, &[&format!(",{name})"), "--sold-out"]);
    }
}
