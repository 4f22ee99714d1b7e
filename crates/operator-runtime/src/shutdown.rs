//! Turning the signals that ask a process to stop into a token.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that is cancelled on SIGINT or SIGTERM. From this call on, neither ends the process.
///
/// # Panics
///
/// Outside a tokio runtime that has I/O enabled.
pub fn shutdown_on_signal() -> CancellationToken {
    let shutdown = CancellationToken::new();
    for (kind, name) in [(SignalKind::interrupt(), "SIGINT"), (SignalKind::terminate(), "SIGTERM")]
    {
        // Registered here, not in the task, so that a signal that comes at once is not missed.
        match signal(kind) {
            Ok(mut arrivals) => {
                let shutdown = shutdown.clone();
                tokio::spawn(async move {
                    if arrivals.recv().await.is_some() {
                        tracing::info!(signal = name, "shutting down");
                        shutdown.cancel();
                    }
                });
            }
            Err(error) => {
                tracing::error!(signal = name, %error, "this signal will end the process abruptly");
            }
        }
    }
    shutdown
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustix::process::{Signal, getpid, kill_process};

    use super::*;

    #[tokio::test]
    async fn either_signal_cancels_the_token() {
        for signal in [Signal::INT, Signal::TERM] {
            let shutdown = shutdown_on_signal();
            tokio::task::yield_now().await;
            assert!(!shutdown.is_cancelled());
            kill_process(getpid(), signal).unwrap();
            tokio::time::timeout(Duration::from_mins(1), shutdown.cancelled()).await.unwrap();
        }
    }
}
