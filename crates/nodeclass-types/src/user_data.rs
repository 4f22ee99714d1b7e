//! The two sources of what a new server runs to join the cluster.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Text for a server's first boot. It may hold a secret, so `Debug` hides it and there is no `Display`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct UserData(String);

impl UserData {
    /// The text. Send it to Hetzner and nowhere else.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<&str> for UserData {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for UserData {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("UserData(..)")
    }
}

/// One entry of a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The namespace that the Secret is in.
    pub namespace: String,
    /// The Secret's name.
    pub name: String,
    /// Which entry of the Secret to read.
    pub key: String,
}
