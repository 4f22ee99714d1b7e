//! The checks that need only the cluster.

use cluster_api_provider::ClusterAPINodeClass;
use controllers::{Extra, Features};
use hcloud_provider::ClusterName;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use karpenter_types::names::condition::READY;
use karpenter_types::{NodeClaim, NodePool, conditions};
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use nodeclass_types::HCloudNodeClass;
use operator_runtime::control::check_crd;

use super::rights::{self, Account};
use super::{DoctorArgs, Findings, Status};
use crate::cluster::{describe, list};
use crate::objects::{Kind, Object};
use crate::text::{counted, some_of};
use crate::{FeatureArgs, InputError, Provider, features};

const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

pub(super) struct Cluster {
    pub provider: Provider,
    pub name: Option<ClusterName>,
    pub uid: Option<String>,
    pub classes: Vec<HCloudNodeClass>,
    pub claims: Vec<NodeClaim>,
    pub nodes: Vec<Node>,
}

pub(super) async fn check(
    args: &DoctorArgs,
    findings: &mut Findings,
) -> Result<Cluster, InputError> {
    let client = args.cluster.connect().await?;
    let objects = list(
        &client,
        &[
            Kind::HCloudNodeClass,
            Kind::ClusterAPINodeClass,
            Kind::NodePool,
            Kind::NodeClaim,
            Kind::Node,
            Kind::Namespace,
        ],
    )
    .await?;
    let system =
        objects.iter().find(|it| it.id.kind == Kind::Namespace && it.id.name == "kube-system");
    let installed = installed(&client).await;
    let mut cluster_api = args.cluster.cluster_api.clone();
    cluster_api.cluster_api_cluster =
        cluster_api.cluster_api_cluster.or_else(|| installed.as_ref()?.cluster());
    let management = cluster_api.management(&client, &objects).await?;
    let provider = if management.is_some() { Provider::ClusterApi } else { Provider::Hetzner };
    let cluster = Cluster {
        provider,
        name: args
            .cluster_name
            .clone()
            .or_else(|| installed.as_ref()?.variable("CLUSTER_NAME")?.parse().ok()),
        uid: system.and_then(|it| it.value()["metadata"]["uid"].as_str().map(str::to_owned)),
        classes: all(&objects, Kind::HCloudNodeClass)?,
        claims: all(&objects, Kind::NodeClaim)?,
        nodes: all(&objects, Kind::Node)?,
    };
    let given = FeatureArgs::of_variables(|name| installed.as_ref()?.variable(name));
    let features = given.over(features::recorded(&objects).unwrap_or_default());
    check_crds(&client, provider, &features, findings).await;
    let named = args.service_account.as_deref().map(Account::named).transpose()?;
    rights::check(&client, named.or(installed), (&cluster, &features), findings).await;
    check_cloud_controller(&cluster, findings);
    let pools = all(&objects, Kind::NodePool)?;
    let classes: Vec<_> = if let Some(management) = &management {
        let classes: Vec<ClusterAPINodeClass> = all(&objects, Kind::ClusterAPINodeClass)?;
        super::management::check((management, &client), &cluster, (&classes, &pools), findings)
            .await;
        classes
            .into_iter()
            .map(|it| (it.name_any(), it.status.unwrap_or_default().conditions))
            .collect()
    } else {
        cluster
            .classes
            .iter()
            .map(|it| (it.name_any(), it.status.clone().unwrap_or_default().conditions))
            .collect()
    };
    check_readiness(provider, &classes, &pools, findings);
    Ok(cluster)
}

fn all<T: serde::de::DeserializeOwned>(
    objects: &[Object],
    kind: Kind,
) -> Result<Vec<T>, InputError> {
    objects.iter().filter(|object| object.id.kind == kind).map(Object::stored).collect()
}

/// Our chart's, before one in shadow mode. The Go provider's chart has the same name, but not this variable.
async fn installed(client: &Client) -> Option<Account> {
    let all = Api::<Deployment>::all(client.clone())
        .list(&ListParams::default().labels("helm.sh/chart"))
        .await
        .ok()?;
    let ours = all
        .into_iter()
        .filter(|it| it.labels()["helm.sh/chart"].starts_with("karpenter-provider-hetzner-"));
    let accounts =
        ours.filter_map(Account::of).filter(|it| it.variable("TAKEOVER_GRACE").is_some());
    accounts.min_by_key(Account::is_shadow)
}

