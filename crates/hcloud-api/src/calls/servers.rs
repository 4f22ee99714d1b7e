//! Buying, finding, labelling and deleting servers.

use http::Method;
use serde_json::{Value, json};

use crate::{
    Action, ApiError, Client, Error, ErrorCode, FirewallId, ImageId, LabelSelector, Labels,
    NetworkId, PlacementGroupId, Server, ServerId, SshKeyId, UserData, client::unless_gone,
    labels::validate_labels, request::Request,
};

/// The most user data that the API takes.
pub const MAX_USER_DATA_BYTES: usize = 32_768;

/// An order for a server. Start from [`CreateServer::new`].
#[derive(Clone, Debug)]
pub struct CreateServer {
    /// A host name, unique in the project. It stands in for an idempotency key.
    pub name: String,
    /// The name of a server type.
    pub server_type: String,
    /// The name of a location.
    pub location: String,
    /// An image for the type's architecture.
    pub image: ImageId,
    /// What the server runs at first boot.
    pub user_data: Option<UserData>,
    /// Its labels.
    pub labels: Labels,
    /// Without any, Hetzner e-mails a root password to the project's owner.
    pub ssh_keys: Vec<SshKeyId>,
    /// The private networks to join.
    pub networks: Vec<NetworkId>,
    /// Leave empty for a server with no public address.
    pub firewalls: Vec<FirewallId>,
    /// The group to join.
    pub placement_group: Option<PlacementGroupId>,
    /// Whether to buy a public IPv4 address.
    pub enable_ipv4: bool,
    /// Whether to take a public IPv6 network.
    pub enable_ipv6: bool,
    /// Without this it stays off until [`Client::power_on`].
    pub start_after_create: bool,
}

impl CreateServer {
    /// A server with both public addresses and nothing else.
    pub fn new(
        name: impl Into<String>,
        server_type: impl Into<String>,
        location: impl Into<String>,
        image: ImageId,
    ) -> Self {
        Self {
            name: name.into(),
            server_type: server_type.into(),
            location: location.into(),
            image,
            user_data: None,
            labels: Labels::new(),
            ssh_keys: Vec::new(),
            networks: Vec::new(),
            firewalls: Vec::new(),
            placement_group: None,
            enable_ipv4: true,
            enable_ipv6: true,
            start_after_create: true,
        }
    }

    fn to_body(&self) -> Result<Value, Error> {
        validate_labels(&self.labels)?;
        let firewalls: Vec<_> = self.firewalls.iter().map(|id| json!({"firewall": id})).collect();
        let mut body = json!({
            "name": self.name,
            "server_type": self.server_type,
            "location": self.location,
            "image": self.image.to_string(),
            "labels": self.labels,
            "ssh_keys": self.ssh_keys,
            "networks": self.networks,
            "firewalls": firewalls,
            "start_after_create": self.start_after_create,
            "public_net": {"enable_ipv4": self.enable_ipv4, "enable_ipv6": self.enable_ipv6},
        });
        if let Some(group) = self.placement_group {
            body["placement_group"] = json!(group);
        }
        if let Some(text) = self.user_data.as_ref().map(UserData::expose) {
            if text.len() > MAX_USER_DATA_BYTES {
                return Err(Error::UserDataTooLarge(text.len()));
            }
            body["user_data"] = json!(text);
        }
        Ok(body)
    }

    /// A complaint about the user data may quote it. Other messages are left alone, because callers
    /// match on their words.
    fn without_user_data(&self, mut error: Error) -> Error {
        if let (Error::Api(refusal), Some(user_data)) = (&mut error, &self.user_data)
            && may_quote_user_data(refusal)
        {
            refusal.scrub(|text| user_data.scrub(text));
        }
        error
    }
}

fn may_quote_user_data(error: &ApiError) -> bool {
    error.code == ErrorCode::JsonError || error.to_string().contains("user_data")
}

