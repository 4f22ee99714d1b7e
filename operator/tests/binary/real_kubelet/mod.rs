//! The script that the operator sends, run with the real kubeadm, kubelet and containerd.
//!
//! The test starts itself again in namespaces of its own, where only loopback is up.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Result, ensure};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodeClaim;
use kube::ResourceExt;
use scheduling_requirements::Quantity;
use testkit::{Boot, SandboxConfig};

use crate::bootstrap::{class, cloud_config, tokens, until_tokens};
use crate::cluster::{Cluster, MACHINE, claim};
use crate::release::token_rights;

const NAME: &str = "real_kubelet::it_joins_with_the_token_taints_and_reservations_that_it_was_sent";
const IS_ISOLATED: &str = "KARPENTER_TEST_IS_ISOLATED";
const UNSHARE: [&str; 5] = ["--net", "--mount", "--pid", "--kill-child", "--mount-proc"];
const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/binary/real_kubelet");

#[tokio::test]
async fn it_joins_with_the_token_taints_and_reservations_that_it_was_sent() -> Result<()> {
    if env::var_os(IS_ISOLATED).is_some() {
        let log = || fs::read_to_string("/var/log/kubelet.log").unwrap_or_default();
        return join().await.map_err(|error| error.context(log()));
    }
    let can_isolate = || {
        let probe =
            Command::new("unshare").args(UNSHARE).args(["ip", "link", "set", "lo", "up"]).output();
        probe.is_ok_and(|output| output.status.success())
    };
    if env::var_os("JOIN_TOOLS").is_none() || !can_isolate() {
        // Not through a macro, whose output the test harness would swallow.
        return Ok(writeln!(
            io::stderr(),
            "SKIPPED: the real kubelet, which needs JOIN_TOOLS, root, unshare and ip"
        )?);
    }
    let _share = MACHINE.acquire().await?;
    let mut isolated = Command::new("unshare");
    isolated.args(UNSHARE).args(["sh", &format!("{HERE}/isolate.sh")]).arg(env::current_exe()?);
    let output =
        testkit::guard::run(isolated.args(["--exact", NAME, "--nocapture"]).env(IS_ISOLATED, "1"))?;
    ensure!(output.contains("1 passed"), "{output}");
    Ok(())
}

async fn join() -> Result<()> {
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    let mut cluster = Cluster::with(config, "", &[]).await?;
    for phase in ["upload-config all", "bootstrap-token"] {
        let mut kubeadm = Command::new("kubeadm");
        kubeadm.args(["init", "phase"]).args(phase.split(' '));
        kubeadm.arg("--kubeconfig").arg(cluster.sandbox.control_plane().kubeconfig());
        run(kubeadm.args(["--config", &format!("{HERE}/kubeadm-init.yaml")])).await?;
    }
    let class = class(
        "bootstrap: {distribution: kubeadm, extraConfig: 'skipPhases: [preflight]'}, \
         kubelet: {maxPods: 50, systemReserved: {cpu: 100m, memory: 300Mi, ephemeral-storage: 1Mi}}",
    );
    let taints = "taints: [{key: team, value: shop, effect: NoSchedule}], startupTaints: [{key: cni, effect: NoExecute}]";
    cluster
        .apply(&[
            &token_rights().await?,
            &class,
            &claim("real", &format!("requirements: [], {taints}")),
        ])
        .await?;
    cluster.until_condition("nodeclaim/real", "Launched", "True Launched").await?;
    let token = tokens(&cluster).await?.remove(0).1;

    // So that the Node is seen as its kubelet has made it.
    cluster.operator.kill();
    let user_data = cloud_config(&cluster.hetzner().servers()[0])?;
    for file in user_data["write_files"].as_array().unwrap() {
        let path = Path::new(file["path"].as_str().unwrap());
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, file["content"].as_str().unwrap())?;
    }
    let command: Vec<String> = serde_json::from_value(user_data["runcmd"][0].clone())?;
    run(Command::new(&command[0]).args(&command[1..])).await?;

    let requests = cluster.list::<CertificateSigningRequest>().await?;
    assert_eq!(requests[0].spec.username, Some(format!("system:bootstrap:{}", &token[..6])));
    cluster.until_shown("get node real -o jsonpath={.spec.providerID}", "hcloud://").await?;
    let taints = cluster
        .kubectl("get node real -o jsonpath={range..taints[*]}{.key}={.value}:{.effect},{end}")
        .await?;
    assert!(
        taints.starts_with(
            "karpenter.sh/unregistered=:NoExecute,team=shop:NoSchedule,cni=:NoExecute,"
        ),
        "{taints}"
    );
    let node = cluster.list::<Node>().await?.remove(0);
    assert_eq!(node.annotations()["alpha.kubernetes.io/provided-node-ip"], "10.0.0.5");

    cluster.restart().await?;
    cluster.until_condition("nodeclaim/real", "Registered", "True Registered").await?;
    until_tokens(&cluster, 0).await?;
    assert_same_reservations(&node, &cluster.list::<NodeClaim>().await?[0]);
    Ok(())
}

/// The Node has this machine's size and not the server's, so what is set aside is compared.
fn assert_same_reservations(node: &Node, claim: &NodeClaim) {
    let [real, planned] = [serde_json::json!(node.status), serde_json::json!(claim.status)];
    let amount = |status: &serde_json::Value, part: &str, name: &str| {
        status[part][name].as_str().unwrap().parse::<Quantity>().unwrap()
    };
    let reserved =
        |status, name| amount(status, "capacity", name) - amount(status, "allocatable", name);
    for (name, expected) in [("cpu", "100m"), ("memory", "400Mi")] {
        assert_eq!([&real, &planned].map(|it| reserved(it, name)), [expected.parse().unwrap(); 2]);
    }
    for status in [&real, &planned] {
        assert_eq!(amount(status, "allocatable", "pods").units(), 50);
        let disk = amount(status, "capacity", "ephemeral-storage").units();
        // The kubelet works out its tenth in single precision.
        let error = reserved(status, "ephemeral-storage").units() - (1 << 20) - disk / 10;
        assert!(error.abs() < 1000, "{error}");
    }
}

/// On another thread, as the simulated parts run on this one.
async fn run(command: &mut Command) -> Result<String> {
    let mut command = std::mem::replace(command, Command::new(""));
    tokio::task::spawn_blocking(move || testkit::guard::run(&mut command)).await?
}
