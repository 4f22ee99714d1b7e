//! What a cluster has in its Hetzner project, and its removal when the cluster is torn down.

use std::collections::HashSet;

use futures::future::join_all;
use hcloud_api::{Client, Error, LabelSelector, Labels, PlacementGroup, Server};

use crate::ClusterName;
use crate::ownership::{self, CLUSTER_UID, NODE_CLAIM, Owner, Standing};

/// The servers and placement groups that are labelled with one cluster's name.
#[derive(Clone, Debug)]
pub struct Remains {
    /// By id.
    pub servers: Vec<RemainingServer>,
    /// Those with the labels, and those of the Go provider's that hold only these servers.
    pub groups: Vec<PlacementGroup>,
}

/// One server of [`Remains`].
#[derive(Clone, Debug)]
pub struct RemainingServer(pub Server);

impl RemainingServer {
    /// The UID of its cluster's `kube-system`, unless it has not been stamped with one.
    pub fn cluster_uid(&self) -> Option<&str> {
        uid_in(&self.0.labels)
    }

    /// The name of the claim that it was ordered for.
    pub fn claim(&self) -> Option<&str> {
        self.0.labels.get(NODE_CLAIM).map(String::as_str)
    }

    /// As a Node or a claim would name it.
    pub fn provider_id(&self) -> String {
        ownership::provider_id(self.0.id)
    }
}

fn uid_in(labels: &Labels) -> Option<&str> {
    labels.get(CLUSTER_UID).map(String::as_str)
}

impl Remains {
    /// Lists them. `is_wanted` picks among the UIDs of clusters that share the name.
    pub async fn find(
        hcloud: &Client,
        cluster: &ClusterName,
        is_wanted: impl Fn(Option<&str>) -> bool,
    ) -> Result<Self, Error> {
        let owner = Owner { cluster: cluster.clone(), uid: String::new() };
        let is_labelled = |labels: &Labels| {
            owner.standing(labels) != Standing::Foreign && is_wanted(uid_in(labels))
        };
        let mut servers = hcloud.list_servers(&owner.selector()?).await?;
        servers.retain(|server| is_labelled(&server.labels));
        servers.sort_by_key(|server| server.id);
        let ids: HashSet<_> = servers.iter().map(|server| server.id).collect();
        let mut groups = hcloud.list_placement_groups(&LabelSelector::new()).await?;
        groups.retain(|group| {
            // An empty one could be that of a cluster whose name begins with ours.
            let is_gos = group.labels.is_empty()
                && !group.servers.is_empty()
                && group.name.starts_with(&format!("karpenter-{cluster}"));
            (is_gos || is_labelled(&group.labels))
                && group.servers.iter().all(|id| ids.contains(id))
        });
        Ok(Self { servers: servers.into_iter().map(RemainingServer).collect(), groups })
    }

    /// Deletes them all, and returns the name of each that is left with the reason.
    pub async fn delete(&self, hcloud: &Client) -> Vec<(String, String)> {
        let outcomes = join_all(self.servers.iter().map(|it| delete_server(hcloud, &it.0))).await;
        let left = self
            .servers
            .iter()
            .zip(outcomes)
            .filter_map(|(it, outcome)| Some((&it.0, outcome.err()?)));
        let (kept, mut left): (HashSet<_>, Vec<_>) =
            left.map(|(it, why)| (it.id, (it.name.clone(), why))).unzip();
        for group in &self.groups {
            if group.servers.iter().any(|id| kept.contains(id)) {
                left.push((group.name.clone(), "it still has a server".to_owned()));
            } else if let Err(error) = hcloud.delete_placement_group(group.id).await {
                left.push((group.name.clone(), error.to_string()));
            }
        }
        left
    }
}

async fn delete_server(hcloud: &Client, listed: &Server) -> Result<(), String> {
    let text = |error: Error| error.to_string();
    // Someone may have taken minutes to confirm.
    let Some(server) = hcloud.get_server(listed.id).await.map_err(text)? else { return Ok(()) };
    if server.labels != listed.labels {
        return Err("its labels have changed since it was listed".to_owned());
    }
    if server.protection.delete {
        return Err("it has delete protection".to_owned());
    }
    let action = hcloud.delete_server(server.id).await.map_err(text)?;
    hcloud.wait_for_actions(&action).await.map_err(text)
}
