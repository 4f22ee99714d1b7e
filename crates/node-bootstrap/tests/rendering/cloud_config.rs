//! The user's own file: how it is merged, read and made to fit.

use node_bootstrap::{Error, MAX_BYTES};
use serde_json::json;

use crate::case::{Case, WORKER, unpacked};

fn own(body: &str) -> Case {
    Case::new("k3s").with_user_data(&format!("#cloud-config\n{body}"))
}

#[test]
fn the_users_commands_and_files_follow_ours_and_other_keys_pass() {
    let merged = own("runcmd: [echo a]\nwrite_files: [{path: /a, content: b}]\npackages: [jq]")
        .documents()
        .remove(0);
    assert_eq!(
        merged["runcmd"],
        json!([["sh", "/etc/karpenter/join.sh", "42", "v1.34.3+k3s1", "k3s"], "echo a"])
    );
    assert_eq!(merged["write_files"][2], json!({"path": "/a", "content": "b"}));
    assert_eq!(merged["packages"], json!(["jq"]));
    for nothing in ["", "runcmd:\nwrite_files: ~", "# a comment\n---\n"] {
        assert_eq!(own(nothing).render(), Case::new("k3s").render());
    }
}

#[test]
fn a_clash_or_a_fault_is_named_without_any_value() {
    own("runcmd: s3cret").assert_refused(
        "spec.userData: runcmd clashes with what spec.bootstrap writes; make it a list",
    );
    own("write_files: [{path: /etc//rancher/k3s/./config.yaml}]")
        .assert_refused("write_files: /etc/rancher/k3s/config.yaml clashes");
    own("a: s3cret\na: b").assert_refused("line 3, column 1: the key \"a\" is there twice");
    own("a: [s3cret\nb: c").assert_refused("not valid YAML");
    own("a: *s3cret").assert_refused("line 2");
    own("a: !s3cret b").assert_refused("unknown tag");
    own("a: b\n---\nc: d").assert_refused("several YAML documents");
    own("- s3cret").assert_refused("write a mapping");
    for other in ["#!/bin/sh\ns3cret", "## template: jinja\n#cloud-config", "#cloud-config-archive"]
    {
        Case::new("kubeadm")
            .with_user_data(other)
            .assert_refused("start it with the line #cloud-config");
    }
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let cloud_config =
        "#cloud-config\nwrite_files:\n  - path: /a\n    content: |\n      é\n      b\n";
    let worker = format!("{WORKER}  files:\n    - content: |\n        é\n        b\n");
    for (distribution, clean) in [("k3s", cloud_config), ("talos", &worker)] {
        let render = |text: &str| Case::new(distribution).with_user_data(text).render().unwrap();
        for saved in [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            format!("# For workers\n---\n{clean}"),
            format!("\n\n{clean}\n\n"),
            clean.replacen('\n', "  \n", 1),
            format!("{clean}...\n---\n"),
        ] {
            assert_eq!(render(&saved), render(clean), "{saved:?}");
        }
    }
}

#[test]
fn scalars_stay_as_they_were_written_and_aliases_are_resolved() {
    let body = "a: &a {mode: 0644, version: 1.10, flag: no, text: 'no', time: 12:30}\nb: {<<: *a, mode: 0o600}\nc: !!binary aGk=";
    let rest = "  version: 1.10\n  flag: no\n  text: \"no\"\n  time: 12:30\n";
    let expected =
        format!("a:\n  mode: 0644\n{rest}b:\n  mode: 0o600\n{rest}c: !!binary \"aGk=\"\n");
    let rendered = own(body).render().unwrap();
    assert!(rendered.ends_with(&expected), "{rendered}");
}

#[test]
fn what_is_too_large_is_shrunk_then_compressed_and_only_then_refused() {
    let commented = own(&"# a comment\n".repeat(9000));
    assert_eq!(commented.render(), Case::new("k3s").render());

    let text = "the same words ".repeat(9000);
    let packed = own(&format!("a: '{text}'"));
    assert!(packed.render().unwrap().len() < MAX_BYTES);
    assert!(unpacked(&packed.render().unwrap()).starts_with("#cloud-config\n"));
    assert_eq!(packed.documents()[0]["a"], text);

    let mut rng = fastrand::Rng::with_seed(0);
    let noise: String = (0..40_000).map(|_| rng.alphanumeric()).collect();
    let error = own(&format!("a: {noise}")).render().unwrap_err();
    let Error::TooLarge { plain, compressed, .. } = error else { panic!("{error}") };
    assert!(plain > 40_000 && (MAX_BYTES..plain).contains(&compressed), "{error}");
    assert!(
        error.to_string().contains(&format!("{plain} bytes, and {compressed} when compressed"))
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let doubling = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
    own(&format!("a0: &a0 x\n{}", doubling.collect::<Vec<_>>().concat()))
        .assert_refused("too many values");
    let deepening = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
    own(&format!("a0: &a0 x\n{}", deepening.collect::<Vec<_>>().concat()))
        .assert_refused("64 levels");
    own(&format!("a:\n{}x", "- ".repeat(100_000))).assert_refused("64 levels");
    own("a: &a [*a]").assert_refused("inside its own anchor");
    own(&"#\n".repeat(1 << 20)).assert_refused("the limit is 1048576");
}
