use fastrand::Rng;
use serde_json::{Value, json};

use crate::case::{Case, TOKEN, WORKER, unpacked};
use crate::hostile::{as_yaml, text, value};

const KUBELET: &str = "---\napiVersion: v1alpha1\nkind: KubeletConfig\n";
const NODE: &str = "---\napiVersion: v1alpha1\nkind: KubeNodeConfig\n";

/// A worker's configuration that goes on with `more`, which starts under `machine`.
fn worker(more: &str) -> Case {
    Case::new("talos").with_user_data(&format!("{WORKER}{more}"))
}

fn settings() -> Value {
    json!({
        "evictionHard": {
            "memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%",
            "imagefs.available": "15%", "imagefs.inodesFree": "5%",
        },
        "kubeReserved": {"cpu": "0"},
        "systemReserved": {"cpu": "50m", "memory": "384Mi", "ephemeral-storage": "256Mi", "pid": "100"},
        "maxPods": 110,
        "registerWithTaints": [
            {"key": "karpenter.sh/unregistered", "effect": "NoExecute"},
            {"key": "team", "value": "shop", "effect": "NoSchedule"},
        ],
    })
}

#[test]
fn each_layout_is_patched_in_its_own_place_and_other_documents_stay() {
    let other = "---\nkind: Future\nname: a\nz: 1\na: 2\n";
    let (image, address) =
        ("ghcr.io/siderolabs/kubelet:v1.34.3", json!({"validSubnets": ["10.0.0.0/16"]}));
    let cluster = json!({"token": "theirs", "externalCloudProvider": {"enabled": true}});
    let old = worker(&format!("cluster: {{token: theirs}}\n{other}"));
    let kubelet = json!({"image": image, "extraConfig": settings(), "nodeIP": address});
    let main = json!({"version": "v1alpha1", "machine": {"type": "worker", "kubelet": kubelet}, "cluster": cluster});
    assert_eq!(old.documents()[0], main);
    assert!(old.render().unwrap().ends_with(other));

    let new = worker(&format!("cluster: {{token: theirs}}\n{KUBELET}"));
    let expected = [
        json!({"version": "v1alpha1", "machine": {"type": "worker"}, "cluster": cluster}),
        json!({"apiVersion": "v1alpha1", "kind": "KubeletConfig", "image": image, "config": settings()}),
        json!({"apiVersion": "v1alpha1", "kind": "KubeNodeConfig", "nodeIP": address}),
    ];
    assert_eq!(new.documents(), expected);
    let chosen = worker(&format!("{NODE}nodeIP: {{validSubnets: [10.0.8.0/24]}}")).documents();
    assert_eq!(chosen[1]["nodeIP"], json!({"validSubnets": ["10.0.8.0/24"]}));
    assert_eq!(chosen[0]["machine"]["kubelet"]["nodeIP"], Value::Null);
}

#[test]
fn a_patched_configuration_is_patched_to_itself() {
    let flag = "  kubelet: {extraArgs: {register-with-taints: 'a:NoSchedule,team=old:NoSchedule'}}";
    for more in ["", KUBELET, flag] {
        let once = worker(more).render().unwrap();
        assert_eq!(Case::new("talos").with_user_data(&once).render().unwrap(), once);
    }
    let kubelet = worker(flag).documents()[0]["machine"]["kubelet"].take();
    let all = "a:NoSchedule,karpenter.sh/unregistered:NoExecute,team=shop:NoSchedule";
    assert_eq!(kubelet["extraArgs"]["register-with-taints"], all);
    assert_eq!(kubelet["extraConfig"]["registerWithTaints"], Value::Null);
}

#[test]
fn any_value_beside_ours_survives_one_patch_and_a_second() {
    let talos = |user_data: &str| Case::new("talos").with_user_data(user_data);
    let old = ["/0/machine/kubelet", "/0/machine/kubelet/extraConfig", "/0/machine/kubelet/nodeIP"];
    let new = ["/2", "/2/config", "/3/nodeIP"];
    let shared = ["/0/machine", "/0/cluster", "/0/cluster/externalCloudProvider", "/1"];
    let kept = ["theirs", "apiVersion", "kind", "config", "extraConfig", "nodeIP"];
    for (more, places) in [("", old), (KUBELET, new)] {
        let patched = Value::from(worker(&format!("---\nkind: Future\n{more}")).documents());
        for seed in 0..25 {
            let theirs = value(&mut Rng::with_seed(seed), 3);
            let mut expected = patched.clone();
            for place in shared.iter().chain(&places) {
                expected.pointer_mut(place).unwrap()["theirs"] = theirs.clone();
            }
            let mut given = expected.clone();
            for place in ["/0/cluster/externalCloudProvider"].iter().chain(&places) {
                let fields = given.pointer_mut(place).unwrap().as_object_mut().unwrap();
                fields.retain(|key, _| kept.contains(&key.as_str()));
            }
            let documents: Vec<_> = given.as_array().unwrap().iter().map(as_yaml).collect();
            let once = talos(&documents.join("\n---\n"));
            let twice = talos(&unpacked(&once.render().unwrap()));
            assert_eq!(Value::from(once.documents()), expected, "{seed}");
            assert_eq!(Value::from(twice.documents()), expected, "{seed}");
        }
    }
}

