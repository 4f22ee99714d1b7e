//! The keys, certificates and users of one control plane.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use k8s_openapi::ByteString;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use serde_json::json;

pub(super) const ADMIN: &str = "admin";
pub(super) const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
pub(super) const SCHEDULER: &str = "system:kube-scheduler";

/// Files in one folder, under the names that the programs' flags use.
#[derive(Debug)]
pub(super) struct Credentials {
    folder: PathBuf,
    server: String,
    ca_certificate: String,
}

impl Credentials {
    pub(super) fn generate(folder: &Path, server: &str) -> Result<Self> {
        let write = |name: &str, text: &str| fs::write(folder.join(name), text);

        let mut ca = CertificateParams::default();
        ca.distinguished_name.push(DnType::CommonName, "testkit-ca");
        ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        ca.key_usages = vec![KeyUsagePurpose::DigitalSignature, KeyUsagePurpose::KeyCertSign];
        let ca_key = new_key()?;
        let ca_certificate = ca.self_signed(&ca_key)?.pem();
        write("ca.crt", &ca_certificate)?;
        write("ca.key", &ca_key.serialize_pem())?;

        let mut serving = CertificateParams::new(["127.0.0.1".to_owned()])?;
        serving.distinguished_name.push(DnType::CommonName, "kube-apiserver");
        serving.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let serving_key = new_key()?;
        write("serving.crt", &serving.signed_by(&serving_key, &Issuer::new(ca, ca_key))?.pem())?;
        write("serving.key", &serving_key.serialize_pem())?;

        let account_key = new_key()?;
        write("service-accounts.key", &account_key.serialize_pem())?;
        write("service-accounts.pub", &account_key.public_key_pem())?;

        let credentials =
            Self { folder: folder.to_owned(), server: server.to_owned(), ca_certificate };
        let mut token_lines = Vec::new();
        for user in [ADMIN, CONTROLLER_MANAGER, SCHEDULER] {
            let token = random_token()?;
            let groups = if user == ADMIN { ",system:masters" } else { "" };
            token_lines.push(format!("{token},{user},{user}{groups}\n"));
            credentials.write_kubeconfig(user, &token, "default")?;
        }
        write("tokens.csv", &token_lines.concat())?;
        Ok(credentials)
    }

    pub(super) fn kubeconfig(&self, user: &str) -> PathBuf {
        // A colon would split the path in `KUBECONFIG`.
        self.folder.join(format!("{}.kubeconfig", user.replace(':', "_")))
    }

    pub(super) fn write_kubeconfig(
        &self,
        user: &str,
        token: &str,
        namespace: &str,
    ) -> Result<PathBuf> {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": {
                "server": self.server,
                "certificate-authority-data": ByteString(self.ca_certificate.clone().into_bytes()),
            }}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {
                "cluster": "sandbox", "user": user, "namespace": namespace,
            }}],
            "current-context": "sandbox",
        });
        let path = self.kubeconfig(user);
        fs::write(&path, serde_json::to_vec_pretty(&kubeconfig)?)?;
        Ok(path)
    }
}

/// The default, P-384, makes each handshake and each token many times dearer.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
}

/// Other users of the machine can reach loopback, so tokens must not be guessable.
fn random_token() -> Result<String> {
    use std::io::Read;
    let mut bytes = [0; 16];
    fs::File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(hex::encode(bytes))
}
