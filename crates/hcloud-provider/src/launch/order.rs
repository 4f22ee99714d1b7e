//! Orders the cheapest server that can be had, and draws the conclusions from each refusal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cloud_provider::{Change, CloudProvider, LaunchError, Offering, ProviderError, Stock};
use futures::future::join_all;
use hcloud_api::{CreatedServer, Error, ImageId, PlacementGroupId, Server, ServerType};
use pricing_cache::Pauses;
use scheduling_requirements::SmolStr;

use super::lanes::{LaneKey, Turn};
use super::placement::Seating;
use super::request::request;
use super::stock::{Place, place};
use super::{Launch, Launched, describe, failed};
use crate::failure::{Refusal, Shortage};
use crate::quotas::{Bound, Draw};
use crate::{class, ownership, telemetry};

/// A refusal takes a second or two, so where one is likely, this many locations are tried at once.
/// They cost the same, and the name lets only one order through.
const AT_ONCE: usize = 3;
/// The head start of each of those on the next, so that the class's order of locations counts.
const HEAD_START: Duration = Duration::from_millis(50);
/// How many groups may turn out to be full or gone before the try ends.
const MOST_FULL_GROUPS: usize = 3;
/// Enough for one offering to meet all of those, two `placement_error`s and a clash of names.
const MOST_ROUNDS_EACH: usize = 8;

/// An offering, with what it takes to order it.
#[derive(Clone)]
struct Choice<'a> {
    offering: Arc<Offering>,
    size: &'a ServerType,
    image: ImageId,
}

/// What the earlier rounds of one try have shown.
#[derive(Default)]
struct Progress {
    full_groups: Vec<PlacementGroupId>,
    /// The type that was last refused for stock, which makes its other locations doubtful.
    scarce: Option<SmolStr>,
    /// Orders that went together got in each other's way.
    goes_singly: bool,
}

enum Round {
    New(Box<CreatedServer>, Option<ProviderError>),
    /// There is a server from an earlier order, or from this one although it seemed to fail.
    Earlier(Box<Server>),
    Again,
}

