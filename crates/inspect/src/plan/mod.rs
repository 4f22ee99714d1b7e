//! The `plan` command.

mod answer;
mod empty;
mod notes;
mod outlook;
mod preview;

use std::path::PathBuf;

use cloud_provider::Quota;
use hcloud_provider::{ZoneLabel, vocabulary};
use planner::{ASSUMED_MEMORY, MinValuesPolicy, PodGroup, Policy, PreferencePolicy, Snapshot};

pub(crate) use self::outlook::Outlook;
use crate::cluster::recorded;
use crate::command::block_on;
use crate::manifests::Manifests;
use crate::objects::{self, Kind, Object};
use crate::text::{Screen, Warnings};
use crate::{ClusterArgs, FeatureArgs, Format, InputError, PriceArgs, Report};

/// What one of Hetzner's private networks holds.
const NETWORK_SERVERS: usize = 100;
/// Ten times what Kubernetes supports. Each takes some kilobytes.
const MAX_SERVERS: u32 = 50_000;

/// The arguments of `plan`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct PlanArgs {
    /// Files or folders of manifests, or a snapshot; - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required_unless_present = "cluster")]
    pub files: Vec<PathBuf>,
    /// Read the cluster of KUBECONFIG, and take the files as a change to it. Nothing is written
    #[arg(long)]
    pub cluster: bool,
    /// The namespace of manifests that name none [default: that of the context, or default]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// Which cluster.
    #[command(flatten)]
    pub connection: ClusterArgs,
    /// The prices.
    #[command(flatten)]
    pub prices: PriceArgs,
    /// What Nodes get as their zone: datacenter (nbg1-dc3) or location (nbg1)
    #[arg(long, value_name = "MODE", default_value = "datacenter")]
    pub zone_label: ZoneLabel,
    /// Have no more servers than this, as a quota or a full network would force
    #[arg(long, value_name = "N")]
    pub max_servers: Option<u32>,
    /// Respect pods' preferred affinity and ScheduleAnyway spreads, or Ignore them
    #[arg(long, value_name = "POLICY", default_value = "Respect")]
    pub preference_policy: PreferencePolicy,
    /// Whether a pool's minValues is Strict or BestEffort
    #[arg(long, value_name = "POLICY", default_value = "Strict")]
    pub min_values_policy: MinValuesPolicy,
    /// The operator's optional features.
    #[command(flatten)]
    pub features: FeatureArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
    /// Where the text is shown.
    #[arg(skip)]
    pub screen: Screen,
}

impl PlanArgs {
    fn policy(&self) -> Policy {
        Policy { preferences: self.preference_policy, min_values: self.min_values_policy }
    }

    fn set_namespace(&self, objects: &mut [Object], cluster: &[Object]) {
        if let Some(namespace) =
            self.namespace.clone().or_else(|| recorded(cluster, "defaultNamespace"))
        {
            for object in objects {
                object.default_to(&namespace);
            }
        }
    }

    /// The cap on all servers, those outside the pools included.
    fn quota(&self, pending: &[PodGroup]) -> Option<Quota> {
        let is_huge = pod_count(pending) > MAX_SERVERS.into();
        let most = self.max_servers.into_iter().chain(is_huge.then_some(MAX_SERVERS)).min()?;
        Some(Quota::on_cluster(most))
    }

    fn warn_of_size(&self, servers: usize, warnings: &mut Warnings) {
        if self.max_servers.is_none() && servers > NETWORK_SERVERS {
            warnings.add(format!(
                "a private network holds {NETWORK_SERVERS} servers, and this plan has {servers}: see what fits with --max-servers"
            ));
        }
    }
}

/// Plans for the files, the cluster or both. It contacts only what `args` asks for, and writes nothing.
pub fn plan(args: &PlanArgs) -> Result<Report, InputError> {
    if args.connection.context.is_some() && !args.cluster {
        return Err(InputError::new("--context", "add --cluster to read that cluster"));
    }
    block_on(async || {
        let mut warnings = Warnings::default();
        let mut objects = if args.files.is_empty() {
            Vec::new()
        } else {
            objects::read(&args.files, &mut warnings)?
        };
        let saved = objects.iter().find(|object| object.id.kind == Kind::Snapshot).cloned();
        let cluster: Vec<_> = match saved {
            Some(marker) if args.cluster => {
                return Err(marker.error("a snapshot takes the place of --cluster: leave that out"));
            }
            Some(marker) => objects.extract_if(.., |object| object.is_beside(&marker)).collect(),
            None if args.cluster => args.connection.snapshot().await?,
            None => Vec::new(),
        };
        let prices = args.prices.load_for(&cluster, &mut warnings).await?;
        args.set_namespace(&mut objects, &cluster);
        let features = args.features.resolve(&cluster, &objects, &mut warnings);
        if cluster.is_empty() {
            let mut manifests = Manifests::new(&objects, &[], &mut warnings)?;
            manifests.spread_by_default(&features.default_spreads);
            return empty::plan(args, (&manifests, &features), &prices, warnings);
        }
        Box::pin(preview::plan((args, &features), &cluster, &objects, &prices, warnings)).await
    })
}

/// The cluster that [`plan`] would plan for, given only the files.
pub fn snapshot(args: &PlanArgs) -> Result<Snapshot, InputError> {
    block_on(async || {
        let warnings = &mut Warnings::default();
        let mut objects = objects::read(&args.files, warnings)?;
        args.set_namespace(&mut objects, &[]);
        let features = args.features.resolve(&[], &objects, warnings);
        let mut manifests = Manifests::new(&objects, &[], warnings)?;
        manifests.spread_by_default(&features.default_spreads);
        empty::snapshot(
            args,
            (&manifests, &features),
            &args.prices.load(warnings).await?.list,
            warnings,
        )
    })
}

/// Checks each pool and class of `manifests` for what its schema cannot show.
fn check(manifests: &Manifests, prices: &hcloud_provider::PriceList) -> Result<(), InputError> {
    for (object, class) in &manifests.classes {
        let spec = class.spec.as_ref().ok_or_else(|| object.error("spec is missing"))?;
        let offerings = prices
            .check_locations(spec)
            .and_then(|()| prices.offerings(spec, ZoneLabel::default(), jiff::Timestamp::now()));
        offerings.map_err(|error| object.invalid(&error))?;
    }
    for (object, pool) in &manifests.pools {
        planner::Pool::new(pool, hcloud_provider::CLASS_KIND, &vocabulary())
            .map_err(|error| object.invalid(&error))?;
    }
    Ok(())
}

fn warn_of_assumed_memory(snapshot: &Snapshot, warnings: &mut Warnings) {
    let topic =
        format!("a pod with no memory request counts as {}", ASSUMED_MEMORY.to_binary_string());
    let lacking = snapshot.pending.iter().filter(|group| group.pod.shape.lacks_memory_request());
    warnings.list(&topic, lacking.map(|group| format!("{}/{}", group.pod.namespace, group.name)));
    let daemons = snapshot.daemon_sets.iter().filter(|it| it.shape.lacks_memory_request()).count();
    let running = snapshot.nodes.iter().flat_map(|node| &node.residents);
    let running =
        running.filter(|it| it.mobility.is_some() && it.pod.shape.lacks_memory_request()).count();
    for (count, what) in [(daemons, "the DaemonSets"), (running, "the running pods")] {
        warnings.list(&topic, (count > 0).then(|| format!("{count} of {what}")));
    }
}

fn pod_count(groups: &[PodGroup]) -> u64 {
    groups.iter().map(|group| u64::from(group.count)).sum()
}
