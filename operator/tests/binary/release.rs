//! The Helm chart, and the rights that it gives the operator under test.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use testkit::{Sandbox, binaries};
use tokio::sync::OnceCell;

pub(crate) const CHART: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/karpenter-provider-hetzner");
pub(crate) const NAMESPACE: &str = "karpenter";
pub(crate) const ACCOUNT: &str = "operator";

/// `helm template` for the release `test` with these `values`, in YAML. An error has its complaint.
pub(crate) async fn render(values: &str, templates: &[&str]) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, values)?;
    let only: Vec<_> =
        templates.iter().map(|it| format!("--show-only=templates/{it}.yaml")).collect();
    let run = move || {
        let mut helm = Command::new(binaries::helm()?);
        helm.env_clear().env("GOGC", "800").args([
            "template",
            "test",
            CHART,
            "--namespace",
            NAMESPACE,
        ]);
        anyhow::Ok(helm.arg("--values").arg(file.path()).args(only).output()?)
    };
    let output = tokio::task::spawn_blocking(run).await??;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Some of the release's objects, with more values.
async fn objects(values: &str, templates: &[&str]) -> Result<String> {
    render(&format!("{{clusterName: test, fullnameOverride: {ACCOUNT}, {values}}}"), templates)
        .await
}

/// Makes the chart's account, which may also read the Secrets in `default`, and returns its kubeconfig.
pub(crate) async fn account(sandbox: &Sandbox) -> Result<PathBuf> {
    static RIGHTS: OnceCell<String> = OnceCell::const_new();
    let rights = || objects("secretNamespaces: [default]", &["serviceaccount", "rbac"]);
    account_with(sandbox, RIGHTS.get_or_try_init(rights).await?).await
}

/// The same for shadow mode, with every value that would otherwise add a right.
pub(crate) async fn shadow_account(sandbox: &Sandbox) -> Result<PathBuf> {
    let values = "shadow: true, secretNamespaces: [default], bootstrapTokens: {enabled: true}";
    let all = render(&format!("{{clusterName: test, fullnameOverride: {ACCOUNT}, {values}}}"), &[])
        .await?;
    ensure!(all.contains("SHADOW") && !all.contains("kind: Role"), "{all}");
    account_with(sandbox, &objects(values, &["serviceaccount", "rbac"]).await?).await
}

/// The same with these `values` for Cluster API, whose CRD it installs.
pub(crate) async fn cluster_api_account(sandbox: &Sandbox, values: &str) -> Result<PathBuf> {
    let values =
        format!("cloudProvider: cluster-api, clusterAPI: {{namespace: clusters, {values}}}");
    account_with(sandbox, &objects(&values, &["serviceaccount", "rbac", "cluster-api-crd"]).await?)
        .await
}

async fn account_with(sandbox: &Sandbox, rights: &str) -> Result<PathBuf> {
    let namespace = format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {NAMESPACE}}}}}");
    sandbox.apply(&format!("{namespace}\n{rights}")).await?;
    sandbox.control_plane().service_account_kubeconfig(NAMESPACE, ACCOUNT).await
}

/// What the chart adds for an operator with these variables, if they turn on a feature that needs more.
pub(crate) async fn feature_rights(env: &[(&str, &str)]) -> Result<Option<String>> {
    let needs_more = |(name, value): &(&str, &str)| {
        ["SURGE", "SCHEDULER_CONFIG"].contains(name)
            || value.contains("Overlay")
            || value.contains("Buffer")
    };
    if !env.iter().any(needs_more) {
        return Ok(None);
    }
    let env: Vec<_> =
        env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    objects(&format!("env: {}", json!(env)), &["features"]).await.map(Some)
}

/// What `bootstrapTokens.enabled` adds.
pub(crate) async fn token_rights() -> Result<String> {
    let rights = objects("bootstrapTokens: {enabled: true}", &["join-tokens"]).await?;
    Ok(rights.trim_start_matches("---\n").to_owned())
}
