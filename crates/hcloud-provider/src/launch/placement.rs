//! Spread placement groups, which hold ten servers each.

use std::time::{Duration, Instant};

use cloud_provider::ProviderError;
use hcloud_api::{LabelSelector, PlacementGroup, PlacementGroupId};
use karpenter_types::NodeClaim;
use nodeclass_types::{HCloudNodeClassSpec, PlacementGroupStrategy};
use tokio::sync::Mutex;

use super::describe;
use crate::{HcloudProvider, class, ownership};

const SEATS: usize = 10;
const INDEX_LABEL: &str = "karpenter.hetzner.cloud/placement-group-index";
const LISTING_MAX_AGE: Duration = Duration::from_mins(1);

/// The project's groups as last listed, with the seats that we have taken since.
#[derive(Default)]
pub(crate) struct PlacementGroups(Mutex<Listing>);

#[derive(Default)]
struct Listing {
    taken_at: Option<Instant>,
    groups: Vec<Group>,
}

struct Group {
    id: PlacementGroupId,
    name: String,
    taken: usize,
}

impl From<PlacementGroup> for Group {
    fn from(group: PlacementGroup) -> Self {
        Self { id: group.id, name: group.name, taken: group.servers.len() }
    }
}

impl PlacementGroups {
    /// A seat for the server of `claim` outside the `avoided` groups, if its class wants one.
    pub(super) async fn take_seat(
        &self,
        provider: &HcloudProvider,
        claim: &NodeClaim,
        class: &HCloudNodeClassSpec,
        avoided: &[PlacementGroupId],
    ) -> Result<Option<PlacementGroupId>, ProviderError> {
        if class.placement_group_strategy == PlacementGroupStrategy::None {
            return Ok(None);
        }
        let mut listing = self.0.lock().await;
        if listing.taken_at.is_none_or(|at| at.elapsed() > LISTING_MAX_AGE) {
            let listed = provider.hcloud.list_placement_groups(&LabelSelector::new()).await;
            let groups = listed.map_err(|error| describe(&error))?.into_iter().map(Group::from);
            *listing = Listing { taken_at: Some(Instant::now()), groups: groups.collect() };
        }
        let has_room = |group: &Group| group.taken < SEATS && !avoided.contains(&group.id);

        if !class.placement_group_ids.is_empty() {
            let is_listed =
                |group: &Group| class::ids(&class.placement_group_ids).any(|id| id == group.id.0);
            let open =
                listing.groups.iter_mut().filter(|group| is_listed(group) && has_room(group));
            let message = "no group in placementGroupIDs exists and has room: add another";
            let emptiest = open.min_by_key(|group| group.taken);
            return emptiest
                .map(|group| Some(group.seat()))
                .ok_or(ProviderError::new("PlacementGroupsFull", message));
        }

        // The Go provider's names, so that its groups are filled up.
        let pool = ownership::pool_of(claim).map(|pool| format!("-{pool}")).unwrap_or_default();
        let first = format!("karpenter-{}{pool}", provider.owner.cluster);
        let mut index = 0;
        let name = loop {
            let name = if index == 0 { first.clone() } else { format!("{first}-{index}") };
            match listing.groups.iter_mut().find(|group| group.name == name) {
                Some(group) if has_room(group) => return Ok(Some(group.seat())),
                Some(_) => index += 1,
                None => break name,
            }
        };
        let mut labels = provider.owner.pool_labels(claim);
        labels.insert(INDEX_LABEL.to_owned(), index.to_string());
        let created = provider.hcloud.create_placement_group(&name, &labels).await;
        let mut group = Group::from(created.map_err(|error| {
            listing.taken_at = None;
            describe(&error)
        })?);
        let id = group.seat();
        listing.groups.push(group);
        Ok(Some(id))
    }

    /// Returns the seat of an order that was refused, perhaps because our count `was_wrong`.
    pub(super) async fn give_back(&self, seat: Option<PlacementGroupId>, was_wrong: bool) {
        let mut listing = self.0.lock().await;
        if let Some(group) = listing.groups.iter_mut().find(|group| Some(group.id) == seat) {
            group.taken = group.taken.saturating_sub(1);
        }
        if was_wrong {
            listing.taken_at = None;
        }
    }
}

impl Group {
    fn seat(&mut self) -> PlacementGroupId {
        self.taken += 1;
        self.id
    }
}
