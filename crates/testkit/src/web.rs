//! Plain HTTP requests to the simulator and the operator.

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper_util::{client::legacy::Client, rt::TokioExecutor};

/// An HTTP answer.
#[derive(Debug)]
pub struct Answer {
    /// Its status.
    pub status: StatusCode,
    /// Its body.
    pub body: String,
}

impl Answer {
    /// The body, or an error that shows it if the status is not 2xx.
    pub fn success(self) -> Result<String> {
        anyhow::ensure!(self.status.is_success(), "{}: {}", self.status, self.body.trim());
        Ok(self.body)
    }
}

pub(crate) async fn send(request: Request<String>) -> Result<Answer> {
    let url = request.uri().clone();
    let client = Client::builder(TokioExecutor::new()).build_http::<Full<Bytes>>();
    let response = client.request(request.map(Full::from)).await;
    let (head, body) = response.with_context(|| format!("no answer from {url}"))?.into_parts();
    let body = String::from_utf8_lossy(&body.collect().await?.to_bytes()).into_owned();
    Ok(Answer { status: head.status, body })
}
