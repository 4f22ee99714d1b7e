//! The sets of nodes that may be worth retiring together. Money is in units an hour.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use scheduling_requirements::keys;

use super::candidates::Candidate;
use crate::disruption::pods::cargo;
use crate::disruption::trial::{Ground, group};
use crate::provision::{Appraisal, appraise};

/// So many of the most wasteful nodes are proposed singly and as the first of the list.
const FEW: usize = 8;
/// And so many of them in pairs.
const PAIRED: usize = 4;

pub(super) struct Proposal {
    /// The most wasteful first.
    pub nodes: Vec<usize>,
    /// About the most that retiring them could gain.
    pub hope: f64,
    /// Whether that is more than a rough guess.
    pub is_sound: bool,
}

/// A candidate, with what its pods should cost.
#[derive(Clone, Copy)]
struct Valued<'a> {
    candidate: &'a Candidate,
    worth: f64,
}

/// Also returns all the candidates, the most wasteful first.
pub(super) fn of(ground: &Ground, candidates: &[&Candidate]) -> (Vec<Proposal>, Vec<usize>) {
    let mut survey = ground.snapshot.clone();
    let (mut groups, mut pods) = (IndexMap::new(), vec![Vec::<usize>::new(); survey.nodes.len()]);
    for candidate in candidates {
        let node = &ground.snapshot.nodes[candidate.node];
        for (_, resident, mobility) in cargo(node) {
            let pod = &resident.pod;
            let shared = (Arc::as_ptr(&pod.shape), Arc::as_ptr(&pod.labels), &pod.namespace);
            let entry =
                groups.entry((shared, &mobility.volumes, &node.pool, node.labels.get(keys::ARCH)));
            pods[candidate.node].push(entry.index());
            entry.or_insert_with(|| group(&ground.snapshot, node, resident, mobility));
        }
    }
    survey.pending = groups.into_values().collect();

    appraise(&survey, &pods, |appraisal| {
        let mut all: Vec<_> = (candidates.iter())
            .map(|it| Valued { candidate: it, worth: appraisal.worth(it.node).unwrap_or(it.price) })
            .collect();
        all.sort_by(|a, b| a.use_made().total_cmp(&b.use_made()));
        let free = (0..survey.nodes.len()).map(|node| appraisal.free(node));
        let proposer =
            Proposer { appraisal, free: free.fold(Vec::new(), |sum, it| plus(sum, it, 1.0)) };

        let mut proposals = proposer.among(&all);
        let due: Vec<_> = all.iter().copied().filter(|it| it.candidate.is_due).collect();
        if due.len() < all.len() {
            proposals.extend(proposer.among(&due));
        }
        (proposals, nodes(&all))
    })
}

impl Valued<'_> {
    /// The part of its price that retiring it would not gain.
    fn use_made(self) -> f64 {
        (self.worth + self.candidate.toll) / self.candidate.price
    }

    /// What retiring it would gain if its pods ran for nothing.
    fn most(self) -> f64 {
        self.candidate.price - self.candidate.toll
    }
}

struct Proposer<'a> {
    appraisal: &'a Appraisal<'a>,
    /// The free room of the whole cluster.
    free: Vec<f64>,
}

impl Proposer<'_> {
    fn among(&self, all: &[Valued]) -> Vec<Proposal> {
        let mut proposals = self.swept(all);
        let priced: Vec<_> = all.iter().copied().filter(|it| it.candidate.is_replaceable).collect();
        let hopes = self.hopes(&priced);
        let best =
            (0..hopes.len()).max_by(|&a, &b| hopes[a].total_cmp(&hopes[b])).map_or(0, |it| it + 1);
        let longer = std::iter::successors(Some(FEW), |length| Some(length + length / 2));
        let lengths = (1..FEW).chain(longer.take_while(|length| *length < priced.len()));
        for length in lengths.chain([best]).filter(|it| (1..=priced.len()).contains(it)) {
            proposals.push(self.guess(&priced[..length]));
        }

        // This estimate counts on no scraps of free room, so it is the surest.
        proposals.push(Proposal { is_sound: true, ..self.guess(&priced) });

        // A dear node can hide behind many that are more wasteful but that nothing can improve on.
        let mut singles: Vec<_> = priced.iter().map(|it| self.guess(&[*it])).collect();
        singles.sort_by(|a, b| b.hope.total_cmp(&a.hope));
        proposals.extend(singles.into_iter().take(FEW));
        for (index, first) in priced.iter().enumerate().take(PAIRED) {
            proposals.extend(priced[..index].iter().map(|second| self.guess(&[*second, *first])));
        }
        let mut kinds = IndexMap::<_, Vec<_>>::new();
        for each in &priced {
            kinds.entry(&each.candidate.kind).or_default().push(*each);
        }
        proposals.extend(kinds.values().map(|alike| self.guess(alike)));
        proposals
    }

    /// What a pass over every node finds: those that can simply go, and those that can shrink.
    fn swept(&self, all: &[Valued]) -> Vec<Proposal> {
        let by_node: HashMap<_, _> = all.iter().map(|it| (it.candidate.node, *it)).collect();
        let order: Vec<_> =
            all.iter().filter(|it| it.most() > 0.0).map(|it| it.candidate.node).collect();
        let limit = |node| {
            if by_node[&node].candidate.is_replaceable { by_node[&node].most() } else { 0.0 }
        };
        let sweeps = [self.appraisal.sweep(&order, |_| 0.0), self.appraisal.sweep(&order, limit)];
        let proposals = sweeps.into_iter().map(|sweep| {
            let mut costs: HashMap<_, _> = sweep.deleted.iter().map(|&node| (node, 0.0)).collect();
            if !sweep.swapped.is_empty() {
                costs.extend(sweep.swapped);
                costs.retain(|node, _| by_node[node].candidate.is_replaceable);
            }
            let nodes: Vec<_> =
                order.iter().copied().filter(|node| costs.contains_key(node)).collect();
            let hope = nodes.iter().map(|node| by_node[node].most() - costs[node]).sum();
            Proposal { nodes, hope, is_sound: true }
        });
        proposals.collect()
    }

    fn guess(&self, some: &[Valued]) -> Proposal {
        Proposal {
            nodes: nodes(some),
            hope: self.hopes(some).pop().unwrap_or(0.0),
            is_sound: false,
        }
    }

    /// What retiring the first one, two and so on of `some` would gain if nothing were wasted.
    fn hopes(&self, some: &[Valued]) -> Vec<f64> {
        let (mut free, mut load, mut most, mut worth) = (self.free.clone(), Vec::new(), 0.0, 0.0);
        let hopes = some.iter().map(|each| {
            free = plus(std::mem::take(&mut free), self.appraisal.free(each.candidate.node), -1.0);
            load = plus(std::mem::take(&mut load), &self.appraisal.load(each.candidate.node), 1.0);
            (most, worth) = (most + each.most(), worth + each.worth);
            let used = free.iter().zip(&load).filter(|(_, load)| **load > 0.0);
            let housed = used.map(|(free, load)| free / load).fold(1.0, f64::min);
            most - worth * (1.0 - housed.max(0.0))
        });
        hopes.collect()
    }
}

fn nodes(some: &[Valued]) -> Vec<usize> {
    some.iter().map(|it| it.candidate.node).collect()
}

#[expect(clippy::cast_precision_loss, reason = "it is an estimate")]
fn plus(mut sum: Vec<f64>, amounts: &[u64], sign: f64) -> Vec<f64> {
    sum.resize(sum.len().max(amounts.len()), 0.0);
    sum.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += sign * *amount as f64);
    sum
}
