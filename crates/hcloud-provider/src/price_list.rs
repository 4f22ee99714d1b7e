//! Hetzner's catalog, and the offerings that it holds for one node class.

use std::collections::BTreeMap;
use std::time::Duration;

use cloud_provider::convert::InvalidField;
use cloud_provider::{Bill, HourlyPrice, Offering, ProviderError, Stock, Tariff};
use hcloud_api::{Client, LocationPrice, Price, Server, ServerType, recorded};
use jiff::Timestamp;
use nodeclass_types::HCloudNodeClassSpec;
use pricing_cache::PriceSource;
use scheduling_requirements::{Labels, keys};

use crate::{ZoneLabel, capacity, failure, labels};

/// Hetzner bills each started hour, up to 26 days' worth in a month.
pub const TARIFF: Tariff =
    Tariff { period: Duration::from_hours(1), monthly_cap: Some(recorded::BILLED_HOURS) };

/// The end of 2026-06-15. A server from before then may have kept a price that is far below the list's.
const PRICES_ROSE: Timestamp = Timestamp::constant(1_781_568_000, 0);

/// The server types, with what else decides the price of a node.
#[derive(Clone, Debug)]
pub struct PriceList {
    server_types: Vec<ServerType>,
    locations: BTreeMap<String, Location>,
    currency: String,
}

#[derive(Clone, Debug)]
struct Location {
    network_zone: String,
    ipv4_hourly: Price,
}

impl PriceList {
    /// The list recorded on [`recorded::DATE`], with everything that is not retired in stock.
    pub fn built_in() -> Result<Self, serde_json::Error> {
        Ok(Self::saved(recorded::server_types()?).all_in_stock())
    }

    /// A saved answer of `GET /server_types`. That tells neither network zones nor the price of an
    /// IPv4 address, so the recorded ones are taken.
    pub fn saved(server_types: Vec<ServerType>) -> Self {
        let location = |(name, zone): (&str, &str)| {
            let ipv4_hourly = recorded::PRIMARY_IPV4_HOURLY;
            (name.to_owned(), Location { network_zone: zone.to_owned(), ipv4_hourly })
        };
        Self {
            server_types,
            locations: recorded::NETWORK_ZONES.map(location).into(),
            currency: recorded::CURRENCY.to_owned(),
        }
    }

    /// Today's list and stock, for three requests.
    pub async fn fetch(hcloud: &Client) -> Result<Self, ProviderError> {
        LivePrices(hcloud.clone()).fetch().await
    }

    /// Such as `EUR`.
    pub fn currency(&self) -> &str {
        &self.currency
    }

    /// Takes what `name` stands for to be sold out: a family such as `cx`, a type or a location.
    /// Says whether it is any of these.
    pub fn sell_out(&mut self, name: &str) -> bool {
        let mut is_known = false;
        for each in &mut self.server_types {
            let is_named = each.name == name || labels::family(&each.name) == name;
            for location in each.locations.iter_mut().filter(|it| is_named || it.name == name) {
                (location.available, is_known) = (false, true);
            }
        }
        is_known
    }

    /// What a server is charged whose Node or claim has these `labels`, if they name a listed type.
    pub fn bill_by_labels(
        &self,
        labels: &Labels,
        created: Timestamp,
        has_ipv4: bool,
    ) -> Option<Bill> {
        let size = self.server_type(labels.get(keys::INSTANCE_TYPE)?)?;
        Some(self.bill_at(size.price_in(labels::location(labels)?)?, created, has_ipv4))
    }

    /// Checks that each location of `class` exists.
    pub fn check_locations(&self, class: &HCloudNodeClassSpec) -> Result<(), InvalidField> {
        let known: Vec<_> = self.locations.keys().map(String::as_str).collect();
        let problem = match class.locations.iter().find(|name| !self.locations.contains_key(*name))
        {
            Some(name) => format!("{name:?} is not a location"),
            None if class.locations.is_empty() => "it is empty".to_owned(),
            None => return Ok(()),
        };
        Err(InvalidField::new(
            "spec.locations",
            format_args!("{problem}: choose from {}", known.join(", ")),
        ))
    }

    pub(crate) fn server_type(&self, name: &str) -> Option<&ServerType> {
        self.server_types.iter().find(|each| each.name == name)
    }

    pub(crate) fn network_zone(&self, location: &str) -> Option<&str> {
        self.locations.get(location).map(|location| location.network_zone.as_str())
    }

