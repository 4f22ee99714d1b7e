//! What recent orders have shown about each offering.

use std::time::{Duration, Instant};

use cloud_provider::{Offering, Stock};
use hcloud_api::ImageId;
use pricing_cache::{Cooldowns, Pauses, Refusals};
use scheduling_requirements::SmolStr;

use crate::class::Class;
use crate::failure::Shortage;

/// After this long without a further refusal, pauses start short again.
const MEMORY: Duration = Duration::from_hours(6);

/// A server type and a location.
pub(super) type Place = (SmolStr, SmolStr);

pub(super) fn place(offering: &Offering) -> Place {
    (offering.instance_type.clone(), offering.location.clone())
}

/// What a refusal rules out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Gap {
    Offering(Place),
    Location(SmolStr),
    Type(SmolStr),
    TypeWithImage(SmolStr, ImageId),
    /// An offering within the placement groups that a class insists on.
    InGroupsOf(SmolStr, Place),
}

pub(crate) struct StockOuts {
    first_pause: Duration,
    refused: Refusals<Gap>,
    accepted: Cooldowns<Place>,
}

fn gaps(class: &Class, (server_type, location): Place, image: ImageId) -> [Gap; 5] {
    [
        Gap::Offering((server_type.clone(), location.clone())),
        Gap::Location(location.clone()),
        Gap::Type(server_type.clone()),
        Gap::TypeWithImage(server_type.clone(), image),
        Gap::InGroupsOf(class.name.as_str().into(), (server_type, location)),
    ]
}

impl StockOuts {
    pub(crate) fn new(first_pause: Duration) -> Self {
        Self { first_pause, refused: Refusals::new(MEMORY), accepted: Cooldowns::new(first_pause) }
    }

    /// The stock of an offering that is `listed` with Hetzner's flag. Orders succeed against that
    /// and fail despite it, so only a refusal makes anything sold out.
    pub(crate) fn of(&self, class: &Class, listed: &Offering, image: ImageId) -> Stock {
        let now = Instant::now();
        let refusals = gaps(class, place(listed), image).map(|gap| self.refused.get(&gap, now));
        match refusals.iter().flatten().map(|refusal| refusal.is_paused).max() {
            Some(true) => Stock::SoldOut,
            _ if self.accepted.is_active(&place(listed), now) => Stock::Available,
            None if listed.stock == Stock::Available => Stock::Available,
            _ => Stock::Doubtful,
        }
    }

    pub(super) fn accepted(&self, place: Place) {
        self.accepted.start(place, Instant::now());
    }

    /// Only now are earlier refusals forgotten, as an accepted order can still fail for stock.
    pub(super) fn started(&self, class: &Class, place: Place, image: ImageId) {
        let now = Instant::now();
        for gap in gaps(class, place, image) {
            // One that is in force is newer than this server's order.
            if self.refused.get(&gap, now).is_some_and(|refusal| !refusal.is_paused) {
                self.refused.forget(&gap);
            }
        }
    }

    pub(super) fn refused(
        &self,
        (server_type, location): Place,
        image: ImageId,
        shortage: Shortage,
    ) {
        let usual = self.first_pause;
        let (gap, first) = match shortage {
            Shortage::Offering => (Gap::Offering((server_type, location)), usual),
            Shortage::Unsupported => (Gap::Offering((server_type, location)), Duration::MAX),
            Shortage::Location => (Gap::Location(location), usual),
            Shortage::Maintenance => (Gap::Location(location), usual / 5),
            Shortage::Type => (Gap::Type(server_type), Duration::MAX),
            Shortage::Disk => (Gap::TypeWithImage(server_type, image), Duration::MAX),
            Shortage::Boot => (Gap::TypeWithImage(server_type, image), usual),
        };
        self.record(gap, first);
    }

    pub(super) fn refused_in_groups_of(&self, class: &Class, place: Place) {
        self.record(Gap::InGroupsOf(class.name.as_str().into(), place), self.first_pause);
    }

    fn record(&self, gap: Gap, first: Duration) {
        let pauses = Pauses { first, longest: self.first_pause.saturating_mul(8) };
        self.refused.record(gap, (), pauses, Instant::now());
    }
}
