//! `plan` with a change, on the example snapshot: four pods of `web` on two dear nodes, and `db` on a third.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::cluster::{deployment, pool};
use crate::command::{Run, command, file, joined, plan, plan_on};

const SNAPSHOT: &str = "examples/cluster.snapshot";
const SAVED: &str = include_str!("../../../examples/cluster.snapshot");

/// As it runs, with `edits`.
fn web(edits: &[(&str, &str)]) -> String {
    let web = deployment("web", 4, "900m", "").replace("256Mi", "1Gi");
    edits.iter().fold(web, |web, (from, to)| web.replace(from, to))
}

fn budget(rule: &str) -> String {
    format!(
        "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, spec: {{{rule}, selector: {{matchLabels: {{app: web}}}}}}}}"
    )
}

/// With `more` objects in the cluster.
fn preview(more: &[&str], change: &[&str]) -> Value {
    let items = more.iter().map(|it| format!(",{}", serde_saphyr::from_str::<Value>(it).unwrap()));
    let cluster =
        file(SAVED.replace("\n]}", &format!("{}]}}", items.collect::<Vec<_>>().concat())));
    plan_on(joined(change), &[cluster.path().to_str().unwrap(), "-o", "json"]).json()
}

#[test]
fn a_workload_is_compared_with_the_one_that_runs() {
    let apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}, containers";
    let marked = "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true'}, labels";
    // The pods that stop and start, and the servers that are bought and removed.
    for (edits, expected) in [
        (&[][..], [0, 0, 1, 2]),
        (&[("replicas: 4, ", ""), ("pause", "newer")], [0, 0, 1, 2]),
        (&[("replicas: 4", "replicas: 8")], [0, 4, 2, 2]),
        (&[("replicas: 4", "replicas: 0")], [4, 0, 0, 2]),
        (&[("900m", "50m"), ("1Gi", "64Mi")], [4, 4, 0, 2]),
        (&[("900m", "50m"), ("replicas", "paused: true, replicas")], [0, 0, 1, 2]),
        (
            &[("Deployment, metadata: {name: web", "ReplicaSet, metadata: {name: web-b8f9476fd")],
            [0, 0, 1, 2],
        ),
        (&[("containers", apart)], [4, 4, 4, 2]),
        (&[("metadata: {labels", marked)], [0, 0, 0, 0]),
    ] {
        let answer = preview(&[], &[&web(edits)]);
        let count = |list: &str| answer[list].as_array().unwrap().len();
        let seen =
            json!([answer["podsStopped"], answer["podsStarted"], count("nodes"), count("removed")]);
        assert_eq!(seen, json!(expected), "{edits:?}");
    }
}

#[test]
fn an_autoscaler_keeps_the_count_within_its_range() {
    let scaler = |range| {
        format!(
            "{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: a}}, spec: {{{range}, scaleTargetRef: {{kind: Deployment, name: web}}}}}}"
        )
    };
    let one = web(&[("replicas: 4", "replicas: 1")]);
    assert_eq!(preview(&[&scaler("maxReplicas: 9")], &[&one])["podsStopped"], 0);
    assert_eq!(preview(&[], &[&one, &scaler("maxReplicas: 3")])["podsStopped"], 1);
    assert_eq!(preview(&[], &[&scaler("minReplicas: 6")])["podsStarted"], 2);
}

#[test]
fn a_pod_budget_in_the_change_holds_nodes_or_frees_them() {
    let strict = budget("minAvailable: 4").replace("name: web", "name: web, namespace: default");
    for (cluster, change, removed) in [
        (&[][..], budget("maxUnavailable: 0"), 0),
        (&[], budget("minAvailable: 80%"), 0),
        (&[], budget("minAvailable: 75%"), 2),
        (&[&*strict], web(&[]), 0),
        (&[&strict], budget("minAvailable: 3"), 2),
        (&[&strict], web(&[("replicas: 4", "replicas: 5")]), 2),
    ] {
        assert_eq!(
            preview(cluster, &[&change])["removed"].as_array().unwrap().len(),
            removed,
            "{change}"
        );
    }
}

#[test]
fn what_is_in_the_cluster_already_changes_nothing() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: done}, spec: {template: {spec: {containers: [{name: a}]}}}}";
    let export = SAVED.lines().filter(|line| {
        !line.contains("\"Snapshot\"")
            && !line.contains("\"kind\":\"HCloudNodeClass\",\"metadata\"")
    });
    let answer = preview(&[job], &[&export.collect::<Vec<_>>().join("\n"), job]);
    assert_eq!(
        json!([answer["podsStopped"], answer["podsStarted"], answer["hourlyCost"]]),
        json!([0, 0, answer["hourlyCostWithoutChange"]])
    );

    let replay = || plan(&["-f", SNAPSHOT, "-o", "json"]).stdout;
    assert_eq!([replay(), replay()], [replay(), replay()]);
}

#[test]
fn a_manifest_without_a_namespace_goes_to_that_of_the_context() {
    let elsewhere =
        file(SAVED.replace("\"defaultNamespace\":\"default\"", "\"defaultNamespace\":\"shop\""));
    let run =
        |more: &[&str]| plan_on(web(&[]), &[&[elsewhere.path().to_str().unwrap()], more].concat());
    run(&[]).has(1, &["stops 0 pods and starts 4", "new in shop, so pass -n"]);
    assert_eq!(run(&["-n", "default", "-o", "json"]).json()["podsStarted"], 0);
}

#[test]
fn a_storage_class_that_the_cluster_lacks_is_not_assumed() {
    let set = deployment("new", 1, "10m", "").replace("Deployment", "StatefulSet");
    let set = set.replace("replicas:", "volumeClaimTemplates: [{metadata: {name: a}, spec: {storageClassName: absent}}], replicas:");
    plan_on(set, &[SNAPSHOT]).has(1, &["default/new (1 pod)", "absent"]);
}

