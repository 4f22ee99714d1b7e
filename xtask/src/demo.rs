//! `cargo xtask demo`: a shop gets its servers, and gives them back.

use std::{fs, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use testkit::{Operator, Sandbox, SandboxConfig, binaries::KUBERNETES_VERSION, eventually};

use crate::{
    demo_report::{Narrator, Observation, SHOP},
    sandbox_session::{self as session, Ending, OperatorArgs},
};

const POOL_FILE: &str = "examples/nodepool.yaml";
const SHOP_FILE: &str = "examples/shop.yaml";
const STEP_TIMEOUT: Duration = Duration::from_mins(3);
/// Long enough to follow by eye.
const BOOT_DELAY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Leave the shop running for kubectl, until Ctrl-C
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    operator: OperatorArgs,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if matches!(session::run_until_signal(play(args))?, Ending::Signalled) && !args.keep {
        bail!("the demo was interrupted");
    }
    Ok(())
}

async fn play(args: &Args) -> Result<()> {
    let (pool, shop) = (example(POOL_FILE)?, example(SHOP_FILE)?);
    let mut config = SandboxConfig::default();
    config.nodes.boot_delay = BOOT_DELAY;
    config.simulator.network_server_limit = session::network_server_limit()?;
    let currency = config.simulator.currency.clone();
    let binary = args.operator.binary().await?;

    println!(
        "\nReal:      the operator, and Kubernetes {KUBERNETES_VERSION} (etcd, API server, \
         scheduler, controller manager).\n\
         Simulated: Hetzner Cloud, with recorded prices, and the nodes, which run no containers.\n\
         All of it runs on this machine. It needs no account and costs nothing.\n\n\
         Starting a cluster with no nodes, and the operator"
    );
    let sandbox = Sandbox::start(config).await?;
    let operator = session::start_operator(binary, &sandbox).await?;
    let mut demo =
        Demo { sandbox: &sandbox, operator: &operator, narrator: Narrator::new(currency) };

    // With the pods first, one plan covers them all, however slowly they were created.
    println!("\nApplying {SHOP_FILE}");
    sandbox.apply(&shop).await.context(SHOP_FILE)?;
    demo.follow("the shop's pods exist", Observation::all_pods_exist).await?;
    println!("\nApplying {POOL_FILE}, which lets the operator buy servers");
    sandbox.apply(&pool).await.context(POOL_FILE)?;
    let open = demo.follow("the shop runs", Observation::all_pods_run).await?;
    println!("\nThe shop is up: {}.", demo.narrator.summary(&open));

    if args.keep {
        return demo.keep().await;
    }
    println!("\nScaling the shop to zero");
    let scale = ["--namespace", SHOP, "scale", "deployments", "--all", "--replicas=0"];
    sandbox.control_plane().kubectl(&scale).await?;
    demo.follow("all servers are gone", Observation::nothing_is_left).await?;

    let stats = sandbox.simulator().stats();
    println!(
        "\nDone. Servers bought: {}. Given back: {}. Requests to Hetzner's API: {}.\n\
         To look around with kubectl, run `cargo xtask demo --keep`.",
        stats.created, stats.deleted, stats.requests
    );
    Ok(())
}

struct Demo<'a> {
    sandbox: &'a Sandbox,
    operator: &'a Operator,
    narrator: Narrator,
}

impl Demo<'_> {
    /// Tells what happens until `reached` holds.
    async fn follow(
        &mut self,
        goal: &str,
        reached: fn(&Observation) -> bool,
    ) -> Result<Observation> {
        let (sandbox, operator) = (self.sandbox, self.operator);
        let waiting = eventually(goal, STEP_TIMEOUT, async || {
            let now = self.look().await?;
            if reached(&now) { Ok(now) } else { Err(anyhow!("{now}")) }
        });
        tokio::select! {
            error = session::failure(sandbox, Some(operator)) => Err(error),
            outcome = waiting => outcome.map_err(|error| anyhow!("{error}\n{}", operator.log_tail())),
        }
    }

    /// Goes on telling what happens, for as long as the sandbox runs.
    async fn keep(&mut self) -> Result<()> {
        let cluster = self.sandbox.control_plane();
        println!(
            "\nIt runs until Ctrl-C, and changes are shown here. In another shell, try:\n  \
             export KUBECONFIG={}\n  \
             alias kubectl={}\n  \
             kubectl get nodeclaims,nodes\n  \
             kubectl -n {SHOP} get pods -o wide\n  \
             kubectl -n {SHOP} scale deployments --all --replicas=10\n",
            session::shell_word(cluster.kubeconfig()),
            session::shell_word(session::shell_word(cluster.kubectl_path())),
        );
        loop {
            tokio::select! {
                error = session::failure(self.sandbox, Some(self.operator)) => return Err(error),
                () = tokio::time::sleep(Duration::from_secs(1)) => {}
            }
            if let Err(error) = self.look().await {
                eprintln!("cannot look at the cluster: {error:#}");
            }
        }
    }

    async fn look(&mut self) -> Result<Observation> {
        let now = Observation::take(self.sandbox).await?;
        for line in self.narrator.tell(&now) {
            println!("{line}");
        }
        Ok(now)
    }
}

fn example(file: &str) -> Result<String> {
    fs::read_to_string(crate::workspace_root().join(file))
        .with_context(|| format!("cannot read {file}"))
}
