//! A call to the API as data, and the reading of its answer.

use std::fmt::Display;

use bytes::Bytes;
use http::Method;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Action, Error, LabelSelector, Token};

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    /// The path with `{id}` still in it, for logs and metrics.
    pub(crate) route: &'static str,
    /// The path and the query.
    pub(crate) target: String,
    pub(crate) body: Bytes,
}

impl Request {
    pub(crate) fn new(method: Method, route: &'static str) -> Self {
        Self { method, route, target: route.to_owned(), body: Bytes::new() }
    }

    pub(crate) fn get(route: &'static str) -> Self {
        Self::new(Method::GET, route)
    }

    pub(crate) fn id(mut self, id: u64) -> Self {
        self.target = self.target.replace("{id}", &id.to_string());
        self
    }

    pub(crate) fn query(mut self, name: &str, value: impl Display) -> Self {
        self.target.push(if self.target.contains('?') { '&' } else { '?' });
        self.target.push_str(name);
        self.target.push('=');
        self.target.extend(form_urlencoded::byte_serialize(value.to_string().as_bytes()));
        self
    }

    pub(crate) fn query_each(
        self,
        name: &str,
        values: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        values.into_iter().fold(self, |request, value| request.query(name, value))
    }

    /// Filters a list. It is sorted by id, so that new entries do not shift the pages.
    pub(crate) fn selecting(self, selector: &LabelSelector) -> Self {
        self.query_each("label_selector", (!selector.is_empty()).then_some(selector))
            .query("sort", "id:asc")
    }

    pub(crate) fn json(mut self, body: &Value) -> Self {
        self.body = body.to_string().into();
        self
    }
}

/// The body of a successful answer. It has no `Debug`, as it may hold a root password.
pub(crate) struct Answer {
    body: Value,
    /// The one that the request had.
    token: Token,
}

impl Answer {
    pub(crate) fn parse(body: &[u8], token: Token) -> Result<Self, Error> {
        let body = if body.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(body) };
        let body = body.map_err(|error| Error::Decode(format!("it is not JSON: {error}")))?;
        Ok(Self { body, token })
    }

    /// Reads one top-level field. A missing one reads as `null`.
    pub(crate) fn field<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        serde_path_to_error::deserialize(&self.body[name])
            .map_err(|error| Error::Decode(self.token.scrub(&format!("in {name}: {error}"))))
    }

    /// Reads an action. Its error message needs scrubbing like any other.
    pub(crate) fn action(&self, name: &str) -> Result<Action, Error> {
        self.field(name).map(|action: Action| action.scrubbed(&self.token))
    }

    /// Reads a list of actions.
    pub(crate) fn actions(&self, name: &str) -> Result<Vec<Action>, Error> {
        let actions = self.field::<Option<Vec<Action>>>(name)?.unwrap_or_default();
        Ok(actions.into_iter().map(|action| action.scrubbed(&self.token)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn query_values_stay_values() {
        let request = Request::get("/servers").query("name", "a&b=c d#?").query("page", 2);
        assert_eq!(request.target, "/servers?name=a%26b%3Dc+d%23%3F&page=2");
    }
}
