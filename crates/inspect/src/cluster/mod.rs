//! A cluster as the commands get at it: live and read-only, or from a snapshot.

mod assumed;
mod blueprints;
mod change;
mod fleet;
mod watcher;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use cloud_provider::Tariff;
use hcloud_provider::without_user_data;
use jiff::Timestamp;
use kube::config::{KubeConfigOptions, KubeconfigError};
use kube::{Client, Config};
pub(crate) use operator_runtime::control::describe;
use planner::DisruptionPolicy;
use serde_json::json;

pub(crate) use self::assumed::{assumed_class, assumed_pool};
pub use self::blueprints::ClusterApiArgs;
pub(crate) use self::blueprints::blueprints;
pub(crate) use self::change::Change;
pub(crate) use self::fleet::Fleet;
pub(crate) use self::watcher::{FOR_CHANGES, FOR_FEATURES, WATCHED, Watcher, is_read_for};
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
    /// Its management cluster.
    #[command(flatten)]
    pub cluster_api: ClusterApiArgs,
}

impl ClusterArgs {
    /// `None` if there is no kubeconfig, and no context is asked for.
    pub(crate) async fn connect_if_any(&self) -> Result<Option<Client>, InputError> {
        let options =
            KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let unusable =
            |problem: &dyn std::fmt::Display| InputError::new("cannot use the kubeconfig", problem);
        let mut config = match Config::from_kubeconfig(&options).await {
            Ok(config) => config,
            // The parser would quote the lines around a token.
            Err(KubeconfigError::Parse(_)) => {
                return Err(unusable(&"it is malformed, and `kubectl config view` says where"));
            }
            Err(
                KubeconfigError::FindPath
                | KubeconfigError::ReadConfig(..)
                | KubeconfigError::CurrentContextNotSet,
            ) if self.context.is_none() => {
                let Ok(config) = Config::incluster() else { return Ok(None) };
                config
            }
            Err(error) => return Err(unusable(&error)),
        };
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        Client::try_from(config).map(Some).map_err(|error| unusable(&describe(&error)))
    }

    pub(crate) async fn connect(&self) -> Result<Client, InputError> {
        let missing = || {
            InputError::new("found no cluster", "point KUBECONFIG at a file with a current context")
        };
        self.connect_if_any().await?.ok_or_else(missing)
    }

    /// What the operator reads, and the objects of `more` kinds.
    async fn read(&self, client: &Client, more: &[Kind]) -> Result<Vec<Object>, InputError> {
        let mut objects = list(client, &[&looked_at()[..], more].concat()).await?;
        objects.extend(self.cluster_api.blueprints(client, &objects).await?);
        Ok(objects)
    }

    /// All that a preview of a change reads, after a marker with the time and the context's namespace.
    pub(crate) async fn snapshot(&self) -> Result<Vec<Object>, InputError> {
        let client = self.connect().await?;
        let marker = json!({
            "apiVersion": Kind::Snapshot.api_version(),
            "kind": "Snapshot",
            "metadata": {"name": "cluster"},
            "takenAt": format!("{:.0}", Timestamp::now()),
            "takenBy": env!("CARGO_PKG_VERSION"),
            "defaultNamespace": client.default_namespace(),
        });
        let mut objects = self.read(&client, &FOR_CHANGES).await?;
        objects.insert(0, Object::new(Kind::Snapshot, &marker, "the cluster".into()));
        Ok(objects)
    }
}

/// The kinds that an operator with any provider and any features watches.
pub(crate) fn looked_at() -> Vec<Kind> {
    [&WATCHED[..], &FOR_FEATURES, &[Kind::ClusterAPINodeClass]].concat()
}

pub(crate) async fn list(client: &Client, kinds: &[Kind]) -> Result<Vec<Object>, InputError> {
    let mut watcher = Watcher::new(client, kinds);
    watcher.until_listed().await.map(|()| watcher.objects())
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
        let Some(file) = &self.file else {
            return self.cluster.read(&self.cluster.connect().await?, &[]).await;
        };
        let objects = objects::read(std::slice::from_ref(file), warnings)?;
        if !objects.iter().any(|it| matches!(it.id.kind, Kind::Snapshot | Kind::Node)) {
            return Err(InputError::new(
                file.display(),
                "it is no snapshot: make one with the command snapshot",
            ));
        }
        Ok(objects)
    }

    pub(crate) fn policy(&self, tariff: Option<Tariff>) -> DisruptionPolicy {
        DisruptionPolicy {
            tariff: tariff.filter(|_| self.billing_aware != Some(false)),
            ..DisruptionPolicy::default()
        }
    }
}

/// When `objects` were read from their cluster.
pub(crate) fn taken_at(objects: &[Object]) -> Timestamp {
    recorded(objects, "takenAt").and_then(|it| it.parse().ok()).unwrap_or_else(Timestamp::now)
}

/// A field of the snapshot's marker among `objects`.
pub(crate) fn recorded(objects: &[Object], field: &str) -> Option<String> {
    let marker = objects.iter().find(|object| object.id.kind == Kind::Snapshot)?;
    marker.value()[field].as_str().map(str::to_owned)
}

/// The cluster's state as a `List`, without Secrets, user data or anything of a container but its
/// name, resources and ports. It only reads.
pub fn save(args: &ClusterArgs) -> Result<Report, InputError> {
    let mut output = r#"{"apiVersion": "v1", "kind": "List", "items": ["#.to_owned();
    for object in block_on(async || args.snapshot().await)? {
        output.push_str(if object.id.kind == Kind::Snapshot { "\n" } else { ",\n" });
        if object.id.kind == Kind::HCloudNodeClass {
            output.push_str(&json!(without_user_data(object.stored()?)).to_string());
        } else {
            output.push_str(object.json());
        }
    }
    Ok(Report::new(Verdict::Done, output + "\n]}\n", Warnings::default()))
}
