//! The storage objects in the files. One that is missing is taken to be Hetzner's usual.

use std::collections::HashMap;
use std::sync::Arc;

use hcloud_provider::CSI_DRIVER;
use k8s_openapi::api::core::v1::{
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec,
};
use k8s_openapi::api::storage::v1::StorageClass;
use planner::Storage;

use crate::InputError;
use crate::objects::{Kind, Object};
use crate::text::Warnings;

const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
const BIND_COMPLETED: &str = "pv.kubernetes.io/bind-completed";
const HETZNER_CLASS: &str = "hcloud-volumes";

#[derive(Default)]
pub(super) struct FileStorage {
    claims: HashMap<(String, String), PersistentVolumeClaim>,
    volumes: HashMap<String, Arc<PersistentVolume>>,
    classes: HashMap<String, Arc<StorageClass>>,
    default_class: Option<String>,
    /// Whether it has all of a cluster's, so that a class that is missing here does not exist.
    pub is_complete: bool,
}

/// The storage as one pod sees it: claims that do not exist yet are made from its templates.
pub(super) struct WithTemplates<'a> {
    pub storage: &'a FileStorage,
    pub templates: HashMap<String, Option<PersistentVolumeClaimSpec>>,
}

impl FileStorage {
    pub(super) fn add(
        &mut self,
        object: &Object,
        warnings: &mut Warnings,
    ) -> Result<(), InputError> {
        let (id, name) = (&object.id, object.id.name.to_string());
        match id.kind {
            Kind::PersistentVolumeClaim => {
                _ = self.claims.insert((id.namespace.to_string(), name), object.parse(warnings)?);
            }
            Kind::PersistentVolume => {
                _ = self.volumes.insert(name, Arc::new(object.parse(warnings)?));
            }
            Kind::StorageClass => {
                let class: StorageClass = object.parse(warnings)?;
                if class
                    .metadata
                    .annotations
                    .iter()
                    .any(|all| all.get(IS_DEFAULT).is_some_and(|it| it == "true"))
                {
                    self.default_class = Some(name.clone());
                }
                self.classes.insert(name, Arc::new(class));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }
}

impl Storage for WithTemplates<'_> {
    /// As the claim will be once it has been applied and, if its volume is in the files, bound.
    fn claim(&self, namespace: &str, name: &str) -> Option<Arc<PersistentVolumeClaim>> {
        let listed = self.storage.claims.get(&(namespace.to_owned(), name.to_owned()));
        let spec = listed.map(|claim| &claim.spec).or(self.templates.get(name));
        let mut spec = spec.cloned().flatten().unwrap_or_default();
        spec.volume_name.take_if(|volume| !self.storage.volumes.contains_key(volume));
        let default = self.storage.default_class.as_deref().unwrap_or(HETZNER_CLASS);
        spec.storage_class_name.get_or_insert_with(|| default.to_owned());
        let mut claim =
            PersistentVolumeClaim { spec: Some(spec), ..PersistentVolumeClaim::default() };
        claim.metadata.annotations = Some([(BIND_COMPLETED.to_owned(), "yes".to_owned())].into());
        Some(Arc::new(claim))
    }

    fn volume(&self, name: &str) -> Option<Arc<PersistentVolume>> {
        self.storage.volumes.get(name).cloned()
    }

    fn class(&self, name: &str) -> Option<Arc<StorageClass>> {
        let hetzners = || StorageClass {
            provisioner: CSI_DRIVER.to_owned(),
            volume_binding_mode: Some("WaitForFirstConsumer".to_owned()),
            ..StorageClass::default()
        };
        let assumed = || (!self.storage.is_complete).then(|| Arc::new(hetzners()));
        self.storage.classes.get(name).cloned().or_else(assumed)
    }
}
