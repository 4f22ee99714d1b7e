//! Which call a method and a path stand for.

use serde_json::{Value, json};

use super::{Project, Sabotage, actions::Step};
use crate::{call::Call, catalog::LOCATIONS, refusal::Refusal};

impl Project {
    /// Carries out a call, and returns the status and the body. `null` stands for no body.
    pub(crate) fn handle(
        &mut self,
        call: &Call,
        sabotage: Option<&Sabotage>,
    ) -> Result<(u16, Value), Refusal> {
        let path: Vec<_> = call.path.split('/').skip(1).collect();
        Ok(match (call.method.as_str(), path.as_slice()) {
            ("GET", path) => (200, self.read(path, call)?),
            ("POST", ["servers"]) => (201, self.create_server(call, sabotage)?),
            ("PUT", ["servers", id]) => {
                (200, json!({"server": self.update_server(parse_id(id)?, call)?}))
            }
            ("DELETE", ["servers", id]) => {
                (200, json!({"action": self.act(parse_id(id)?, Step::Delete, call, sabotage)?}))
            }
            ("POST", ["servers", id, "actions", name]) => {
                (201, json!({"action": self.act(parse_id(id)?, step(name)?, call, sabotage)?}))
            }
            ("POST", ["placement_groups"]) => {
                (201, json!({"placement_group": self.create_placement_group(call)?}))
            }
            ("DELETE", ["placement_groups", id]) => {
                self.delete_placement_group(parse_id(id)?)?;
                (204, Value::Null)
            }
            _ => return Err(Refusal::new(405, "method_not_allowed", "this call is not simulated")),
        })
    }

    fn read(&self, path: &[&str], call: &Call) -> Result<Value, Refusal> {
        match *path {
            ["servers"] => self.list_servers(call),
            ["servers", "actions"] => self.list_actions(None, call),
            ["servers", id] => Ok(json!({"server": self.show_server(parse_id(id)?)?})),
            ["servers", id, "actions"] => self.list_actions(Some(parse_id(id)?), call),
            ["actions"] => self.actions_by_id(call),
            ["actions", id] => Ok(json!({"action": self.show_action(parse_id(id)?)?})),
            ["images"] => self.list_images(call),
            ["images", id] => Ok(json!({"image": self.show_image(parse_id(id)?)?})),
            ["pricing"] => Ok(self.catalog.pricing(&self.config.currency)),
            ["datacenters", ..] => {
                Err(Refusal::new(410, "deprecated_api_endpoint", "use /locations instead"))
            }
            [plural] => call.list(plural, self.collection(plural)?),
            [plural, id] => {
                let (singular, id) = (plural.trim_end_matches('s'), parse_id(id)?);
                let item = self.collection(plural)?.into_iter().find(|item| item["id"] == id);
                Ok(json!({singular: item.ok_or_else(|| Refusal::not_found(singular))?}))
            }
            _ => Err(Refusal::not_found("path")),
        }
    }

    fn collection(&self, name: &str) -> Result<Vec<Value>, Refusal> {
        Ok(match name {
            "server_types" => self.catalog.0.iter().map(|entry| entry.json.clone()).collect(),
            "locations" => LOCATIONS.iter().map(|location| json!(location)).collect(),
            "networks" | "firewalls" | "ssh_keys" => {
                self.resources_in(name).map(|each| self.show_resource(each)).collect()
            }
            "placement_groups" => self.placement_groups().collect(),
            _ => return Err(Refusal::not_found("path")),
        })
    }
}

fn step(name: &str) -> Result<Step, Refusal> {
    match name {
        "poweron" => Ok(Step::Start),
        "reset" => Ok(Step::Reset),
        "attach_to_network" => Ok(Step::Attach),
        _ => Err(Refusal::not_found("path")),
    }
}

fn parse_id(text: &str) -> Result<u64, Refusal> {
    text.parse().map_err(|_| Refusal::not_found("path"))
}
