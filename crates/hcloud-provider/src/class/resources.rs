//! Finds a class's firewalls and SSH keys, and checks its labels.

use std::collections::BTreeSet;

use hcloud_api::{Client, Error, FirewallId, LabelSelector, Labels, SshKeyId};
use nodeclass_types::{HCloudNodeClassSpec, ResourceSelector};

use super::{Finding, id, unchecked, wrong};

const MOST_FIREWALLS: usize = 5;

/// The ids that the selectors of a class find.
pub(super) struct Selected {
    pub firewalls: Vec<i64>,
    pub ssh_keys: Vec<i64>,
}

/// How one kind of resource is spoken of.
struct Kind {
    noun: &'static str,
    field: &'static str,
    not_found: &'static str,
    check_failed: &'static str,
}

const FIREWALL: Kind = Kind {
    noun: "firewall",
    field: "firewall",
    not_found: "FirewallNotFound",
    check_failed: "FirewallCheckFailed",
};
const SSH_KEY: Kind = Kind {
    noun: "SSH key",
    field: "sshKey",
    not_found: "SSHKeyNotFound",
    check_failed: "SSHKeyCheckFailed",
};

pub(super) async fn find(hcloud: &Client, spec: &HCloudNodeClassSpec) -> Result<Selected, Finding> {
    for (key, value) in &spec.labels {
        hcloud_api::validate_label(key, value)
            .map_err(|error| wrong("InvalidLabel", format!("spec.labels: {error}")))?;
    }
    let all = LabelSelector::new();
    let list = async {
        Ok(hcloud
            .list_firewalls(&all)
            .await?
            .into_iter()
            .map(|it| (it.id.0, it.name, it.labels))
            .collect())
    };
    let exists = async |id| Ok(hcloud.get_firewall(FirewallId(id)).await?.is_some());
    let firewalls =
        FIREWALL.find(&spec.firewall_ids, &spec.firewall_selectors, list, exists).await?;
    let count = firewalls.iter().chain(&spec.firewall_ids).collect::<BTreeSet<_>>().len();
    if count > MOST_FIREWALLS && spec.is_public() {
        let message = format!(
            "spec.firewallIDs: with firewallSelectors that makes {count}, and a server takes {MOST_FIREWALLS}"
        );
        return Err(wrong("TooManyFirewalls", message));
    }

    let list = async {
        Ok(hcloud
            .list_ssh_keys(&all)
            .await?
            .into_iter()
            .map(|it| (it.id.0, it.name, it.labels))
            .collect())
    };
    let exists = async |id| Ok(hcloud.get_ssh_key(SshKeyId(id)).await?.is_some());
    let ssh_keys = SSH_KEY.find(&spec.ssh_key_ids, &spec.ssh_key_selectors, list, exists).await?;
    Ok(Selected { firewalls, ssh_keys })
}

impl Kind {
    /// Checks `ids` and returns what `selectors` find, with one listing for all of them.
    async fn find<F: Future<Output = Result<bool, Error>>>(
        &self,
        ids: &[i64],
        selectors: &[ResourceSelector],
        list: impl Future<Output = Result<Vec<(u64, String, Labels)>, Error>>,
        exists: impl Fn(u64) -> F,
    ) -> Result<Vec<i64>, Finding> {
        if ids.is_empty() && selectors.is_empty() {
            return Ok(Vec::new());
        }
        let Self { noun, field, .. } = self;
        let failed = |error| unchecked(self.check_failed, error);
        let listed = list.await.map_err(failed)?;
        for &wanted in ids {
            // A listing can skip an entry when another is deleted meanwhile.
            let is_listed = listed.iter().any(|(each, ..)| *each == id(wanted));
            if !is_listed && !exists(id(wanted)).await.map_err(failed)? {
                let message = format!("spec.{field}IDs: the project has no {noun} {wanted}");
                return Err(wrong(self.not_found, message));
            }
        }
        let mut selected = BTreeSet::new();
        for (index, selector) in selectors.iter().enumerate() {
            let matching = listed.iter().filter(|(_, name, labels)| selector.matches(name, labels));
            let matching: Vec<_> =
                matching.filter_map(|(id, ..)| i64::try_from(*id).ok()).collect();
            if matching.is_empty() {
                let message =
                    format!("spec.{field}Selectors[{index}]: no {noun} of the project matches");
                return Err(wrong(self.not_found, message));
            }
            selected.extend(matching);
        }
        Ok(selected.into_iter().collect())
    }
}
