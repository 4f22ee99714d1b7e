//! What can go wrong with a call, and what the caller may conclude from it.

use std::{fmt, time::Duration};

use http::StatusCode;
use serde::Deserialize;

use crate::{
    ActionId, InvalidLabel, MAX_USER_DATA_BYTES,
    model::{open_enum, or_default},
};

/// A failed call. Its text is complete, on one line, and free of secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The API refused the request, or an action failed.
    #[error(transparent)]
    Api(Box<ApiError>),
    /// Nothing was sent, because a label is invalid.
    #[error(transparent)]
    Label(#[from] InvalidLabel),
    /// Nothing was sent, because the user data has this many bytes.
    #[error(
        "user data has {0} bytes but at most {MAX_USER_DATA_BYTES} fit; shorten or compress it"
    )]
    UserDataTooLarge(usize),
    /// Nothing was sent, because the request could not be written.
    #[error("cannot write the request: {0}")]
    Encode(String),
    /// Nothing was sent, because the [`Fence`](crate::Fence) is closed.
    #[error("nothing was sent, as this replica may not write")]
    Fenced,
    /// Nothing was sent, because no connection could be made.
    #[error("cannot connect to the Hetzner API: {0}")]
    Connect(String),
    /// The connection broke before the whole answer had come.
    #[error("lost the connection to the Hetzner API: {0}")]
    Interrupted(String),
    /// The whole answer did not come within this deadline.
    #[error("no answer from the Hetzner API within {0:?}")]
    Timeout(Duration),
    /// The answer is too large or not what the API documents.
    #[error("cannot read the answer of the Hetzner API: {0}")]
    Decode(String),
    /// The API keeps leaving out an action that is waited for, so its outcome is unknown.
    #[error("the Hetzner API no longer reports action {0}")]
    ActionLost(ActionId),
}

impl Error {
    /// What the API said, if it said anything.
    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Self::Api(error) => Some(error),
            _ => None,
        }
    }

    /// The API's error code, if there is one.
    pub fn code(&self) -> Option<&ErrorCode> {
        self.api().map(|error| &error.code)
    }

    /// Whether it says that an action has failed, rather than that a request has.
    pub fn is_failed_action(&self) -> bool {
        self.api().is_some_and(|error| matches!(error.origin, Origin::Action { .. }))
    }

    /// Whether the same call may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Api(error) => error.is_transient(),
            Self::Fenced | Self::Connect(_) | Self::Interrupted(_) | Self::Timeout(_) => true,
            Self::Label(_)
            | Self::UserDataTooLarge(_)
            | Self::Encode(_)
            | Self::Decode(_)
            | Self::ActionLost(_) => false,
        }
    }

    /// Whether a write that failed like this may still have changed something.
    ///
    /// After such a create, look for the server by name, or try again with the same name.
    pub fn may_have_taken_effect(&self) -> bool {
        match self {
            Self::Api(error) => error.may_have_taken_effect(),
            Self::Interrupted(_) | Self::Timeout(_) | Self::Decode(_) | Self::ActionLost(_) => true,
            Self::Label(_)
            | Self::UserDataTooLarge(_)
            | Self::Encode(_)
            | Self::Fenced
            | Self::Connect(_) => false,
        }
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::Api(Box::new(error))
    }
}

/// A refused request or a failed action. Both use the same codes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ApiError {
    /// What to branch on.
    pub code: ErrorCode,
    /// The API's words, scrubbed of secrets.
    pub message: String,
    /// The fields or limits at fault.
    pub details: ErrorDetails,
    /// Where the error was reported.
    pub origin: Origin,
    /// Names the request to Hetzner's support.
    pub correlation_id: Option<String>,
}

/// Where an [`ApiError`] was reported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In the answer to a request.
    Http {
        /// The HTTP status.
        status: u16,
    },
    /// In an action, after the request had been accepted.
    Action {
        /// The action.
        id: ActionId,
        /// What it tried, such as `start_server`.
        command: String,
    },
}

/// The particulars of an [`ApiError`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct ErrorDetails {
    /// The bad fields of an `invalid_input` or `uniqueness_error`.
    #[serde(default, deserialize_with = "or_default")]
    pub fields: Vec<FieldError>,
    /// The quotas behind a `resource_limit_exceeded`.
    #[serde(default, deserialize_with = "or_default")]
    pub limits: Vec<Limit>,
}

/// A request field that the API objects to.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct FieldError {
    /// The field.
    pub name: String,
    /// The objections.
    #[serde(default, deserialize_with = "or_default")]
    pub messages: Vec<String>,
}

/// A quota of the account.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Limit {
    /// Such as `primary_ip_limit`.
    pub name: String,
}

open_enum! {
    /// The machine-readable part of an [`ApiError`].
    ErrorCode {
        AlreadyInPlacementGroup = "already_in_placement_group",
        BadGateway = "bad_gateway",
        Canceled = "canceled",
        Conflict = "conflict",
        DeprecatedApiEndpoint = "deprecated_api_endpoint",
        Forbidden = "forbidden",
        InvalidInput = "invalid_input",
        InvalidServerType = "invalid_server_type",
        IpNotAvailable = "ip_not_available",
        JsonError = "json_error",
        Locked = "locked",
        Maintenance = "maintenance",
        MethodNotAllowed = "method_not_allowed",
        NetworksOverlap = "networks_overlap",
        NoSubnetAvailable = "no_subnet_available",
        NotFound = "not_found",
        PlacementError = "placement_error",
        PrivateNetOnlyServer = "private_net_only_server",
        Protected = "protected",
        RateLimitExceeded = "rate_limit_exceeded",
        ResourceLimitExceeded = "resource_limit_exceeded",
        ResourceLocked = "resource_locked",
        ResourceUnavailable = "resource_unavailable",
        ServerAlreadyAttached = "server_already_attached",
        ServerError = "server_error",
        ServerNotStopped = "server_not_stopped",
        ServiceError = "service_error",
        Timeout = "timeout",
        TokenReadonly = "token_readonly",
        Unauthorized = "unauthorized",
        Unavailable = "unavailable",
        UniquenessError = "uniqueness_error",
        UnknownError = "unknown_error",
        UnsupportedError = "unsupported_error",
    }
}

