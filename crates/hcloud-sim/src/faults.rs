//! Failures on demand.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Something that goes wrong with matching requests. The oldest matching fault applies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// An HTTP method, or `*` for all.
    pub method: String,
    /// A path without `/v1` in which `*` stands for one segment, or `*` alone for all paths.
    pub path: String,
    /// How many more requests it hits. `None` is all, until cleared.
    pub times: Option<u32>,
    /// What happens to them.
    pub effect: Effect,
}

/// What a [`Fault`] does to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Effect {
    /// An error answer in the API's form.
    Error {
        /// The HTTP status.
        status: u16,
        /// The error code.
        code: String,
        /// The error message.
        #[serde(default)]
        message: String,
        /// The error's `details`.
        #[serde(default)]
        details: Value,
        /// Whether the request takes effect all the same.
        #[serde(default)]
        after_effect: bool,
    },
    /// A status with no body and none of the API's headers, as a gateway sends.
    Bodiless {
        /// The HTTP status.
        status: u16,
        /// Whether the request takes effect all the same.
        #[serde(default)]
        after_effect: bool,
    },
    /// The request takes effect late, even if the caller has given up by then.
    DelayBefore {
        /// The delay.
        millis: u64,
    },
    /// The request takes effect at once, and is answered late.
    DelayAfter {
        /// The delay.
        millis: u64,
    },
    /// The request takes effect, then the connection breaks.
    LoseAnswer,
    /// The request takes no effect and is never answered.
    Hang,
    /// The request is accepted, but one of its actions fails and the later ones are canceled.
    FailAction {
        /// The action, such as `create_server`, `start_server` or `delete_server`.
        command: String,
        /// The error code.
        code: String,
        /// The error message.
        #[serde(default)]
        message: String,
    },
}

impl Effect {
    /// A refusal that changes nothing.
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        let (code, message) = (code.to_owned(), message.to_owned());
        Self::Error { status, code, message, details: Value::Null, after_effect: false }
    }

    /// A failure of the action with this command.
    pub fn fail_action(command: &str, code: &str) -> Self {
        let message = format!("{command} failed");
        Self::FailAction { command: command.to_owned(), code: code.to_owned(), message }
    }
}

impl Fault {
    /// Hits every matching request until faults are cleared.
    pub fn always(method: &str, path: &str, effect: Effect) -> Self {
        Self { method: method.to_owned(), path: path.to_owned(), times: None, effect }
    }

    /// Hits the next matching request.
    pub fn once(method: &str, path: &str, effect: Effect) -> Self {
        Self::always(method, path, effect).times(1)
    }

    /// Hits this many matching requests.
    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Finds the mistakes that would make a fault silently do nothing, or something else.
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        let method = self.method.to_ascii_uppercase();
        if !["*", "GET", "POST", "PUT", "DELETE"].contains(&method.as_str()) {
            return Err("method must be GET, POST, PUT, DELETE or *");
        }
        let is_pattern = self.path.starts_with('/') && !self.path.contains(['{', '?']);
        if self.path != "*" && (!is_pattern || self.path.starts_with("/v1/")) {
            return Err("path must be * or look like /servers/*, without /v1");
        }
        match self.effect {
            Effect::Error { status, .. } | Effect::Bodiless { status, .. }
                if !(200..600).contains(&status) =>
            {
                Err("effect.status must be from 200 to 599")
            }
            _ => Ok(()),
        }
    }

    fn matches(&self, method: &str, path: &str) -> bool {
        let (pattern, segments) = (self.path.split('/'), path.split('/'));
        let same_path = pattern.clone().count() == segments.clone().count()
            && pattern.zip(segments).all(|(wanted, segment)| wanted == "*" || wanted == segment);
        (self.method == "*" || self.method.eq_ignore_ascii_case(method))
            && (self.path == "*" || same_path)
    }
}

/// Uses up one hit of the oldest matching fault.
pub(crate) fn trigger(faults: &mut Vec<Fault>, method: &str, path: &str) -> Option<Effect> {
    let is_live = |fault: &Fault| fault.times != Some(0);
    let fault = faults.iter_mut().find(|fault| is_live(fault) && fault.matches(method, path))?;
    fault.times = fault.times.map(|times| times - 1);
    let effect = fault.effect.clone();
    faults.retain(is_live);
    Some(effect)
}