#[test]
fn a_damaged_configuration_is_refused_or_patched_once_and_for_all() {
    let patch = |user_data: &str| Case::new("talos").with_user_data(user_data).render();
    let layouts = ["", KUBELET].map(|more| worker(more).render().unwrap());
    let mut accepted = 0;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut damaged = layouts[rng.usize(..2)].clone();
        let start = rng.usize(..damaged.len() - 3);
        damaged.replace_range(start..start + rng.usize(..4), &text(&mut rng));
        let Ok(once) = patch(&damaged) else { continue };
        accepted += 1;
        // A text such as `/` is written with or without quotes, depending on how it was read.
        assert_eq!(patch(&once).unwrap().replace('"', ""), once.replace('"', ""), "{seed}");
    }
    assert!((10..190).contains(&accepted), "{accepted}");
}

#[test]
fn reservations_in_the_configuration_must_be_known_to_the_planner() {
    for (theirs, key) in [
        ("extraConfig: {kubeReserved: {memory: 350Mi}}", "extraConfig.kubeReserved clashes"),
        ("extraArgs: {kube-reserved: memory=350Mi}", "extraArgs.kube-reserved clashes"),
    ] {
        let case = worker(&format!("  kubelet: {{{theirs}}}"));
        case.assert_refused(key);
        case.clone()
            .with_kubelet(json!({"maxPods": 9}))
            .assert_refused("spec.kubelet.kubeReserved");
        let stated = case.with_kubelet(json!({"kubeReserved": {"memory": "1Gi"}}));
        let kept = stated.documents()[0]["machine"]["kubelet"]["extraConfig"].take();
        assert_eq!(kept["kubeReserved"], json!({"memory": "1Gi"}));
        assert_eq!(kept["systemReserved"], settings()["systemReserved"]);
        assert!(!stated.render().unwrap().contains("350Mi"));
    }
}

#[test]
fn the_kubelet_is_never_newer_than_the_control_plane() {
    let with = |image: &str| worker(&format!("  kubelet: {{image: '{image}'}}"));
    let image = |case: Case| case.documents()[0]["machine"]["kubelet"]["image"].take();
    assert_eq!(image(with("mirror:5000/kubelet:v1.35.0-fat")), "mirror:5000/kubelet:v1.34.3-fat");
    assert_eq!(image(with("mirror:5000/kubelet")), "mirror:5000/kubelet:v1.34.3");
    assert_eq!(image(with("a:v1.33.1@sha256:ab")), "a:v1.33.1@sha256:ab");
    assert_eq!(image(with("a:v1.33.1").with("version", "v1.34.0")), "a:v1.34.0");
    with("a:v1.35.0@sha256:ab").assert_refused("by its digest");
    with("a:v1.29.0").assert_refused("too far behind");
}

#[test]
fn the_class_may_name_another_server_and_token() {
    let moved = |more| {
        Case { shared_token: Some(TOKEN.into()), ..worker(more).with("server", "https://b:6443") }
            .documents()
    };
    let cluster = moved("")[0]["cluster"].take();
    assert_eq!(
        (&cluster["token"], &cluster["controlPlane"]["endpoint"]),
        (&json!(TOKEN), &json!("https://b:6443"))
    );
    let new = moved("---\nkind: KubeClusterConfig\nendpoint: https://a");
    assert_eq!(
        (&new[0]["cluster"]["controlPlane"], &new[1]["endpoint"]),
        (&Value::Null, &json!("https://b:6443"))
    );
}

#[test]
fn what_would_leak_keys_or_never_join_is_refused() {
    let talos = |text: &str| Case::new("talos").with_user_data(text);
    talos(&WORKER.replace("worker", "controlplane")).assert_refused("not a control plane's");
    talos("#cloud-config\nruncmd: [s3cret]")
        .assert_refused("needs a worker's machine configuration");
    talos("").assert_refused("needs a worker's machine configuration");
    for (more, words) in [
        ("cluster: {ca: {key: s3cret}}", "private keys"),
        ("  network: {hostname: s3cret}", "machine.network.hostname clashes"),
        ("---\nkind: HostnameConfig\nhostname: a", "HostnameConfig.hostname clashes"),
        ("  nodeTaints: {karpenter.sh/unregistered: NoExecute}", "machine.nodeTaints"),
        ("  kubelet: {extraArgs: {cloud-provider: aws}}", "cloud-provider clashes"),
        ("  kubelet: {extraArgs: {node-ip: 10.0.0.9}}", "node-ip clashes"),
        ("  kubelet: s3cret", "kubelet must be a mapping"),
        (&format!("---\n{WORKER}"), "\"v1alpha1\" is there twice"),
        (&format!("  kubelet: {{}}\n{KUBELET}"), "both machine.kubelet and a KubeletConfig"),
        (&format!("  nodeLabels: {{a: b}}\n{KUBELET}"), "move it to a KubeNodeConfig"),
    ] {
        worker(more).assert_refused(words);
    }
}
