//! Servers as the commands show them.

use std::collections::BTreeMap;

use cloud_provider::{HourlyPrice, Price};
use cluster_api_provider::{FAILURE_DOMAIN, UNITS};
use hcloud_api::recorded::DATACENTERS;
use hcloud_provider::TARIFF;
use planner::{Node, Role, Snapshot};
use scheduling_requirements::resources::{CPU, MEMORY};
use scheduling_requirements::{Labels, Quantity, Resources, SmolStr, keys};
use serde::{Serialize, Serializer};

use crate::text::{Cell, Page};

/// What is missing is left out of the JSON.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Server {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_pool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hourly_cost: Option<Money>,
    /// What Hetzner charges, if a NodeOverlay has changed the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed_hourly_cost: Option<Money>,
    /// Without those of DaemonSets.
    #[serde(skip)]
    pub pods: usize,
    #[serde(skip)]
    pub used: Resources,
    #[serde(skip)]
    pub room: Resources,
}

/// An hour's cost.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Money(pub HourlyPrice);

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0.as_f64())
    }
}

impl Money {
    /// Hetzner stops charging for a server before a month is over. Other clouds are taken not to.
    pub(crate) fn in_words(self, currency: &str) -> String {
        let cap = TARIFF.monthly_cap.filter(|_| currency != UNITS);
        let month = self.0.as_f64() * f64::from(cap.unwrap_or(730));
        format!("{} {currency} an hour, about {month:.2} a month", self.0)
    }

    pub(crate) fn distance(self, other: Self) -> Self {
        Self(HourlyPrice::from_nanos(self.0.nanos().abs_diff(other.0.nanos())))
    }

    /// How far it is from `base`, as a percentage of that.
    pub(crate) fn percent_from(self, base: Self) -> f64 {
        100.0 * self.distance(base).0.as_f64() / base.0.as_f64().max(f64::MIN_POSITIVE)
    }
}

impl Server {
    pub(crate) fn of(node: &Node, snapshot: &Snapshot) -> Self {
        Self {
            node_pool: node.pool.as_ref().map(SmolStr::to_string),
            instance_type: node.labels.get(keys::INSTANCE_TYPE).map(SmolStr::to_string),
            location: location(&node.labels).map(str::to_owned),
            hourly_cost: node.price.map(Price::amount).map(Money),
            billed_hourly_cost: Some(Money(node.billed)).filter(|it| {
                !snapshot.overlays.is_empty()
                    && node.price.is_some_and(|price| price.amount() != it.0)
            }),
            pods: node.residents.iter().filter(|resident| resident.role == Role::Workload).count(),
            used: node.load(snapshot),
            room: node.allocatable.clone(),
        }
    }

    /// The shares of its CPU and memory that are requested.
    pub(crate) fn fill(&self) -> [f64; 2] {
        fill(&self.used, &self.room)
    }
}

/// Only at Hetzner is a location the first word of a zone.
fn location(labels: &Labels) -> Option<&str> {
    let at_hetzner = hcloud_provider::location(labels)
        .filter(|name| DATACENTERS.iter().any(|(known, _)| known == name));
    let label = |key| labels.get(key).map(SmolStr::as_str);
    label(FAILURE_DOMAIN).or(at_hetzner).or(label(keys::ZONE)).or(label(keys::REGION))
}

fn fill(used: &Resources, room: &Resources) -> [f64; 2] {
    let share = |name| {
        if room.get(name) > Quantity::ZERO {
            used.get(name).as_f64() / room.get(name).as_f64()
        } else {
            0.0
        }
    };
    [CPU, MEMORY].map(share)
}

pub(crate) fn total_cost<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Money {
    Money(servers.into_iter().filter_map(|server| Some(server.hourly_cost?.0)).sum())
}

/// Says what `servers` are really billed, if a NodeOverlay has changed their prices.
pub(crate) fn show_bill<'a>(
    page: &mut Page,
    servers: impl Iterator<Item = &'a Server> + Clone,
    currency: &str,
) {
    if servers.clone().any(|server| server.billed_hourly_cost.is_some()) {
        let billed = servers.filter_map(|it| Some(it.billed_hourly_cost.or(it.hourly_cost)?.0));
        page.line(format_args!(
            "Without NodeOverlays, {} bills {}.",
            if currency == UNITS { "the cloud" } else { "Hetzner" },
            Money(billed.sum()).in_words(currency)
        ));
    }
}

pub(crate) fn or_dash(text: Option<impl std::fmt::Display>) -> Cell {
    text.map_or_else(|| Cell::new("-"), Cell::new)
}

/// A row for each pool, type and location.
pub(crate) fn table(page: &mut Page, servers: &[Server], currency: &str) {
    let mut alike: BTreeMap<_, Vec<&Server>> = BTreeMap::new();
    for server in servers {
        alike
            .entry([&server.node_pool, &server.instance_type, &server.location])
            .or_default()
            .push(server);
    }
    let row = |(key, servers): ([&Option<String>; 3], Vec<&Server>)| {
        let (mut used, mut room) = (Resources::default(), Resources::default());
        for server in &servers {
            used.add(&server.used);
            room.add(&server.room);
        }
        let ([pool, size, location], [cpu, memory]) =
            (key.map(|it| or_dash(it.as_ref())), fill(&used, &room).map(Cell::bar));
        let pods: usize = servers.iter().map(|server| server.pods).sum();
        let cost = servers[0].hourly_cost.map(|_| total_cost(servers.iter().copied()).0);
        [
            pool,
            size,
            location,
            Cell::new(servers.len()),
            Cell::new(pods),
            cpu,
            memory,
            or_dash(cost),
        ]
    };
    let titles = [
        "POOL",
        "TYPE",
        "LOCATION",
        ">SERVERS",
        ">PODS",
        "CPU",
        "MEMORY",
        &format!(">{currency}/HOUR"),
    ];
    page.table(titles, alike.into_iter().map(row).collect());
}
