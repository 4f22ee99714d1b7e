//! System images and snapshots.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Project, api_time};
use crate::{Architecture, Labels, ServerType, call::Call, refusal::Refusal};

/// Something to boot a server from.
#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// A system image has a name such as `ubuntu-24.04`. Without one, it is a snapshot.
    pub name: Option<String>,
    /// Free text.
    pub description: String,
    /// The instruction set that it runs on.
    pub architecture: Architecture,
    /// The smallest disk that it fits on.
    pub disk_gb: f64,
    /// Its labels.
    pub labels: Labels,
    /// When it was made.
    pub created: Timestamp,
    /// Makes it deprecated, and unusable after this time.
    pub unavailable_after: Option<Timestamp>,
}

impl Image {
    /// Hetzner's image of an Ubuntu release such as `24.04`.
    pub fn ubuntu(version: &str, architecture: Architecture) -> Self {
        Self {
            name: Some(format!("ubuntu-{version}")),
            description: format!("Ubuntu {version}"),
            architecture,
            disk_gb: 5.0,
            labels: Labels::new(),
            created: Timestamp::now(),
            unavailable_after: None,
        }
    }

    /// Hetzner's image of a Debian release such as `13`.
    pub fn debian(version: &str, architecture: Architecture) -> Self {
        Self {
            name: Some(format!("debian-{version}")),
            description: format!("Debian {version}"),
            ..Self::ubuntu(version, architecture)
        }
    }

    /// A snapshot of a Talos release such as `v1.11.5`, taken on a server with a 40 GB disk.
    pub fn talos(version: &str, architecture: Architecture) -> Self {
        Self {
            name: None,
            description: format!("Talos {version}"),
            disk_gb: 40.0,
            labels: [("os".into(), "talos".into()), ("version".into(), version.into())].into(),
            ..Self::ubuntu(version, architecture)
        }
    }

    fn json(&self, id: u64) -> Value {
        let (flavor, version) = self.name.as_ref().and_then(|name| name.split_once('-')).unzip();
        let deprecation = self.unavailable_after.map(
            |end| json!({"announced": api_time(self.created), "unavailable_after": api_time(end)}),
        );
        json!({
            "id": id,
            "type": if self.name.is_some() { "system" } else { "snapshot" },
            "status": "available",
            "name": self.name,
            "description": self.description,
            "architecture": self.architecture,
            "disk_size": self.disk_gb,
            "image_size": self.name.is_none().then_some(0.25),
            "created": api_time(self.created),
            "os_flavor": flavor.unwrap_or("unknown"),
            "os_version": version,
            "labels": self.labels,
            "deprecation": deprecation,
            "protection": {"delete": false},
            "created_from": null, "bound_to": null, "deleted": null,
        })
    }
}

impl Project {
    pub(crate) fn add_image(&mut self, image: Image) -> u64 {
        let id = self.new_id();
        self.images.insert(id, image);
        id
    }

    pub(crate) fn remove_image(&mut self, id: u64) {
        self.images.remove(&id);
    }

    pub(super) fn show_image(&self, id: u64) -> Result<Value, Refusal> {
        self.images.get(&id).map(|image| image.json(id)).ok_or_else(|| Refusal::not_found("image"))
    }

    pub(super) fn list_images(&self, call: &Call) -> Result<Value, Refusal> {
        let all = call.values("include_deprecated").any(|value| value == "true");
        let images = self.images.iter().filter(|(_, i)| all || i.unavailable_after.is_none());
        call.list("images", images.map(|(&id, image)| image.json(id)))
    }

    /// The id of the image, if a server of this type can boot from it.
    pub(super) fn bootable_image(
        &self,
        id_or_name: &str,
        size: &ServerType,
    ) -> Result<u64, Refusal> {
        let (&id, image) = self
            .images
            .iter()
            .filter(|(id, image)| {
                id.to_string() == id_or_name || image.name.as_deref() == Some(id_or_name)
            })
            .max_by_key(|(_, image)| image.architecture == size.architecture)
            .ok_or_else(|| Refusal::not_found("image"))?;
        let problem = if image.architecture != size.architecture {
            "image and server type differ in architecture"
        } else if image.disk_gb > size.disk_gb {
            "image disk is bigger than server type disk"
        } else if image.unavailable_after.is_some_and(|end| self.now > end) {
            "image is no longer available"
        } else {
            return Ok(id);
        };
        Err(Refusal::invalid("image", problem))
    }
}
