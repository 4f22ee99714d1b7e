//! Watches that break.

use std::time::Duration;

use anyhow::anyhow;
use axum::body::{Body, Bytes};
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use tokio::sync::broadcast;

const EXPIRED: &str = r#"{"type":"ERROR","object":{"kind":"Status","status":"Failure","reason":"Expired","code":410}}
"#;

/// What goes wrong with a watch.
#[derive(Clone, Copy, Debug)]
pub enum WatchFault {
    /// Its connection breaks.
    Cut,
    /// Its version is too old, so that everything must be listed again.
    Expire,
    /// It falls silent for this long, and then catches up.
    Lag(Duration),
}

pub(super) fn spoilable(
    body: kube::client::Body,
    path: String,
    faults: broadcast::Receiver<(&'static str, WatchFault)>,
) -> Body {
    let state = (body.into_data_stream(), path, faults, true);
    Body::from_stream(stream::unfold(
        state,
        async |(mut chunks, path, mut faults, is_between_lines)| {
            let chunk = loop {
                let fault = tokio::select! {
                    chunk = chunks.next() => break chunk?.map_err(anyhow::Error::from),
                    fault = faults.recv() => fault,
                };
                match fault {
                    Ok((resource, _)) if !path.ends_with(resource) => {}
                    Ok((_, WatchFault::Lag(time))) => tokio::time::sleep(time).await,
                    Ok((_, WatchFault::Expire)) if is_between_lines => {
                        break Ok(Bytes::from(EXPIRED));
                    }
                    _ => break Err(anyhow!("cut")),
                }
            };
            let is_between_lines = chunk.as_ref().is_ok_and(|it| it.ends_with(b"\n"));
            Some((chunk, (chunks, path, faults, is_between_lines)))
        },
    ))
}
