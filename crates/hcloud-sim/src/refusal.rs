//! Error answers.

use serde_json::{Value, json};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub(crate) status: u16,
    pub(crate) code: String,
    pub(crate) message: String,
    pub(crate) details: Value,
}

impl Refusal {
    pub(crate) fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Self { status, code: code.to_owned(), message: message.into(), details: Value::Null }
    }

    pub(crate) fn with_details(self, details: Value) -> Self {
        Self { details, ..self }
    }

    pub(crate) fn not_found(what: &str) -> Self {
        Self::new(404, "not_found", format!("{what} not found")).with_details(json!({}))
    }

    pub(crate) fn invalid(field: &str, problem: impl Into<String>) -> Self {
        let problem = problem.into();
        let details = json!({"fields": [{"name": field, "messages": [problem]}]});
        Self::new(422, "invalid_input", problem).with_details(details)
    }

    pub(crate) fn name_taken(what: &str) -> Self {
        Self::new(409, "uniqueness_error", format!("{what} name is already used"))
            .with_details(json!({"fields": [{"name": "name"}]}))
    }

    /// `limit` is a name such as `primary_ip_limit`.
    pub(crate) fn over_quota(limit: &str) -> Self {
        Self::new(403, "resource_limit_exceeded", format!("{} exceeded", limit.replace('_', " ")))
            .with_details(json!({"limits": [{"name": limit}]}))
    }

    pub(crate) fn body(&self) -> Value {
        json!({"error": {"code": self.code, "message": self.message, "details": self.details}})
    }
}
