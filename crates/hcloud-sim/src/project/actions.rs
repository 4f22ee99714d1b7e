//! Steps on a server that end after the request has been answered.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Project, ServerStatus, api_time, later};
use crate::{call::Call, refusal::Refusal};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Create,
    Attach,
    ApplyFirewall,
    Start,
    Reset,
    Delete,
}

impl Step {
    pub(super) fn command(self) -> &'static str {
        match self {
            Self::Create => "create_server",
            Self::Attach => "attach_to_network",
            Self::ApplyFirewall => "apply_firewall",
            Self::Start => "start_server",
            Self::Reset => "reset_server",
            Self::Delete => "delete_server",
        }
    }
}

/// Makes the action with this command fail.
pub(crate) struct Sabotage {
    pub(crate) command: String,
    pub(crate) code: String,
    pub(crate) message: String,
}

pub(super) struct Action {
    step: Step,
    server: u64,
    started: Timestamp,
    ends: Timestamp,
    /// Decided at the start, and shown at the end.
    error: Option<Value>,
}

impl Project {
    /// Starts `steps`, which end one after another within `time`, and returns their actions.
    pub(super) fn schedule(
        &mut self,
        server: u64,
        steps: &[Step],
        time: Duration,
        sabotage: Option<&Sabotage>,
    ) -> Vec<Value> {
        let each = time / u32::try_from(steps.len()).unwrap_or(u32::MAX).max(1);
        let mut ends = self.now;
        let mut error = None;
        let mut shown = Vec::new();
        for &step in steps {
            if error.is_some() {
                // It ends with the step that failed, so that the server is then free to delete.
                error = Some(json!({"code": "canceled", "message": "an earlier action failed"}));
            } else {
                ends = later(ends, each);
                error = sabotage.filter(|sabotage| sabotage.command == step.command()).map(
                    |Sabotage { code, message, .. }| json!({"code": code, "message": message}),
                );
            }
            let id = self.new_id();
            let action = Action { step, server, started: self.now, ends, error: error.clone() };
            self.due.insert((ends, id));
            shown.push(self.action_json(id, &action));
            self.actions.insert(id, action);
        }
        shown
    }

    pub(super) fn finish(&mut self, id: u64) {
        let Some(action) = self.actions.get(&id) else { return };
        let starts_next = self.running_on(action.server).any(|next| next.step == Step::Start);
        let Some(server) = self.servers.get_mut(&action.server) else { return };
        let info = &mut server.info;
        match (action.step, action.error.is_none()) {
            (Step::Create, true) if starts_next => info.status = ServerStatus::Starting,
            (Step::Create, _) | (Step::Start | Step::Reset | Step::Delete, false) => {
                info.status = ServerStatus::Off;
            }
            (Step::Attach, true) => server.attached = true,
            (Step::Attach, false) => (info.network, info.private_ip) = (None, None),
            (Step::ApplyFirewall, true) => server.firewall_status = "applied",
            (Step::ApplyFirewall, false) => info.firewalls.clear(),
            (Step::Start | Step::Reset, true) => {
                info.status = ServerStatus::Running;
                info.running_since = Some(action.ends);
            }
            (Step::Delete, true) => {
                let gone = self.servers.remove_entry(&action.server);
                self.departed.extend(gone.map(|(id, server)| (id, (server, action.ends))));
                self.stats.deleted += 1;
            }
        }
    }

    pub(super) fn is_busy(&self, server: u64) -> bool {
        self.running_on(server).next().is_some()
    }

    fn running_on(&self, server: u64) -> impl Iterator<Item = &Action> {
        let running = self.due.iter().filter_map(|(_, id)| self.actions.get(id));
        running.filter(move |action| action.server == server)
    }

    pub(super) fn show_action(&self, id: u64) -> Result<Value, Refusal> {
        let action = self.actions.get(&id).ok_or_else(|| Refusal::not_found("action"))?;
        Ok(self.action_json(id, action))
    }

    /// `GET /actions?id=…`, which leaves out the ids that it does not know.
    pub(super) fn actions_by_id(&self, call: &Call) -> Result<Value, Refusal> {
        let ids: Result<Vec<u64>, _> = call.values("id").map(str::parse).collect();
        let ids = ids.map_err(|_| Refusal::invalid("id", "must be a number"))?;
        if ids.is_empty() {
            return Err(Refusal::new(410, "deprecated_api_endpoint", "name the actions by id"));
        }
        let actions: Vec<_> = ids.into_iter().filter_map(|id| self.show_action(id).ok()).collect();
        Ok(json!({"actions": actions}))
    }

    pub(super) fn list_actions(&self, server: Option<u64>, call: &Call) -> Result<Value, Refusal> {
        server.map(|id| self.server(id)).transpose()?;
        let actions = self.actions.iter().filter(|(_, a)| server.is_none_or(|id| id == a.server));
        call.list("actions", actions.map(|(&id, action)| self.action_json(id, action)))
    }

    fn action_json(&self, id: u64, action: &Action) -> Value {
        let ended = !self.due.contains(&(action.ends, id));
        let error = action.error.as_ref().filter(|_| ended);
        let status = match (ended, error) {
            (false, _) => "running",
            (true, None) => "success",
            (true, Some(_)) => "error",
        };
        json!({
            "id": id,
            "command": action.step.command(),
            "status": status,
            "progress": if ended { 100 } else { 0 },
            "started": api_time(action.started),
            "finished": ended.then(|| api_time(action.ends)),
            "resources": [{"id": action.server, "type": "server"}],
            "error": error,
        })
    }
}
