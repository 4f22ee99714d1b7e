//! Why no join can be written. No error repeats a value from the user data or a token.

use std::fmt::Display;

use crate::MAX_BYTES;

/// Why no join can be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A field cannot be used as it is.
    #[error("{field}: {problem}")]
    Invalid {
        /// Such as `spec.bootstrap.version`.
        field: &'static str,
        /// What is wrong, and how to put it right.
        problem: String,
    },
    /// The user's YAML sets something that the join must decide.
    #[error("{field}: {key} clashes with what spec.bootstrap writes; {fix}")]
    Clash {
        /// The field that holds the YAML.
        field: &'static str,
        /// The path in that YAML.
        key: String,
        /// What to do instead.
        fix: String,
    },
    /// Hetzner would refuse the result.
    #[error(
        "{field}: with the join it has {plain} bytes, and {compressed} when compressed, but Hetzner \
         takes at most {MAX_BYTES}; move large files into the image or download them"
    )]
    TooLarge {
        /// The field with the user's part.
        field: &'static str,
        /// The size as text.
        plain: usize,
        /// The size after gzip and base64.
        compressed: usize,
    },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The path of a field, to which errors are attributed.
#[derive(Clone, Copy)]
pub(crate) struct Field(pub &'static str);

pub(crate) const EXTRA_CONFIG: Field = Field("spec.bootstrap.extraConfig");
pub(crate) const SERVER: Field = Field("spec.bootstrap.server");
pub(crate) const TOKEN: Field = Field("spec.bootstrap.tokenSecretRef");
pub(crate) const REMOVE: &str = "remove it";

impl Field {
    pub(crate) fn invalid(self, problem: impl Display) -> Error {
        Error::Invalid { field: self.0, problem: problem.to_string() }
    }

    pub(crate) fn clash(self, key: impl Display, fix: impl Display) -> Error {
        Error::Clash { field: self.0, key: key.to_string(), fix: fix.to_string() }
    }
}
