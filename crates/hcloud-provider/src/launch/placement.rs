//! Spread placement groups, which hold ten servers each.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use cloud_provider::ProviderError;
use hcloud_api::{
    Error, ErrorCode, LabelSelector, Labels, PlacementGroup, PlacementGroupId, ServerId,
};
use nodeclass_types::PlacementGroupStrategy;
use parking_lot::Mutex;
use pricing_cache::{Pauses, Refusals};
use scheduling_requirements::{SmolStr, keys};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Launch;
use super::lanes::LaneKey;
use super::stock::Place;
use crate::failure::{GROUPS_FULL, Refusal};
use crate::{HcloudProvider, class, ownership};

const SEATS: usize = 10;
const MOST_GROUPS: usize = 50;
/// After a `placement_error` in this many groups, the groups are not the cause.
const MOST_CROWDED: usize = 2;
const INDEX_LABEL: &str = "karpenter.hetzner.cloud/placement-group-index";
const LISTING_MAX_AGE: Duration = Duration::from_mins(1);
/// How long a new server may be missing from the listing of its group.
const LISTING_LAG: Duration = Duration::from_mins(2);

/// The project's groups as last listed, with the seats that we have taken since.
pub(crate) struct PlacementGroups {
    state: Mutex<State>,
    /// Held while groups are listed, created or deleted.
    calling: tokio::sync::Mutex<()>,
    /// For each lane and location, the groups in which it has just found no host.
    crowded: Refusals<(LaneKey, SmolStr), Vec<PlacementGroupId>>,
    vacated: Notify,
    /// When a group was last asked for in vain. It may exist all the same.
    unanswered: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct State {
    listed_at: Option<Instant>,
    groups: Vec<Group>,
    /// Why Hetzner has refused another group since that listing.
    refusal: Option<String>,
}

struct Group {
    id: PlacementGroupId,
    name: String,
    labels: Labels,
    listed: HashSet<ServerId>,
    added: HashMap<ServerId, Instant>,
    in_flight: usize,
    /// Until then, an order that went unanswered may still bring it a server.
    expects_until: Option<Instant>,
}

/// Where a server goes.
pub(super) enum Seating<'a> {
    In(Seat<'a>),
    /// In no group, with a warning if its class wants one.
    Outside(Option<ProviderError>),
    /// The groups that its class insists on have no seat.
    Full(ProviderError),
    /// They have, but no host for it.
    NoHost,
}

/// A place in a group, for as long as an order is in flight.
pub(super) struct Seat<'a> {
    groups: &'a PlacementGroups,
    pub group: PlacementGroupId,
}

impl From<PlacementGroup> for Group {
    fn from(PlacementGroup { id, name, labels, servers, .. }: PlacementGroup) -> Self {
        let listed = servers.into_iter().collect();
        Self { id, name, labels, listed, added: HashMap::new(), in_flight: 0, expects_until: None }
    }
}

impl Group {
    fn taken(&self) -> usize {
        self.listed.len()
            + self.in_flight
            + self.added.keys().filter(|id| !self.listed.contains(id)).count()
    }

    /// Those of the Go provider 2.x have no labels, and those of other clusters have theirs.
    fn is_for(&self, launch: &Launch) -> bool {
        self.labels.is_empty()
            || (launch.provider.owner.standing(&self.labels).may_be_ours()
                && self.labels.get(keys::NODE_POOL).map(String::as_str)
                    == ownership::pool_of(launch.claim))
    }

    fn is_disposable(&self, provider: &HcloudProvider) -> bool {
        self.taken() == 0 && self.may_be_disposable(provider)
    }

    /// A server can go without our seeing it, as when its creation fails.
    fn may_be_disposable(&self, provider: &HcloudProvider) -> bool {
        let mut members = self.listed.iter().chain(self.added.keys());
        let classes = provider.classes.state();
        let mut named =
            classes.iter().flat_map(|class| &class.spec).flat_map(|it| &it.placement_group_ids);
        self.in_flight == 0
            && members.all(|id| provider.inventory.get(*id).is_none())
            && self.expects_until.is_none_or(|until| until < Instant::now())
            && provider.owner.standing(&self.labels).may_be_ours()
            && !named.any(|id| class::id(*id) == self.id.0)
    }
}

impl PlacementGroups {
    pub(crate) fn new() -> Self {
        Self {
            state: Mutex::default(),
            calling: tokio::sync::Mutex::default(),
            crowded: Refusals::new(Duration::ZERO),
            vacated: Notify::new(),
            unanswered: Mutex::default(),
        }
    }

