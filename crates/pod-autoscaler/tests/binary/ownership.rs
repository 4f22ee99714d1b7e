//! It lends no rights, and leaves alone what is not its own.

use anyhow::Result;
use serde_json::json;

use crate::install::{Install, OWNED_BY, autoscaler};

/// Bug 1.2.1: this mode has no right beyond its namespace, and is never refused one.
#[tokio::test]
async fn what_is_not_its_own_is_untouched_until_it_is_labelled() -> Result<()> {
    let install = Install::new("namespaced", "default").await?;
    for what in [
        "get secrets",
        "create secrets",
        "escalate roles",
        "bind roles",
        "create sa --subresource=token",
        "list pods -A",
    ] {
        assert!(!install.may(&install.user, what).await, "{what}");
    }
    let script = "set -e; kubectl create serviceaccount admin; kubectl run database --image=pause
        kubectl create role reader --verb=get --resource=pods; kubectl create rolebinding bound --role=reader --user=a";
    install.sandbox.control_plane().bash(script).await?;
    install.until_equal("pod database", ".status.phase", "Running").await?;
    let theirs = "sa/admin sa/test-pod-autoscaler pod/database role/reader rolebinding/bound";
    let before = install.get(theirs, "..metadata.resourceVersion").await?;

    let cases = [
        ("admin", autoscaler("admin", &[]), "ServiceAccount admin"),
        (
            "test-pod-autoscaler",
            autoscaler("test-pod-autoscaler", &["provisionServiceAccount: false"]),
            "ServiceAccount",
        ),
        ("database", autoscaler("database", &[]), "Pod database"),
        ("sly", autoscaler("sly", &["  metadata: {name: database}"]), "Pod database"),
        ("reader", autoscaler("reader", &["provisionRole: false"]), "Role reader"),
        ("bound", autoscaler("bound", &[]), "RoleBinding bound"),
    ];
    install.sandbox.apply(&cases.each_ref().map(|it| it.1.as_str()).join("---\n")).await?;
    for (name, _, words) in &cases {
        install.until_reason(name, "NotOwned", words).await?;
    }
    assert_eq!(
        install.get(&format!("sa,role,rolebinding,pod -l {OWNED_BY}"), ".items[*].kind").await?,
        ""
    );
    install
        .kubectl("delete cpa database sly bound test-pod-autoscaler --cascade=foreground")
        .await?;
    assert_eq!(install.get(theirs, "..metadata.resourceVersion").await?, before);

    // Bug 0.5.0: what the user provides gains one owner, however often it is looked at.
    install.kubectl(&format!("label role reader {OWNED_BY}=reader")).await?;
    install.until_reason("reader", "Running", "").await?;
    install.patch("cpa reader", json!({"spec": {"config": []}})).await?;
    install.until_reason("reader", "Running", "").await?;
    assert_eq!(
        install.get("role reader", ".metadata.ownerReferences[*].controller").await?,
        "false"
    );
    assert_eq!(install.get("role reader", ".rules[*].verbs[*]").await?, "get");
    install.kubectl(&format!("label sa admin {OWNED_BY}=admin")).await?;
    install.until_reason("admin", "Running", "").await?;

    // Without the label it is no longer bound, run as or adopted.
    install.kubectl(&format!("label role reader {OWNED_BY}-")).await?;
    install.until_reason("reader", "NotOwned", "Role reader").await?;
    assert_eq!(install.get("role reader", ".metadata.ownerReferences[*].name").await?, "");
    assert!(install.kubectl("get rolebinding reader").await.is_err());

    // A label does not take an object from its controller.
    install.kubectl(&format!("label pod reader {OWNED_BY}=thief --overwrite")).await?;
    install.sandbox.apply(&autoscaler("thief", &["  metadata: {name: reader}"])).await?;
    install.until_reason("thief", "NotOwned", "belongs to a CustomPodAutoscaler").await?;
    install.kubectl(&format!("label pod reader {OWNED_BY}=reader --overwrite")).await?;

    let nothing = [
        "provisionServiceAccount: false",
        "provisionRole: false",
        "provisionRoleBinding: false",
        "provisionPod: false",
    ];
    install
        .sandbox
        .apply(&[autoscaler("bare", &nothing), autoscaler("waiting", &nothing[..1])].join("---\n"))
        .await?;
    install.until_reason("bare", "Provisioned", "").await?;
    install.until_reason("waiting", "Missing", "create the ServiceAccount waiting").await?;
    let made =
        format!("sa,role,rolebinding,pod -l {OWNED_BY}!=admin,{OWNED_BY}!=reader,{OWNED_BY}");
    assert_eq!(install.get(&made, ".items[*].kind").await?, "Role");
    assert_eq!(install.forbidden()?, [""; 0]);
    Ok(())
}
