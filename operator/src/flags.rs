//! The operator's flags and variables, and the settings that they make.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::builder::BoolishValueParser;
use cluster_api_provider::ClusterRef;
use controllers::{MinValuesPolicy, Policy, PreferencePolicy};
use hcloud_api::Token;
use hcloud_provider::TokenFile;
use inspect::Provider;
use operator_runtime::logging::Level;
use operator_runtime::{LeaseSettings, Liveness};

pub(crate) const USER_AGENT: &str = concat!("karpenter/", env!("CARGO_PKG_VERSION"));
/// Karpenter's own, so that the two never act together.
const LEASE: &str = "karpenter-leader-election";
const SHADOW_INTERVAL: Duration = Duration::from_secs(15);
const TOKEN_POLL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// Where nodes come from
    #[arg(long, env, value_enum, default_value_t)]
    cloud_provider: Provider,
    /// With cluster-api: the namespace of the Cluster (required)
    #[arg(long, env, value_name = "NAME")]
    cluster_api_namespace: Option<String>,
    /// With cluster-api: the kubeconfig of the management cluster, if that is another cluster
    #[arg(long, env, value_name = "FILE")]
    cluster_api_kubeconfig: Option<PathBuf>,
    /// The name under which this cluster's servers are labelled, or that of its Cluster (required)
    #[arg(long, env, value_name = "NAME")]
    cluster_name: Option<String>,
    /// Where a class's tokenSecretRef is read [default: the namespace of the service account or kubeconfig]
    #[arg(long, env, value_name = "NAME")]
    pod_namespace: Option<String>,
    /// A file with the Hetzner token, which may change while the operator runs. It wins over HCLOUD_TOKEN
    #[arg(long, env, value_name = "FILE", hide_env_values = true)]
    hcloud_token_file: Option<String>,
    /// The Hetzner Cloud API
    #[arg(long, env, value_name = "URL", default_value = hcloud_api::DEFAULT_ENDPOINT, hide_env_values = true)]
    hcloud_endpoint: String,
    /// The deadline of one request to Hetzner [default: 30s]
    #[arg(long, env, value_name = "DURATION", value_parser = positive_duration)]
    hcloud_api_timeout: Option<Duration>,
    /// The percentage of the project's Hetzner requests to leave to its other clients [default: 25]
    #[arg(long, env, value_name = "0-90", value_parser = clap::value_parser!(u8).range(..=90))]
    hcloud_reserve_percent: Option<u8>,
    /// Delete this cluster's servers that have no NodeClaim and no pods [default: true]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    orphan_gc_enabled: Option<bool>,
    /// How long such a server is left alone first, at least 15m [default: 30m]
    #[arg(long, env, value_name = "DURATION", value_parser = orphan_grace)]
    orphan_gc_grace_period: Option<Duration>,
    /// How many servers a private network holds; 0 for no limit [default: 100]
    #[arg(long, env, value_name = "N")]
    network_server_limit: Option<u32>,
    /// Keep an empty node until its paid hour nearly ends [default: true]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    billing_aware: Option<bool>,
    /// Guide kube-scheduler to the planned nodes, by holding them and nominating pods [default: true]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    steering: Option<bool>,
    /// Respect pods' preferred affinity and ScheduleAnyway spreads, or Ignore them
    #[arg(long, env, value_name = "POLICY", default_value = "Respect")]
    preference_policy: PreferencePolicy,
    /// Whether a pool's minValues is Strict or BestEffort
    #[arg(long, env, value_name = "POLICY", default_value = "Strict")]
    min_values_policy: MinValuesPolicy,
    /// A batch of pods closes when no new one has come for this long [default: 1s]
    #[arg(long, env, value_name = "DURATION", value_parser = duration)]
    batch_idle_duration: Option<Duration>,
    /// A batch closes after this long in any case [default: 10s]
    #[arg(long, env, value_name = "DURATION", value_parser = duration)]
    batch_max_duration: Option<Duration>,
    /// How long the nodes of another autoscaler keep their pods after a take-over [default: 24h]
    #[arg(long, env, value_name = "DURATION", value_parser = duration)]
    takeover_grace: Option<Duration>,
    /// Change nothing and take no Lease, but report what would be done [default: false]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    shadow: Option<bool>,
    /// Act without holding the Lease, which is safe only with one replica [default: false]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    disable_leader_election: Option<bool>,
    /// The Lease that the replicas compete for [default: karpenter-leader-election]
    #[arg(long, env, value_name = "NAME")]
    leader_election_name: Option<String>,
    /// Its namespace [default: that of the service account or kubeconfig]
    #[arg(long, env, value_name = "NAME")]
    leader_election_namespace: Option<String>,
    /// Leave out the metrics of each pod, node, claim and pool [default: false]
    #[arg(long, env, value_name = "BOOL", value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    disable_cluster_state_observability: Option<bool>,
    #[command(flatten)]
    features: inspect::FeatureArgs,
    /// Other timeouts and intervals, such as registration=20m,empty-grace=1m
    #[arg(long, env, value_name = "NAME=DURATION", value_delimiter = ',', value_parser = timing)]
    timings: Vec<(String, Duration)>,
    /// The address of the metrics and probe ports
    #[arg(long, env, value_name = "IP", default_value_t = Ipv4Addr::UNSPECIFIED.into())]
    pub bind_address: IpAddr,
    /// The port of /metrics
    #[arg(long, env, value_name = "PORT", default_value_t = 8080)]
    pub metrics_port: u16,
    /// The port of /healthz and /readyz
    #[arg(long, env, value_name = "PORT", default_value_t = 8081)]
    pub health_probe_port: u16,
    /// debug, info or error
    #[arg(long, env, value_name = "LEVEL", default_value_t)]
    pub log_level: Level,
}