impl Launch<'_> {
    pub(super) fn lane(&self, server_type: &str) -> LaneKey {
        LaneKey {
            class: (self.class.uid.clone(), self.class.state.generation),
            pool: ownership::pool_of(self.claim).map(str::to_owned),
            server_type: server_type.into(),
        }
    }

    pub(super) async fn order_cheapest(&self) -> Result<Launched, LaunchError> {
        let provider = self.provider;
        let prices = provider.prices().await?;
        let offerings = provider.offerings_of(self.class, &prices)?;
        let allowed = provider.vocabulary().choices(self.claim, &offerings).map_err(failed)?;
        // They are some 100 kB, and hundreds of launches may wait at once.
        drop(offerings);
        let choice = |offering: &Arc<Offering>| {
            let size = prices.server_type(&offering.instance_type)?;
            Some(Choice {
                offering: Arc::clone(offering),
                size,
                image: self.class.image_for(size)?,
            })
        };
        let mut left: Vec<_> = allowed.iter().filter_map(choice).collect();

        let mut progress = Progress::default();
        for _ in 0..MOST_ROUNDS_EACH * allowed.len() {
            left.retain(|choice| self.stock(choice) != Stock::SoldOut);
            let Some(first) = left.first() else { break };
            let (server_type, size) = (first.offering.instance_type.clone(), first.size);
            let mut turn = provider.lanes.turn(self.lane(&server_type)).await?;
            let batch = self.next_batch(&left, &progress);
            if batch.is_empty() {
                continue;
            }
            provider.quotas.check(provider, &Draw::of_order(self.class, size))?;
            let (started, is_in_doubt) = (Instant::now(), self.stock(&batch[0]) == Stock::Doubtful);
            match self.place(&batch, &turn, &mut progress).await? {
                Round::New(created, warning) => {
                    turn.accepted(is_in_doubt);
                    let server = self.see_through(*created).await?;
                    turn.started();
                    telemetry::server_created(started.elapsed());
                    return Ok(Launched { server, warning });
                }
                Round::Earlier(server) => {
                    drop(turn);
                    return self.adopt(*server).await;
                }
                Round::Again => {}
            }
        }
        let tried: Vec<_> = allowed
            .iter()
            .map(|each| format!("{} in {}", each.instance_type, each.location))
            .collect();
        Err(LaunchError::InsufficientCapacity(if tried.is_empty() {
            "no server type of the node class meets the claim's requirements and requests"
                .to_owned()
        } else {
            format!("sold out: {}", tried.join(", "))
        }))
    }

    fn stock(&self, choice: &Choice) -> Stock {
        self.provider.stock.of(self.class, &choice.offering, choice.image)
    }

    /// What to order now, among the choices that cost the same as the first.
    fn next_batch<'c>(&self, left: &[Choice<'c>], progress: &Progress) -> Vec<Choice<'c>> {
        let terms =
            |choice: &Choice| (choice.offering.instance_type.clone(), choice.offering.price);
        let mut equals: Vec<_> =
            left.iter().filter(|it| Some(terms(it)) == left.first().map(terms)).cloned().collect();
        equals.retain(|choice| self.stock(choice) != Stock::SoldOut);
        let Some(first) = equals.first() else { return equals };
        let suspect = self.provider.lanes.suspect(&self.lane(&first.offering.instance_type));
        equals.sort_by_cached_key(|it| {
            (Some(&it.offering.location) == suspect.as_ref(), self.stock(it))
        });

        // They share one seat, so none may need a group of its own.
        let is_plain =
            |it: &Choice| self.provider.groups.crowded(self, &place(&it.offering)).is_empty();
        let is_worth_it = progress.scarce.as_ref() == Some(&equals[0].offering.instance_type)
            || self.stock(&equals[0]) == Stock::Doubtful;
        let together = is_worth_it
            && !progress.goes_singly
            && suspect.is_none()
            && equals.iter().all(is_plain);
        equals.truncate(if together { AT_ONCE } else { 1 });
        equals
    }

    async fn place(
        &self,
        batch: &[Choice<'_>],
        turn: &Turn<'_>,
        progress: &mut Progress,
    ) -> Result<Round, ProviderError> {
        let Self { provider, claim, class } = *self;
        let user_data = class::user_data_for(provider, class, claim).await.map_err(|finding| {
            provider.recheck.push(&class.name);
            let error = finding.into_error();
            turn.pause_lane(error.clone(), provider.config.lasting_pauses());
            error
        })?;
        let first = place(&batch[0].offering);
        let (seat, warning) = match provider.groups.seat(self, &first, &progress.full_groups).await
        {
            Ok(Seating::In(seat)) => (Some(seat), None),
            Ok(Seating::Outside(warning)) => (None, warning),
            Ok(Seating::Full(error)) => return Err(error),
            Ok(Seating::NoHost) => {
                provider.stock.refused_in_groups_of(class, first);
                return Ok(Round::Again);
            }
            Err(error) => return Err(self.hold_back(&error, batch[0].size, turn)),
        };
        let group = seat.as_ref().map(|seat| seat.group);

        let send = async |(choice, position): (&Choice<'_>, u32)| {
            tokio::time::sleep(HEAD_START * position).await;
            let Choice { offering, size, image } = choice;
            let mut order =
                request(&provider.owner, class, claim, size, &offering.location, *image);
            (order.user_data, order.placement_group) = (user_data.clone(), group);
            let answer = provider.hcloud.create_server(&order).await;
            if let Ok(created) = &answer {
                self.accepted(&created.server, choice);
            }
            answer
        };
        let answers = join_all(batch.iter().zip(0..).map(send)).await;

        let (mut accepted, mut obstacle, mut may_exist) = (Vec::new(), None, false);
        for (choice, answer) in batch.iter().zip(answers) {
            let error = match answer {
                Ok(created) => {
                    accepted.push(created);
                    continue;
                }
                Err(error) => error,
            };
            let refusal = Refusal::of(&error);
            if refusal == Refusal::Name {
                may_exist = true;
                if batch.len() > 1 {
                    progress.goes_singly = true;
                    continue;
                }
            }
            turn.doubt();
            telemetry::server_not_created(&error);
            if refusal == Refusal::Passing && error.may_have_taken_effect() {
                may_exist = true;
                provider.orders.unanswered(claim, class);
                if let Some(seat) = &seat {
                    seat.may_be_filled(provider.config.order_settles);
                }
            }
            if self.learn_of_shortage(place(&choice.offering), choice.image, group, &error) {
                progress.scarce = Some(choice.offering.instance_type.clone());
            } else if let Some(group) = group.filter(|_| {
                refusal == Refusal::Group && progress.full_groups.len() < MOST_FULL_GROUPS
            }) {
                provider.groups.forget_listing();
                progress
                    .full_groups
                    .extend(Some(group).filter(|it| !progress.full_groups.contains(it)));
            } else {
                obstacle.get_or_insert(error);
            }
        }

        let mut accepted = accepted.into_iter();
        if let Some(created) = accepted.next() {
            if let Some(seat) = &seat {
                seat.filled_by(created.server.id);
            }
            for twin in accepted {
                self.throw_away(&twin.server).await;
            }
            return Ok(Round::New(created.into(), warning));
        }
        let obstacle = obstacle.map(|error| self.hold_back(&error, batch[0].size, turn));
        if may_exist {
            provider.orders.name_is_taken(claim);
            if let Some(server) = self.earlier_server().await? {
                if let Some(seat) = &seat {
                    seat.filled_by(server.id);
                }
                return Ok(Round::Earlier(server.into()));
            }
        }
        obstacle.map_or(Ok(Round::Again), Err)
    }

    fn accepted(&self, server: &Server, choice: &Choice) {
        let (provider, offering) = (self.provider, &choice.offering);
        tracing::info!(server = server.name, id = %server.id, server_type = %offering.instance_type, location = %offering.location, "ordered a server");
        provider.orders.placed(self.claim, self.class);
        provider.inventory.record(&self.as_ordered(server));
        provider.quotas.accepted(provider);
        let was_in_doubt = self.stock(choice) == Stock::Doubtful;
        provider.stock.accepted(place(offering));
        if was_in_doubt {
            provider.announce(Change::Stock);
        }
    }

    /// Remembers `error` if it means that there was no host for the server, and says whether it does.
    pub(super) fn learn_of_shortage(
        &self,
        place: Place,
        image: ImageId,
        group: Option<PlacementGroupId>,
        error: &Error,
    ) -> bool {
        let provider = self.provider;
        let shortage = match (Refusal::of(error), group) {
            (Refusal::Placement, Some(group)) => {
                provider.groups.mark_crowded(self, place, group);
                return true;
            }
            (Refusal::Placement, None) => Shortage::Offering,
            (Refusal::SoldOut(shortage), _) => shortage,
            _ => return false,
        };
        tracing::info!(server_type = %place.0, location = %place.1, %error, "sold out");
        provider.stock.refused(place, image, shortage);
        if shortage == Shortage::Type {
            provider.expire_prices();
        }
        true
    }

    /// Keeps back the orders that would meet `error` too.
    fn hold_back(&self, error: &Error, size: &ServerType, turn: &Turn) -> ProviderError {
        let (provider, described) = (self.provider, describe(error));
        let lasting = provider.config.lasting_pauses();
        let brief = Pauses { first: lasting.first / 4, longest: lasting.longest / 8 };
        let cause = described.clone();
        match Refusal::of(error) {
            Refusal::Token => turn.pause_project(cause, lasting),
            Refusal::RateLimit => turn.pause_project(cause, brief),
            Refusal::Passing => turn.pause_lane(cause, brief),
            Refusal::Malformed => {
                turn.pause_lane(cause, Pauses { first: lasting.longest, ..lasting });
            }
            Refusal::Missing | Refusal::Setting => {
                provider.recheck.push(&self.class.name);
                provider.groups.forget_listing();
                turn.pause_lane(cause, lasting);
            }
            // It concerns this claim alone.
            Refusal::Name => {}
            _ if self.learn_of_quota(error, size) => {}
            _ => turn.pause_lane(cause, lasting),
        }
        described
    }

    /// Remembers `error` if it means that there may be no more such servers, and says whether it does.
    pub(super) fn learn_of_quota(&self, error: &Error, size: &ServerType) -> bool {
        let bound = match (Refusal::of(error), self.class.network) {
            (Refusal::Quota(allowance), _) => Bound::Account(allowance),
            (Refusal::NetworkFull, Some(network)) => Bound::Network(network),
            _ => return false,
        };
        let order = Draw::of_order(self.class, size);
        self.provider.quotas.refused(self.provider, bound, &order, describe(error));
        true
    }
}
