//! Small plans against the best that brute force finds.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::json;
use testkit::checker::{Cluster, Proposal, Rule, Violation, check, daemon_pods, pod_key, refusals};

use super::case::{Case, Sale};
use super::machines::csi_node;
use super::random_pod::Rules;
use super::shrink::{Failure, assert_holds};
use super::world::World;
use super::{POOL, ZONE, object, seeds};

/// Tries every way of sharing some pods out over new nodes.
struct BruteForce {
    cluster: Cluster,
    /// What can be bought, from the cheapest.
    menu: Vec<(u64, Node)>,
    /// All that the pods on other nodes can tell of each entry. Of equal looks the cheapest will do.
    looks: Vec<String>,
    /// Which entries hold a set of pods, by the rules of one node.
    holders: RefCell<BTreeMap<Vec<String>, Vec<usize>>>,
}

impl BruteForce {
    fn new(world: &World) -> Self {
        let mut menu = Vec::new();
        for pool in &world.case.pools {
            let mut labels = pool.labels.clone();
            labels.insert(POOL.into(), pool.name.clone());
            let for_sale = world.case.sales.iter().filter(|it| it.2 && it.0.0 != "arm");
            menu.extend(for_sale.map(|Sale(machine, price, _)| {
                (*price, machine.node("", labels.clone(), &json!({"taints": pool.taints})))
            }));
        }
        menu.sort_by_key(|(price, _)| *price);
        let mut cluster = world.cluster.clone();
        cluster.csi_nodes.extend((0..6).map(|index| csi_node(&format!("new{index}"))));
        let look = |(_, node): &(u64, Node)| {
            let is_counted = |pod| !refusals(&cluster, pod, node).contains(&Rule::NodeAffinity);
            let counted_by: Vec<_> = cluster.pods.iter().map(is_counted).collect();
            let daemons: Vec<_> = daemon_pods(&cluster, node).iter().map(pod_key).collect();
            format!("{:?}", (&node.labels()[ZONE], &node.labels()[POOL], counted_by, daemons))
        };
        let looks = menu.iter().map(look).collect();
        Self { cluster, menu, looks, holders: RefCell::default() }
    }

    /// Makes a domain of every zone in which a node can be bought, as the planner does, by giving
    /// it nodes that have no room.
    fn with_every_zone(mut self) -> Self {
        for (index, (_, node)) in self.menu.iter().enumerate() {
            self.cluster
                .nodes
                .push(Node { status: None, ..renamed(node, &format!("full{index}")) });
        }
        self
    }

    fn violations(&self, nodes: &[(usize, &Vec<String>)]) -> Vec<Violation> {
        let mut proposal = Proposal::default();
        for (index, (entry, pods)) in nodes.iter().enumerate() {
            let name = format!("new{index}");
            proposal.new_nodes.push(renamed(&self.menu[*entry].1, &name));
            proposal.placed.extend(pods.iter().map(|pod| (pod.clone(), name.clone())));
        }
        let others = self.cluster.pods.iter().map(pod_key);
        proposal.unplaced =
            others.filter(|key| proposal.placed.iter().all(|it| it.0 != *key)).collect();
        check(&self.cluster, &proposal).err().unwrap_or_default()
    }

    fn holders(&self, pods: &Vec<String>) -> Vec<usize> {
        let depends_on_others = |violation: &Violation| match violation {
            Violation::Refused { rule: Rule::Spread(key), .. } => key != super::HOSTNAME,
            Violation::Refused { rule, .. } => *rule == Rule::Affinity,
            _ => false,
        };
        let holds =
            |&entry: &usize| self.violations(&[(entry, pods)]).iter().all(depends_on_others);
        let all = || {
            let (mut holders, mut seen) = (Vec::new(), BTreeSet::new());
            for (entry, look) in self.looks.iter().enumerate() {
                if !seen.contains(look) && holds(&entry) {
                    seen.insert(look);
                    holders.push(entry);
                }
            }
            holders
        };
        let mut known = self.holders.borrow_mut();
        known.entry(pods.clone()).or_insert_with(all).clone()
    }

    /// The least that nodes for exactly `pods` cost, if any will do for less than `ceiling`.
    fn cheapest(&self, pods: &[String], ceiling: u64) -> Option<u64> {
        let mut best = ceiling;
        self.share(pods, &mut Vec::new(), &mut best);
        (best < ceiling).then_some(best)
    }

