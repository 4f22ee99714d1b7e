//! The checks of a cluster whose nodes come from Cluster API.

use std::collections::BTreeMap;

use cluster_api_provider::{Catalog, ClusterAPINodeClass, Machine, Management};
use karpenter_types::NodePool;
use kube::{Client, ResourceExt};

use super::cluster::Cluster;
use super::{Findings, Status};
use crate::text::{counted, some_of};

pub(super) async fn check(
    (management, client): (&Management, &Client),
    cluster: &Cluster,
    (classes, pools): (&[ClusterAPINodeClass], &[NodePool]),
    findings: &mut Findings,
) {
    let read = futures::try_join!(management.listing(client), management.machines());
    let fix = "Pass --cluster-api-kubeconfig if the management cluster is another, as a user who may list there";
    let Ok((listing, machines)) =
        read.inspect_err(|error| findings.add(Status::Failed, "capi", error, fix))
    else {
        return;
    };
    let catalog = Catalog::new(listing);
    match catalog.pause() {
        Some(why) => findings.add(
            Status::Warning,
            "capi",
            why,
            "Resume it, as no node is launched or removed meanwhile",
        ),
        None => findings.ok("capi", format_args!("the Cluster {} is active", management.cluster())),
    }
    for class in classes {
        let name = class.name_any();
        let (remarks, outcome) = (catalog.remarks(class), catalog.check(class));
        match outcome {
            Ok(names) => {
                findings.ok("templates", format_args!("{name} launches from {}", some_of(names)));
            }
            Err(why) if remarks.is_empty() => {
                findings.add(
                    Status::Failed,
                    "templates",
                    format_args!("{name}: {why}"),
                    "Label one, or widen the selector",
                );
            }
            Err(_) => {}
        }
        for remark in remarks.into_iter().chain(catalog.unexpected_taints(class, pools)) {
            let status = if remark.is_fatal { Status::Failed } else { Status::Warning };
            findings.add(status, "templates", remark.message, "");
        }
    }
    check_machines(&machines, cluster, findings);
}

fn check_machines(machines: &[Machine], cluster: &Cluster, findings: &mut Findings) {
    let before = findings.checks.len();
    let mut by_claim = BTreeMap::<_, Vec<_>>::new();
    for machine in machines.iter().filter(|it| !it.is_deleting) {
        by_claim.entry(&machine.claim).or_default().push(&machine.name);
        let mut ids = cluster.nodes.iter().filter_map(|it| it.spec.as_ref()?.provider_id.as_ref());
        if let Some(complaint) = ids.find_map(|id| machine.near_miss(id)) {
            findings.add(Status::Failed, "machines", complaint, "");
        }
    }
    for (claim, names) in by_claim {
        let (count, names) = (names.len(), some_of(names));
        if !cluster.claims.iter().any(|it| it.name_any() == *claim) {
            let fix = "Nothing, if this cluster's operator made it and runs: it deletes it once it has no pods";
            findings.add(
                Status::Warning,
                "machines",
                format_args!("{names} has no NodeClaim"),
                fix,
            );
        } else if count > 1 {
            let fix = "Remove the label karpenter.sh/nodeclaim from those that are not its own";
            findings.add(
                Status::Failed,
                "machines",
                format_args!("{names} are all labelled for the NodeClaim {claim}"),
                fix,
            );
        }
    }
    if findings.checks.len() == before {
        findings.ok(
            "machines",
            format_args!("none of its {} lacks a NodeClaim", counted(machines.len(), "Machine")),
        );
    }
}