impl ApiError {
    /// Reads an error answer. The result still has to be [scrubbed](Self::scrub).
    pub(crate) fn from_answer(status: StatusCode, body: &[u8]) -> Self {
        let body: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let error = &body["error"];
        let code = match (error["code"].as_str(), status.as_u16()) {
            (Some(code), _) => code.to_owned().into(),
            (None, 429) => ErrorCode::RateLimitExceeded,
            (None, 500) => ErrorCode::ServerError,
            (None, 502) => ErrorCode::BadGateway,
            (None, 503) => ErrorCode::Unavailable,
            (None, 504) => ErrorCode::Timeout,
            // In particular, a bare 404 from a proxy must not read as "the server is gone".
            (None, other) => ErrorCode::Other(format!("http_{other}")),
        };
        let message = error["message"].as_str().or(status.canonical_reason());
        Self {
            code,
            message: message.unwrap_or_default().to_owned(),
            details: ErrorDetails::deserialize(&error["details"]).unwrap_or_default(),
            origin: Origin::Http { status: status.as_u16() },
            correlation_id: None,
        }
    }

    /// Passes every text that came from the API through `clean`.
    pub(crate) fn scrub(&mut self, clean: impl Fn(&str) -> String) {
        if let ErrorCode::Other(code) = &mut self.code {
            *code = clean(code);
        }
        let ErrorDetails { fields, limits } = &mut self.details;
        let texts = fields
            .iter_mut()
            .flat_map(|field| field.messages.iter_mut().chain([&mut field.name]))
            .chain(limits.iter_mut().map(|limit| &mut limit.name))
            .chain(&mut self.correlation_id)
            .chain([&mut self.message]);
        for text in texts {
            *text = clean(text);
        }
    }

    fn is_transient(&self) -> bool {
        use ErrorCode::{Conflict, Locked, RateLimitExceeded};
        self.is_server_fault() || matches!(self.code, Conflict | Locked | RateLimitExceeded)
    }

    fn may_have_taken_effect(&self) -> bool {
        self.is_server_fault()
            || self.code == ErrorCode::ServiceError
            || matches!(self.origin, Origin::Action { .. })
    }

    fn is_server_fault(&self) -> bool {
        use ErrorCode::{BadGateway, ServerError, Timeout, Unavailable, UnknownError};
        matches!(self.origin, Origin::Http { status: 500.. })
            || matches!(self.code, BadGateway | ServerError | Timeout | Unavailable | UnknownError)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        for field in self.details.fields.iter().filter(|field| !field.messages.is_empty()) {
            write!(f, "; {}: {}", field.name, field.messages.join(", "))?;
        }
        for limit in &self.details.limits {
            write!(f, "; limit {}", limit.name)?;
        }
        match &self.origin {
            Origin::Http { status } => write!(f, " ({}, HTTP {status}", self.code)?,
            Origin::Action { id, command } => write!(f, " ({}, {command} action {id}", self.code)?,
        }
        if let Some(id) = &self.correlation_id {
            write!(f, ", correlation id {id}")?;
        }
        f.write_str(")")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(status: u16, body: &str) -> Error {
        ApiError::from_answer(StatusCode::from_u16(status).unwrap(), body.as_bytes()).into()
    }

    #[test]
    fn odd_details_do_not_hide_the_code() {
        for details in ["null", "{}", "[]", r#"{"fields": null}"#, r#"{"limits": 3}"#] {
            let body = format!(r#"{{"error": {{"code": "locked", "details": {details}}}}}"#);
            assert_eq!(answer(423, &body).code(), Some(&ErrorCode::Locked), "{details}");
        }
    }

    #[test]
    fn errors_tell_what_the_caller_may_conclude() {
        for (status, body, code, transient, effect) in [
            (502, "<html>", "bad_gateway", true, true),
            (504, "", "timeout", true, true),
            (500, r#"{"error": {"code": "brand_new"}}"#, "brand_new", true, true),
            (429, "", "rate_limit_exceeded", true, false),
            (404, "no such page", "http_404", false, false),
            (409, r#"{"error": {"code": "uniqueness_error"}}"#, "uniqueness_error", false, false),
        ] {
            let error = answer(status, body);
            assert_eq!(error.code().unwrap().as_str(), code);
            assert_eq!((error.is_transient(), error.may_have_taken_effect()), (transient, effect));
        }
    }

    #[test]
    fn the_text_names_the_field() {
        let body = r#"{"error": {"code": "invalid_input", "message": "bad input",
            "details": {"fields": [{"name": "name", "messages": ["too long"]}]}}}"#;
        assert_eq!(
            answer(422, body).to_string(),
            "bad input; name: too long (invalid_input, HTTP 422)"
        );
    }
}
