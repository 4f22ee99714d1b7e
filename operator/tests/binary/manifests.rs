//! What `plan` makes of files as people have them.

use std::fs;

use crate::cluster::{class, deployment, one_pod, pool};
use crate::command::{Run, command, file, joined, plan, plan_on};

/// The pods that `documents` ask for, and the types that are bought for them under an assumed pool.
fn bought(documents: &[&str]) -> (u64, Vec<String>) {
    let answer = plan_on(joined(documents), &["-o", "json"]).json();
    let nodes = answer["nodes"].as_array().unwrap();
    let pods = nodes.iter().flat_map(|node| node["pods"].as_array().unwrap());
    let types = nodes.iter().map(|node| node["instanceType"].as_str().unwrap().to_owned());
    (pods.map(|it| it["count"].as_u64().unwrap()).sum(), types.collect())
}

#[test]
fn a_folder_or_standard_input_will_do_and_a_missing_pool_is_assumed() {
    let (folder, web) = (tempfile::tempdir().unwrap(), deployment("web", 2, "1500m", ""));
    let expected = plan_on(&web, &[]);
    expected
        .has(0, &["1 server for 2 pods", "warning: there is no NodePool, so this assumes amd64"]);
    let piped = Run::of(command(&["plan", "-f", "-"]).stdin(file(&web).reopen().unwrap()));
    assert_eq!(piped.stdout, expected.stdout);

    let write = |name: &str, content: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        plan(&["-f", folder.path().to_str().unwrap()])
    };
    write("apps/web.YML", &web);
    write(".git/old.yaml", &deployment("old", 9, "4", ""));
    write("README.md", "[");
    write("kustomization.yaml", "resources: [apps/web.YML]");
    let run = write("values.yaml", "replicas: 3");
    run.has(0, &[&expected.stdout, "no Kubernetes object in", "values.yaml"]);
    write("kustomization.yaml", "replicas: [{name: web, count: 9}]").has(2, &["kubectl kustomize"]);
    write("kustomization.yaml", "resources: [../base]").has(2, &["its resources would be missed"]);
    write("Chart.yaml", "name: web").has(2, &["helm template"]);
}

#[test]
fn the_defaults_that_admission_would_add_count() {
    let web = |fields| deployment("web", 1, "1500m", fields);
    let bare = web("").replace("requests: {cpu: 1500m, memory: 256Mi}", "");
    let range = "{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, default: {cpu: 6}}]}}";
    let sandboxed = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}, handler: kata, overhead: {podFixed: {cpu: 2}}}";
    for (documents, expected) in [
        (&[&*web("")][..], "cx23"),
        (&[&web("").replace("requests: {cpu: 1500m", "limits: {cpu: 3")], "cx33"),
        (&[&bare, range], "cx43"),
        (&[&bare, &range.replace("name: a", "name: a, namespace: other")], "cpx02"),
        (&[&web("runtimeClassName: kata"), sandboxed], "cx33"),
    ] {
        assert_eq!(bought(documents).1, [expected], "{documents:?}");
    }
}

#[test]
fn autoscalers_cron_jobs_and_nodes_change_how_many_pods_need_a_server() {
    let web = deployment("web", 2, "1", "");
    let scaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, \
        spec: {minReplicas: 5, maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: web}}}";
    let cron = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: '@daily', \
        jobTemplate: {spec: {parallelism: 3, template: {spec: {containers: [{name: main}]}}}}}}";
    let node = "{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 1500m, memory: 4Gi, pods: 110}}}";
    let resident = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: a, containers: [{name: c, resources: {requests: {cpu: 1}}}]}}";
    for (more, pods) in [
        (&[scaler][..], 5),
        (&[cron], 5),
        (&[&cron.replace("schedule", "suspend: true, schedule")], 2),
        (&[node], 1),
        (&[node, resident], 2),
    ] {
        assert_eq!(bought(&[&[&*web], more].concat()).0, pods, "{more:?}");
    }
}

