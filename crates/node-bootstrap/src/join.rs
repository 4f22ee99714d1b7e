//! What a join is made from.

use http::Uri;
use http::uri::Scheme;
use nodeclass_types::{Bootstrap, Distribution, HCloudNodeClassSpec, UserData};
use scheduling_requirements::Taint;

use crate::error::{EXTRA_CONFIG, Field, Result, SERVER, TOKEN};
use crate::yaml::{self, Map};
use crate::{BootstrapToken, Error, Rendered, kubeadm, rancher, size, talos};

/// Everything that goes into one server's user data. It has no `Debug`, as it holds secrets.
#[derive(Clone, Copy)]
pub struct Join<'a> {
    /// A class with `bootstrap`.
    pub class: &'a HCloudNodeClassSpec,
    /// The text of the class's `userData` or `userDataSecretRef`.
    pub user_data: Option<&'a str>,
    /// The cluster to join.
    pub cluster: &'a Cluster,
    /// The private network, whose address becomes the node's.
    pub network: Option<Network<'a>>,
    /// Only Talos can do without.
    pub token: Option<Token<'a>>,
    /// The server's name, by which the cloud controller manager finds it.
    pub node_name: &'a str,
    /// The taints to register with, beside `karpenter.sh/unregistered`.
    pub taints: &'a [Taint],
}

/// What a cluster says of itself in public.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// The API server's `gitVersion`.
    pub version: String,
    /// `ca.crt` of any ConfigMap `kube-root-ca.crt`.
    pub root_ca: Option<String>,
    /// `kubeconfig` of the ConfigMap `kube-public/cluster-info`, which kubeadm makes.
    pub cluster_info: Option<String>,
}

/// A private network.
#[derive(Clone, Copy, Debug)]
pub struct Network<'a> {
    /// Hetzner's id of it.
    pub id: u64,
    /// The range that the server's address is in, such as `10.0.0.0/16`.
    pub ip_range: &'a str,
}

/// What a node proves itself with.
#[derive(Clone, Copy)]
pub enum Token<'a> {
    /// A token for this node alone.
    Own(&'a BootstrapToken),
    /// What `tokenSecretRef` holds.
    Shared(&'a str),
}

impl<'a> Join<'a> {
    /// The user data, compressed if it would not fit otherwise.
    pub fn render(&self) -> std::result::Result<Rendered, Error> {
        let text = match self.bootstrap()?.distribution {
            Distribution::Kubeadm => kubeadm::render(self)?,
            Distribution::K3s | Distribution::Rke2 => rancher::render(self)?,
            Distribution::Talos => talos::render(self)?,
        };
        size::fit(text, self.user_data_field())
    }

    pub(crate) fn bootstrap(&self) -> Result<&'a Bootstrap> {
        self.class.bootstrap.as_ref().ok_or_else(|| Field("spec.bootstrap").invalid("add it"))
    }

    pub(crate) fn user_data_field(&self) -> Field {
        let is_secret = self.class.user_data_secret_ref.is_some();
        Field(if is_secret { "spec.userDataSecretRef" } else { "spec.userData" })
    }

    pub(crate) fn extra_config(&self) -> Result<Map> {
        let text = self.bootstrap()?.extra_config.as_ref().map_or("", UserData::expose);
        yaml::read_one(text).map_err(|problem| EXTRA_CONFIG.invalid(problem))
    }

    /// `spec.bootstrap.server`, if it is set.
    pub(crate) fn server(&self) -> Result<Option<&'a str>> {
        let server = self.bootstrap()?.server.as_deref().map(str::trim);
        server.map(|url| host_and_port(url).map(|_| url)).transpose()
    }

    /// The token, which must have the form of Kubernetes' own.
    pub(crate) fn bootstrap_token(&self) -> Result<&'a str> {
        match self.token {
            Some(Token::Own(token)) => Ok(token.expose()),
            Some(Token::Shared(text)) => Some(trimmed(text))
                .filter(|text| BootstrapToken::is_well_formed(text))
                .ok_or_else(|| {
                    TOKEN.invalid(
                        "it must hold a bootstrap token: 6 and 16 lower-case letters or digits, \
                         with a dot between",
                    )
                }),
            None => Err(TOKEN.invalid("there is no token; name a Secret that holds one")),
        }
    }
}

/// Without what an editor or `echo` puts around a text.
pub(crate) fn trimmed(text: &str) -> &str {
    text.trim_start_matches('\u{feff}').trim()
}

pub(crate) fn host_and_port(url: &str) -> Result<String> {
    let url = url.parse::<Uri>().ok().filter(|url| url.scheme() == Some(&Scheme::HTTPS));
    let address = url.as_ref().and_then(Uri::authority).and_then(|authority| {
        let host = Some(authority.host()).filter(|host| !host.is_empty())?;
        let port = if authority.as_str() == host { 443 } else { authority.port_u16()? };
        let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
        is_plain.then(|| format!("{host}:{port}"))
    });
    address.ok_or_else(|| SERVER.invalid("write a URL such as https://10.0.0.2:6443"))
}
