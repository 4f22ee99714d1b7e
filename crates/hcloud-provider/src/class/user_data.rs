//! The user data that a class names.

use hcloud_api::MAX_USER_DATA_BYTES;
use nodeclass_types::HCloudNodeClassSpec;

use super::secret::SecretField;
use super::{Finding, wrong};

const SECRET: SecretField = SecretField {
    path: "spec.userDataSecretRef",
    not_found: "UserDataSecretNotFound",
    key_missing: "UserDataKeyMissing",
    invalid: "UserDataInvalid",
    forbidden: "UserDataSecretForbidden",
    unchecked: "UserDataCheckFailed",
};

/// The class's own text as it is now. A Secret wins over the inline text.
pub(super) async fn read(
    kube: &kube::Client,
    spec: &HCloudNodeClassSpec,
) -> Result<Option<String>, Finding> {
    let (field, text) = match (&spec.user_data_secret_ref, &spec.user_data) {
        (Some(reference), _) => (SECRET.path, SECRET.read(kube, reference).await?),
        (None, Some(inline)) if !inline.expose().is_empty() => {
            ("spec.userData", inline.expose().to_owned())
        }
        (None, _) => return Ok(None),
    };
    // What is merged with a join may shrink.
    if spec.bootstrap.is_none() && text.len() > MAX_USER_DATA_BYTES {
        let error = hcloud_api::Error::UserDataTooLarge(text.len());
        return Err(wrong(SECRET.invalid, format!("{field}: {error}")));
    }
    Ok(Some(text))
}
