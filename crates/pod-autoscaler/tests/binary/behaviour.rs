//! What is made, and when the Pod restarts. Each step names the bug of the original that it rules out.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::install::{EXAMPLE, Install, OWNED_BY, autoscaler};

const CPA: &str = "cpa queue-scaler";
const POD: &str = "pod queue-scaler";
const CHILDREN: &str =
    "sa,role,rolebinding,pod -l app.kubernetes.io/managed-by=custom-pod-autoscaler-operator";
const ACCOUNT: &str = "system:serviceaccount:default:queue-scaler";

/// Bugs 0.2.1 and 1.0.1: the chart's account has its rights in a namespace of the user's choice.
#[tokio::test]
async fn an_autoscaler_is_made_kept_and_removed() -> Result<()> {
    let mut install = Install::new("cluster", "scaling").await?;
    the_crd_takes_a_client_side_apply(&install).await?;
    the_four_objects_are_made(&install).await?;
    the_role_follows_its_flags(&install).await?;
    only_a_change_to_the_pod_restarts_it(&mut install).await?;
    a_failed_pod_is_replaced(&install).await?;
    a_pod_of_the_original_or_of_a_lost_account_restarts(&install).await?;
    a_renamed_pod_replaces_the_old_and_keeps_its_metadata(&install).await?;
    nothing_is_made_during_a_foreground_deletion(&install).await?;
    a_long_name_works(&install).await?;
    assert_eq!(install.forbidden()?, [""; 0]);
    Ok(())
}

/// Bug 1.0.3.
async fn the_crd_takes_a_client_side_apply(install: &Install) -> Result<()> {
    install.sandbox.apply(include_str!("../../../../charts/pod-autoscaler/crds/crd.yaml")).await
}

