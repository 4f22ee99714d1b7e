use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{KeyPair, PublicKeyData};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::case::{CA, Case, TOKEN, authority};

fn pin(key: &KeyPair) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(key.subject_public_key_info())))
}

#[test]
fn the_join_has_the_pin_the_taints_and_the_reservations_of_the_planner() {
    let case = Case::new("kubeadm");
    let thresholds = "imagefs.available<15%,imagefs.inodesFree<5%,memory.available<100Mi,\
        nodefs.available<10%,nodefs.inodesFree<5%";
    let expected = json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "JoinConfiguration",
        "discovery": {"bootstrapToken": {
            "apiServerEndpoint": "10.0.0.2:6443", "token": TOKEN, "caCertHashes": [pin(CA.key())],
        }},
        "nodeRegistration": {
            "name": "default-x7k2p",
            "taints": [
                {"key": "karpenter.sh/unregistered", "effect": "NoExecute"},
                {"key": "team", "value": "shop", "effect": "NoSchedule"},
            ],
            "kubeletExtraArgs": [
                {"name": "cloud-provider", "value": "external"},
                {"name": "eviction-hard", "value": thresholds},
                {"name": "kube-reserved", "value": "cpu=0"},
                {"name": "max-pods", "value": "110"},
                {"name": "system-reserved", "value": "memory=200Mi"},
            ],
        },
    });
    assert_eq!(case.config(), expected);
    assert_eq!(case.arguments(), ["42", "1.34.3"]);
    assert_eq!(case.documents()[0]["write_files"][0]["permissions"], "0600");
}

#[test]
fn the_server_and_the_pins_come_from_cluster_info_unless_the_class_has_them() {
    let key = KeyPair::generate().unwrap();
    let bundle = STANDARD.encode(authority("next").self_signed(&key).unwrap().pem() + &CA.pem());
    let mut case = Case::new("kubeadm").with("server", Value::Null);
    case.assert_refused("spec.bootstrap.server: the ConfigMap kube-public/cluster-info");
    case.cluster.cluster_info = Some(format!(
        "clusters:\n- cluster:\n    certificate-authority-data: {bundle}\n    server: https://api.example.com\n"
    ));
    let discovery = |case: &Case, key| case.config()["discovery"]["bootstrapToken"][key].take();
    assert_eq!(discovery(&case, "apiServerEndpoint"), "api.example.com:443");
    assert_eq!(discovery(&case, "caCertHashes"), json!([pin(&key), pin(CA.key())]));

    let case = case.with("server", "https://[fd00::1]:6443/").with("caHash", pin(&key));
    assert_eq!(discovery(&case, "apiServerEndpoint"), "[fd00::1]:6443");
    assert_eq!(discovery(&case, "caCertHashes"), json!([pin(&key)]));
}

#[test]
fn no_node_is_newer_than_its_control_plane_or_too_far_behind() {
    let at = |version: &str| Case::new("kubeadm").with("version", version);
    assert_eq!(at("v1.31.0").arguments()[1], "1.31.0");
    at("v1.34.4")
        .assert_refused("v1.34.4 is newer than the control plane; choose from v1.31.0 to v1.34.3");
    at("v1.30.9").assert_refused("too far behind");
    at("v1.34").assert_refused("write a whole release");
    let mut vendors = Case::new("kubeadm");
    vendors.cluster.version = "v1.33.5-vendor.2+abc".into();
    assert_eq!(vendors.arguments()[1], "1.33.5");
    vendors.with("version", "v1.30.1").assert_refused("kubeadm v1.30.1 is too old");
}

#[test]
fn extra_config_adds_to_the_join_and_replaces_nothing() {
    let extra = |text: &str| Case::new("kubeadm").with("extraConfig", text);
    let flag = |name, value| {
        extra(&format!(
            "nodeRegistration: {{kubeletExtraArgs: [{{name: {name}, value: '{value}'}}]}}"
        ))
    };
    assert_eq!(flag("v", "2").config()["nodeRegistration"]["kubeletExtraArgs"][5]["value"], "2");
    let number = extra("nodeRegistration: {kubeletExtraArgs: [{name: v, value: 2}]}");
    assert_eq!(number.config(), flag("v", "2").config());
    let repeated =
        extra("nodeRegistration: {taints: [{key: team, value: shop, effect: NoSchedule}]}");
    assert_eq!(repeated.config(), Case::new("kubeadm").config());
    flag("max_pods", "9").assert_refused(
        "max-pods clashes with what spec.bootstrap writes; set it in spec.kubelet.maxPods",
    );
    flag("v", "2 --max-pods=9").assert_refused("cannot pass on a space");
    flag("node-ip", "10.0.0.9").assert_refused("node-ip clashes");
    flag("node-labels", "a=b,node-role.kubernetes.io/worker=")
        .assert_refused("put it in the NodePool");
    extra("nodeRegistration: {name: s3cret}")
        .assert_refused("extraConfig: nodeRegistration.name clashes");
    extra("nodeRegistration: {kubeletExtraArgs: {v: 2}}").assert_refused("make it a list");
    extra("controlPlane: {}").assert_refused("controlPlane clashes");
    Case { shared_token: Some("s3cret".into()), ..Case::new("kubeadm") }
        .assert_refused("must hold a bootstrap token");
}
