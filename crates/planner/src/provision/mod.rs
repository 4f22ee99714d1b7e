//! Finds a node for each pending pod: free room first, then the cheapest purchase.
//!
//! The [`scene`] is what does not change while planning: pods merged into classes, the [`market`]
//! of everything that the pools can launch, and the [`topology`] of rules between pods. A
//! [`layout`] is pods on nodes, and admits a pod only where kube-scheduler would.
//!
//! Pods first take the room on [`existing`] nodes. The rest go through rounds of [`purchase`]: they
//! are [`deal`]t to zones and pools, packed by price, and admitted to a layout one by one, so that
//! no shortcut on the way can make a plan invalid. What is left gets a [`diagnosis`].

mod ahead;
mod appraisal;
mod attempts;
mod bound;
mod deal;
mod demands;
mod diagnosis;
mod dimensions;
mod existing;
mod fillings;
mod launches;
mod layout;
mod limits;
mod market;
mod pairing;
mod purchase;
mod scatter;
mod scene;
pub(crate) mod static_pools;
mod topology;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use self::appraisal::{Appraisal, appraise};
use self::layout::Layout;
use self::limits::Limits;
pub use self::limits::stalled_by_quota;
pub(crate) use self::limits::{exceeded_quota, have_place_for};
use self::scene::{Members, Scene};
use crate::{Fit, Placement, Plan, PoolRejection, PreferencePolicy, Rejection, Snapshot, Unplaced};

/// Why the pending pods of a snapshot are being placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// They have no node.
    Pending,
    /// They have one, and leave it only for a place that meets their wishes and has memory to spare.
    Move,
    /// They are leaving theirs, and go wherever kube-scheduler lets them.
    Drain,
}

/// Plans the cheapest way to give every pending pod a node.
///
/// A heavier pool is preferred whatever it costs, and so is a node that meets a pod's wishes. Only
/// where that would leave pods without a node do the wishes give way, and then the weights.
///
/// The plan also brings static pools up to their number, and gives buffers their room.
pub fn provision(snapshot: &Snapshot) -> Plan {
    ahead::plan(snapshot)
}

/// The part of [`provision`] that is for the pending pods.
pub(crate) fn for_pods(snapshot: &Snapshot) -> Plan {
    let mut best = as_asked(snapshot, Purpose::Pending, &[]);
    let mut plainer = Cow::Borrowed(snapshot);
    for simplify in [drop_wishes, drop_weights] {
        if crowded_out(&best) && simplify(&mut plainer) {
            let next = as_asked(&plainer, Purpose::Pending, &[]);
            if left_out(&next) < left_out(&best) {
                best = next;
            }
        }
    }
    best
}

fn left_out(plan: &Plan) -> u64 {
    plan.unplaced.iter().map(|each| u64::from(each.pods.count)).sum()
}

/// Whether a pod is left out that suits some pool by itself.
fn crowded_out(plan: &Plan) -> bool {
    use PoolRejection::{MinValues, PoolLimit, Quota, Topology};
    plan.unplaced.iter().any(|each| match &*each.reason {
        Rejection::Pools(pools) => pools.iter().any(|(_, why)| {
            matches!(why, PoolLimit { .. } | Quota(_) | Topology(_) | MinValues(_))
        }),
        Rejection::Pod(_) => false,
    })
}

/// Says whether there were any.
fn drop_wishes(snapshot: &mut Cow<Snapshot>) -> bool {
    let has_any = snapshot.policy.preferences == PreferencePolicy::Respect
        && snapshot.pending.iter().any(|pods| pods.pod.shape.has_wishes());
    if has_any {
        snapshot.to_mut().policy.preferences = PreferencePolicy::Ignore;
    }
    has_any
}

/// Says whether they differed.
fn drop_weights(snapshot: &mut Cow<Snapshot>) -> bool {
    let differ = snapshot.pools.windows(2).any(|pair| pair[0].weight != pair[1].weight);
    if differ {
        snapshot.to_mut().pools.iter_mut().for_each(|pool| pool.weight = 0);
    }
    differ
}

/// As [`provision`], but wishes and weights do not give way. `intents` has, for the first pending
/// groups, the node that an earlier plan meant each for.
pub(crate) fn as_asked(snapshot: &Snapshot, purpose: Purpose, intents: &[Option<usize>]) -> Plan {
    let mut plan = Plan::default();
    let mut plannable = Vec::new();
    for (group, pods) in snapshot.pending.iter().enumerate().filter(|(_, pods)| pods.count > 0) {
        let placement = Placement { group, count: pods.count };
        match pods.pod.shape.problem.as_ref().or(pods.volumes.problem.as_ref()) {
            Some(problem) => {
                plan.unplaced.push(Unplaced {
                    pods: placement,
                    reason: Arc::new(Rejection::Pod(problem.clone())),
                });
            }
            None => plannable.push(placement),
        }
    }
    if plannable.is_empty() {
        return plan;
    }

    let (scene, mut members) = Scene::new(snapshot, &plannable, purpose);
    let mut layout = Layout::new(&scene);
    existing::fill(&mut layout, &members, intents);
    let layout = purchase::buy(layout);
    report(&layout, &mut members, &mut plan);
    plan.unplaced.sort_by_key(|unplaced| unplaced.pods.group);
    plan
}

fn report(layout: &Layout, members: &mut [Members], plan: &mut Plan) {
    let mut fits = BTreeMap::<_, Vec<Placement>>::new();
    for &(class, node, count) in &layout.arrivals {
        let pods = fits.entry(node).or_default();
        for next in members[class].take(count) {
            match pods.iter_mut().find(|pods| pods.group == next.group) {
                Some(earlier) => earlier.count += next.count,
                None => pods.push(next),
            }
        }
    }
    plan.fits = fits
        .into_iter()
        .map(|(node, pods)| Fit {
            node,
            pods,
            spare: Vec::new(),
            reservations: layout.reservations(&layout.hosts[node]),
        })
        .collect();
    let limits = Limits::after(layout);
    plan.launches = launches::of(layout, limits.clone(), members);
    if layout.scene.purpose == Purpose::Pending {
        plan.lower_bound = bound::of(layout);
    }
    for (class, &waiting) in layout.waiting.iter().enumerate().filter(|(_, waiting)| **waiting > 0)
    {
        let reason = Arc::new(diagnosis::explain(layout, &limits, class));
        let pods = members[class].take(waiting).into_iter();
        plan.unplaced.extend(pods.map(|pods| Unplaced { pods, reason: Arc::clone(&reason) }));
    }
}
