use rcgen::{CertifiedIssuer, KeyPair};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::case::{CA, Case, TOKEN, authority};

fn token_for(hashed: &[u8]) -> String {
    format!("K10{}::{TOKEN}", hex::encode(Sha256::digest(hashed)))
}

#[test]
fn an_agent_gets_the_kubelet_block_and_then_the_users_own_settings() {
    let kubelet = json!({"maxPods": 50, "kubeReserved": {"cpu": "100m", "memory": "1Gi"}, "evictionHard": {"memory.available": "5%"}});
    let extra = "node-taint: a=b:NoSchedule\nkubelet-arg+: [v=2]\nselinux: true\nnode-label: [node.kubernetes.io/a=b]";
    for name in ["k3s", "rke2"] {
        let case = Case::new(name).with_kubelet(kubelet.clone()).with("extraConfig", extra);
        let expected = json!({
            "server": "https://10.0.0.2:6443",
            "token": token_for(CA.pem().as_bytes()),
            "node-name": "default-x7k2p",
            "node-taint": ["karpenter.sh/unregistered:NoExecute", "team=shop:NoSchedule", "a=b:NoSchedule"],
            "kubelet-arg": [
                "cloud-provider=external",
                "eviction-hard=imagefs.available<15%,imagefs.inodesFree<5%,memory.available<5%,\
                 nodefs.available<10%,nodefs.inodesFree<5%",
                "kube-reserved=cpu=100m,memory=1Gi",
                "max-pods=50",
                "system-reserved=cpu=0",
                "v=2",
            ],
            "selinux": true,
            "node-label": ["node.kubernetes.io/a=b"],
        });
        assert_eq!(case.config(), expected);
        assert_eq!(
            case.documents()[0]["write_files"][0]["path"],
            format!("/etc/rancher/{name}/config.yaml")
        );
    }
}

#[test]
fn a_bundle_is_pinned_by_its_root_and_a_shared_token_is_sent_as_it_is() {
    let key = || KeyPair::generate().unwrap();
    let middle = CertifiedIssuer::signed_by(authority("middle"), key(), &*CA).unwrap();
    let server = CertifiedIssuer::signed_by(authority("server"), key(), &middle).unwrap();
    let mut case = Case::new("k3s");
    case.cluster.root_ca = Some([server.pem(), CA.pem(), middle.pem()].concat());
    assert_eq!(case.config()["token"], token_for(CA.der()));

    case.cluster.root_ca = Some("no certificate".into());
    case.assert_refused("spec.bootstrap.caHash");
    case.shared_token = Some("\u{feff}s3cret\r\n".into());
    assert_eq!(case.config()["token"], "s3cret");
    let hash = "ab".repeat(32);
    assert_eq!(case.with("caHash", &*hash).config()["token"], format!("K10{hash}::node:s3cret"));
}

#[test]
fn the_release_is_the_control_planes_own_build() {
    for (name, control_plane, expected) in [
        ("k3s", "v1.34.3+k3s2", "v1.34.3+k3s2"),
        ("k3s", "v1.34.3-rc1+k3s1", "v1.34.3-rc1+k3s1"),
        ("k3s", "v1.34.3", "v1.34.3+k3s1"),
        ("rke2", "v1.34.3+rke2r3", "v1.34.3+rke2r3"),
    ] {
        let mut case = Case::new(name);
        case.cluster.version = control_plane.into();
        assert_eq!(case.arguments(), ["42", expected, name]);
    }
    assert_eq!(Case::new("rke2").with("version", "v1.33.1").arguments()[1], "v1.33.1+rke2r1");
    Case::new("rke2").with("version", "v1.33.1+k3s1").assert_refused("is no release of rke2");
}

#[test]
fn neither_extra_config_nor_a_drop_in_can_undo_the_join() {
    let drop_in = |content: &str| {
        let file = json!({"path": "/etc/rancher/k3s/config.yaml.d/a.yaml", "content": content});
        Case::new("k3s").with_user_data(&format!("#cloud-config\nwrite_files: [{file}]"))
    };
    for (text, key) in [
        ("token: s3cret", "token clashes"),
        ("token-file: /a", "token-file clashes"),
        ("server: https://a", "server clashes"),
        ("with-node-id: true", "with-node-id clashes"),
        ("kubelet-arg+: --cloud-provider=aws", "cloud-provider clashes"),
        ("kubelet-arg+: [eviction-hard+=a]", "spec.kubelet.evictionHard"),
        (
            "node-taint+: ['karpenter.sh/unregistered=:NoExecute']",
            "karpenter.sh/unregistered clashes",
        ),
        ("node-label: node-role.kubernetes.io/worker=true", "put it in the NodePool"),
    ] {
        Case::new("k3s").with("extraConfig", text).assert_refused(key);
        drop_in(text).assert_refused(key);
    }
    drop_in("kubelet-arg: [v=2]").assert_refused("write kubelet-arg+");
    assert_eq!(drop_in("kubelet-arg+: [v=2]").file(2), "kubelet-arg+: [v=2]");
}

#[test]
fn nothing_is_rendered_with_which_a_kubelet_would_not_start() {
    let repeated =
        |taint: &str| Case::new("k3s").with("extraConfig", format!("node-taint: ['{taint}']"));
    assert_eq!(repeated("team=shop:NoSchedule").config(), Case::new("k3s").config());
    repeated("a:NoSchedule,team=other:NoSchedule").assert_refused("the taint team clashes");
    for off in ["0", "0Mi", "100.0%", "100%"] {
        let case =
            Case::new("k3s").with_kubelet(json!({"evictionHard": {"memory.available": off}}));
        assert!(case.file(0).contains("memory.available<0%,"), "{off}");
    }
}
