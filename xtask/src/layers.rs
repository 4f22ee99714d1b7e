//! `cargo xtask check-layers`: the rules on which crate may depend on which.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

/// From the top down. A crate depends only on those in later rows.
const LAYERS: [&[&str]; 10] = [
    &["karpenter-hetzner"],
    &["inspect"],
    &["hcloud-provider", "cluster-api-provider"],
    &["controllers", "pod-autoscaler"],
    &["operator-runtime"],
    &["planner"],
    &["drift", "pricing-cache", "node-bootstrap"],
    &["cloud-provider"],
    &["karpenter-types", "nodeclass-types"],
    &["scheduling-requirements", "hcloud-api"],
];
/// Never part of what ships.
const DEVELOPMENT: [&str; 3] = ["hcloud-sim", "testkit", "xtask"];
/// Other controllers import these, so each brings in no other crate of ours.
const STANDALONE: [&str; 5] =
    ["drift", "hcloud-api", "nodeclass-types", "scheduling-requirements", "pricing-cache"];
/// Shows that these can be used without the rest.
const EXAMPLE: (&str, [&str; 3]) =
    ("node-prices", ["hcloud-api", "pricing-cache", "scheduling-requirements"]);

const HETZNER: &[&str] = &["hcloud-api", "nodeclass-types"];
const IO: &[&str] = &["tokio", "hyper", "kube-client"];
/// What else each crate must not know.
const FORBIDDEN: [(&str, &[&[&str]]); 14] = [
    ("karpenter-hetzner", &[&["pod-autoscaler"]]),
    (
        "pod-autoscaler",
        &[HETZNER, &["karpenter-types", "scheduling-requirements", "drift", "pricing-cache"]],
    ),
    ("cluster-api-provider", &[&["planner", "nodeclass-types"]]),
    ("drift", &[IO, &["k8s-openapi"]]),
    ("controllers", &[HETZNER]),
    ("operator-runtime", &[HETZNER, &["karpenter-types"]]),
    ("planner", &[HETZNER, IO]),
    ("pricing-cache", &[IO]),
    ("node-bootstrap", &[IO, &["hcloud-api"]]),
    ("cloud-provider", &[HETZNER, IO]),
    ("karpenter-types", &[IO]),
    ("nodeclass-types", &[IO]),
    ("scheduling-requirements", &[IO]),
    ("hcloud-api", &[&["k8s-openapi"]]),
];

pub(crate) fn run() -> Result<()> {
    let mut faults = Vec::new();
    for name in LAYERS.concat().into_iter().chain([EXAMPLE.0]) {
        let tree = dependencies(name)?;
        let banned = banned(name).into_iter().filter(|other| tree.contains(*other));
        faults.extend(banned.map(|other| format!("{name} must not depend on {other}")));
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("The crates keep to their layers.");
    Ok(())
}

fn banned(name: &str) -> BTreeSet<&'static str> {
    let row = LAYERS.iter().position(|row| row.contains(&name));
    let ours = match row.filter(|_| !STANDALONE.contains(&name)) {
        Some(row) => LAYERS[..=row].concat(),
        None if name == EXAMPLE.0 => {
            LAYERS.concat().into_iter().filter(|other| !EXAMPLE.1.contains(other)).collect()
        }
        None => LAYERS.concat(),
    };
    let others =
        FORBIDDEN.iter().filter(|(each, _)| *each == name).flat_map(|(_, lists)| lists.concat());
    ours.into_iter().chain(DEVELOPMENT).chain(others).filter(|other| *other != name).collect()
}

/// Everything that a user of the crate `name` alone would build.
fn dependencies(name: &str) -> Result<BTreeSet<String>> {
    let arguments = ["tree", "--edges", "normal", "--prefix", "none", "--package", name];
    let output = crate::cargo().args(arguments).output()?;
    ensure!(
        output.status.success(),
        "cargo tree failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let listing = String::from_utf8(output.stdout)?;
    Ok(listing.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}
