//! The part of a node class that cannot be read back from a server.

use std::collections::BTreeMap;

use crate::{CHANGED, Drift, Fingerprint, Reason};

const FAMILY: &str = "imageSelector.family";
const IMAGE: &str = "image.";
const USER_DATA: [&str; 2] = ["userData", "userDataSecretRef"];

const JOIN: [&str; 5] = [
    "bootstrap.distribution",
    "bootstrap.server",
    "bootstrap.version",
    "bootstrap.extraConfig",
    "kubelet",
];

/// What the operator writes into a server's user data, but for the token and the CA's hash, which a
/// node needs only once. It has no `Debug`, as it may hold secrets.
#[derive(Clone, Default)]
pub struct JoinSettings<'a> {
    /// `None` if the operator writes nothing.
    pub distribution: Option<&'a str>,
    /// The URL to join.
    pub server: Option<&'a str>,
    /// The release, if it is pinned. A newer control plane alone replaces no node.
    pub version: Option<&'a str>,
    /// The user's further settings.
    pub extra_config: Option<&'a str>,
    /// Each of the kubelet's settings that the class names, as `name=value`.
    pub kubelet: Vec<String>,
}

/// What a class gives each new server. It has no `Debug`, as user data holds secrets.
#[derive(Clone, Default)]
pub struct ClassSettings<'a> {
    /// The inline user data.
    pub user_data: Option<&'a str>,
    /// The Secret that replaces it, as `namespace/name/key`. What the Secret holds does not count,
    /// so that a join token can be rotated.
    pub user_data_secret: Option<String>,
    /// What is merged with either.
    pub join: JoinSettings<'a>,
    /// The ids of the SSH keys.
    pub ssh_keys: Vec<u64>,
    /// Whether servers get a public IPv4 address.
    pub public_ipv4: bool,
    /// Whether servers get a public IPv6 network.
    pub public_ipv6: bool,
    /// Whether servers join any private network.
    pub has_network: bool,
    /// The operating system.
    pub family: &'a str,
    /// The id of the image for each architecture.
    pub images: BTreeMap<&'a str, u64>,
}

/// The image of one node, and what its class says of images.
#[derive(Clone, Copy, Debug)]
pub struct ImageUse<'a> {
    /// The node's architecture, as in [`ClassSettings::images`].
    pub architecture: &'a str,
    /// What it was made from, if that is known.
    pub launched: Option<u64>,
    /// What the class asks for, if it names a version, labels or an id. Otherwise a newer image is
    /// no reason to replace a node.
    pub pinned: Option<u64>,
}

impl ClassSettings<'_> {
    /// What to record on a claim.
    pub fn fingerprint(&self) -> Fingerprint {
        let inline = self.user_data.filter(|it| !it.is_empty() && self.user_data_secret.is_none());
        let fingerprint = Fingerprint::default()
            .with(USER_DATA[0], inline)
            .with(USER_DATA[1], &self.user_data_secret)
            .with(JOIN[0], self.join.distribution)
            .with(JOIN[1], self.join.server)
            .with(JOIN[2], self.join.version)
            .with(JOIN[3], self.join.extra_config)
            .with(JOIN[4], &self.join.kubelet)
            .with("sshKeyIDs", &self.ssh_keys)
            .with("enablePublicIPv4", (!self.public_ipv4).then_some(false))
            .with("enablePublicIPv6", (!self.public_ipv6).then_some(false))
            .with("networkID", (!self.has_network).then_some("none"))
            .with(FAMILY, [self.family]);
        (self.images.iter()).fold(fingerprint, |all, (architecture, id)| {
            all.with(&format!("{IMAGE}{architecture}"), [id])
        })
    }
}

impl Fingerprint {
    /// A class's hash of what its servers run at first boot, which decides their kubelet's settings.
    pub fn user_data(&self) -> String {
        USER_DATA.iter().chain(&JOIN).filter_map(|field| self.get(field)).collect()
    }
}

