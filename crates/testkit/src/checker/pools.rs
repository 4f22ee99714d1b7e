//! Whether new nodes are what their pools allow.

use k8s_openapi::api::core::v1::Node;
use karpenter_types::NodePool;

use super::matching::{meets, value};
use super::objects::{is_deleting, labels, name, taints};
use super::{Cluster, Violation, amounts};

pub(super) fn violations(cluster: &Cluster, new_nodes: &[Node]) -> Vec<Violation> {
    let mut violations = Vec::new();
    for new in new_nodes {
        let node = name(new).to_owned();
        match cluster.pools.iter().find(|pool| belongs(new, pool)) {
            None => violations.push(Violation::NoSuchPool { node }),
            Some(pool) => violations.extend(
                differences(new, pool)
                    .map(|key| Violation::UnlikePool { node: node.clone(), key: key.clone() }),
            ),
        }
    }
    for pool in &cluster.pools {
        for (resource, limit) in &pool.spec.limits {
            let added = total(new_nodes, pool, resource);
            let had =
                total(&cluster.nodes, pool, resource) + total(&cluster.starting, pool, resource);
            if added > 0 && had + added > amounts::parse(&limit.0).unwrap_or(0) {
                let (pool, resource) = (name(pool).to_owned(), resource.clone());
                violations.push(Violation::OverLimit { pool, resource });
            }
        }
    }
    violations
}

fn belongs(node: &Node, pool: &NodePool) -> bool {
    value(labels(node), "karpenter.sh/nodepool") == Some(name(pool))
}

/// The keys of the pool's requirements, labels and taints that `node` does not live up to.
fn differences<'a>(node: &'a Node, pool: &'a NodePool) -> impl Iterator<Item = &'a String> {
    let template = &pool.spec.template;
    let unmet = template.spec.requirements.iter().filter(|it| {
        !meets(value(labels(node), &it.key), &format!("{:?}", it.operator), &it.values)
    });
    let unlabelled = template
        .metadata
        .labels
        .iter()
        .filter(|(key, value)| labels(node).get(*key) != Some(value));
    let untainted = template.spec.taints.iter().filter(|wanted| {
        let wanted = (&wanted.key, &wanted.value, &format!("{:?}", wanted.effect));
        !taints(node).iter().any(|it| (&it.key, &it.value, &it.effect) == wanted)
    });
    (unmet.map(|it| &it.key)).chain(unlabelled.map(|it| it.0)).chain(untainted.map(|it| &it.key))
}

/// What those of `nodes` that are in `pool` count for against its limit on `resource`.
fn total(nodes: &[Node], pool: &NodePool, resource: &str) -> i128 {
    let members = nodes.iter().filter(|node| belongs(node, pool) && !is_deleting(*node));
    let each = members.map(|node| {
        let capacity = node.status.as_ref().and_then(|status| status.capacity.as_ref());
        match resource {
            "nodes" => amounts::ONE,
            _ => amounts::demand(capacity, resource).unwrap_or(0),
        }
    });
    each.sum()
}
