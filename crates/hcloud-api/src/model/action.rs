//! Work that the API finishes after it has answered.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{ActionId, ApiError, ErrorCode, ErrorDetails, Origin, Token};

/// An asynchronous step, such as creating or starting a server.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Action {
    /// Its id.
    pub id: ActionId,
    /// What it does, such as `create_server`.
    pub command: String,
    /// How far it is.
    pub status: ActionStatus,
    /// When it began.
    pub started: Option<Timestamp>,
    /// When it ended.
    pub finished: Option<Timestamp>,
    error: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
struct Failure {
    code: ErrorCode,
    #[serde(default)]
    message: String,
}

open_enum! {
    /// The state of an [`Action`]. An unknown one counts as still running.
    ActionStatus { Running = "running", Success = "success", Error = "error" }
}

impl Action {
    /// How the action ended, or `None` while it runs.
    pub fn outcome(&self) -> Option<Result<(), ApiError>> {
        match self.status {
            ActionStatus::Running | ActionStatus::Other(_) => None,
            ActionStatus::Success => Some(Ok(())),
            ActionStatus::Error => {
                let Failure { code, message } = self.error.clone().unwrap_or_else(|| Failure {
                    code: ErrorCode::UnknownError,
                    message: "no reason given".to_owned(),
                });
                Some(Err(ApiError {
                    code,
                    message,
                    details: ErrorDetails::default(),
                    origin: Origin::Action { id: self.id, command: self.command.clone() },
                    correlation_id: None,
                }))
            }
        }
    }

    pub(crate) fn scrubbed(mut self, token: &Token) -> Self {
        self.command = token.scrub(&self.command);
        if let Some(failure) = &mut self.error {
            failure.message = token.scrub(&failure.message);
        }
        self
    }
}
