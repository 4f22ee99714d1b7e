//! Whether this process may act.

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// Follows an [`Election`](super::Election). The default has none, and always leads.
///
/// It goes by the clock, so it is right even in a process that has just been thawed.
#[derive(Clone, Debug, Default)]
pub struct Leadership(pub(super) Option<watch::Receiver<Instant>>);

impl Leadership {
    /// Whether it may act now.
    pub fn is_leading(&self) -> bool {
        self.0.as_ref().is_none_or(|until| Instant::now() < *until.borrow())
    }

    /// Returns once it may act.
    pub async fn until_leading(&self) {
        let Some(mut until) = self.0.clone() else { return };
        if until.wait_for(|until| Instant::now() < *until).await.is_err() {
            std::future::pending::<()>().await;
        }
    }

    /// Returns once it may not act, without waiting if that is so already.
    pub async fn until_lapsed(self) {
        let Some(mut until) = self.0.clone() else { return std::future::pending().await };
        while self.is_leading() {
            let end = *until.borrow_and_update();
            if let Ok(Err(_election_is_over)) = timeout_at(end, until.changed()).await {
                return;
            }
        }
    }
}