/// An accepted order. The server is usable only once all its [actions](Self::actions) succeed;
/// if one fails, a billed server may remain.
///
/// The root password in the API's answer is never read.
#[derive(Clone, Debug)]
pub struct CreatedServer {
    /// The server as it was when the order was accepted.
    pub server: Server,
    /// Its creation.
    pub action: Action,
    /// The steps after that, such as joining a network and starting.
    pub next_actions: Vec<Action>,
}

impl CreatedServer {
    /// Everything to pass to [`Client::wait_for_actions`].
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        std::iter::once(&self.action).chain(&self.next_actions)
    }
}

impl Client {
    /// Orders a server, with exactly one request. See [`Error::may_have_taken_effect`].
    pub async fn create_server(&self, order: &CreateServer) -> Result<CreatedServer, Error> {
        let request = Request::new(Method::POST, "/servers").json(&order.to_body()?);
        let answer = self.send(&request).await.map_err(|error| order.without_user_data(error))?;
        Ok(CreatedServer {
            server: answer.field("server")?,
            action: answer.action("action")?,
            next_actions: answer.actions("next_actions")?,
        })
    }

    /// Reads one server. This is the only proof that a server is gone.
    pub async fn get_server(&self, id: ServerId) -> Result<Option<Server>, Error> {
        self.get(Request::get("/servers/{id}").id(id.0), "server").await
    }

    /// Finds the server with exactly this name.
    pub async fn find_server(&self, name: &str) -> Result<Option<Server>, Error> {
        let answer = self.read(&Request::get("/servers").query("name", name)).await?;
        // An empty name would be no filter at all.
        Ok(answer.field::<Vec<Server>>("servers")?.into_iter().find(|server| server.name == name))
    }

    /// Lists the matching servers, in order of id.
    ///
    /// A delete between two pages can hide a live server, so confirm an absence with
    /// [`Client::get_server`].
    pub async fn list_servers(&self, selector: &LabelSelector) -> Result<Vec<Server>, Error> {
        self.list(Request::get("/servers").selecting(selector), "servers").await
    }

    /// Replaces all labels of a server.
    pub async fn set_server_labels(&self, id: ServerId, labels: &Labels) -> Result<Server, Error> {
        validate_labels(labels)?;
        let request =
            Request::new(Method::PUT, "/servers/{id}").id(id.0).json(&json!({"labels": labels}));
        self.send(&request).await?.field("server")
    }

    /// Starts to join a server to the subnet `ip_range`. `None` means that it is in the network
    /// already.
    pub async fn attach_to_subnet(
        &self,
        id: ServerId,
        network: NetworkId,
        ip_range: &str,
    ) -> Result<Option<Action>, Error> {
        let request = Request::new(Method::POST, "/servers/{id}/actions/attach_to_network");
        let body = json!({"network": network, "ip_range": ip_range});
        match self.send(&request.id(id.0).json(&body)).await {
            Err(error) if error.code() == Some(&ErrorCode::ServerAlreadyAttached) => Ok(None),
            answer => answer?.action("action").map(Some),
        }
    }

    /// Starts to switch a server on.
    pub async fn power_on(&self, id: ServerId) -> Result<Action, Error> {
        let request = Request::new(Method::POST, "/servers/{id}/actions/poweron").id(id.0);
        self.send(&request).await?.action("action")
    }

    /// Starts to cut a server's power and switch it on again.
    pub async fn reset(&self, id: ServerId) -> Result<Action, Error> {
        let request = Request::new(Method::POST, "/servers/{id}/actions/reset").id(id.0);
        self.send(&request).await?.action("action")
    }

    /// Reads a server's first 50 actions, oldest first: the story of its creation.
    pub async fn first_actions(&self, id: ServerId) -> Result<Vec<Action>, Error> {
        let request = Request::get("/servers/{id}/actions").id(id.0);
        self.read(&request.query("sort", "id:asc").query("per_page", 50)).await?.actions("actions")
    }

    /// Starts deleting a server. `None` means that it is already gone.
    pub async fn delete_server(&self, id: ServerId) -> Result<Option<Action>, Error> {
        let request = Request::new(Method::DELETE, "/servers/{id}").id(id.0);
        unless_gone(self.send(&request).await)?.map(|answer| answer.action("action")).transpose()
    }
}
