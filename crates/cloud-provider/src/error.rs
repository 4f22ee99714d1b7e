//! Failures, sorted by what the caller should do about them.

/// A failure that may pass, or that the user must fix. Either way, try again later.
///
/// Both fields are fit for conditions and events, and hold no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    /// A CamelCase word for the cause.
    pub reason: &'static str,
    /// What went wrong and, where the user can act, the fix.
    pub message: String,
}

impl ProviderError {
    /// A failure with this reason and message.
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// Why a claim did not get its machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    /// Nothing that the claim allows can be had now. Give it up and plan its pods again.
    #[error("{0}")]
    InsufficientCapacity(String),
    /// The claim's node class is missing or broken. Give it up and plan its pods again.
    #[error("{0}")]
    NodeClassNotReady(String),
    /// The claim has a machine that may be sound and run pods already, or that cannot be ruled
    /// out. Launch it again later, however old it is.
    #[error(transparent)]
    Unfinished(ProviderError),
    /// Launch the same claim again later, or give it up. Its machine may exist all the same.
    #[error(transparent)]
    Failed(#[from] ProviderError),
}
