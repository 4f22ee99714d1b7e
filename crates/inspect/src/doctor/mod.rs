//! The `doctor` command: what would keep the operator from working, each with its fix.

mod cluster;
mod management;
mod project;
mod rights;

use std::fmt::Display;

use hcloud_provider::ClusterName;
use serde::Serialize;

use crate::command::block_on;
use crate::text::{BAD, Cell, DOUBTFUL, GOOD, PLAIN, Page, Screen, Warnings};
use crate::{ClusterArgs, Format, HetznerArgs, InputError, Provider, Report, Verdict};

/// The arguments of `doctor`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct DoctorArgs {
    /// The name under which servers are labelled [default: that of the installed operator]
    #[arg(long, env, value_name = "NAME")]
    pub cluster_name: Option<ClusterName>,
    /// The operator's account [default: that of the installed operator]
    #[arg(long, value_name = "NAMESPACE/NAME")]
    pub service_account: Option<String>,
    /// The cluster.
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// The project.
    #[command(flatten)]
    pub hetzner: HetznerArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Skipped,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Check {
    topic: &'static str,
    status: Status,
    message: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    fix: String,
}

#[derive(Default, Serialize)]
struct Findings {
    checks: Vec<Check>,
}

impl Findings {
    fn add(
        &mut self,
        status: Status,
        topic: &'static str,
        message: impl Display,
        fix: impl Display,
    ) {
        self.checks.push(Check {
            topic,
            status,
            message: message.to_string(),
            fix: fix.to_string(),
        });
    }

    fn ok(&mut self, topic: &'static str, message: impl Display) {
        self.add(Status::Ok, topic, message, "");
    }
}

/// Checks the cluster and, given a token, its Hetzner project. It only reads.
pub fn doctor(args: &DoctorArgs, screen: Screen) -> Result<Report, InputError> {
    let findings = block_on(async || {
        let (mut findings, mut of_cluster) = (Findings::default(), Findings::default());
        let cluster = Box::pin(cluster::check(args, &mut of_cluster)).await;
        let needs_token = !cluster.as_ref().is_ok_and(|it| it.provider == Provider::ClusterApi);
        let project =
            if needs_token { project::connect(&args.hetzner, &mut findings).await } else { None };
        findings.checks.extend(of_cluster.checks);
        match cluster {
            Ok(cluster) => project::check(project, &cluster, &mut findings).await,
            Err(error) => findings.add(
                Status::Failed,
                "cluster",
                error,
                "Point KUBECONFIG at the cluster, as a user who may read it",
            ),
        }
        Ok(findings)
    })?;
    let text = || {
        let mut page = Page::new(screen);
        for Check { topic, status, message, fix } in &findings.checks {
            let (word, style) = match status {
                Status::Ok => ("ok", GOOD),
                Status::Skipped => ("skipped", PLAIN),
                Status::Warning => ("warning", DOUBTFUL),
                Status::Failed => ("FAILED", BAD),
            };
            page.labelled(&Cell::styled(style, format!("{word:9}{topic:10}")), &Cell::new(message));
            if !fix.is_empty() {
                page.labelled(&Cell::new(format!("{:>19}", "fix: ")), &Cell::new(fix));
            }
        }
        page.finish()
    };
    let has_failed = findings.checks.iter().any(|check| check.status == Status::Failed);
    let verdict = if has_failed { Verdict::Failed } else { Verdict::Done };
    Ok(Report::new(verdict, args.output.render(&findings, text), Warnings::default()))
}