async fn check_crds(
    client: &Client,
    provider: Provider,
    features: &Features,
    findings: &mut Findings,
) {
    let before = findings.checks.len();
    let is_read = |kind: &str| Extra::named(kind).is_none_or(|it| features.watched().contains(&it));
    for crd in provider.crds().into_iter().filter(|crd| is_read(&crd.spec.names.kind)) {
        match check_crd(client.clone(), &crd).await {
            Ok(None) => {}
            Ok(Some(problem)) => findings.add(Status::Failed, "crds", problem, provider.crd_fix()),
            Err(error) => {
                return findings.add(
                    Status::Skipped,
                    "crds",
                    describe(&error),
                    "Run this as a user who may get CRDs",
                );
            }
        }
    }
    if findings.checks.len() == before {
        findings.ok("crds", "all that are in use are up to date");
    }
}

fn check_cloud_controller(Cluster { provider, nodes, .. }: &Cluster, findings: &mut Findings) {
    let (cloud, scheme) = match provider {
        Provider::Hetzner => ("Hetzner", "hcloud://"),
        Provider::ClusterApi => ("the cloud", ""),
    };
    let fix = format!(
        "Run {cloud}'s cloud controller manager, and the kubelets with --cloud-provider=external"
    );
    let is_known = |node: &&Node| {
        node.spec.iter().flat_map(|it| &it.provider_id).any(|id| id.starts_with(scheme))
    };
    let is_stuck = |node: &&Node| {
        let age = node
            .creation_timestamp()
            .map(|it| jiff::Timestamp::now().duration_since(it.0).as_mins());
        age >= Some(2)
            && node
                .spec
                .iter()
                .flat_map(|it| it.taints.iter().flatten())
                .any(|taint| taint.key == UNINITIALIZED)
    };
    let (known, stuck): (_, Vec<_>) = (
        nodes.iter().filter(is_known).count(),
        nodes.iter().filter(is_stuck).map(ResourceExt::name_any).collect(),
    );
    match known {
        _ if !stuck.is_empty() => {
            findings.add(
                Status::Failed,
                "ccm",
                format_args!("no cloud controller manager has set up {}", some_of(stuck)),
                fix,
            );
        }
        0 if nodes.is_empty() => {
            findings.add(Status::Skipped, "ccm", "there is no Node to tell by", "");
        }
        0 => findings.add(
            Status::Warning,
            "ccm",
            format_args!(
                "no Node has a provider id from {cloud}, and without one a new node never registers"
            ),
            fix,
        ),
        _ => findings.ok("ccm", format_args!("it has set up {}", counted(known, "Node"))),
    }
}

fn check_readiness(
    provider: Provider,
    classes: &[(String, Vec<Condition>)],
    pools: &[NodePool],
    findings: &mut Findings,
) {
    let class_kind = provider.class_kind().kind;
    let for_kubectl = class_kind.to_lowercase();
    let of_classes =
        classes.iter().map(|(name, list)| ("classes", &*for_kubectl, name.clone(), Some(list)));
    let of_pools = pools.iter().map(|it| {
        ("pools", "nodepool", it.name_any(), it.status.as_ref().map(|it| &it.conditions))
    });
    for (topic, kind, name, list) in of_classes.chain(of_pools) {
        let list = list.map_or(&[][..], Vec::as_slice);
        match (
            conditions::find(list, READY),
            list.iter().find(|it| it.type_ != READY && it.status == "False"),
        ) {
            (_, Some(failed)) => {
                let message = format_args!("{name} has {}: {}", failed.reason, failed.message);
                findings.add(
                    Status::Failed,
                    topic,
                    message,
                    format_args!("Put that right. kubectl describe {kind} {name} has more"),
                );
            }
            (Some(ready), None) if ready.status == "True" => {
                findings.ok(topic, format_args!("{name} is ready"));
            }
            _ => findings.add(
                Status::Warning,
                topic,
                format_args!("no operator has found {name} ready"),
                "See whether one runs and leads",
            ),
        }
    }
    for (topic, kind) in [
        classes.is_empty().then_some(("classes", class_kind)),
        pools.is_empty().then_some(("pools", "NodePool")),
    ]
    .into_iter()
    .flatten()
    {
        findings.add(
            Status::Warning,
            topic,
            "there is none, so no node can be launched",
            format_args!("Apply one {kind} or more"),
        );
    }
}
