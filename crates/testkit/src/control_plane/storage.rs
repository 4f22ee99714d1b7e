//! Writing to etcd behind the API server's back.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use http::Request;
use serde_json::{Value, json};

use super::ControlPlane;
use crate::web;

/// Within etcd's limits on the operations and the bytes of one transaction.
const AT_ONCE: usize = 50;

impl ControlPlane {
    /// Stores the JSON of each object under its path below `/registry`, such as `pods/default/web`.
    /// Nothing checks it, and it is many times faster than the API.
    pub async fn store(&self, objects: impl IntoIterator<Item = (String, String)>) -> Result<()> {
        let mut puts = objects.into_iter().map(|(path, object)| {
            let key = STANDARD.encode(format!("/registry/{path}"));
            json!({"requestPut": {"key": key, "value": STANDARD.encode(object)}})
        });
        loop {
            let batch: Vec<Value> = puts.by_ref().take(AT_ONCE).collect();
            if batch.is_empty() {
                return Ok(());
            }
            let request = Request::post(format!("http://127.0.0.1:{}/v3/kv/txn", self.etcd));
            web::send(request.body(json!({"success": batch}).to_string())?).await?.success()?;
        }
    }
}
