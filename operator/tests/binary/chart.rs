//! The Helm chart, as Helm renders and installs it.

use anyhow::{Context, Result, ensure};
use hcloud_sim::ForeignServer;
use serde_json::{Value, json};
use testkit::{Sandbox, SandboxConfig, eventually};

use crate::cluster::MACHINE;
use crate::release::{CHART, render};

/// Every value that the Go provider's charts have.
const GO_VALUES: &str = "
clusterName: 12345678
replicas: 2
nameOverride: ''
fullnameOverride: ''
image: {repository: registry.example/karpenter-hetzner, tag: '', pullPolicy: Always}
auth: {secretRef: {name: hetzner, key: api}}
serviceAccount: {create: true, name: karpenter}
resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 500m, memory: 256Mi}}
metrics: {port: 9080}
healthProbe: {port: 9081}
hcloud: {apiTimeout: 1m}
orphanGC: {enabled: false, gracePeriod: 1h}
nodeSelector: {tier: 'a: b'}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}, {matchExpressions: [{key: b, operator: Exists}]}]
tolerations: [{key: own, operator: Exists}]
topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]
imagePullSecrets: [{name: pull}]
priorityClassName: system-cluster-critical
command: [/karpenter-provider-hetzner]
args: [-leader-election-name, other]
podDisruptionBudget: {enabled: true, minAvailable: 1, maxUnavailable: null}
serviceMonitor: {enabled: true, interval: 1m, additionalLabels: {release: prometheus}}
";

fn of_kind(yaml: &str, kind: &str) -> Result<Vec<Value>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    objects.retain(|object| object["kind"] == kind);
    ensure!(!objects.is_empty(), "there is no {kind}");
    Ok(objects)
}

#[tokio::test]
async fn every_value_of_the_go_chart_has_its_effect() -> Result<()> {
    let more = "prometheusRule: {enabled: true}\ngrafanaDashboard: {enabled: true}\n\
        featureGates: {NodeRepair: true, StaticCapacity: true}\nclusterLimits: {servers: 10, monthlyCost: 99.5}\n\
        schedulerConfig: {podTopologySpread: {}}\nsurge: {enabled: true}";
    let rendered = render(&format!("{GO_VALUES}{more}"), &[]).await?;
    let (pod, container) = ("/spec/template/spec", "/spec/template/spec/containers/0");
    let terms = format!(
        "{pod}/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms"
    );
    let unmanaged = json!({"key": "karpenter.sh/nodepool", "operator": "DoesNotExist"});
    let image = concat!("registry.example/karpenter-hetzner:", env!("CARGO_PKG_VERSION"));
    let deployment = of_kind(&rendered, "Deployment")?.remove(0);
    for (path, expected) in [
        ("/metadata/name".to_owned(), json!("test-karpenter-provider-hetzner")),
        ("/spec/replicas".to_owned(), json!(2)),
        (format!("{pod}/serviceAccountName"), json!("karpenter")),
        (format!("{pod}/nodeSelector"), json!({"tier": "a: b"})),
        (format!("{pod}/tolerations/0/key"), json!("own")),
        (format!("{pod}/topologySpreadConstraints/0/topologyKey"), json!("zone")),
        (format!("{pod}/imagePullSecrets/0/name"), json!("pull")),
        (format!("{pod}/priorityClassName"), json!("system-cluster-critical")),
        (
            format!("{pod}/volumes/0/secret"),
            json!({"secretName": "hetzner", "items": [{"key": "api", "path": "token"}]}),
        ),
        (format!("{terms}/0/matchExpressions/1"), unmanaged.clone()),
        (format!("{terms}/1/matchExpressions/1"), unmanaged),
        (format!("{container}/image"), json!(image)),
        (format!("{container}/imagePullPolicy"), json!("Always")),
        (format!("{container}/command"), json!(["/karpenter-provider-hetzner"])),
        (format!("{container}/args"), json!(["-leader-election-name", "other"])),
        (format!("{container}/resources/limits"), json!({"cpu": "500m", "memory": "256Mi"})),
        (format!("{container}/ports/1/containerPort"), json!(9081)),
    ] {
        assert_eq!(deployment.pointer(&path), Some(&expected), "{path}");
    }
    for (kind, path, expected) in [
        ("PodDisruptionBudget", "/spec/minAvailable", json!(1)),
        ("Service", "/spec/ports/0/port", json!(9080)),
        ("ServiceMonitor", "/metadata/labels/release", json!("prometheus")),
        ("ServiceMonitor", "/spec/endpoints/0/interval", json!("1m")),
        ("PrometheusRule", "/spec/groups/0/rules/0/alert", json!("KarpenterNoLeader")),
        ("ConfigMap", "/metadata/labels/grafana_dashboard", json!("1")),
    ] {
        assert_eq!(of_kind(&rendered, kind)?[0].pointer(path), Some(&expected), "{kind}{path}");
    }
    let roles = of_kind(&rendered, "Role")?;
    assert!(
        roles.iter().any(|role| role.pointer("/rules/1/resourceNames") == Some(&json!(["other"])))
    );

    let help = std::process::Command::new(crate::BINARY).env_clear().arg("--help").output()?;
    let (help, mut set) = (String::from_utf8(help.stdout)?, Vec::new());
    for entry in deployment
        .pointer(&format!("{container}/env"))
        .and_then(Value::as_array)
        .context("no env")?
    {
        let [name, value] = ["name", "value"].map(|field| entry[field].as_str().unwrap());
        assert!(help.contains(&format!("[env: {name}")), "the operator does not read {name}");
        set.push(format!("{name}={value}"));
    }
    for expected in [
        "CLUSTER_NAME=12345678",
        "HCLOUD_API_TIMEOUT=1m",
        "ORPHAN_GC_ENABLED=false",
        "ORPHAN_GC_GRACE_PERIOD=1h",
        "FEATURE_GATES=NodeRepair=true,StaticCapacity=true",
        "CLUSTER_SERVER_LIMIT=10",
        "CLUSTER_MONTHLY_LIMIT=99.5",
        r#"SCHEDULER_CONFIG={"podTopologySpread":{}}"#,
        "SURGE=true",
    ] {
        assert!(set.contains(&expected.to_owned()), "{set:?}");
    }
    Ok(())
}

