//! What a new server is given to join the cluster.

use hcloud_api::{MAX_USER_DATA_BYTES, UserData};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use nodeclass_types::{HCloudNodeClassSpec, SecretKeyRef};

use super::{Finding, unchecked, wrong};

/// The class's user data as it is now. A Secret wins over the inline text.
pub(crate) async fn user_data(
    kube: &kube::Client,
    spec: &HCloudNodeClassSpec,
) -> Result<Option<UserData>, Finding> {
    let (field, text) = match (&spec.user_data_secret_ref, &spec.user_data) {
        (Some(reference), _) => ("userDataSecretRef", from_secret(kube, reference).await?),
        (None, Some(inline)) if !inline.expose().is_empty() => {
            ("userData", inline.expose().to_owned())
        }
        (None, _) => return Ok(None),
    };
    if text.len() > MAX_USER_DATA_BYTES {
        let error = hcloud_api::Error::UserDataTooLarge(text.len());
        return Err(wrong("UserDataInvalid", format!("spec.{field}: {error}")));
    }
    Ok(Some(UserData::new(text)))
}

async fn from_secret(kube: &kube::Client, reference: &SecretKeyRef) -> Result<String, Finding> {
    let SecretKeyRef { namespace, name, key } = reference;
    let problem = |reason, what: &str| {
        wrong(reason, format!("spec.userDataSecretRef: the Secret {namespace}/{name} {what}"))
    };
    // Both go into a URL.
    let is_name = |text: &str| {
        !text.is_empty()
            && !text.contains("..")
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
    };
    if !is_name(namespace) || !is_name(name) {
        return Err(problem("UserDataSecretNotFound", "is not a valid namespace and name"));
    }
    let secret = Api::<Secret>::namespaced(kube.clone(), namespace).get_opt(name).await;
    let secret = secret.map_err(|error| unchecked("UserDataCheckFailed", error))?;
    let data = secret.ok_or_else(|| problem("UserDataSecretNotFound", "does not exist"))?.data;
    let value = data.and_then(|mut data| data.remove(key)).filter(|value| !value.0.is_empty());
    let value = value
        .ok_or_else(|| problem("UserDataKeyMissing", &format!("has nothing under {key:?}")))?;
    String::from_utf8(value.0).map_err(|_| {
        problem("UserDataInvalid", "does not hold text: store compressed data as base64")
    })
}