    /// What `class` could launch at the time `now`, by location in the class's order. Retired types
    /// are left out, although Hetzner still lists their prices.
    pub fn offerings(
        &self,
        class: &HCloudNodeClassSpec,
        zone: ZoneLabel,
        now: Timestamp,
    ) -> Result<Vec<Offering>, InvalidField> {
        let mut offerings = Vec::new();
        for server_type in
            self.server_types.iter().filter(|each| labels::arch(&each.architecture).is_some())
        {
            let capacity = capacity::capacity(class, server_type);
            let allocatable = capacity::allocatable(class, &capacity)?;
            for (place, price) in server_type
                .offerings(now)
                .filter(|(place, _)| class.locations.contains(&place.name))
            {
                offerings.push(Offering {
                    list_price: None,
                    taints: Vec::new(),
                    instance_type: server_type.name.as_str().into(),
                    location: place.name.as_str().into(),
                    labels: labels::predicted(server_type, &place.name, zone),
                    capacity: capacity.clone(),
                    allocatable: allocatable.clone(),
                    price: self.hourly(price, class.enable_public_ipv4),
                    stock: if place.available { Stock::Available } else { Stock::SoldOut },
                });
            }
        }
        offerings
            .sort_by_key(|each| class.locations.iter().position(|name| *name == each.location));
        Ok(offerings)
    }

    /// It also knows the price of a type that has been retired.
    pub(crate) fn bill(&self, server: &Server) -> Option<Bill> {
        let listed = self.server_type(&server.server_type.name).into_iter();
        let listed = listed
            .chain([&server.server_type])
            .find_map(|it| it.price_in(&server.location.name))?;
        Some(self.bill_at(listed, server.created, server.public_net.ipv4.is_some()))
    }

    fn bill_at(&self, listed: &LocationPrice, created: Timestamp, has_ipv4: bool) -> Bill {
        let amount = self.hourly(listed, has_ipv4);
        let price = if created < PRICES_ROSE {
            cloud_provider::Price::AtMost(amount)
        } else {
            cloud_provider::Price::Known(amount)
        };
        Bill { since: created, price }
    }

    fn hourly(&self, listed: &LocationPrice, has_ipv4: bool) -> HourlyPrice {
        let ipv4 = self.locations.get(&listed.location).filter(|_| has_ipv4);
        let prices = ipv4.map(|it| it.ipv4_hourly).into_iter().chain([listed.price_hourly.net]);
        prices.map(|price| HourlyPrice::from_nanos(price.nanos())).sum()
    }

    fn all_in_stock(mut self) -> Self {
        for location in self.server_types.iter_mut().flat_map(|each| &mut each.locations) {
            location.available = true;
        }
        self
    }
}

pub(crate) struct LivePrices(pub Client);

impl PriceSource for LivePrices {
    type List = PriceList;
    type Error = ProviderError;

    async fn fetch(&self) -> Result<PriceList, ProviderError> {
        let answers = futures::try_join!(
            self.0.list_server_types(),
            self.0.list_locations(),
            self.0.pricing()
        );
        let (server_types, locations, pricing) = answers
            .inspect_err(|error| tracing::warn!(%error, "cannot read the price list"))
            .map_err(|error| failure::describe(&error, "PriceListUnavailable"))?;
        let location = |location: hcloud_api::Location| {
            let ipv4 = pricing.primary_ipv4(&location.name);
            let ipv4_hourly =
                ipv4.map_or(recorded::PRIMARY_IPV4_HOURLY, |price| price.price_hourly.net);
            (location.name, Location { network_zone: location.network_zone, ipv4_hourly })
        };
        Ok(PriceList {
            server_types,
            locations: locations.into_iter().map(location).collect(),
            currency: pricing.currency,
        })
    }
}

#[cfg(test)]
mod tests {
    use nodeclass_types::ImageFamily;

    use super::*;

    fn offerings(location: &str, zone: ZoneLabel) -> Vec<Offering> {
        let class = HCloudNodeClassSpec::new(vec![location.into()], 1, ImageFamily::Ubuntu);
        let now = "2027-01-01T00:00:00Z".parse().unwrap();
        PriceList::built_in().unwrap().offerings(&class, zone, now).unwrap()
    }

    #[test]
    fn a_type_is_not_offered_where_it_is_retired() {
        let offers_cpx11 = |location| {
            offerings(location, ZoneLabel::Location)
                .iter()
                .any(|each| each.instance_type == "cpx11")
        };
        assert!(offers_cpx11("ash") && !offers_cpx11("fsn1"));
    }

    #[test]
    fn the_older_zone_key_exists_only_where_the_cloud_controller_manager_writes_it() {
        let zones = |mode| {
            let labels = offerings("nbg1", mode).remove(0).labels;
            [keys::ZONE, keys::BETA_ZONE, keys::REGION]
                .map(|key| labels.get(key).cloned().unwrap_or_default())
        };
        assert_eq!(zones(ZoneLabel::Datacenter), ["nbg1-dc3", "nbg1-dc3", "nbg1"]);
        assert_eq!(zones(ZoneLabel::Location), ["nbg1", "", "nbg1"]);
    }
}