#[tokio::test]
async fn values_that_cannot_work_are_refused_by_name() {
    let budget = |fields| {
        format!("clusterName: a, replicas: 2, podDisruptionBudget: {{enabled: true, {fields}}}")
    };
    for (values, named) in [
        (String::new(), "clusterName"),
        ("clusterName: a/b".to_owned(), "clusterName"),
        ("clusterName: a, replicas: 1.5".to_owned(), "replicas"),
        ("clusterName: a, replicas: 1000000".to_owned(), "replicas"),
        ("clusterName: a, replica: 2".to_owned(), "replica"),
        ("clusterName: a, takeoverGrace: 1d".to_owned(), "takeoverGrace"),
        (budget("minAvailable: 1, maxUnavailable: 1"), "maxUnavailable"),
        ("clusterName: a, featureGates: {nodeRepair: true}".to_owned(), "nodeRepair"),
        ("clusterName: a, clusterLimits: {servers: 0}".to_owned(), "servers"),
        (budget("minAvailable: 2"), "minAvailable"),
        (budget("maxUnavailable: 0"), "maxUnavailable"),
        (budget("maxUnavailable: 50%"), "maxUnavailable"),
    ] {
        let complaint = render(&format!("{{{values}}}"), &[]).await.unwrap_err().to_string();
        assert!(complaint.contains(named), "{values}: {complaint}");
    }
}

#[tokio::test]
async fn the_plain_manifests_give_the_charts_rights() -> Result<()> {
    let values = "{clusterName: a, fullnameOverride: x, bootstrapTokens: {enabled: true}, surge: {enabled: true}, \
        featureGates: {NodeOverlay: true, CapacityBuffer: true}, schedulerConfig: {podTopologySpread: {}}}";
    let rendered = render(values, &[]).await?;
    let rendered = rendered.replace("karpenter:x", "kube-system:karpenter-hetzner");
    let plain = [
        include_str!("../../../examples/rbac.yaml"),
        include_str!("../../../examples/rbac-join-tokens.yaml"),
        include_str!("../../../examples/rbac-features.yaml"),
    ];
    for (kind, field) in
        [("ClusterRole", "rules"), ("Role", "rules"), ("ValidatingAdmissionPolicy", "spec")]
    {
        let [chart, plain] = [&rendered, &plain.join("---\n")].map(|yaml| {
            let objects = of_kind(yaml, kind).unwrap();
            let mut parts: Vec<_> = objects
                .into_iter()
                .map(|mut it| {
                    it.sort_all_objects();
                    it[field].to_string()
                })
                .collect();
            parts.sort();
            parts
        });
        assert_eq!(chart, plain);
    }
    Ok(())
}

