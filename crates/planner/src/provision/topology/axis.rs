//! One way to sort nodes into domains.

use indexmap::IndexSet;
use scheduling_requirements::{Labels, Requirements, Taint, Toleration, keys, untolerated};

use crate::{PodShape, Spread};

/// A topology key, and which nodes take part.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct AxisKey<'a> {
    pub key: &'a str,
    /// A node must have these too.
    other_keys: Vec<&'a str>,
    affinity: Option<&'a [Requirements]>,
    tolerations: Option<&'a [Toleration]>,
}

pub(super) struct Axis {
    /// Whether each node is a domain of its own. Every site that takes part then has the domain 0.
    pub is_per_host: bool,
    /// For each site, its domain if it takes part.
    pub domains: Vec<Option<usize>>,
    pub domain_count: usize,
}

impl<'a> AxisKey<'a> {
    pub(super) fn plain(key: &'a str) -> Self {
        Self { key, other_keys: Vec::new(), affinity: None, tolerations: None }
    }

    pub(super) fn of_spread(shape: &'a PodShape, spread: &'a Spread) -> Self {
        let key = spread.term.topology_key.as_str();
        // kube-scheduler passes over a node that lacks the key of any constraint of the same kind.
        let alike = shape.spreads.iter().filter(|other| other.is_hard && spread.is_hard);
        Self {
            key,
            other_keys: alike
                .map(|other| other.term.topology_key.as_str())
                .filter(|other| *other != key)
                .collect(),
            affinity: spread.honours_affinity.then_some(&shape.required),
            tolerations: spread.honours_taints.then_some(&shape.tolerations),
        }
    }

    fn admits(&self, labels: &Labels, taints: &[Taint]) -> bool {
        let hard = taints.iter().filter(|taint| taint.is_hard());
        self.other_keys.iter().all(|key| labels.contains_key(*key))
            && self.affinity.is_none_or(|terms| terms.iter().any(|term| term.matches(labels)))
            && self.tolerations.is_none_or(|tolerations| untolerated(hard, tolerations).is_none())
    }
}

impl Axis {
    pub(super) fn new(key: &AxisKey, sites: &[(&Labels, &[Taint])]) -> Self {
        let is_per_host = key.key == keys::HOSTNAME;
        let mut values = IndexSet::new();
        let domain = |&(labels, taints): &(&'_ Labels, &[Taint])| {
            let value = if is_per_host { None } else { Some(labels.get(key.key)?.clone()) };
            key.admits(labels, taints).then(|| values.insert_full(value).0)
        };
        let domains = sites.iter().map(domain).collect();
        Self { is_per_host, domains, domain_count: values.len() }
    }
}
