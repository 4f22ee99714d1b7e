//! The API server's own record of what service accounts have asked of it.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    path::Path,
};

use anyhow::Result;
use serde_json::{Value, json};

use super::ControlPlane;

pub(super) const FLAGS: [&str; 2] =
    ["--audit-policy-file=audit.json", "--audit-log-path=audit.log"];

/// One request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditedRequest {
    /// Such as `system:serviceaccount:default:reader`.
    pub user: String,
    /// Such as `get` or `patch`.
    pub verb: String,
    /// Its path and query.
    pub uri: String,
    /// The HTTP status of the answer.
    pub status: u64,
}

pub(super) fn write_policy(folder: &Path) -> Result<()> {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
            {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        ],
    });
    Ok(fs::write(folder.join("audit.json"), policy.to_string())?)
}

pub(super) fn length(folder: &Path) -> u64 {
    fs::metadata(folder.join("audit.log")).map_or(0, |log| log.len())
}

impl ControlPlane {
    /// Every finished request of a service account outside `kube-system`, which holds Kubernetes' own.
    pub fn audited_requests(&self) -> Result<Vec<AuditedRequest>> {
        let mut log = File::open(self.server.folder.path().join("audit.log"))?;
        log.seek(SeekFrom::Start(self.audited_before))?;
        let log = io::read_to_string(log)?;
        let read = |line: &str| {
            let entry: Value = serde_json::from_str(line)?;
            let text = |field: &str| entry[field].as_str().unwrap_or_default().to_owned();
            let status = entry["responseStatus"]["code"].as_u64().unwrap_or_default();
            let user = entry["user"]["username"].as_str().unwrap_or_default().to_owned();
            Ok(AuditedRequest { user, verb: text("verb"), uri: text("requestURI"), status })
        };
        // The last line may still be being written.
        log.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(read).collect()
    }
}
