//! A cluster as the commands get at it: live and read-only, or from a snapshot.

mod assumed;
mod fleet;
mod watcher;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use hcloud_provider::{TARIFF, without_user_data};
use jiff::Timestamp;
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use planner::DisruptionPolicy;
use serde_json::json;

pub(crate) use self::assumed::{assumed_class, assumed_pool};
pub(crate) use self::fleet::{Change, Fleet};
pub(crate) use self::watcher::{ADMISSION, WATCHED, Watcher};
use crate::command::block_on;
use crate::objects::{self, Kind, Object};
use crate::text::Warnings;
use crate::{Format, InputError, PriceArgs, Report, Verdict};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Which cluster to read. The default is that of `KUBECONFIG`, or the one that the process runs in.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig's context, if not its current one
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,
}

impl ClusterArgs {
    pub(crate) async fn connect(&self) -> Result<Client, InputError> {
        let failed = |error: &dyn std::fmt::Display| {
            InputError::new("found no cluster, so check KUBECONFIG and --context", error)
        };
        let mut config = match &self.context {
            None => Config::infer().await.map_err(|error| failed(&error))?,
            context => {
                let options =
                    KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
                Config::from_kubeconfig(&options).await.map_err(|error| failed(&error))?
            }
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        Client::try_from(config).map_err(|error| failed(&error))
    }

    /// Everything that planning reads.
    pub(crate) async fn list(&self) -> Result<Vec<Object>, InputError> {
        list(&self.connect().await?, &[&WATCHED[..], &ADMISSION].concat()).await
    }
}

pub(crate) async fn list(client: &Client, kinds: &[Kind]) -> Result<Vec<Object>, InputError> {
    let mut watcher = Watcher::new(client, kinds);
    watcher.until_listed().await.map(|()| watcher.objects())
}

/// The API server's own words, or else the root of the matter.
pub(crate) fn describe(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    format!("no answer from the API server: {}", causes.last().unwrap_or(error))
}

/// What `explain` and `top` look at.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct LookArgs {
    /// A snapshot to read, in place of the cluster
    #[arg(short = 'f', long = "filename", value_name = "FILE", global = true)]
    pub file: Option<PathBuf>,
    /// Without a file.
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// Whether the operator keeps a node until its paid hour nearly ends [default: true]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), global = true)]
    pub billing_aware: Option<bool>,
    /// The prices.
    #[command(flatten)]
    pub prices: PriceArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t, global = true)]
    pub output: Format,
}

impl LookArgs {
    pub(crate) async fn objects(&self, warnings: &mut Warnings) -> Result<Vec<Object>, InputError> {
        match &self.file {
            Some(file) => objects::read(std::slice::from_ref(file), warnings),
            None => self.cluster.list().await,
        }
    }

    pub(crate) fn policy(&self) -> DisruptionPolicy {
        DisruptionPolicy {
            tariff: Some(TARIFF).filter(|_| self.billing_aware != Some(false)),
            ..DisruptionPolicy::default()
        }
    }
}

/// When `objects` were read from their cluster.
pub(crate) fn taken_at(objects: &[Object]) -> Timestamp {
    let marker = objects.iter().find(|object| object.id.kind == Kind::Snapshot);
    marker
        .and_then(|it| it.value()["takenAt"].as_str()?.parse().ok())
        .unwrap_or_else(Timestamp::now)
}

/// The cluster's state as a `List`, without Secrets, user data or anything of a container but its
/// name, resources and ports. It only reads.
pub fn save(args: &ClusterArgs) -> Result<Report, InputError> {
    let marker = json!({
        "apiVersion": Kind::Snapshot.api_version(),
        "kind": "Snapshot",
        "metadata": {"name": "cluster"},
        "takenAt": format!("{:.0}", Timestamp::now()),
        "takenBy": env!("CARGO_PKG_VERSION"),
    });
    let mut output =
        format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{marker}");
    for object in block_on(async || args.list().await)? {
        output.push_str(",\n");
        if object.id.kind == Kind::HCloudNodeClass {
            output.push_str(&json!(without_user_data(object.stored()?)).to_string());
        } else {
            output.push_str(object.json());
        }
    }
    Ok(Report::new(Verdict::Done, output + "\n]}\n", Warnings::default()))
}