/// The settings of each part.
pub(crate) struct Settings {
    pub lease: Option<LeaseSettings>,
    pub liveness: Liveness,
    /// How often to report, in shadow mode.
    pub shadow: Option<Duration>,
    pub cloud: Cloud,
    pub controllers: controllers::Settings,
}

pub(crate) enum Cloud {
    Hetzner(Box<Hetzner>),
    /// With the management cluster's kubeconfig.
    ClusterApi(cluster_api_provider::Config, Option<PathBuf>),
}

pub(crate) struct Hetzner {
    pub token: Token,
    pub token_file: Option<TokenFile>,
    /// How often to look there for another.
    pub token_poll: Duration,
    pub api: hcloud_api::Config,
    pub provider: hcloud_provider::Config,
}

impl Cloud {
    fn timings(&mut self) -> Vec<(&'static str, &mut Duration)> {
        match self {
            Self::ClusterApi(config, _) => config.timings(),
            Self::Hetzner(hetzner) => {
                let Hetzner { token_poll, api, provider, .. } = &mut **hetzner;
                let own = [("action-poll", &mut api.poll_interval), ("token-file", token_poll)];
                provider.timings().into_iter().chain(own).collect()
            }
        }
    }
}

impl Flags {
    fn hetzner(&self) -> anyhow::Result<Cloud> {
        let token_file = given(self.hcloud_token_file.as_ref()).map(|path| TokenFile(path.into()));
        let token = hcloud_provider::find_token(token_file.as_ref())?;
        let name = self.cluster_name.as_deref().filter(|name| !name.trim().is_empty());
        let name = name.context("CLUSTER_NAME is not set: set it to a name that no other cluster in the Hetzner project has")?;
        let name =
            name.parse().map_err(|error| anyhow!("CLUSTER_NAME {name:?} is not valid: {error}"))?;

        let mut api = hcloud_api::Config {
            endpoint: self.hcloud_endpoint.clone(),
            user_agent: USER_AGENT.to_owned(),
            ..hcloud_api::Config::default()
        };
        api.request_timeout = self.hcloud_api_timeout.unwrap_or(api.request_timeout);
        api.reserve_percent = self.hcloud_reserve_percent.unwrap_or(api.reserve_percent);
        api.observer = Some(hcloud_provider::request_observer(api.reserve_percent));

        let mut provider = hcloud_provider::Config::new(name);
        provider.namespace = given(self.pod_namespace.as_ref());
        if let Some(limit) = self.network_server_limit {
            provider.network_server_limit = Some(limit).filter(|limit| *limit > 0);
        }
        Ok(Cloud::Hetzner(
            Hetzner { token, token_file, token_poll: TOKEN_POLL, api, provider }.into(),
        ))
    }

