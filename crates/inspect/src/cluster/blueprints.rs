//! What the commands read of a Cluster API management cluster.

use std::path::PathBuf;

use cluster_api_provider::{CLUSTER_NOTE, ClusterRef, Listing, Management};
use kube::Client;
use operator_runtime::Leadership;
use operator_runtime::control::Clients;
use serde::Deserialize;
use serde_json::json;

use crate::InputError;
use crate::objects::{Kind, Object};

/// Where a cluster's Machines are, if its nodes come from Cluster API.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClusterApiArgs {
    /// Cluster API's Cluster [default: the one that the operator has noted on its classes]
    #[arg(long, value_name = "NAMESPACE/NAME", global = true)]
    pub cluster_api_cluster: Option<ClusterRef>,
    /// The kubeconfig of its management cluster, if that is another cluster
    #[arg(long, env, value_name = "FILE", global = true)]
    pub cluster_api_kubeconfig: Option<PathBuf>,
}

impl ClusterApiArgs {
    /// `None` if the cluster with these `objects` is served by Hetzner directly.
    pub(crate) async fn management(
        &self,
        client: &Client,
        objects: &[Object],
    ) -> Result<Option<Management>, InputError> {
        let of = |kind| objects.iter().filter(move |it| it.id.kind == kind);
        let mut classes =
            of(Kind::ClusterAPINodeClass).filter(|_| of(Kind::HCloudNodeClass).next().is_none());
        let noted = classes.find_map(|it| {
            it.value()["metadata"]["annotations"][CLUSTER_NOTE].as_str()?.parse().ok()
        });
        let Some(cluster) = self.cluster_api_cluster.clone().or(noted) else { return Ok(None) };
        let client = match &self.cluster_api_kubeconfig {
            None => client.clone(),
            Some(path) => {
                let clients =
                    Clients::from_file(path, "karpenter-hetzner", Leadership::default()).await;
                clients.map_err(|error| InputError::new("--cluster-api-kubeconfig", error))?.calls
            }
        };
        Ok(Some(Management::new(client, cluster)))
    }

    /// The blueprints of the cluster with these `objects`, as one more object.
    pub(crate) async fn blueprints(
        &self,
        client: &Client,
        objects: &[Object],
    ) -> Result<Option<Object>, InputError> {
        let Some(management) = self.management(client, objects).await? else { return Ok(None) };
        let listing = management.listing(client).await;
        let listing = listing.map_err(|error| {
            InputError::new(
                "cannot read the blueprints, which --cluster-api-kubeconfig may mend",
                error,
            )
        })?;
        let object = json!({
            "apiVersion": Kind::Blueprints.api_version(),
            "kind": "Blueprints",
            "metadata": {"name": "cluster"},
            "cluster": management.cluster().to_string(),
            "listing": listing,
        });
        Ok(Some(Object::new(Kind::Blueprints, &object, "the management cluster".into())))
    }
}

/// Those among `objects`, if the cluster's nodes come from Cluster API.
pub(crate) fn blueprints(objects: &[Object]) -> Result<Option<(ClusterRef, Listing)>, InputError> {
    #[derive(Deserialize)]
    struct Stored {
        cluster: String,
        listing: Listing,
    }
    let Some(object) = objects.iter().find(|it| it.id.kind == Kind::Blueprints) else {
        return Ok(None);
    };
    let Stored { cluster, listing } = object.stored()?;
    Ok(Some((cluster.parse().map_err(|error| object.error(error))?, listing)))
}