    fn share(&self, pods: &[String], sets: &mut Vec<Vec<String>>, best: &mut u64) {
        let Some((pod, rest)) = pods.split_first() else {
            let sets: Vec<_> = sets.iter().map(|set| (self.holders(set), set)).collect();
            if sets.iter().all(|(holders, _)| !holders.is_empty()) {
                self.buy(&sets, &mut Vec::new(), best);
            }
            return;
        };
        for index in 0..sets.len() {
            sets[index].push(pod.clone());
            self.share(rest, sets, best);
            sets[index].pop();
        }
        sets.push(vec![pod.clone()]);
        self.share(rest, sets, best);
        sets.pop();
    }

    fn buy<'a>(
        &self,
        sets: &[(Vec<usize>, &'a Vec<String>)],
        bought: &mut Vec<(usize, &'a Vec<String>)>,
        best: &mut u64,
    ) {
        let entries = bought.iter().map(|it| it.0).chain(sets.iter().map(|it| it.0[0]));
        let least = entries.map(|entry| self.menu[entry].0).sum();
        if least >= *best {
            return;
        }
        let Some(((holders, pods), rest)) = sets.split_first() else {
            if self.violations(bought).is_empty() {
                *best = least;
            }
            return;
        };
        for &entry in holders {
            bought.push((entry, pods));
            self.buy(rest, bought, best);
            bought.pop();
        }
    }
}

fn renamed(node: &Node, name: &str) -> Node {
    let mut labels = node.metadata.labels.clone().unwrap();
    labels.insert(super::HOSTNAME.into(), name.into());
    Node { metadata: object(json!({"name": name, "labels": labels})), ..node.clone() }
}

/// How a plan compares with the best.
struct Score {
    cost: u64,
    optimum: u64,
    /// Whether one more pod could have been placed.
    leaves_out: bool,
    plan: String,
}

fn score(case: &Case) -> Result<Score, Failure> {
    let world = World::new(case);
    let planned = world.plan();
    world.check(&planned.proposal).map_err(|it| ("invalid", it + &planned.describe()))?;
    let (cost, bound) = (planned.plan.hourly_cost().nanos(), planned.plan.lower_bound.nanos());
    let placed: Vec<_> = planned.proposal.placed.iter().map(|it| it.0.clone()).collect();

    let search = BruteForce::new(&world);
    let least = search.cheapest(&placed, cost + 1);
    if least.is_none_or(|least| least < bound) {
        return Err(("wrong bound", format!("{bound} for {least:?}{}", planned.describe())));
    }
    let search = search.with_every_zone();
    let mut left = planned.proposal.unplaced.clone();
    left.dedup_by_key(|pod| pod.split('-').next().map(str::to_owned));
    let fits_too = |pod| search.cheapest(&[placed.clone(), vec![pod]].concat(), u64::MAX).is_some();
    Ok(Score {
        cost,
        optimum: search.cheapest(&placed, cost).unwrap_or(cost),
        leaves_out: left.into_iter().any(fits_too),
        plan: planned.describe(),
    })
}

fn is_optimal(case: &Case) -> Result<(), Failure> {
    let Score { cost, optimum, leaves_out, plan } = score(case)?;
    match (leaves_out, cost > optimum) {
        (true, _) => Err(("leaves a pod out", plan)),
        (false, true) => Err(("too dear", format!("{cost} for {optimum}{plan}"))),
        (false, false) => Ok(()),
    }
}

#[test]
fn with_the_rules_of_one_node_a_small_plan_is_optimal() {
    assert_holds(seeds(60), |seed| Case::small(seed, Rules::OfOneNode), is_optimal);
}

#[test]
fn with_zones_and_affinity_a_small_plan_is_seldom_beaten() {
    let scores = RefCell::new(Vec::new());
    assert_holds(
        seeds(60),
        |seed| Case::small(seed, Rules::OfZones),
        |case| score(case).map(|score| scores.borrow_mut().push(score)),
    );
    let scores = scores.into_inner();
    let dearer = scores.iter().filter(|it| it.cost > it.optimum).count();
    let incomplete = scores.iter().filter(|it| it.leaves_out).count();
    let excess: u64 = scores.iter().map(|it| it.cost - it.optimum).sum();
    let optimum: u64 = scores.iter().map(|it| it.optimum).sum();
    let worst = scores.iter().filter_map(|it| (100 * it.cost).checked_div(it.optimum)).max();
    println!(
        "Of {} plans, {incomplete} leave out a pod that could run and {dearer} cost too much: \
         {excess} more than {optimum} in all, and at worst {} % of the optimum.",
        scores.len(),
        worst.unwrap_or(100)
    );
    assert!(incomplete * 20 <= scores.len() && excess * 20 <= optimum);
}