async fn the_four_objects_are_made(install: &Install) -> Result<()> {
    let more = "          env: [{name: own, value: a}]\n      initContainers: [{name: first, image: pause}]\n      serviceAccountName: default\n";
    install.sandbox.apply(&format!("{EXAMPLE}{more}")).await?;
    install.until_reason("queue-scaler", "Running", "").await?;
    let env: Value = serde_json::from_str(&install.get(POD, "..env").await?)?;
    let expected = [
        ("own", "a"),
        ("scaleTargetRef", r#"{"kind":"Deployment","name":"web","apiVersion":"apps/v1"}"#),
        ("namespace", "default"),
        ("interval", "10000"),
        ("maxReplicas", "20"),
    ];
    assert_eq!(env, json!(expected.map(|(name, value)| json!({"name": name, "value": value}))));
    assert_eq!(install.get(POD, ".spec.serviceAccountName").await?, "queue-scaler");
    let owners = "..ownerReferences[?(@.controller==true)].blockOwnerDeletion";
    assert_eq!(
        install.get(&format!("{CHILDREN},{OWNED_BY}=queue-scaler"), owners).await?,
        "true true true true"
    );
    install
        .until_equal(
            "events --field-selector=involvedObject.kind=CustomPodAutoscaler",
            "..reason",
            "Created Created Created Created",
        )
        .await
}

/// Defect 3, and bugs 1.1.1 and 1.0.2.
async fn the_role_follows_its_flags(install: &Install) -> Result<()> {
    let managed_by = "app.kubernetes.io/managed-by";
    install
        .patch(
            "sa queue-scaler",
            json!({"secrets": [{"name": "token"}], "metadata": {"labels": {managed_by: null}}}),
        )
        .await?;
    install
        .until_equal(&format!("sa -l {managed_by}"), ".items[*].metadata.name", "queue-scaler")
        .await?;
    install
        .patch(
            CPA,
            json!({"spec": {"roleRequiresMetricsServer": true, "roleRequiresArgoRollouts": true}}),
        )
        .await?;
    let groups = "metrics.k8s.io custom.metrics.k8s.io external.metrics.k8s.io argoproj.io";
    install.until_equal("role queue-scaler", ".rules[2:].apiGroups[*]", groups).await?;
    install
        .patch(
            CPA,
            json!({"spec": {"roleRequiresMetricsServer": false, "roleRequiresArgoRollouts": null}}),
        )
        .await?;
    install.until_equal("role queue-scaler", ".rules[*].verbs[*]", "* *").await?;
    let resources = "pods replicationcontrollers replicationcontrollers/scale deployments deployments/scale \
        replicasets replicasets/scale statefulsets statefulsets/scale";
    assert_eq!(install.get("role queue-scaler", ".rules[*].resources[*]").await?, resources);
    install.kubectl("delete rolebinding queue-scaler").await?;
    install.until_equal("rolebinding queue-scaler", ".subjects[*].name", "queue-scaler").await?;
    assert!(
        install.may(ACCOUNT, "patch statefulsets --subresource=scale").await
            && !install.may(ACCOUNT, "get secrets").await
    );
    assert_eq!(install.get("sa queue-scaler", ".secrets[*].name").await?, "token");
    Ok(())
}

/// Defect 4, and bug 0.6.0.
async fn only_a_change_to_the_pod_restarts_it(install: &mut Install) -> Result<()> {
    let first = install.get(POD, ".metadata.uid").await?;
    install.kubectl(&format!("label {CPA} team=a")).await?;
    install.kubectl(&format!("label {POD} team=a {OWNED_BY}-")).await?;
    install
        .until_equal(&format!("pods -l {OWNED_BY},team"), ".items[*].metadata.uid", &first)
        .await?;
    install.restart().await?;
    install
        .until("it has looked", async || {
            ensure!(install.operator.metrics().await?.contains(r#"reason="Running""#));
            Ok(())
        })
        .await?;
    let with =
        |container: Value| json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    install.patch(CPA, with(json!({"name": "a", "image": "new", "comand": ["typo"]}))).await?;
    install.until_reason("queue-scaler", "Refused", "comand").await?;
    assert_eq!(
        install
            .kubectl(&format!(
                "get {POD} -o jsonpath={{.metadata.uid}}{{.metadata.deletionTimestamp}}"
            ))
            .await?,
        first
    );

    install.patch(CPA, with(json!({"name": "a", "image": "new"}))).await?;
    install.until_equal(POD, ".spec.containers[0].image", "new").await?;
    install.patch(CPA, json!({"spec": {"config": [{"name": "interval", "value": "5"}]}})).await?;
    install.until_equal(POD, ".spec.containers[0].env[2:].value", "5").await?;
    install.until_reason("queue-scaler", "Running", "").await
}

/// Defect 5.
async fn a_failed_pod_is_replaced(install: &Install) -> Result<()> {
    let failed = install.get(POD, ".metadata.uid").await?;
    install
        .patch(
            &format!("{POD} --subresource=status"),
            json!({"status": {"phase": "Failed", "reason": "Evicted"}}),
        )
        .await?;
    until_replaced(install, &failed).await
}

async fn until_replaced(install: &Install, old: &str) -> Result<()> {
    install
        .until("another runs", async || {
            ensure!(install.get(POD, ".metadata.uid").await? != old);
            install.until_equal(POD, ".status.phase", "Running").await
        })
        .await
}

async fn a_pod_of_the_original_or_of_a_lost_account_restarts(install: &Install) -> Result<()> {
    for line in
        [&format!("annotate {POD} v1.custompodautoscaler.com/pod-hash-"), "delete sa queue-scaler"]
    {
        let old = install.get(POD, ".metadata.uid").await?;
        install.kubectl(line).await?;
        until_replaced(install, &old).await?;
    }
    Ok(())
}

/// Bug 1.3.0.
async fn a_renamed_pod_replaces_the_old_and_keeps_its_metadata(install: &Install) -> Result<()> {
    let metadata = |namespace| json!({"name": "renamed", "namespace": namespace, "labels": {"a": "b", OWNED_BY: "x"}, "annotations": {"c": "d"}});
    install.patch(CPA, json!({"spec": {"template": {"metadata": metadata("other")}}})).await?;
    install.until_reason("queue-scaler", "InvalidTemplate", "metadata.namespace").await?;
    install.patch(CPA, json!({"spec": {"template": {"metadata": metadata("default")}}})).await?;
    install.until_equal("pods", ".items[*].metadata.name", "renamed").await?;
    assert_eq!(
        install.get(&format!("pods -l a=b,{OWNED_BY}=queue-scaler"), "..annotations.c").await?,
        "d"
    );
    Ok(())
}

/// Bug 1.4.1. The finalizer draws the deletion out.
async fn nothing_is_made_during_a_foreground_deletion(install: &Install) -> Result<()> {
    install.until_reason("queue-scaler", "Running", "").await?;
    install.patch(CPA, json!({"metadata": {"finalizers": ["example.com/wait"]}})).await?;
    let creates = || -> Result<usize> {
        let requests = install.sandbox.control_plane().audited_requests()?;
        Ok(requests
            .iter()
            .filter(|it| {
                it.user == install.user && it.verb == "create" && !it.uri.contains("events")
            })
            .count())
    };
    let before = creates()?;
    install.kubectl(&format!("delete {CPA} --cascade=foreground --wait=false")).await?;
    install.until_equal(CPA, ".metadata.finalizers[*]", "example.com/wait").await?;
    assert_eq!(
        (install.get(CHILDREN, ".items[*].kind").await?, creates()?),
        (String::new(), before)
    );
    install.patch(CPA, json!({"metadata": {"finalizers": null}})).await
}

/// Defect 6.
async fn a_long_name_works(install: &Install) -> Result<()> {
    let name = "long.".repeat(16) + "name";
    install.sandbox.apply(&autoscaler(&name, &[])).await?;
    install.until_reason(&name, "Running", "").await?;
    install.kubectl(&format!("delete pod {name}")).await?;
    install.until_equal("pods", ".items[*].status.phase", "Running").await
}
