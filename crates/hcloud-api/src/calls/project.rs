//! Networks, firewalls, SSH keys, placement groups and actions.

use http::Method;
use serde_json::json;

use crate::{
    Action, ActionId, Client, Error, Firewall, FirewallId, LabelSelector, Labels, Network,
    NetworkId, PlacementGroup, PlacementGroupId, SshKey, SshKeyId, client::unless_gone,
    labels::validate_labels, request::Request,
};

impl Client {
    /// Reads one private network.
    pub async fn get_network(&self, id: NetworkId) -> Result<Option<Network>, Error> {
        self.get(Request::get("/networks/{id}").id(id.0), "network").await
    }

    /// Reads one firewall.
    pub async fn get_firewall(&self, id: FirewallId) -> Result<Option<Firewall>, Error> {
        self.get(Request::get("/firewalls/{id}").id(id.0), "firewall").await
    }

    /// Reads one SSH key.
    pub async fn get_ssh_key(&self, id: SshKeyId) -> Result<Option<SshKey>, Error> {
        self.get(Request::get("/ssh_keys/{id}").id(id.0), "ssh_key").await
    }

    /// Lists the matching private networks, in order of id.
    pub async fn list_networks(&self, selector: &LabelSelector) -> Result<Vec<Network>, Error> {
        self.list(Request::get("/networks").selecting(selector), "networks").await
    }

    /// Lists the matching firewalls, in order of id.
    pub async fn list_firewalls(&self, selector: &LabelSelector) -> Result<Vec<Firewall>, Error> {
        self.list(Request::get("/firewalls").selecting(selector), "firewalls").await
    }

    /// Lists the matching SSH keys, in order of id.
    pub async fn list_ssh_keys(&self, selector: &LabelSelector) -> Result<Vec<SshKey>, Error> {
        self.list(Request::get("/ssh_keys").selecting(selector), "ssh_keys").await
    }

    /// Reads one action. To follow one, use [`Client::wait_for_actions`].
    pub async fn get_action(&self, id: ActionId) -> Result<Option<Action>, Error> {
        let answer = unless_gone(self.read(&Request::get("/actions/{id}").id(id.0)).await)?;
        answer.map(|answer| answer.action("action")).transpose()
    }

    /// Lists the matching placement groups, in order of id.
    pub async fn list_placement_groups(
        &self,
        selector: &LabelSelector,
    ) -> Result<Vec<PlacementGroup>, Error> {
        self.list(Request::get("/placement_groups").selecting(selector), "placement_groups").await
    }

    /// Creates a placement group of type `spread`. A name in use gives `uniqueness_error`.
    pub async fn create_placement_group(
        &self,
        name: &str,
        labels: &Labels,
    ) -> Result<PlacementGroup, Error> {
        validate_labels(labels)?;
        let body = json!({"name": name, "type": "spread", "labels": labels});
        let request = Request::new(Method::POST, "/placement_groups").json(&body);
        self.send(&request).await?.field("placement_group")
    }

    /// Deletes a placement group. It is no error if the group is already gone.
    pub async fn delete_placement_group(&self, id: PlacementGroupId) -> Result<(), Error> {
        let request = Request::new(Method::DELETE, "/placement_groups/{id}").id(id.0);
        unless_gone(self.send(&request).await).map(drop)
    }
}
