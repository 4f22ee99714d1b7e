//! The kinds that are only looked things up in, and wake no loop: storage, namespaces and
//! PodDisruptionBudgets.

use std::collections::BTreeMap;
use std::sync::Arc;

use cloud_provider::VolumeCounts;
use k8s_openapi::api::core::v1::{Namespace, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::api::storage::v1::{CSINode, StorageClass};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Client, ResourceExt};
use operator_runtime::Readiness;
use operator_runtime::control::Mirror;
use planner::Storage;
use scheduling_requirements::{Labels, SmolStr, labels};

use crate::pod_budgets::PodBudgets;

macro_rules! lookups {
    ($($name:ident: $kind:ty),+) => {
        pub(crate) struct Lookups {
            $($name: Store<$kind>),+
        }

        pub(crate) struct LookupMirrors {
            $(pub $name: Mirror<$kind>),+
        }

        impl Lookups {
            pub(crate) async fn wait_until_listed(&self) {
                // These fail only once the watches have ended, which is at shutdown.
                $(_ = self.$name.wait_until_ready().await;)+
            }
        }

        impl LookupMirrors {
            pub(crate) fn new(readiness: &Readiness) -> Self {
                Self { $($name: Mirror::new(readiness.gate(<$kind as k8s_openapi::Resource>::URL_PATH_SEGMENT), |_| {})),+ }
            }

            pub(crate) fn stores(&self) -> Lookups {
                Lookups { $($name: self.$name.store()),+ }
            }

            pub(crate) async fn run(self, client: Client) {
                tokio::join!($(self.$name.run(client.clone(), |_, _| {})),+);
            }
        }
    };
}

lookups!(
    claims: PersistentVolumeClaim,
    volumes: PersistentVolume,
    classes: StorageClass,
    csi_nodes: CSINode,
    namespaces: Namespace,
    budgets: PodDisruptionBudget
);

impl Lookups {
    pub(crate) fn namespaces(&self) -> BTreeMap<SmolStr, Labels> {
        self.namespaces
            .state()
            .iter()
            .map(|each| (each.name_any().into(), labels(each.labels())))
            .collect()
    }

    pub(crate) fn volume_limits(&self, node: &str) -> VolumeCounts {
        let Some(registered) = self.csi_nodes.get(&ObjectRef::new(node)) else {
            return VolumeCounts::new();
        };
        let limits = registered.spec.drivers.iter().filter_map(|driver| {
            Some((
                driver.name.as_str().into(),
                driver.allocatable.as_ref()?.count?.try_into().ok()?,
            ))
        });
        limits.collect()
    }

    pub(crate) fn pod_budgets(&self) -> PodBudgets {
        PodBudgets::new(self.budgets.state())
    }
}

impl Storage for Lookups {
    fn claim(&self, namespace: &str, name: &str) -> Option<Arc<PersistentVolumeClaim>> {
        self.claims.get(&ObjectRef::new(name).within(namespace))
    }

    fn volume(&self, name: &str) -> Option<Arc<PersistentVolume>> {
        self.volumes.get(&ObjectRef::new(name))
    }

    fn class(&self, name: &str) -> Option<Arc<StorageClass>> {
        self.classes.get(&ObjectRef::new(name))
    }
}
