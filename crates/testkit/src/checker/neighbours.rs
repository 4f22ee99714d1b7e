//! The rules between pods: topology spread, affinity and anti-affinity.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Node, Pod, PodAffinityTerm, TopologySpreadConstraint};

use super::matching::{blocking_taint, selects, value, wants};
use super::objects::{Labels, is_deleting, labels, list, name, namespace, spec};
use super::state::{Seat, State};
use super::{Cluster, Rule};

const HOSTNAME: &str = "kubernetes.io/hostname";

pub(super) fn refusals(state: &State, seat: Seat) -> Vec<Rule> {
    let (cluster, Seat { pod, node }) = (state.cluster, seat);
    let uneven = spreads(pod).filter(|spread| !spread_allows(state, seat, spread));
    let mut rules: Vec<_> = uneven.map(|it| Rule::Spread(it.topology_key.clone())).collect();
    if !affinity_allows(state, seat) {
        rules.push(Rule::Affinity);
    }
    for other in &state.seats {
        let near = |term: &&PodAffinityTerm| share(node, other.node, &term.topology_key);
        let own = repulsions(pod).iter().filter(near);
        let own = own.filter(|term| covers(cluster, term, pod, other.pod));
        rules.extend(own.map(|term| Rule::AntiAffinity(term.topology_key.clone())));
        let inverse = repulsions(other.pod).iter().filter(near);
        let inverse = inverse.filter(|term| covers(cluster, term, other.pod, pod));
        rules.extend(inverse.map(|term| Rule::Repelled(term.topology_key.clone())));
    }
    rules.sort();
    rules.dedup();
    rules
}

/// Whether the presence of `other` can change the verdict on `pod`.
pub(super) fn depends_on(cluster: &Cluster, pod: &Pod, other: &Pod) -> bool {
    let mut terms = attractions(pod).iter().chain(repulsions(pod));
    spreads(pod).any(|spread| spread_covers(spread, pod, other))
        || terms.any(|term| covers(cluster, term, pod, other))
        || repulsions(other).iter().any(|term| covers(cluster, term, other, pod))
}

fn spreads(pod: &Pod) -> impl Iterator<Item = &TopologySpreadConstraint> {
    let all = list(spec(pod).topology_spread_constraints.as_ref());
    all.iter().filter(|it| it.when_unsatisfiable == "DoNotSchedule")
}

fn attractions(pod: &Pod) -> &[PodAffinityTerm] {
    let rules = spec(pod).affinity.as_ref().and_then(|it| it.pod_affinity.as_ref());
    list(rules.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref()))
}

fn repulsions(pod: &Pod) -> &[PodAffinityTerm] {
    let rules = spec(pod).affinity.as_ref().and_then(|it| it.pod_anti_affinity.as_ref());
    list(rules.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref()))
}

fn share(one: &Node, other: &Node, key: &str) -> bool {
    labels(one).get(key).is_some_and(|value| labels(other).get(key) == Some(value))
}

/// For each of `keys` that `owner` has, whether `other` has the same value.
fn agreement<'a>(
    keys: Option<&'a Vec<String>>,
    owner: &'a Pod,
    other: &'a Pod,
) -> impl Iterator<Item = bool> {
    list(keys)
        .iter()
        .filter_map(|key| labels(owner).get(key).map(|value| labels(other).get(key) == Some(value)))
}

fn spread_covers(spread: &TopologySpreadConstraint, owner: &Pod, other: &Pod) -> bool {
    let Some(selector) = &spread.label_selector else { return false };
    let same = || agreement(spread.match_label_keys.as_ref(), owner, other);
    // Unlike every other empty selector, a spread's counts nothing.
    let conditions = selector.match_labels.iter().flatten().count()
        + list(selector.match_expressions.as_ref()).len()
        + same().count();
    conditions > 0
        && namespace(owner) == namespace(other)
        && selects(selector, labels(other))
        && same().all(|is_same| is_same)
}

fn spread_allows(
    state: &State,
    Seat { pod, node }: Seat,
    spread: &TopologySpreadConstraint,
) -> bool {
    let key = &spread.topology_key;
    let Some(here) = value(labels(node), key) else { return false };
    let is_eligible = |node: &Node| {
        spreads(pod).all(|it| labels(node).contains_key(&it.topology_key))
            && (spread.node_affinity_policy.as_deref() == Some("Ignore") || wants(pod, node))
            && (spread.node_taints_policy.as_deref() != Some("Honor")
                || blocking_taint(pod, node).is_none())
    };
    let mut counts = BTreeMap::new();
    for node in state.nodes.iter().filter(|node| is_eligible(node)) {
        let pods = state.pods_on(node).into_iter();
        let counted =
            pods.filter(|other| !is_deleting(*other) && spread_covers(spread, pod, other));
        *counts.entry(value(labels(*node), key)).or_insert(0) += counted.count();
    }
    let size = |number: i32| usize::try_from(number).unwrap_or(0);
    let has_empty_domain = counts.len() < size(spread.min_domains.unwrap_or(1))
        || (state.expects_empty_node && key == HOSTNAME);
    let least = if has_empty_domain { 0 } else { counts.values().copied().min().unwrap_or(0) };
    let itself = usize::from(spread_covers(spread, pod, pod));
    counts.get(&Some(here)).unwrap_or(&0) + itself <= least + size(spread.max_skew)
}

/// Whether the `term` of `owner` is about `other`.
fn covers(cluster: &Cluster, term: &PodAffinityTerm, owner: &Pod, other: &Pod) -> bool {
    let (listed, home) = (list(term.namespaces.as_ref()), namespace(other));
    let is_in_scope = || match &term.namespace_selector {
        None if listed.is_empty() => home == namespace(owner),
        selector => {
            listed.iter().any(|it| it == home)
                || selector.as_ref().is_some_and(|it| selects(it, &namespace_labels(cluster, home)))
        }
    };
    term.label_selector.as_ref().is_some_and(|selector| selects(selector, labels(other)))
        && agreement(term.match_label_keys.as_ref(), owner, other).all(|is_same| is_same)
        && agreement(term.mismatch_label_keys.as_ref(), owner, other).all(|is_same| !is_same)
        && is_in_scope()
}

fn namespace_labels(cluster: &Cluster, wanted: &str) -> Labels {
    let namespace = cluster.namespaces.iter().find(|it| name(*it) == wanted);
    let mut all = namespace.map(labels).cloned().unwrap_or_default();
    all.insert("kubernetes.io/metadata.name".into(), wanted.into());
    all
}

fn affinity_allows(state: &State, Seat { pod, node }: Seat) -> bool {
    let terms = attractions(pod);
    let keys = || terms.iter().map(|term| &term.topology_key);
    // A pod counts for one term only if it matches them all.
    let matches_all = |other| terms.iter().all(|term| covers(state.cluster, term, pod, other));
    let hosts = || state.seats.iter().filter(|it| matches_all(it.pod)).map(|it| it.node);
    let has_company = keys().all(|key| hosts().any(|host| share(node, host, key)));
    let is_first_of_its_kind = || {
        matches_all(pod)
            && keys().all(|key| labels(node).contains_key(key))
            && !hosts().any(|host| keys().any(|key| labels(host).contains_key(key)))
    };
    has_company || is_first_of_its_kind()
}
