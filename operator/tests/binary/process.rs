use std::process::Command;

use anyhow::{Result, ensure};
use hcloud_sim::{Effect, Fault};
use serde_json::json;
use testkit::{Operator, Sandbox, SandboxConfig};

use crate::cluster::{Cluster, one_pod};

#[tokio::test]
async fn a_bad_setting_ends_start_up_with_one_line() -> Result<()> {
    let hetzner = hcloud_sim::Simulator::start(hcloud_sim::Config::default()).await?;
    let good = [("HCLOUD_TOKEN", "token"), ("CLUSTER_NAME", "name")];
    for (variables, expected) in [
        (&good[1..], "error: HCLOUD_TOKEN is not set"),
        (
            &[good[0], ("HCLOUD_TOKEN_FILE", "/none")],
            "error: HCLOUD_TOKEN_FILE: cannot read the file",
        ),
        (&good[..1], "error: CLUSTER_NAME is not set"),
        (&[good[0], ("CLUSTER_NAME", " \n")], "error: CLUSTER_NAME is not set"),
        (&[good[0], ("CLUSTER_NAME", "a,b\nc")], "error: CLUSTER_NAME \"a,b\\nc\" is not valid"),
        (&[good[0], good[1], ("TIMINGS", "lunch=1h")], "error: TIMINGS: \"lunch\" is not a timing"),
    ] {
        let mut command = Command::new(crate::BINARY);
        command
            .env_clear()
            .env("HCLOUD_ENDPOINT", hetzner.endpoint())
            .envs(variables.iter().copied());
        let output = command.output()?;
        let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
        assert_eq!((output.status.code(), printed.lines().count()), (Some(1), 1), "{printed}");
        assert!(printed.starts_with(expected), "{printed}");
    }
    Ok(())
}

#[tokio::test]
async fn it_logs_json_serves_probes_and_metrics_and_stops_cleanly() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.operator.probe("/healthz").await?.success()?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_nodes(1).await?;
    let metrics = cluster.operator.metrics().await?;
    for sample in [
        r#"karpenter_nodes_created_total{nodepool="default",zone="fsn1-dc14"} 1"#,
        r#"karpenter_hetzner_server_create_total{result="success"} 1"#,
        r#"karpenter_hetzner_hcloud_requests_total{method="POST",route="/servers",code="201"} 1"#,
        "karpenter_hetzner_hcloud_ratelimit_limit 3600",
    ] {
        assert!(metrics.lines().any(|line| line == sample), "{sample} is not in:\n{metrics}");
    }

    assert!(cluster.operator.terminate().await?.success());
    assert_eq!(cluster.servers().len(), 1);
    for line in cluster.operator.logs().lines() {
        let entry: serde_json::Value = serde_json::from_str(line)?;
        assert!(
            ["level", "time", "logger", "message"].iter().all(|key| entry[key].is_string()),
            "{line}"
        );
        assert!(!entry["level"].as_str().unwrap().eq_ignore_ascii_case("error"), "{line}");
    }
    Ok(())
}

#[tokio::test]
async fn it_refuses_a_rejected_token_and_waits_for_a_missing_crd() -> Result<()> {
    let _share = crate::cluster::MACHINE.acquire().await?;
    let sandbox = Sandbox::start(SandboxConfig::default()).await?;
    let command = Operator::command(crate::BINARY);
    let refused = command.clone().env("HCLOUD_TOKEN", "not-the-token").start(&sandbox)?;
    assert_eq!(refused.wait_exit().await?.code(), Some(1));
    assert!(refused.logs().contains("error: Hetzner refuses the token"), "{}", refused.logs());

    sandbox.control_plane().kubectl(&["delete", "crd", "nodeclaims.karpenter.sh"]).await?;
    let operator = command.start(&sandbox)?;
    let names_it = async || {
        let refusal = operator.probe("/readyz").await?.success().unwrap_err().to_string();
        ensure!(
            refusal.contains("nodeclaims") && operator.logs().contains("install its CRD"),
            "{refusal}"
        );
        Ok(())
    };
    testkit::eventually("the missing CRD is named", std::time::Duration::from_mins(1), names_it)
        .await?;
    sandbox.control_plane().install_crds(karpenter_types::crds()).await?;
    operator.wait_ready().await
}

