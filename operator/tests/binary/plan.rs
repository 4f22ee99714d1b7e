use std::process::Command;

use serde_json::{Value, json};

use crate::cluster::{class, deployment, one_pod, pool};

pub(crate) fn example(name: &str) -> String {
    format!("{}/../examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

fn run(arguments: &[&str]) -> Run {
    // No token and no cluster, and a variable of the operator's that it would refuse.
    let mut command = Command::new(crate::BINARY);
    let output = command
        .env_clear()
        .env("METRICS_PORT", "tcp://x")
        .arg("plan")
        .args(arguments)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run { status: output.status.code().unwrap(), stdout, stderr }
}

fn run_on(content: impl AsRef<[u8]>, arguments: &[&str]) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    run(&[&["-f", file.path().to_str().unwrap()], arguments].concat())
}

pub(crate) fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&run(&[arguments, &["-o", "json"]].concat()).stdout).unwrap()
}

fn joined(documents: &[&str]) -> String {
    documents.join("\n---\n")
}

#[test]
fn the_json_has_each_node_and_each_pod_left_out() {
    let manifests = joined(&[&one_pod(), &deployment("db", 2, "100", "")]);
    let run = run_on(manifests, &["-o", "json"]);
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
    assert_eq!((run.status, serde_json::from_str::<Value>(&run.stdout).unwrap()), (1, expected));
}

#[test]
fn the_readme_shows_the_real_plan_for_the_examples() {
    let run = run(&["-f", &example("nodepool.yaml"), "-f", &example("shop.yaml")]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    assert!(
        run.stdout.contains("32 pods") && include_str!("../../../README.md").contains(&run.stdout),
        "{}",
        run.stdout
    );
}

#[test]
fn the_flags_change_the_plan() {
    let setup = joined(&[&class("enablePublicIPv4: false"), &pool("default", "", "")]);
    let in_hel1 = joined(&[
        &setup,
        &deployment("web", 1, "1500m", "nodeSelector: {topology.kubernetes.io/zone: hel1}"),
    ]);
    assert_eq!(run_on(&in_hel1, &[]).status, 1);
    assert!(run_on(&in_hel1, &["--zone-label", "location"]).stdout.contains("0.0088 EUR an hour"));

    // In the recording, cx and cax are sold out and the cheap cpx11 is retired.
    let recorded = example("../crates/hcloud-api/data/server_types.json");
    assert!(
        run_on(&in_hel1, &["--zone-label", "location", "--catalog", &recorded])
            .stdout
            .contains("cpx22")
    );

    let many = joined(&[&setup, &deployment("web", 120, "12", "")]);
    assert!(run_on(&many, &[]).stderr.contains("this plan has 120"));
    let capped = run_on(&many, &["--max-servers", "100"]);
    assert!(
        capped.stdout.contains("99 servers for 120 pods") && capped.stderr.is_empty(),
        "{}",
        capped.stdout
    );
}

#[test]
fn a_file_gives_the_same_plan_however_it_was_saved_or_exported() {
    let clean = one_pod();
    let utf16 =
        "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let replica_set = (deployment("web-1", 1, "1500m", "").replace("Deployment", "ReplicaSet"))
        .replace(
            "name: web-1",
            "name: web-1, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web}]",
        );
    let variants: [Vec<u8>; 6] = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
        utf16,
        joined(&[
            "# nothing",
            "",
            &clean,
            "{apiVersion: v1, kind: Service, metadata: {name: web}}",
            "null",
            "",
        ])
        .into(),
        format!("{{apiVersion: v1, kind: List, items: [{}]}}", clean.replace("\n---\n", ", "))
            .into(),
        joined(&[&deployment("web", 9, "4", ""), &clean]).into(),
        joined(&[&clean, &replica_set]).into(),
    ];
    let expected = run_on(&clean, &[]).stdout;
    for (index, variant) in variants.into_iter().enumerate() {
        let run = run_on(variant, &[]);
        assert_eq!(run.stdout, expected, "variant {index}: {}", run.stderr);
    }
}

#[test]
fn a_job_runs_as_many_pods_as_it_may_and_a_missing_memory_request_is_pointed_out() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {parallelism: 9, completions: 3, \
        template: {spec: {containers: [{name: main}]}}}}";
    let run = run_on(joined(&[&class(""), &pool("default", "", ""), job]), &[]);
    assert!(run.stdout.contains("1 server for 3 pods"), "{}", run.stdout);
    assert_eq!(
        run.stderr,
        "warning: a pod with no memory request counts as 200Mi: default/batch\n"
    );
}

#[test]
fn the_volumes_of_a_stateful_set_count_against_the_limit_and_pin_its_pods() {
    let set = deployment("db", 40, "10m", "")
        .replace("Deployment", "StatefulSet")
        .replace("256Mi", "16Mi");
    let set =
        set.replace("replicas:", "volumeClaimTemplates: [{metadata: {name: data}}], replicas:");
    let manifests = joined(&[&class(""), &pool("default", "", ""), &set]);
    let anywhere = run_on(&manifests, &[]).stdout;
    assert!(anywhere.contains("3 servers for 40 pods") && !anywhere.contains("nbg1"), "{anywhere}");

    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-7}, spec: {volumeName: old}}";
    let volume = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: old}, spec: {nodeAffinity: {required: {\
        nodeSelectorTerms: [{matchExpressions: [{key: csi.hetzner.cloud/location, operator: In, values: [nbg1]}]}]}}}}";
    let pinned = run_on(joined(&[&manifests, claim, volume]), &[]).stdout;
    assert!(pinned.contains("3 servers for 40 pods") && pinned.contains("nbg1"), "{pinned}");
}

#[test]
fn bad_input_exits_with_2_and_names_the_object_and_the_field() {
    let bomb: String = (1..30)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect::<Vec<_>>()
        .concat();
    for (content, expected) in [
        (
            deployment("web", 1, "1core", ""),
            "Deployment web: spec.template.spec.containers[0].resources.requests: \"cpu\"",
        ),
        (
            deployment("web", 1, "1", "").replace("replicas: 1", "replicas: two"),
            "Deployment web: spec.replicas",
        ),
        (
            deployment("web", 1, "1", "").replace("replicas: 1", "replicas: -1"),
            "spec.replicas must not be negative",
        ),
        (
            deployment("web", 1, "1", "").replace("containers", "container"),
            "spec.template.spec.containers is missing",
        ),
        (deployment("web", 2_000_000, "1", ""), "more than 1000000 pods"),
        (deployment("\"a\\e[2J\"", 1, "x", ""), "Deployment a\\u{1b}[2J"),
        (
            class("").replace("hel1", "helsinki"),
            "HCloudNodeClass default: spec.locations: \"helsinki\"",
        ),
        (pool("default", "limits: {cpu: lots}", ""), "NodePool default: spec.limits"),
        ("# nothing".to_owned(), "there is no object in it"),
        ("just: text".to_owned(), "document 1: not a Kubernetes object"),
        ("kind: Secret\ndata: [s3cret\n".to_owned(), "not valid YAML"),
        ("[".repeat(100_000), "not valid YAML"),
        (format!("a0: &a0 x\n{bomb}"), "not valid YAML"),
    ] {
        let run = run_on(&content, &[]);
        assert_eq!(
            (run.status, run.stdout.as_str(), run.stderr.lines().count()),
            (2, "", 1),
            "{}",
            run.stderr
        );
        assert!(run.stderr.contains(expected) && !run.stderr.contains("s3cret"), "{}", run.stderr);
    }
    assert_eq!(run(&["-f", "absent.yaml"]).status, 2);
}
