//! Logs as JSON lines on stdout.
//!
//! Each line has `level`, `time`, `logger` and `message`, followed by the event's fields.

mod json;

use std::str::FromStr;
use std::{fmt, io};

use tracing::Subscriber;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::SetGlobalDefaultError;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;

/// Prefixes of the crates whose debug events may hold headers and bodies, and so secrets.
const DEPENDENCIES: &[&str] =
    &["axum", "h2", "hyper", "kube", "mio", "rustls", "tokio", "tower", "want"];

/// Warns with the whole body of an answer that it cannot read, which may be a Secret. The caller
/// gets the error anyway.
const KUBE_CLIENT: &str = "kube_client::client";
/// The part of it that warns about unchecked certificates, which must still be heard.
const KUBE_TLS: &str = "kube_client::client::tls";

/// How much is logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Level {
    /// Everything from the operator itself. Its dependencies stay at `Info`.
    Debug,
    /// Actions, warnings and errors.
    #[default]
    Info,
    /// Errors only.
    Error,
}

/// Text that is not a [`Level`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a log level: use debug, info or error")]
pub struct InvalidLevel(String);

impl Level {
    fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Error => "error",
        }
    }
}

impl FromStr for Level {
    type Err = InvalidLevel;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Debug, Self::Info, Self::Error]
            .into_iter()
            .find(|level| level.name() == text)
            .or(text.is_empty().then(Self::default))
            .ok_or_else(|| InvalidLevel(text.to_owned()))
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// Sends the process's `tracing` events to stdout. Fails if logging was already set up.
pub fn init(level: Level) -> Result<(), SetGlobalDefaultError> {
    tracing::subscriber::set_global_default(subscriber(level, io::stdout))
}

fn subscriber<W>(level: Level, writer: W) -> impl Subscriber + Send + Sync
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let ours = match level {
        Level::Debug => LevelFilter::DEBUG,
        Level::Info => LevelFilter::INFO,
        Level::Error => LevelFilter::ERROR,
    };
    let filter = Targets::new()
        .with_default(ours)
        .with_targets(DEPENDENCIES.iter().map(|prefix| (*prefix, ours.min(LevelFilter::INFO))))
        .with_target(KUBE_CLIENT, LevelFilter::ERROR)
        .with_target(KUBE_TLS, ours.min(LevelFilter::WARN));
    let lines = tracing_subscriber::fmt::layer().event_format(json::JsonLine).with_writer(writer);
    tracing_subscriber::registry().with(filter).with(lines)
}

#[cfg(test)]
mod tests {
    use std::error::Error;
    use std::io::BufRead;
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;

    fn logged(level: Level, emit: impl FnOnce()) -> Vec<Value> {
        let (reader, writer) = io::pipe().unwrap();
        let file = std::fs::File::from(std::os::fd::OwnedFd::from(writer));
        tracing::subscriber::with_default(subscriber(level, Arc::new(file)), emit);
        io::BufReader::new(reader)
            .lines()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .collect()
    }

    #[test]
    fn an_event_is_one_line_with_typed_fields() {
        #[derive(Debug, thiserror::Error)]
        #[error("no launch")]
        struct Failure(#[source] io::Error);

        let failure = Failure(io::Error::other("sold out"));
        let mut lines = logged(Level::Info, || {
            let error = &failure as &dyn Error;
            tracing::warn!(target: "launch", count = 3, cost = 0.5, spot = false, level = "x", error, "a\n\"b\"");
        });
        let time = lines[0].as_object_mut().unwrap().remove("time").unwrap();
        assert!(time.as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
        let expected = json!({
            "level": "WARN", "logger": "launch", "message": "a\n\"b\"",
            "count": 3, "cost": 0.5, "spot": false, "field.level": "x", "error": "no launch: sold out",
        });
        assert_eq!(lines, [expected]);
    }

    #[test]
    fn dependencies_stay_quiet_at_every_level() {
        let messages = |level: &str| -> Vec<Value> {
            let lines = logged(level.parse().unwrap(), || {
                tracing::debug!(target: "hyper_util::client", "header");
                tracing::debug!(target: "kube_runtime::watcher", "object");
                tracing::warn!(target: "kube_client::client", "body");
                tracing::trace!(target: "controllers", "trace");
                tracing::debug!(target: "controllers", "debug");
                tracing::info!(target: "kube_runtime::controller", "info");
                tracing::error!(target: "controllers", "error");
            });
            lines.iter().map(|line| line["message"].clone()).collect()
        };
        assert_eq!(messages("debug"), ["debug", "info", "error"]);
        assert_eq!(messages("info"), ["info", "error"]);
        assert_eq!(messages("error"), ["error"]);
    }

    #[test]
    fn an_unknown_level_lists_the_known_ones() {
        let error = "loud".parse::<Level>().unwrap_err();
        assert_eq!(error.to_string(), "\"loud\" is not a log level: use debug, info or error");
    }
}