    /// Finds a seat for a server at `place`, outside the groups that have turned out to be `full`.
    pub(super) async fn seat(
        &self,
        launch: &Launch<'_>,
        place: &Place,
        full: &[PlacementGroupId],
    ) -> Result<Seating<'_>, Error> {
        let (provider, spec) = (launch.provider, &launch.class.spec);
        if spec.placement_group_strategy == PlacementGroupStrategy::None {
            return Ok(Seating::Outside(None));
        }
        let crowded = self.crowded(launch, place);
        let is_insisted = !spec.placement_group_ids.is_empty();
        if crowded.len() >= MOST_CROWDED {
            let why = format!("two groups had no host for {} in {}", place.0, place.1);
            return Ok(if is_insisted { Seating::NoHost } else { outside(&why) });
        }
        let _calling = self.calling.lock().await;
        if self.state.lock().listed_at.is_none_or(|at| at.elapsed() > LISTING_MAX_AGE) {
            self.list(provider).await?;
        }
        let has_room = |group: &Group| {
            group.taken() < SEATS && !full.contains(&group.id) && !crowded.contains(&group.id)
        };
        if !is_insisted {
            return self.seat_in_own(launch, has_room).await;
        }

        let mut state = self.state.lock();
        let is_named =
            |group: &Group| spec.placement_group_ids.iter().any(|id| class::id(*id) == group.id.0);
        let open = state.groups.iter_mut().filter(|group| is_named(group) && has_room(group));
        Ok(match open.min_by_key(|group| group.taken()) {
            Some(group) => self.seat_in(group),
            None if !crowded.is_empty() => Seating::NoHost,
            None => Seating::Full(ProviderError::new(
                GROUPS_FULL,
                "no group in placementGroupIDs exists and has room: add another",
            )),
        })
    }

    async fn seat_in_own(
        &self,
        launch: &Launch<'_>,
        has_room: impl Fn(&Group) -> bool,
    ) -> Result<Seating<'_>, Error> {
        let (provider, claim) = (launch.provider, launch.claim);
        // The Go provider's names, so that its groups are filled up.
        let pool = ownership::pool_of(claim).map_or_default(|pool| format!("-{pool}"));
        let first = format!("karpenter-{}{pool}", provider.owner.cluster);
        let name_of =
            |index: usize| if index == 0 { first.clone() } else { format!("{first}-{index}") };
        let index = {
            let state = &mut *self.state.lock();
            let position =
                |index| state.groups.iter().position(|group| group.name == name_of(index));
            let positions: Vec<_> = (0..MOST_GROUPS).map(position).collect();
            let is_open = |group: &Group| group.is_for(launch) && has_room(group);
            if let Some(&open) =
                positions.iter().flatten().find(|&&each| is_open(&state.groups[each]))
            {
                return Ok(self.seat_in(&mut state.groups[open]));
            }
            match (positions.iter().position(Option::is_none), &state.refusal) {
                (_, Some(refusal)) => return Ok(outside(refusal)),
                (Some(index), None) if state.groups.len() < MOST_GROUPS => index,
                _ => return Ok(outside("the project has its 50 groups: delete some")),
            }
        };

        let mut labels = provider.owner.pool_labels(claim);
        labels.insert(INDEX_LABEL.to_owned(), index.to_string());
        let created = provider.hcloud.create_placement_group(&name_of(index), &labels).await;
        let mut state = self.state.lock();
        match created {
            Ok(created) => {
                let mut group = Group::from(created);
                let seat = self.seat_in(&mut group);
                state.groups.push(group);
                Ok(seat)
            }
            Err(error) if may_pass(&error) => {
                (state.listed_at, *self.unanswered.lock()) = (None, Some(Instant::now()));
                Err(error)
            }
            Err(error) => Ok(outside(state.refusal.insert(error.to_string()))),
        }
    }

    fn seat_in(&self, group: &mut Group) -> Seating<'_> {
        group.in_flight += 1;
        Seating::In(Seat { groups: self, group: group.id })
    }

    async fn list(&self, provider: &HcloudProvider) -> Result<(), Error> {
        let listed = provider.hcloud.list_placement_groups(&LabelSelector::new()).await?;
        let mut state = self.state.lock();
        let mut known: HashMap<_, _> = state.groups.drain(..).map(|it| (it.id, it)).collect();
        let merged = listed.into_iter().map(Group::from).map(|mut new| {
            new.listed.retain(|id| !provider.inventory.has_departed(*id));
            let Some(mut old) = known.remove(&new.id) else { return new };
            old.added.retain(|id, at| {
                at.elapsed() < LISTING_LAG && provider.inventory.get(*id).is_some()
            });
            Group {
                added: old.added,
                in_flight: old.in_flight,
                expects_until: old.expects_until,
                ..new
            }
        });
        *state = State { listed_at: Some(Instant::now()), groups: merged.collect(), refusal: None };
        Ok(())
    }

    /// For when a refusal has shown the listing to be wrong.
    pub(crate) fn forget_listing(&self) {
        self.state.lock().listed_at = None;
    }

    pub(super) fn crowded(
        &self,
        launch: &Launch,
        (server_type, location): &Place,
    ) -> Vec<PlacementGroupId> {
        let key = (launch.lane(server_type), location.clone());
        self.crowded.get(&key, Instant::now()).map_or_default(|refusal| refusal.cause)
    }

    pub(super) fn mark_crowded(&self, launch: &Launch, place: Place, group: PlacementGroupId) {
        let (mut groups, length) =
            (self.crowded(launch, &place), launch.provider.config.sold_out_for);
        groups.extend(Some(group).filter(|group| !groups.contains(group)));
        let pauses = Pauses { first: length, longest: length };
        self.crowded.record((launch.lane(&place.0), place.1), groups, pauses, Instant::now());
    }

    /// The seats in these groups that are ours or free. One that has not been listed yet has all.
    pub(crate) fn seats_in(&self, ids: &[i64], is_others: impl Fn(ServerId) -> bool) -> usize {
        let state = self.state.lock();
        let named = state.groups.iter().filter(|it| ids.iter().any(|id| class::id(*id) == it.id.0));
        let taken = named.flat_map(|group| &group.listed).filter(|id| is_others(**id)).count();
        (ids.len() * SEATS).saturating_sub(taken)
    }

    pub(crate) fn vacate(&self, server: ServerId) {
        for group in &mut self.state.lock().groups {
            group.listed.remove(&server);
            group.added.remove(&server);
        }
        self.vacated.notify_one();
    }

    /// Deletes our groups as they become empty, and at the start those that are.
    pub(crate) async fn sweep_for_ever(&self, provider: &HcloudProvider) {
        let mut is_due = true;
        loop {
            sleep(provider.config.group_grace).await;
            is_due |=
                self.state.lock().groups.iter().any(|group| group.may_be_disposable(provider));
            is_due |= self
                .unanswered
                .lock()
                .take_if(|at| at.elapsed() > provider.config.order_settles)
                .is_some();
            // The planner's cap rests on the listing of the groups that classes name.
            is_due |=
                provider.all_classes().iter().any(|it| !it.spec.placement_group_ids.is_empty())
                    && self
                        .state
                        .lock()
                        .listed_at
                        .is_none_or(|at| at.elapsed() > provider.config.server_list);
            if is_due {
                let log =
                    |error: &_| tracing::warn!(%error, "cannot delete empty placement groups yet");
                let sweep = provider.supervision.step("placement groups", self.sweep(provider));
                is_due = sweep.await.inspect_err(log).is_err();
            }
            if is_due {
                sleep(provider.config.server_list).await;
            } else {
                _ = timeout(provider.config.server_list, self.vacated.notified()).await;
            }
        }
    }

    async fn sweep(&self, provider: &HcloudProvider) -> Result<(), Error> {
        let mut calling = self.calling.lock().await;
        self.list(provider).await?;
        loop {
            let find = |state: &State| {
                state.groups.iter().find(|it| it.is_disposable(provider)).map(|it| it.id)
            };
            let Some(id) = find(&self.state.lock()) else { return Ok(()) };
            provider.hcloud.delete_placement_group(id).await?;
            self.state.lock().groups.retain(|group| group.id != id);
            tracing::info!(%id, "deleted an empty placement group");
            // A launch that is waiting goes first.
            drop(calling);
            calling = self.calling.lock().await;
        }
    }
}

fn outside<'a>(why: &str) -> Seating<'a> {
    let message =
        format!("The server is in no placement group, so it may share a host with others: {why}");
    Seating::Outside(Some(ProviderError::new("NoPlacementGroup", message)))
}

/// Whether a refused group is no reason to do without one.
fn may_pass(error: &Error) -> bool {
    error.code() == Some(&ErrorCode::UniquenessError)
        || matches!(Refusal::of(error), Refusal::Passing | Refusal::RateLimit | Refusal::Token)
}

impl Seat<'_> {
    fn change(&self, change: impl FnOnce(&mut Group)) {
        let mut state = self.groups.state.lock();
        if let Some(group) = state.groups.iter_mut().find(|it| it.id == self.group) {
            change(group);
        }
    }

    pub(super) fn filled_by(&self, server: ServerId) {
        self.change(|group| _ = group.added.insert(server, Instant::now()));
    }

    pub(super) fn may_be_filled(&self, within: Duration) {
        self.change(|group| group.expects_until = Instant::now().checked_add(within));
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.change(|group| group.in_flight = group.in_flight.saturating_sub(1));
        self.groups.vacated.notify_one();
    }
}