#[tokio::test]
async fn it_takes_go_flags_a_new_token_and_new_crds_and_is_not_live_while_stuck() -> Result<()> {
    let timings = "token-file=200ms,server-list=300ms,class-recheck=1s,stuck=1s";
    let mut cluster = Cluster::with(SandboxConfig::default(), timings, &[]).await?;
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, format!("{}\n", cluster.hetzner().token()))?;
    let go = "-log-level=error --log-level debug --kube-client-qps=200 --memory-limit -1 --enable-profiling \
        -ignore-dra-requests=true --disable-leader-election=false --disable-cluster-state-observability \
        --feature-gates=NodeRepair=true,Unheard=false,NodeOverlay=false --hcloud-api-timeout=8s";
    let command = cluster.command.clone().env("HCLOUD_TOKEN", "not-the-token");
    let command = command.env("HCLOUD_TOKEN_FILE", file.path().to_string_lossy());
    cluster.command = go.split(' ').fold(command, testkit::OperatorCommand::arg);
    cluster.restart().await?;
    let logs = || cluster.operator.logs();

    std::fs::write(&file, "")?;
    cluster.until_equal(|| logs().contains("so the last token stays"), true).await?;
    cluster.hetzner().set_tokens(&[cluster.hetzner().token(), "rotated-token"]);
    std::fs::write(&file, "rotated-token")?;
    cluster.until_equal(|| logs().contains("using a new Hetzner token"), true).await?;
    cluster.hetzner().set_tokens(&["rotated-token"]);
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_nodes(1).await?;
    cluster
        .until_shown(
            "get nodepool default -o jsonpath={.metadata.annotations}",
            r#"[\"NodeRepair\"]"#,
        )
        .await?;
    assert!(
        !logs().contains("rotated-token")
            && !cluster.operator.metrics().await?.contains("node_name")
    );

    outdate_and_upgrade_a_crd(&mut cluster).await?;

    let until_health = async |expected: &str| {
        let check = async || {
            let answer = cluster.operator.probe("/healthz").await?;
            ensure!(
                answer.body == expected && answer.status.is_success() == (expected == "ok\n"),
                "{answer:?}"
            );
            Ok(())
        };
        cluster.until(expected, check).await
    };
    cluster.hetzner().inject(Fault::once("GET", "/servers", Effect::Hang));
    until_health("stuck: server list\n").await?;
    until_health("ok\n").await
}

async fn outdate_and_upgrade_a_crd(cluster: &mut Cluster) -> Result<()> {
    let crd = "hcloudnodeclasses.karpenter.hetzner.cloud";
    let newer = [
        "spec/properties/subnet",
        "spec/x-kubernetes-validations",
        "status/properties/resolvedImages/items/properties/diskGB",
    ];
    let removals = newer.map(|path| {
        json!({"op": "remove", "path": format!("/spec/versions/0/schema/openAPIV3Schema/properties/{path}")})
    });
    cluster.kubectl(&format!("patch crd/{crd} --type=json -p {}", json!(removals))).await?;
    let fix = "karpenter-hetzner crds | kubectl apply --server-side --force-conflicts -f -";
    let message = format!("lacks spec.subnet, status.resolvedImages[].diskGB. Run: {fix}");
    cluster.until_event("OutdatedCRD", &message).await?;

    // An inherited claim gets its class's hash all the same, or it could never drift.
    cluster.restart().await?;
    cluster.kubectl("annotate nodeclaims --all karpenter.hetzner.cloud/nodeclass-hash-").await?;
    cluster.until_shown("get nodeclaims -o jsonpath={..annotations}", "image.x86").await?;

    cluster.sandbox.control_plane().bash(&fix.replace("karpenter-hetzner", crate::BINARY)).await?;
    cluster.until_sample(&format!("operator_crd_outdated{{name=\"{crd}\"}} 0")).await
}

#[tokio::test]
async fn a_blank_variable_is_unset_and_a_blank_duration_is_not_zero() -> Result<()> {
    let hetzner = hcloud_sim::Simulator::start(hcloud_sim::Config::default()).await?;
    let help = Command::new(crate::BINARY).env_clear().arg("--help").output()?.stdout;
    let help = String::from_utf8(help)?;
    let names = help.split("[env: ").skip(1).filter_map(|rest| rest.split(['=', ']']).next());
    let mut command = Command::new(crate::BINARY);
    command
        .env_clear()
        .envs(names.map(|name| (name, "")))
        .env("HCLOUD_ENDPOINT", hetzner.endpoint());
    assert!(command.get_envs().len() > 20);
    let complaint = String::from_utf8(command.output()?.stderr)?;
    assert!(complaint.starts_with("error: HCLOUD_TOKEN is not set"), "{complaint}");
    let complaint = String::from_utf8(command.arg("--takeover-grace=").output()?.stderr)?;
    assert!(complaint.contains("write a duration"), "{complaint}");
    Ok(())
}
