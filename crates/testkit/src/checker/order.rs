//! The search for an order in which the rules between pods accept every pod.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::PodSpec;

use super::neighbours::{depends_on, refusals};
use super::objects::{labels, name, namespace, pod_key, spec};
use super::state::{Seat, State};
use super::{Rule, Violation};

/// How many dead ends one set of related pods may cost before the search gives up.
const MOST_DEAD_ENDS: usize = 50_000;

/// The placed pods of a plan, each with its node, in an order that the scheduler accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// Those that go before the starting and new nodes join.
    pub before: Vec<(String, String)>,
    /// Those that go afterwards.
    pub after: Vec<(String, String)>,
}

/// An order for `seats`, given the cluster before and after the other nodes have joined.
pub(super) fn find<'a>(
    before: &State<'a>,
    joined: &State<'a>,
    seats: &[Seat<'a>],
) -> Result<Order, Vec<Violation>> {
    let mut order = Order::default();
    for seats in related_sets(before, seats) {
        let mut search = Search::new([before, joined], &seats);
        if !search.completes(None) {
            let gave_up = search.dead_ends.len() >= MOST_DEAD_ENDS;
            return Err(if gave_up { vec![Violation::Undecided] } else { search.furthest.1 });
        }
        let named = |&index: &usize| (pod_key(seats[index].pod), name(seats[index].node).into());
        let (early, late) = search.path.split_at(search.joined_at);
        order.before.extend(early.iter().map(named));
        order.after.extend(late.iter().map(named));
    }
    Ok(order)
}

/// Splits `seats` into sets that have no bearing on each other.
fn related_sets<'a>(state: &State, seats: &[Seat<'a>]) -> Vec<Vec<Seat<'a>>> {
    let mut found: Vec<Vec<Seat>> = Vec::new();
    for &seat in seats {
        let is_related = |other: &Seat| {
            depends_on(state.cluster, seat.pod, other.pod)
                || depends_on(state.cluster, other.pod, seat.pod)
        };
        let mut merged: Vec<_> =
            found.extract_if(.., |set| set.iter().any(is_related)).flatten().collect();
        merged.push(seat);
        found.push(merged);
    }
    found
}

/// Whether the rules between pods cannot tell two seats apart.
fn are_twins(one: Seat, other: Seat) -> bool {
    let rules = |seat: Seat| PodSpec { volumes: None, ..spec(seat.pod).clone() };
    name(one.node) == name(other.node)
        && namespace(one.pod) == namespace(other.pod)
        && labels(one.pod) == labels(other.pod)
        && rules(one) == rules(other)
}

struct Search<'a, 'b> {
    /// The cluster before and after the other nodes have joined.
    stages: [&'b State<'a>; 2],
    seats: &'b [Seat<'a>],
    /// For each seat, an earlier twin. It goes first, as their order makes no difference.
    twins: Vec<Option<usize>>,
    path: Vec<usize>,
    /// How much of a complete path comes before the other nodes join.
    joined_at: usize,
    /// Which seats were taken, and whether the other nodes had joined.
    dead_ends: HashSet<(Vec<bool>, bool)>,
    /// The length of the longest path that got stuck, and why it did.
    furthest: (usize, Vec<Violation>),
}

impl<'a, 'b> Search<'a, 'b> {
    fn new(stages: [&'b State<'a>; 2], seats: &'b [Seat<'a>]) -> Self {
        let twin = |index: usize| (0..index).rfind(|&it| are_twins(seats[it], seats[index]));
        Self {
            stages,
            seats,
            twins: (0..seats.len()).map(twin).collect(),
            path: Vec::new(),
            joined_at: 0,
            dead_ends: HashSet::new(),
            furthest: (0, Vec::new()),
        }
    }

    /// Whether the path can be completed. If so, it is left complete.
    fn completes(&mut self, joined_at: Option<usize>) -> bool {
        if self.path.len() == self.seats.len() {
            self.joined_at = joined_at.unwrap_or(self.path.len());
            return true;
        }
        let taken: Vec<_> = (0..self.seats.len()).map(|it| self.path.contains(&it)).collect();
        let position = (taken, joined_at.is_some());
        if self.dead_ends.len() >= MOST_DEAD_ENDS || self.dead_ends.contains(&position) {
            return false;
        }
        if let Some(moves) = self.moves(&position.0, position.1) {
            for index in moves {
                self.path.push(index);
                if self.completes(joined_at) {
                    return true;
                }
                self.path.pop();
            }
            if joined_at.is_none() && self.completes(Some(self.path.len())) {
                return true;
            }
        }
        self.dead_ends.insert(position);
        false
    }

    /// The seats that can be taken next, or `None` if one of those left never can.
    fn moves(&mut self, taken: &[bool], has_joined: bool) -> Option<Vec<usize>> {
        let mut state = self.stages[usize::from(has_joined)].clone();
        state.seats.extend(self.path.iter().map(|&index| self.seats[index]));
        let (mut moves, mut stuck) = (Vec::new(), Vec::new());
        for (index, &seat) in self.seats.iter().enumerate() {
            let is_next = !taken[index] && self.twins[index].is_none_or(|twin| taken[twin]);
            if !is_next || !state.nodes.iter().any(|node| name(*node) == name(seat.node)) {
                continue;
            }
            let rules = refusals(&state, seat);
            // More pods and nodes can lift the other refusals, but never these.
            let is_final = |it: &Rule| matches!(it, Rule::AntiAffinity(_) | Rule::Repelled(_));
            if rules.iter().any(is_final) {
                self.note(rules.into_iter().map(|rule| seat.broke(rule)).collect());
                return None;
            }
            if rules.is_empty() {
                moves.push(index);
            }
            stuck.extend(rules.into_iter().map(|rule| seat.broke(rule)));
        }
        if moves.is_empty() && has_joined {
            self.note(stuck);
        }
        Some(moves)
    }

    fn note(&mut self, violations: Vec<Violation>) {
        if self.path.len() >= self.furthest.0 {
            self.furthest = (self.path.len(), violations);
        }
    }
}
