//! Server types, locations, prices and stock.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Error,
    billing::{IPV4_RATE, Rate},
    refusal::Refusal,
};

const RECORDED: &str = include_str!("../data/server_types.json");
const VAT_PERCENT: f64 = 19.0;

/// The size of a server.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ServerType {
    /// Its id.
    pub id: u64,
    /// Such as `cx23`.
    pub name: String,
    /// Virtual CPUs.
    pub cores: u32,
    /// Nominal memory.
    #[serde(rename = "memory")]
    pub memory_gb: f64,
    /// Local disk.
    #[serde(rename = "disk")]
    pub disk_gb: f64,
    /// The instruction set.
    pub architecture: Architecture,
    /// `shared` or `dedicated`.
    pub cpu_type: String,
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    /// amd64.
    X86,
    /// arm64.
    Arm,
}

/// What really happens to an order for an offering, whatever its `available` flag says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stock {
    /// It is served.
    InStock,
    /// 412 `resource_unavailable`.
    SoldOut,
    /// 412 `resource_unavailable`, blaming the location.
    LocationDisabled,
    /// 422 `placement_error`.
    PlacementError,
    /// 422 `invalid_input`, as for a retired offering.
    Unsupported,
    /// It is accepted, then `create_server` fails with `resource_unavailable`.
    FailsLater,
}

impl Stock {
    pub(crate) const SOLD_OUT_MESSAGE: &str = "error during placement";

    // Clients tell these apart by their words, so the words are those of the real API.
    pub(crate) fn check(self) -> Result<(), Refusal> {
        Err(match self {
            Self::InStock | Self::FailsLater => return Ok(()),
            Self::SoldOut => Refusal::new(412, "resource_unavailable", Self::SOLD_OUT_MESSAGE),
            Self::LocationDisabled => {
                Refusal::new(412, "resource_unavailable", "server location disabled")
            }
            Self::PlacementError => Refusal::new(422, "placement_error", Self::SOLD_OUT_MESSAGE),
            Self::Unsupported => Self::unsupported(),
        })
    }

