//! Reads the Secrets that a class names.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use nodeclass_types::SecretKeyRef;

use super::{Finding, unchecked, wrong};

/// A field that names a Secret, with the reason to give for each way of failing.
pub(super) struct SecretField {
    pub path: &'static str,
    pub not_found: &'static str,
    pub key_missing: &'static str,
    pub invalid: &'static str,
    pub forbidden: &'static str,
    pub unchecked: &'static str,
}

impl SecretField {
    pub(super) async fn read(
        &self,
        kube: &kube::Client,
        reference: &SecretKeyRef,
    ) -> Result<String, Finding> {
        let SecretKeyRef { namespace, name, key } = reference;
        let problem = |reason, what: &str| {
            wrong(reason, format!("{}: the Secret {namespace}/{name} {what}", self.path))
        };
        // Both go into a URL.
        let is_name = |text: &str| {
            !text.is_empty()
                && !text.contains("..")
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        if !is_name(namespace) || !is_name(name) {
            return Err(problem(self.not_found, "is not a valid namespace and name"));
        }
        let secret = Api::<Secret>::namespaced(kube.clone(), namespace).get_opt(name).await;
        let secret = secret.map_err(|error| match &error {
            kube::Error::Api(status) if status.code == 403 => {
                let fix = format!(
                    "add {namespace} to the Helm value secretNamespaces, and {name} to secretNames if that is set"
                );
                problem(self.forbidden, &format!("may not be read: {fix}"))
            }
            _ => unchecked(self.unchecked, error),
        })?;
        let data = secret.ok_or_else(|| problem(self.not_found, "does not exist"))?.data;
        let value = data.and_then(|mut data| data.remove(key)).filter(|value| !value.0.is_empty());
        let value = value
            .ok_or_else(|| problem(self.key_missing, &format!("has nothing under {key:?}")))?;
        String::from_utf8(value.0).map_err(|_| {
            problem(self.invalid, "does not hold text: store UTF-8, or compressed data as base64")
        })
    }
}
