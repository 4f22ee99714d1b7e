//! etcd, behind the API server's back.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use http::Request;
use serde_json::{Value, json};

use crate::{port::Port, web};

const PREFIX: &str = "/registry/";
const PAST_PREFIX: &str = "/registry0";
/// Within etcd's limits on the operations and the bytes of one transaction.
const AT_ONCE: usize = 50;

/// Objects as they are stored, by their paths below [`PREFIX`].
pub(super) type Contents = BTreeMap<String, Vec<u8>>;

/// With the port for its clients.
pub(super) struct Storage(pub(super) Port);

impl Storage {
    pub(super) async fn contents(&self) -> Result<Contents> {
        let range =
            json!({"key": STANDARD.encode(PREFIX), "range_end": STANDARD.encode(PAST_PREFIX)});
        let answer: Value = serde_json::from_str(&self.call("range", &range).await?)?;
        let read = |entry: &Value| {
            let [key, value] =
                ["key", "value"].map(|it| STANDARD.decode(entry[it].as_str().unwrap_or_default()));
            Ok((String::from_utf8(key?)?.replacen(PREFIX, "", 1), value?))
        };
        answer["kvs"].as_array().into_iter().flatten().map(read).collect()
    }

    /// `None` deletes.
    pub(super) async fn write(
        &self,
        changes: impl IntoIterator<Item = (impl AsRef<str>, Option<impl AsRef<[u8]>>)>,
    ) -> Result<()> {
        let mut operations = changes.into_iter().map(|(path, object)| {
            let key = STANDARD.encode(format!("{PREFIX}{}", path.as_ref()));
            match object {
                Some(object) => {
                    json!({"requestPut": {"key": key, "value": STANDARD.encode(object)}})
                }
                None => json!({"requestDeleteRange": {"key": key}}),
            }
        });
        loop {
            let batch: Vec<_> = operations.by_ref().take(AT_ONCE).collect();
            if batch.is_empty() {
                return Ok(());
            }
            self.call("txn", &json!({"success": batch})).await?;
        }
    }

    async fn call(&self, method: &str, body: &Value) -> Result<String> {
        let request = Request::post(format!("http://127.0.0.1:{}/v3/kv/{method}", self.0));
        web::send(request.body(body.to_string())?).await?.success()
    }
}