    pub(crate) fn unsupported() -> Refusal {
        Refusal::invalid("location", "unsupported location for server type")
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Location {
    pub(crate) id: u64,
    pub(crate) name: &'static str,
    pub(crate) network_zone: &'static str,
    city: &'static str,
    description: &'static str,
    country: &'static str,
    latitude: f64,
    longitude: f64,
}

const fn location(
    id: u64,
    [name, network_zone, city, country]: [&'static str; 4],
    (latitude, longitude): (f64, f64),
) -> Location {
    Location { id, name, network_zone, city, description: city, country, latitude, longitude }
}

pub(crate) static LOCATIONS: [Location; 6] = [
    location(1, ["fsn1", "eu-central", "Falkenstein", "DE"], (50.48, 12.37)),
    location(2, ["nbg1", "eu-central", "Nuremberg", "DE"], (49.45, 11.08)),
    location(3, ["hel1", "eu-central", "Helsinki", "FI"], (60.17, 24.94)),
    location(4, ["ash", "us-east", "Ashburn, VA", "US"], (39.05, -77.49)),
    location(5, ["hil", "us-west", "Hillsboro, OR", "US"], (45.54, -122.95)),
    location(6, ["sin", "ap-southeast", "Singapore", "SG"], (1.28, 103.83)),
];

pub(crate) struct Catalog(pub(crate) Vec<Entry>);

/// One server type.
pub(crate) struct Entry {
    pub(crate) size: ServerType,
    /// As it is served, with the current `available` flags.
    pub(crate) json: Value,
    /// In the order of `json["locations"]`.
    offerings: Vec<Offering>,
}

#[derive(Clone)]
pub(crate) struct Offering {
    location: String,
    pub(crate) rate: Rate,
    stock: Stock,
    ends: Option<Timestamp>,
}

impl Offering {
    pub(crate) fn stock(&self, now: Timestamp) -> Stock {
        if self.ends.is_some_and(|end| now > end) { Stock::Unsupported } else { self.stock }
    }
}

impl Catalog {
    pub(crate) fn load(saved: Option<&str>, now: Timestamp) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Saved {
            server_types: Vec<Value>,
        }
        let Saved { server_types } = serde_json::from_str(saved.unwrap_or(RECORDED))
            .map_err(|error| Error::Catalog(error.to_string()))?;
        let entries = server_types.into_iter().enumerate().map(|(index, json)| {
            Entry::load(json)
                .map_err(|error| Error::Catalog(format!("server_types[{index}]: {error}")))
        });
        let mut catalog = Self(entries.collect::<Result<_, _>>()?);
        if saved.is_none() {
            catalog.change("*", "*", |offering, available| {
                offering.stock = Stock::InStock;
                *available = (offering.stock(now) == Stock::InStock).into();
            })?;
        }
        Ok(catalog)
    }

    pub(crate) fn find(&self, id_or_name: &str) -> Option<&Entry> {
        let id = id_or_name.parse().ok();
        self.0.iter().find(|entry| entry.size.name == id_or_name || Some(entry.size.id) == id)
    }

    /// Sets the real stock, the flag or both. Either name may be `*`.
    pub(crate) fn set(
        &mut self,
        server_type: &str,
        location: &str,
        stock: Option<Stock>,
        available: Option<bool>,
    ) -> Result<(), Error> {
        self.change(server_type, location, |offering, flag| {
            offering.stock = stock.unwrap_or(offering.stock);
            if let Some(available) = available {
                *flag = available.into();
            }
        })
    }

    fn change(
        &mut self,
        server_type: &str,
        location: &str,
        change: impl Fn(&mut Offering, &mut Value),
    ) -> Result<(), Error> {
        let mut found = false;
        for entry in &mut self.0 {
            for (index, offering) in entry.offerings.iter_mut().enumerate() {
                if ["*", &entry.size.name].contains(&server_type)
                    && ["*", &offering.location].contains(&location)
                {
                    change(offering, &mut entry.json["locations"][index]["available"]);
                    found = true;
                }
            }
        }
        let missing = || Error::Refused(format!("no {server_type:?} is listed in {location:?}"));
        found.then_some(()).ok_or_else(missing)
    }

    /// The answer to `GET /pricing`. What is not simulated costs nothing.
    pub(crate) fn pricing(&self, currency: &str) -> Value {
        let amount = |net: f64| {
            let gross = net * (1.0 + VAT_PERCENT / 100.0);
            json!({"net": format!("{net:.10}"), "gross": format!("{gross:.10}")})
        };
        let ipv4 = LOCATIONS.each_ref().map(|location| {
            json!({
                "location": location.name,
                "price_hourly": amount(IPV4_RATE.hourly),
                "price_monthly": amount(IPV4_RATE.monthly),
            })
        });
        let server_types = self.0.iter().map(|Entry { size, json, .. }| {
            json!({"id": size.id, "name": size.name, "prices": json["prices"]})
        });
        json!({"pricing": {
            "currency": currency,
            "vat_rate": format!("{VAT_PERCENT:.6}"),
            "primary_ips": [{"type": "ipv4", "prices": ipv4}],
            "server_types": server_types.collect::<Vec<_>>(),
            "floating_ips": [],
            "load_balancer_types": [],
            "floating_ip": {"price_monthly": amount(0.0)},
            "image": {"price_per_gb_month": amount(0.0)},
            "volume": {"price_per_gb_month": amount(0.0)},
            "server_backup": {"percentage": "0"},
        }})
    }
}

impl Entry {
    fn load(mut json: Value) -> Result<Self, String> {
        let size: ServerType =
            serde_path_to_error::deserialize(&json).map_err(|error| error.to_string())?;
        let locations = json["locations"].as_array().ok_or("locations must be a list")?;
        let offerings = locations.iter().map(|location| load_offering(location, &json["prices"]));
        let offerings = offerings.collect::<Result<_, _>>()?;
        if let Some(fields) = json.as_object_mut() {
            // The API dropped this field in November 2026.
            fields.remove("deprecated");
        }
        Ok(Self { size, json, offerings })
    }

    pub(crate) fn offering(&self, location: &str) -> Option<&Offering> {
        self.offerings.iter().find(|offering| offering.location == location)
    }
}

fn load_offering(location: &Value, prices: &Value) -> Result<Offering, String> {
    let name = location["name"].as_str().ok_or("every entry of locations needs a name")?;
    let price = prices.as_array().into_iter().flatten().find(|price| price["location"] == name);
    let net = |period: &str| {
        price
            .and_then(|price| price[period]["net"].as_str()?.parse::<f64>().ok())
            .filter(|net| net.is_finite() && *net >= 0.0)
            .ok_or_else(|| format!("prices needs a decimal string as {period}.net for {name:?}"))
    };
    Ok(Offering {
        location: name.to_owned(),
        rate: Rate { hourly: net("price_hourly")?, monthly: net("price_monthly")? },
        stock: if location["available"] == false { Stock::SoldOut } else { Stock::InStock },
        ends: Deserialize::deserialize(&location["deprecation"]["unavailable_after"])
            .map_err(|error| format!("unavailable_after for {name:?}: {error}"))?,
    })
}