#[test]
fn what_is_passed_over_is_pointed_out() {
    let rollout = deployment("web", 1, "1", "")
        .replace("apps/v1, kind: Deployment", "argoproj.io/v1alpha1, kind: Rollout");
    plan_on(rollout, &[]).has(0, &["cannot count the pods of these kinds: Rollout"]);
    plan_on("", &["examples/shop.yaml"]).has(0, &["found no object"]);
    plan_on(deployment("web", 1, "1", "replicas: 3"), &[])
        .has(0, &["check their indentation: spec.template.spec.replicas in Deployment web"]);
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
    let objects: Vec<serde_json::Value> = serde_saphyr::from_multiple(&clean).unwrap();
    let json =
        |between| objects.iter().map(|it| format!("{it:#}")).collect::<Vec<_>>().join(between);
    let variants: [Vec<u8>; 11] = [
        clean.replace("replicas: 1", "replicas: 1.0").into(),
        json("\n").into(),
        json("\n---\n").into(),
        json(&" ".repeat(1 << 20)).into(),
        format!("[{}]", json(",")).into(),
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
    let expected = plan_on(&clean, &[]).stdout;
    for (index, variant) in variants.into_iter().enumerate() {
        let run = plan_on(variant, &[]);
        assert_eq!(run.stdout, expected, "variant {index}: {}", run.stderr);
    }
}

#[test]
fn a_job_runs_as_many_pods_as_it_may_and_a_missing_memory_request_is_pointed_out() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: batch}, spec: {parallelism: 9, completions: 3, \
        template: {spec: {containers: [{name: main}]}}}}";
    let run = plan_on(joined(&[&class(""), &pool("default", "", ""), job]), &[]);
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
    let anywhere = plan_on(&manifests, &[]).stdout;
    assert!(anywhere.contains("3 servers for 40 pods") && !anywhere.contains("nbg1"), "{anywhere}");

    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-7}, spec: {volumeName: old}}";
    let volume = "{apiVersion: v1, kind: PersistentVolume, metadata: {name: old}, spec: {nodeAffinity: {required: {\
        nodeSelectorTerms: [{matchExpressions: [{key: csi.hetzner.cloud/location, operator: In, values: [nbg1]}]}]}}}}";
    let pinned = plan_on(joined(&[&manifests, claim, volume]), &[]).stdout;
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
            "spec.template.spec.container is not a field: did you mean containers?",
        ),
        (deployment("web", 1, "1", "").replace("requests", "requets"), "did you mean requests?"),
        (
            deployment("web", 1, "1", "").replace("Deployment", "Deploymnet"),
            "did you mean Deployment?",
        ),
        (deployment("web", 1, "1", "").replace("apps/v1", "v1"), "needs apiVersion: apps/v1"),
        (
            pool("default", "", "").replace("kind: HCloudNodeClass, ", ""),
            "spec.template.spec.nodeClassRef: missing field `kind`",
        ),
        (
            deployment("web", 1, "1", "nodeSelector: {gpu: true}"),
            "spec.template.spec.nodeSelector.gpu: put it in quotes",
        ),
        (deployment("web", 1, "1", "affinity: s3cret"), "spec.template.spec.affinity: expected"),
        (pool("default", "weight: 101", ""), "NodePool default: spec.weight: the most is 100"),
        (
            pool(
                "default",
                "disruption: {consolidateAfter: 1s, budgets: [{nodes: '1', duration: 1h}]}",
                "",
            ),
            "spec.disruption.budgets",
        ),
        ("kind: Pod\nspec: {}\nkind: Pod\n".to_owned(), "put a line with --- between"),
        (deployment("web", 2_000_000, "1", ""), "more than 1000000 pods"),
        (deployment("\"a\\e[2J\"", 1, "x", ""), "Deployment a\\u{1b}[2J"),
        (
            class("").replace("hel1", "helsinki"),
            "HCloudNodeClass default: spec.locations: \"helsinki\"",
        ),
        (pool("default", "limits: {cpu: lots}", ""), "NodePool default: spec.limits"),
        ("apiVersion:\u{a0}v1 kind".to_owned(), "no-break spaces"),
        ("{apiVersion: v1, kind: Ｐｏｄ}".to_owned(), "not in ASCII"),
        ("# nothing".to_owned(), "there is no object in it"),
        ("just: text".to_owned(), "document 1: not a Kubernetes object"),
        ("kind: Secret\ndata: [s3cret\n".to_owned(), "not valid YAML"),
        (
            format!(
                "---\napiVersion: v1\nkind: Secret\na: &a {}\nb: [{}]\n",
                "x".repeat(9999),
                "*a, ".repeat(999)
            )
            .repeat(9),
            "50 times as large",
        ),
        (format!("a: {}", "[".repeat(100_000)), "not valid YAML"),
        (format!("a0: &a0 x\n{bomb}"), "larger than 16 MiB"),
        (
            format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(999)),
            "larger than 16 MiB",
        ),
    ] {
        let run = plan_on(&content, &[]);
        assert_eq!(
            (run.status, run.stdout.as_str(), run.stderr.lines().count()),
            (2, "", 1),
            "{}",
            run.stderr
        );
        assert!(run.stderr.contains(expected) && !run.stderr.contains("s3cret"), "{}", run.stderr);
    }
    plan(&["-f", "absent.yaml"]).has(2, &["absent.yaml"]);
    let huge = file("");
    huge.as_file().set_len(1 << 30).unwrap();
    plan(&["-f", huge.path().to_str().unwrap()]).has(2, &["larger than 900 MiB"]);
}

#[test]
fn a_pod_that_an_api_server_has_accepted_does_not_spoil_a_dump() {
    let term = "{matchExpressions: [{key: a, operator: Gt, values: [x]}]}";
    let odd = deployment(
        "odd",
        1,
        "1",
        &format!(
            "affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{term}]}}}}}}"
        ),
    );
    let dump = joined(&[&one_pod(), &odd.replace("name: odd", "name: odd, uid: a")]);
    plan_on(dump, &[]).has(1, &["1 server for 1 pod", "default/odd (1 pod)"]);
}