#[test]
fn a_node_that_is_being_deleted_is_listed_as_going() {
    let name = "\"name\":\"default-8d2mc\",\"ownerReferences\"";
    let deleting =
        SAVED.replace(name, &format!("\"deletionTimestamp\":\"2027-01-04T19:00:00Z\",{name}"));
    plan_on(deleting, &[]).has(1, &["2 nodes would go", "default-8d2mc: it is being deleted"]);
}

#[test]
fn a_source_that_cannot_be_meant_is_refused_and_a_kubeconfig_is_not_quoted() {
    plan(&["--cluster", "-f", SNAPSHOT]).has(2, &["takes the place of --cluster"]);
    plan(&["--context", "a", "-f", "examples/shop.yaml"]).has(2, &["add --cluster"]);
    plan_on(pool("a", "", "").replace("name: default", "name: b"), &[SNAPSHOT])
        .has(2, &["has no HCloudNodeClass b"]);
    Run::of(&mut command(&["top", "-f", "examples/shop.yaml"])).has(2, &["no snapshot"]);
    let kubeconfig = file("users:\n- name: a\n  user:\n    token: s3cret\n   oops: [\n");
    let run = Run::of(command(&["top"]).env("KUBECONFIG", kubeconfig.path()));
    assert!(run.stderr.contains("malformed") && !run.stderr.contains("s3cret"), "{}", run.stderr);
}

#[test]
fn the_go_providers_nodes_are_priced_and_drift_only_with_a_change() {
    let saved = include_str!("../go-provider/labelled.yaml");
    let mut items: Vec<Value> = serde_saphyr::from_multiple(saved).unwrap();
    let marker = r#"{"apiVersion": "karpenter.hetzner.cloud/v1", "kind": "Snapshot"}"#;
    items.push(serde_json::from_str(marker).unwrap());
    let cluster = file(json!(items).to_string());
    let drift = |change: &str| {
        let answer = plan_on(change, &[cluster.path().to_str().unwrap(), "-o", "json"]).json();
        assert_eq!(answer["currentHourlyCost"], 0.0192);
        answer["removed"][0]["drift"]["reason"].clone()
    };
    let edited = saved.replace("example.com/tier: ", "example.com/tier: new-");
    assert_eq!([drift(saved), drift(&edited)], [Value::Null, json!("NodePoolDrifted")]);
}

/// A cluster without Karpenter, where a pod with this `spec` runs on each of some nodes, by type and architecture.
fn unmanaged(nodes: &[(&str, &str)], spec: &Value, more: &[Value]) -> NamedTempFile {
    let mut items = vec![json!({"apiVersion": "karpenter.hetzner.cloud/v1", "kind": "Snapshot"})];
    for ((size, arch), id) in nodes.iter().zip(1..) {
        let (name, room) =
            (format!("node-{id}"), json!({"cpu": "8", "memory": "14Gi", "pods": "110"}));
        let labels = json!({
            "kubernetes.io/hostname": name, "kubernetes.io/arch": arch,
            "node.kubernetes.io/instance-type": size, "topology.kubernetes.io/region": "fsn1",
        });
        items.push(json!({
            "apiVersion": "v1", "kind": "Node", "spec": {"providerID": format!("hcloud://{id}")},
            "metadata": {"name": name, "labels": labels, "creationTimestamp": "2026-12-01T00:00:00Z"},
            "status": {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
        }));
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "app-abc", "uid": "a"});
        let labels = json!({"app": "app", "pod-template-hash": "abc"});
        let metadata = json!({"name": format!("app-abc-{id}"), "namespace": "default", "uid": name, "labels": labels, "ownerReferences": [owner]});
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        pod["spec"]["nodeName"] = name.into();
        items.push(pod);
    }
    file(json!([&items[..], more].concat()).to_string())
}

fn bought(cluster: &NamedTempFile, change: &str) -> Vec<String> {
    let answer = plan_on(change, &[cluster.path().to_str().unwrap(), "-o", "json"]).json();
    let nodes = answer["nodes"].as_array().unwrap().iter();
    let mut types: Vec<_> =
        nodes.map(|it| it["instanceType"].as_str().unwrap().to_owned()).collect();
    types.sort();
    types
}

fn container(name: &str, cpu: &str) -> Value {
    json!({"name": name, "resources": {"requests": {"cpu": cpu, "memory": "256Mi"}}})
}

#[test]
fn each_architecture_is_kept_and_a_retired_type_is_not_passed_over() {
    let spec = json!({"containers": [container("main", "1500m")]});
    assert_eq!(
        bought(&unmanaged(&[("cax31", "arm64"), ("cpx42", "amd64")], &spec, &[]), ""),
        ["cax11", "cx23"]
    );
    let retired = unmanaged(&[("cx42", "amd64")], &spec, &[]);
    plan(&["-f", retired.path().to_str().unwrap()])
        .has(0, &["leave out 1 node with no known price", "node-1: its price is not known"]);
}

#[test]
fn further_pods_have_the_hash_and_the_injected_containers_of_those_that_run_but_not_their_size() {
    let rule = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, \
        labelSelector: {matchLabels: {app: app}}, matchLabelKeys: [pod-template-hash]}]}}";
    let old: Value = serde_saphyr::from_str(&deployment("app", 1, "500m", rule)).unwrap();
    let mut spec = old["spec"]["template"]["spec"].clone();
    spec["containers"] = json!([container("main", "4"), container("proxy", "2")]);
    let cluster = unmanaged(&[("cx43", "amd64")], &spec, &[old]);
    assert_eq!(bought(&cluster, &deployment("app", 3, "500m", rule)), ["cx33", "cx33"]);
}