#[tokio::test]
async fn two_releases_share_a_restricted_namespace_and_have_only_their_own_rights() -> Result<()> {
    let _share = MACHINE.acquire().await?;
    let mut config = SandboxConfig::default();
    config.nodes.foreign_servers_join = true;
    let sandbox = Sandbox::start(config).await?;
    let cluster = sandbox.control_plane();
    let kubectl = async |line: &str| cluster.kubectl(&line.split(' ').collect::<Vec<_>>()).await;
    let until = async |line: &str, expected: &str| {
        let check = async || {
            let outcome = kubectl(line).await.unwrap_or_else(|error| error.to_string());
            ensure!(outcome.contains(expected), "{outcome}");
            Ok(())
        };
        eventually(line, std::time::Duration::from_mins(3), check).await
    };
    for name in ["control", "managed"] {
        sandbox.simulator().add_server(ForeignServer::named(name))?;
    }
    until("get nodes -o jsonpath={..providerID}", " hcloud://").await?;
    cluster
        .bash(
            "set -e
            kubectl delete crd --all
            kubectl wait node --all --for=condition=Ready --timeout=2m
            kubectl label node managed karpenter.sh/nodepool=default
            until kubectl taint node control node-role.kubernetes.io/control-plane:NoSchedule; do sleep 1; done
            kubectl create namespace ops
            kubectl label namespace ops pod-security.kubernetes.io/enforce=restricted",
        )
        .await?;

    for (name, values) in [
        ("one", "replicas=2"),
        ("two", "bootstrapTokens.enabled=true,secretNamespaces={default},surge.enabled=true"),
    ] {
        let values = format!("--set=clusterName=test,{values}");
        let notes = cluster
            .helm(&["install", name, CHART, "-n", "ops", &values, "--wait", "--timeout=3m"])
            .await?;
        assert!(notes.contains("hcloud-token"), "{notes}");
    }
    assert_eq!(
        kubectl("get pods -n ops -o jsonpath={..nodeName}").await?,
        "control control control"
    );
    assert_eq!(kubectl("get crds -o name").await?.lines().count(), 5);

    let user =
        |release| format!("--as=system:serviceaccount:ops:{release}-karpenter-provider-hetzner");
    let may = async |release, what| {
        kubectl(&format!("auth can-i {what} {}", user(release))).await.is_ok()
    };
    for (what, expected) in [
        ("get secrets -n ops", [true, true]),
        ("get secrets -n default", [false, true]),
        ("get secrets -n kube-system", [false, false]),
        ("list secrets -n ops", [false, false]),
        ("create secrets -n kube-system", [false, true]),
        ("patch pods -A", [false, true]),
        ("list deployments -A", [false, true]),
        ("patch deployments -A", [false, false]),
    ] {
        assert_eq!([may("one", what).await, may("two", what).await], expected, "{what}");
    }
    let refusal = "may create and delete only bootstrap tokens";
    kubectl("create secret generic precious -n kube-system").await?;
    for what in ["create secret generic other", "delete secret precious"] {
        until(&format!("{what} -n kube-system --dry-run=server {}", user("two")), refusal).await?;
    }

    let swap = format!("set image pods --all *=other -n ops --dry-run=server {}", user("two"));
    until(&swap, "may not change the spec").await?;

    cluster.helm(&["uninstall", "two", "-n", "ops"]).await?;
    assert!(may("one", "create nodeclaims.karpenter.sh").await);
    assert_eq!(kubectl("get crds -o name").await?.lines().count(), 5);
    Ok(())
}