    fn cluster_api(&self) -> anyhow::Result<Cloud> {
        ensure!(
            self.shadow != Some(true),
            "SHADOW needs CLOUD_PROVIDER=hetzner: use `plan --cluster` instead"
        );
        let [namespace, name] = [&self.cluster_api_namespace, &self.cluster_name]
            .map(|it| it.as_deref().unwrap_or_default());
        let cluster = ClusterRef::new(namespace, name)
            .map_err(|error| anyhow!("CLUSTER_API_NAMESPACE and CLUSTER_NAME: {error}"))?;
        Ok(Cloud::ClusterApi(
            cluster_api_provider::Config::new(cluster),
            self.cluster_api_kubeconfig.clone(),
        ))
    }

    pub(crate) fn settings(&self) -> anyhow::Result<Settings> {
        let mut cloud = match self.cloud_provider {
            Provider::Hetzner => self.hetzner()?,
            Provider::ClusterApi => self.cluster_api()?,
        };
        let mut controllers = controllers::Settings::default();
        controllers.features = self.features.over(controllers.features);
        controllers.billing_aware = self.billing_aware.unwrap_or(controllers.billing_aware);
        controllers.collects_orphans =
            self.orphan_gc_enabled.unwrap_or(controllers.collects_orphans);
        controllers.orphan_grace = self.orphan_gc_grace_period.unwrap_or(controllers.orphan_grace);
        controllers.steering = self.steering.unwrap_or(controllers.steering);
        controllers.policy =
            Policy { preferences: self.preference_policy, min_values: self.min_values_policy };
        controllers.batch_idle = self.batch_idle_duration.unwrap_or(controllers.batch_idle);
        controllers.batch_max = self.batch_max_duration.unwrap_or(controllers.batch_max);
        controllers.takeover_grace = self.takeover_grace.unwrap_or(controllers.takeover_grace);
        controllers.observes_objects = self.disable_cluster_state_observability != Some(true);
        let lease = given(self.leader_election_name.as_ref());
        let mut lease = LeaseSettings::new(lease.as_deref().unwrap_or(LEASE));
        lease.namespace = given(self.leader_election_namespace.as_ref());

        let (mut stuck, mut shadow) = (Liveness::USUAL_LIMIT, SHADOW_INTERVAL);
        let mut timings = controllers.timings();
        timings.extend(cloud.timings());
        timings.extend([
            ("lease", &mut lease.term),
            ("stuck", &mut stuck),
            ("shadow", &mut shadow),
        ]);
        for (name, value) in &self.timings {
            let Some((_, field)) = timings.iter_mut().find(|(known, _)| known == name) else {
                let known: Vec<_> = timings.iter().map(|(known, _)| *known).collect();
                return Err(anyhow!(
                    "TIMINGS: {name:?} is not a timing: use one of {}",
                    known.join(", ")
                ));
            };
            **field = *value;
        }
        if let Cloud::Hetzner(hetzner) = &mut cloud {
            hetzner.provider.registration_timeout = controllers.registration_timeout;
        }
        let shadow = (self.shadow == Some(true)).then_some(shadow);
        Ok(Settings {
            shadow,
            lease: (self.disable_leader_election != Some(true) && shadow.is_none())
                .then_some(lease),
            liveness: Liveness::new(stuck),
            cloud,
            controllers,
        })
    }
}

/// Blank text counts as unset.
fn given(value: Option<&String>) -> Option<String> {
    value.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    // kube reads no text as zero.
    let parsed = text.trim().parse::<kube::core::Duration>().ok();
    let parsed = parsed.filter(|length| !length.is_negative() && !text.trim().is_empty());
    parsed.map(Duration::from).ok_or("write a duration such as 500ms, 10s or 1h30m")
}

fn positive_duration(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|length| !length.is_zero()).ok_or("it must be longer than zero")
}

fn orphan_grace(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|length| *length >= Duration::from_mins(15))
        .ok_or("it must be at least 15m")
}

fn timing(text: &str) -> Result<(String, Duration), &'static str> {
    let (name, length) = text.split_once('=').ok_or("write NAME=DURATION")?;
    Ok((name.trim().to_owned(), positive_duration(length)?))
}