/// Compares the fingerprint that is `recorded` on a claim with its class's.
pub fn of_class(recorded: &Fingerprint, current: &Fingerprint, image: ImageUse) -> Option<Drift> {
    let has_changed = |field: &str| recorded.get(field) != current.get(field);
    match (image.launched, image.pinned) {
        // A node that was behind already when it was taken over waits for the next change.
        (Some(launched), Some(pinned))
            if launched != pinned && has_changed(&format!("{IMAGE}{}", image.architecture)) =>
        {
            let detail = format_args!("it finds image {pinned}, and the node runs {launched}");
            return Some(Reason::Image.at("spec.imageSelector", detail));
        }
        (_, None) if has_changed(FAMILY) => {
            return Some(Reason::Image.at(format_args!("spec.{FAMILY}"), CHANGED));
        }
        _ => {}
    }
    let mut fields = recorded.differences(current);
    let field = fields.find(|field| *field != FAMILY && !field.starts_with(IMAGE))?;
    Some(Reason::NodeClass.at(format_args!("spec.{field}"), CHANGED))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class() -> ClassSettings<'static> {
        ClassSettings {
            user_data: Some("ignored"),
            user_data_secret: Some("kube-system/join/data".into()),
            join: JoinSettings::default(),
            ssh_keys: vec![2, 1],
            public_ipv4: false,
            public_ipv6: true,
            has_network: true,
            family: "talos",
            images: [("x86", 7), ("arm", 8)].into(),
        }
    }

    /// Claims carry this. A release that computes anything else replaces every node.
    const STORED: &str = "enablePublicIPv4=099ea0e6675e5a38,image.arm=546201ca810396be,\
        image.x86=3d5f0fd838606f1f,imageSelector.family=44073c44dce20a9a,\
        sshKeyIDs=c1a20b6bd4b602a2,userDataSecretRef=9e32ccf198462354";

    fn field(class: &ClassSettings, launched: u64, is_pinned: bool) -> Option<String> {
        let pinned = is_pinned.then_some(class.images["x86"]);
        let image = ImageUse { architecture: "x86", launched: Some(launched), pinned };
        of_class(&Fingerprint::parse(STORED)?, &class.fingerprint(), image).map(|it| it.field)
    }

    #[test]
    fn a_stored_hash_still_matches_and_each_change_is_named() {
        assert_eq!(class().fingerprint().to_string(), STORED);
        let changes: [(fn(&mut ClassSettings), _); 11] = [
            (|class| class.ssh_keys.reverse(), None),
            (|class| class.user_data = None, None),
            (|class| _ = class.images.insert("arm", 9), None),
            (|class| _ = class.images.insert("x86", 9), None),
            (|class| class.family = "ubuntu", Some("spec.imageSelector.family")),
            (|class| class.user_data_secret = None, Some("spec.userDataSecretRef")),
            (|class| class.user_data_secret = Some("a/b/c".into()), Some("spec.userDataSecretRef")),
            (|class| class.ssh_keys.push(3), Some("spec.sshKeyIDs")),
            (|class| class.public_ipv4 = true, Some("spec.enablePublicIPv4")),
            (|class| class.public_ipv6 = false, Some("spec.enablePublicIPv6")),
            (|class| class.has_network = false, Some("spec.networkID")),
        ];
        for (change, expected) in changes {
            let mut class = class();
            change(&mut class);
            assert_eq!(field(&class, 7, false).as_deref(), expected);
        }
    }

    #[test]
    fn a_stored_hash_of_a_join_still_matches_and_decides_the_expected_size() {
        let join = JoinSettings {
            distribution: Some("k3s"),
            server: Some("https://10.0.0.2:6443"),
            version: Some("v1.34.3+k3s1"),
            extra_config: Some("selinux: true"),
            kubelet: vec!["maxPods=50".into()],
        };
        let joined = ClassSettings { join, ..class() };
        let stored = "bootstrap.distribution=19f06aa44760ced0,bootstrap.extraConfig=6603873ba92c9226,\
            bootstrap.server=576bb286e13e04b8,bootstrap.version=834ab7a73aac3715,\
            enablePublicIPv4=099ea0e6675e5a38,image.arm=546201ca810396be,image.x86=3d5f0fd838606f1f,\
            imageSelector.family=44073c44dce20a9a,kubelet=6f72cb6cb51fa448,\
            sshKeyIDs=c1a20b6bd4b602a2,userDataSecretRef=9e32ccf198462354";
        assert_eq!(joined.fingerprint().to_string(), stored);
        assert_eq!(field(&joined, 7, false).as_deref(), Some("spec.bootstrap.distribution"));

        let mut roomier = joined.clone();
        roomier.join.kubelet.clear();
        assert_ne!(roomier.fingerprint().user_data(), joined.fingerprint().user_data());
        assert_eq!(class().fingerprint().user_data(), "9e32ccf198462354");
    }

    #[test]
    fn a_pinned_image_drifts_a_node_only_when_it_changes_to_one_that_the_node_lacks() {
        let with_image = |id| ClassSettings { images: [("x86", id)].into(), ..class() };
        assert_eq!(field(&with_image(9), 7, true).as_deref(), Some("spec.imageSelector"));
        assert_eq!(field(&with_image(7), 5, true), None, "it was taken over with an older one");
        assert_eq!(field(&with_image(5), 5, true), None, "the class now names what it runs");
    }
}
