//! A join to vary, and ways to read the result.

use std::io::Read;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use node_bootstrap::{BootstrapToken, Cluster, Error, Join, Network, Token};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use scheduling_requirements::{Effect, Taint};
use serde_json::{Value, json};

pub(crate) const TOKEN: &str = "100000.2000000000000000";
pub(crate) const WORKER: &str = "version: v1alpha1\nmachine:\n  type: worker\n";
pub(crate) static CA: LazyLock<CertifiedIssuer<KeyPair>> = LazyLock::new(|| {
    CertifiedIssuer::self_signed(authority("root"), KeyPair::generate().unwrap()).unwrap()
});

pub(crate) fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

#[derive(Clone)]
pub(crate) struct Case {
    pub spec: Value,
    pub user_data: Option<String>,
    pub cluster: Cluster,
    pub shared_token: Option<String>,
    pub taints: Vec<Taint>,
    pub name: String,
    pub has_network: bool,
}

impl Case {
    pub(crate) fn new(distribution: &str) -> Self {
        let is_talos = distribution == "talos";
        Self {
            spec: json!({
                "locations": ["fsn1"],
                "imageSelector": {"family": if is_talos { "talos" } else { "ubuntu" }},
                "bootstrap": {"distribution": distribution, "server": (!is_talos).then_some("https://10.0.0.2:6443")},
            }),
            user_data: is_talos.then(|| WORKER.to_owned()),
            cluster: Cluster {
                version: "v1.34.3".into(),
                root_ca: Some(CA.pem()),
                cluster_info: None,
            },
            shared_token: None,
            taints: vec![Taint { value: "shop".into(), ..Taint::new("team", Effect::NoSchedule) }],
            name: "default-x7k2p".into(),
            has_network: true,
        }
    }

    /// Sets a field of `spec.bootstrap`.
    pub(crate) fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.spec["bootstrap"][field] = value.into();
        self
    }

    pub(crate) fn with_kubelet(mut self, kubelet: Value) -> Self {
        self.spec["kubelet"] = kubelet;
        self
    }

    pub(crate) fn with_user_data(self, text: &str) -> Self {
        Self { user_data: Some(text.to_owned()), ..self }
    }

    pub(crate) fn render(&self) -> Result<String, Error> {
        let own = BootstrapToken::from_random(1, 2);
        let own = (self.spec["bootstrap"]["distribution"] != "talos").then_some(Token::Own(&own));
        let join = Join {
            class: &serde_json::from_value(self.spec.clone()).unwrap(),
            user_data: self.user_data.as_deref(),
            cluster: &self.cluster,
            network: self.has_network.then_some(Network { id: 42, ip_range: "10.0.0.0/16" }),
            token: self.shared_token.as_deref().map(Token::Shared).or(own),
            node_name: &self.name,
            taints: &self.taints,
        };
        join.render().map(|rendered| rendered.expose().to_owned())
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, words: &str) {
        let error = self.render().unwrap_err().to_string();
        assert!(
            error.contains(words) && !error.contains("s3cret"),
            "{words:?} is not in {error:?}"
        );
    }

    pub(crate) fn documents(&self) -> Vec<Value> {
        serde_saphyr::from_multiple(&unpacked(&self.render().unwrap())).unwrap()
    }

    /// The distribution's own file in the cloud-config.
    pub(crate) fn config(&self) -> Value {
        serde_saphyr::from_str(&self.file(0)).unwrap()
    }

    pub(crate) fn file(&self, position: usize) -> String {
        self.documents()[0]["write_files"][position]["content"].as_str().unwrap().to_owned()
    }

    /// What the script is called with.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let command: Vec<String> =
            serde_json::from_value(self.documents()[0]["runcmd"][0].take()).unwrap();
        command[2..].to_vec()
    }
}

pub(crate) fn unpacked(user_data: &str) -> String {
    let Ok(packed) = STANDARD.decode(user_data) else { return user_data.to_owned() };
    let mut text = String::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    text
}
