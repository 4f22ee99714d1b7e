//! Finds the few selectors that may pick a pod, among thousands.

use foldhash::HashMap;
use scheduling_requirements::{Labels, SmolStr};

use crate::PodSelector;

/// Files each selector under a label that it cannot do without.
#[derive(Default)]
pub(super) struct SelectorIndex<'a> {
    by_label: HashMap<&'a str, HashMap<&'a SmolStr, Vec<usize>>>,
    /// Those that need no particular label.
    others: Vec<usize>,
}

impl<'a> SelectorIndex<'a> {
    pub(super) fn insert(&mut self, selector: &'a PodSelector, id: usize) {
        let needed =
            selector.labels.iter().filter_map(|(key, each)| Some((key, each.listed_values()?)));
        // A label that many selectors share, such as that of a Helm release, narrows little.
        let crowd = |(key, values): &(&str, &std::collections::BTreeSet<SmolStr>)| -> usize {
            values.iter().filter_map(|value| self.by_label.get(key)?.get(value)).map(Vec::len).sum()
        };
        let Some((key, values)) = needed.min_by_key(crowd) else { return self.others.push(id) };
        for value in values {
            self.by_label.entry(key).or_default().entry(value).or_default().push(id);
        }
    }

    /// Every selector that picks such a pod, and some that do not.
    pub(super) fn possible(&self, labels: &Labels) -> impl Iterator<Item = usize> {
        let filed =
            labels.iter().filter_map(|(key, value)| self.by_label.get(key.as_str())?.get(value));
        filed.flatten().chain(&self.others).copied()
    }
}
