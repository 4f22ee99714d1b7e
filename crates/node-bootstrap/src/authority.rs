//! The hashes by which a node recognises its cluster before it sends a token.

use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use sha2::{Digest, Sha256};
use webpki::EndEntityCert;

use crate::Join;
use crate::error::{Field, Result};

const CA_HASH: Field = Field("spec.bootstrap.caHash");

impl Join<'_> {
    /// `spec.bootstrap.caHash`, or else what `hash` makes of the CA's PEM file.
    pub(crate) fn ca_hashes(
        &self,
        pem: Option<&[u8]>,
        hash: fn(&[u8]) -> Option<Vec<String>>,
    ) -> Result<Vec<String>> {
        let hashes = match &self.bootstrap()?.ca_hash {
            Some(given) => hex::decode(given.trim_start_matches("sha256:"))
                .ok()
                .filter(|bytes| bytes.len() == Sha256::output_size())
                .map(|bytes| vec![hex::encode(bytes)]),
            None => pem.or(self.cluster.root_ca.as_deref().map(str::as_bytes)).and_then(hash),
        };
        hashes.filter(|hashes| !hashes.is_empty()).ok_or_else(|| {
            CA_HASH
                .invalid("the hash of the cluster's CA is not known; give its 64 hex digits here")
        })
    }
}

/// kubeadm pins a public key. There are two while the CA is being replaced.
pub(crate) fn of_keys(pem: &[u8]) -> Option<Vec<String>> {
    let of_key = |der| Some(sha256(&EndEntityCert::try_from(der).ok()?.subject_public_key_info()));
    certificates(pem)?.iter().map(of_key).collect()
}

/// k3s and RKE2 pin the file if it has one certificate, and otherwise the root of the first.
pub(crate) fn of_file(pem: &[u8]) -> Option<Vec<String>> {
    let all = certificates(pem)?;
    let parsed: Vec<_> =
        all.iter().map(|der| EndEntityCert::try_from(der).ok()).collect::<Option<_>>()?;
    let (mut current, others) = parsed.split_first()?;
    for _ in others {
        let Some(issuer) = others.iter().find(|it| it.subject() == current.issuer()) else { break };
        if issuer.subject() == issuer.issuer() {
            return Some(vec![sha256(&issuer.der())]);
        }
        current = issuer;
    }
    Some(vec![sha256(pem)])
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).map(std::result::Result::ok).collect()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
