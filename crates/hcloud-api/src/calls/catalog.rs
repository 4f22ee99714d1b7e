//! Server types, locations, prices and images.

use crate::{
    Architecture, Client, Error, Image, ImageId, ImageStatus, ImageType, LabelSelector, Location,
    Pricing, ServerType, request::Request,
};

/// Which images to list. The default is all that are not deprecated.
#[derive(Clone, Debug, Default)]
pub struct ImageFilter {
    /// Only images of this type.
    pub kind: Option<ImageType>,
    /// Only images for this architecture.
    pub architecture: Option<Architecture>,
    /// Only images with exactly this name.
    pub name: Option<String>,
    /// Only images in this state.
    pub status: Option<ImageStatus>,
    /// Only images with matching labels.
    pub selector: LabelSelector,
    /// Also images whose end is announced.
    pub include_deprecated: bool,
}

impl Client {
    /// Lists all server types, retired ones included.
    pub async fn list_server_types(&self) -> Result<Vec<ServerType>, Error> {
        self.list(Request::get("/server_types"), "server_types").await
    }

    /// Lists all locations.
    pub async fn list_locations(&self) -> Result<Vec<Location>, Error> {
        self.list(Request::get("/locations"), "locations").await
    }

    /// Reads the account's currency and the prices of public addresses.
    pub async fn pricing(&self) -> Result<Pricing, Error> {
        self.read(&Request::get("/pricing")).await?.field("pricing")
    }

    /// Lists the matching images, in order of id.
    pub async fn list_images(&self, filter: &ImageFilter) -> Result<Vec<Image>, Error> {
        let request = Request::get("/images")
            .selecting(&filter.selector)
            .query_each("type", &filter.kind)
            .query_each("architecture", &filter.architecture)
            .query_each("name", &filter.name)
            .query_each("status", &filter.status)
            .query_each("include_deprecated", filter.include_deprecated.then_some(true));
        self.list(request, "images").await
    }

    /// Reads one image.
    pub async fn get_image(&self, id: ImageId) -> Result<Option<Image>, Error> {
        self.get(Request::get("/images/{id}").id(id.0), "image").await
    }
}
