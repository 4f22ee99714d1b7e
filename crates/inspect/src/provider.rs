//! The choice of a provider, and what follows from it.

use cloud_provider::ClassKind;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

/// Where nodes come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Provider {
    /// Hetzner Cloud's own API
    #[default]
    Hetzner,
    /// Cluster API Machines
    ClusterApi,
}

impl Provider {
    /// Every CRD of an operator with it.
    pub fn crds(self) -> Vec<CustomResourceDefinition> {
        match self {
            Self::Hetzner => hcloud_provider::crds(),
            Self::ClusterApi => cluster_api_provider::crds(),
        }
    }

    pub(crate) fn crd_fix(self) -> String {
        match self {
            Self::Hetzner => hcloud_provider::CRD_FIX.to_owned(),
            Self::ClusterApi => {
                hcloud_provider::CRD_FIX.replace(" crds", " crds --cloud-provider=cluster-api")
            }
        }
    }

    pub(crate) fn class_kind(self) -> ClassKind {
        match self {
            Self::Hetzner => hcloud_provider::CLASS_KIND,
            Self::ClusterApi => cluster_api_provider::CLASS_KIND,
        }
    }
}
