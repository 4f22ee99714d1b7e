//! Placement groups.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Project, api_time};
use crate::{Labels, call::Call, labels::check_labels, refusal::Refusal};

const MAX_GROUPS: usize = 50;
const MAX_GROUP_MEMBERS: usize = 10;

pub(super) struct PlacementGroup {
    name: String,
    labels: Labels,
    created: Timestamp,
}

impl Project {
    pub(crate) fn group_sizes(&self) -> Vec<(String, usize)> {
        let groups = self.placement_groups.iter();
        groups.map(|(&id, group)| (group.name.clone(), self.members(id).len())).collect()
    }

    pub(super) fn placement_groups(&self) -> impl Iterator<Item = Value> {
        self.placement_groups.keys().filter_map(|&id| self.show_placement_group(id).ok())
    }

    pub(super) fn show_placement_group(&self, id: u64) -> Result<Value, Refusal> {
        let PlacementGroup { name, labels, created } = self.placement_group(id)?;
        Ok(json!({
            "id": id, "name": name, "type": "spread", "labels": labels,
            "created": api_time(*created), "servers": self.members(id),
        }))
    }

    pub(super) fn create_placement_group(&mut self, call: &Call) -> Result<Value, Refusal> {
        #[derive(Deserialize)]
        struct NewGroup {
            name: String,
            r#type: String,
            #[serde(default)]
            labels: Labels,
        }
        let NewGroup { name, r#type, labels } = call.json()?;
        check_labels(&labels)?;
        if r#type != "spread" {
            return Err(Refusal::invalid("type", "must be spread"));
        }
        if name.trim().is_empty() {
            return Err(Refusal::invalid("name", "must not be empty"));
        }
        if self.placement_groups.values().any(|group| group.name == name) {
            return Err(Refusal::name_taken("placement group"));
        }
        if self.placement_groups.len() >= MAX_GROUPS {
            return Err(Refusal::over_quota("placement_group_limit"));
        }
        let id = self.new_id();
        self.placement_groups.insert(id, PlacementGroup { name, labels, created: self.now });
        self.show_placement_group(id)
    }

    pub(super) fn delete_placement_group(&mut self, id: u64) -> Result<(), Refusal> {
        self.placement_group(id)?;
        self.placement_groups.remove(&id);
        for server in self.servers.values_mut() {
            server.info.placement_group.take_if(|group| *group == id);
        }
        Ok(())
    }

    pub(super) fn check_room_in_group(&self, id: u64) -> Result<(), Refusal> {
        self.placement_group(id)?;
        if self.members(id).len() >= MAX_GROUP_MEMBERS {
            let message =
                format!("placement group {id} contains already {MAX_GROUP_MEMBERS} servers");
            return Err(Refusal::new(422, "service_error", message));
        }
        Ok(())
    }

    fn placement_group(&self, id: u64) -> Result<&PlacementGroup, Refusal> {
        self.placement_groups.get(&id).ok_or_else(|| Refusal::not_found("placement group"))
    }

    fn members(&self, group: u64) -> Vec<u64> {
        self.server_ids(|server| server.info.placement_group == Some(group))
    }
}
