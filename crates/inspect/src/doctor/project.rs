//! The checks that need the Hetzner project.

use std::collections::{BTreeMap, HashSet};

use hcloud_api::Client;
use hcloud_provider::{PriceList, RemainingServer, Remains, check_class};
use kube::ResourceExt;
use nodeclass_types::HCloudNodeClass;
use nodeclass_types::names::condition::{IMAGES_READY, RESOURCES_READY};

use super::cluster::Cluster;
use super::{Findings, Status};
use crate::HetznerArgs;
use crate::text::{counted, some_of};

/// Of the 100 servers that a network holds.
const NEARLY_FULL: usize = 90;

pub(super) async fn connect(
    args: &HetznerArgs,
    findings: &mut Findings,
) -> Option<(Client, PriceList)> {
    let fix = "Set HCLOUD_TOKEN or HCLOUD_TOKEN_FILE to a token of the cluster's project";
    let hcloud = args
        .client_if_any()
        .inspect_err(|error| findings.add(Status::Failed, "token", error, fix))
        .ok()?;
    let Some(hcloud) = hcloud else {
        findings.add(
            Status::Skipped,
            "token",
            "none is given, so networks, images, keys and servers are not checked",
            fix,
        );
        return None;
    };
    let prices = PriceList::fetch(&hcloud)
        .await
        .inspect_err(|error| findings.add(Status::Failed, "token", error, fix))
        .ok()?;
    match hcloud.rate_limit().filter(|it| it.remaining < it.limit / 4) {
        Some(budget) => {
            let message = format_args!(
                "the project has only {} of its {} requests left",
                budget.remaining, budget.limit
            );
            findings.add(
                Status::Warning,
                "token",
                message,
                "Find the client that uses them up, as the operator slows down",
            );
        }
        None => {
            findings.ok("token", "Hetzner accepts it. Only a write would show that it may write");
        }
    }
    Some((hcloud, prices))
}

pub(super) async fn check(
    project: Option<(Client, PriceList)>,
    cluster: &Cluster,
    findings: &mut Findings,
) {
    let Some((hcloud, prices)) = project else { return };
    let mut networks = BTreeMap::new();
    for mut class in cluster.classes.iter().cloned() {
        let check = check_class(&hcloud, &prices, &mut class).await;
        networks.extend(check.network.map(|network| (network.id, network)));
        for (condition, outcome) in check.conditions {
            let topic = match condition {
                IMAGES_READY => "images",
                RESOURCES_READY => "keys",
                _ => "networks",
            };
            let name = class.name_any();
            match outcome {
                Ok(()) if topic == "images" => report_images(&class, findings),
                Ok(()) if topic == "keys" => report_keys(&class, findings),
                Ok(()) => {}
                // That follows from the finding before it.
                Err(error) if error.reason == "NetworkUnavailable" => {}
                Err(error) => {
                    let fix = format_args!(
                        "kubectl edit hcloudnodeclass {name}, unless the token is of another project"
                    );
                    findings.add(Status::Failed, topic, format_args!("{name}: {error}"), fix);
                }
            }
        }
    }
    for network in networks.into_values() {
        let message = format!(
            "{} has {} of the 100 that it can hold",
            network.name,
            counted(network.servers.len(), "server")
        );
        if network.servers.len() < NEARLY_FULL {
            findings.ok("networks", message);
        } else {
            findings.add(Status::Warning, "networks", message, "Allow larger types in the pools");
        }
    }
    check_servers(&hcloud, cluster, findings).await;
}

fn report_images(class: &HCloudNodeClass, findings: &mut Findings) {
    let images = class.status.iter().flat_map(|status| &status.resolved_images);
    let images = images.map(|image| format!("{} for {}", image.image_id, image.architecture));
    findings.ok("images", format_args!("{} finds {}", class.name_any(), some_of(images)));
}

fn report_keys(class: &HCloudNodeClass, findings: &mut Findings) {
    let name = class.name_any();
    let is_open = |spec: &nodeclass_types::HCloudNodeClassSpec| {
        spec.ssh_key_ids.is_empty() && spec.ssh_key_selectors.is_empty() && !spec.is_talos()
    };
    if class.spec.as_ref().is_some_and(is_open) {
        let message =
            format_args!("{name} has no SSH key, so Hetzner gives each server a root password");
        findings.add(
            Status::Warning,
            "keys",
            message,
            "Add sshKeyIDs or sshKeySelectors, which replaces the class's nodes",
        );
    } else {
        findings.ok("keys", format_args!("the SSH keys and firewalls of {name} exist"));
    }
}

async fn check_servers(hcloud: &Client, cluster: &Cluster, findings: &mut Findings) {
    let Some(name) = &cluster.name else {
        return findings.add(
            Status::Skipped,
            "servers",
            "the cluster's name is not known",
            "Pass --cluster-name",
        );
    };
    let servers = match Remains::find(hcloud, name, |_| true).await {
        Ok(remains) => remains.servers,
        Err(error) => return findings.add(Status::Failed, "servers", error, "Try again"),
    };
    let ids: HashSet<_> =
        cluster.claims.iter().filter_map(|it| it.status.as_ref()?.provider_id.clone()).collect();
    let claims: HashSet<_> = cluster.claims.iter().map(ResourceExt::name_any).collect();
    let has_claim = |it: &&RemainingServer| {
        ids.contains(&it.provider_id()) || it.claim().is_some_and(|name| claims.contains(name))
    };
    let (claimed, unclaimed): (Vec<_>, Vec<_>) = servers.iter().partition(has_claim);
    let (ours, others): (Vec<_>, Vec<_>) =
        unclaimed.into_iter().partition(|it| it.cluster_uid() == cluster.uid.as_deref());
    let before = findings.checks.len();
    for (servers, state, fix) in [
        (
            ours,
            "have no NodeClaim",
            "Nothing, if the operator runs: it deletes those without pods after orphanGC.gracePeriod",
        ),
        (
            others,
            "have this cluster's name, but neither its UID nor a NodeClaim",
            "Delete them by hand if no other cluster has that name. The operator never will",
        ),
    ] {
        if !servers.is_empty() {
            let names = some_of(servers.iter().map(|it| &it.0.name));
            findings.add(
                Status::Warning,
                "servers",
                format_args!("these are billed and {state}: {names}"),
                fix,
            );
        }
    }
    if claimed.is_empty() && !ids.is_empty() && !cluster.nodes.is_empty() {
        let message = format_args!("the project has no server labelled {name} for any NodeClaim");
        findings.add(
            Status::Failed,
            "servers",
            message,
            "Check the cluster's name, and that the token is of its project",
        );
    }
    if findings.checks.len() == before {
        findings.ok(
            "servers",
            format_args!("none of its {} lacks a NodeClaim", counted(servers.len(), "server")),
        );
    }
}
