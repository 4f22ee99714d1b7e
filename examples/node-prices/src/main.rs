//! Notes on each Hetzner Node what it costs, and which server type would do for less.

use std::env;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::StreamExt;
use hcloud_api::{Price, ServerType, Token};
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use pricing_cache::{PriceCache, PriceSource};
use scheduling_requirements::{Labels, Requirement, Requirements, keys};
use serde_json::json;

const HOURLY_PRICE: &str = "node-prices/hourly-price";
const CHEAPER_TYPE: &str = "node-prices/cheaper-type";
/// Stock changes far more often than prices do.
const REFRESH: Duration = Duration::from_mins(10);
const RETRY: Duration = Duration::from_secs(30);

struct Catalog(hcloud_api::Client);

impl PriceSource for Catalog {
    type List = Vec<ServerType>;
    type Error = hcloud_api::Error;

    async fn fetch(&self) -> Result<Self::List, Self::Error> {
        self.0.list_server_types().await
    }
}

struct State {
    nodes: Api<Node>,
    catalog: PriceCache<Catalog>,
    wanted: Requirements,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut wanted = Requirements::default();
    for text in env::args().skip(1) {
        let (key, requirement) = parse(&text).with_context(|| format!("cannot read {text:?}"))?;
        wanted.add(key, requirement);
    }
    let token = Token::new(env::var("HCLOUD_TOKEN").context("cannot read HCLOUD_TOKEN")?)?;
    let mut config = hcloud_api::Config::default();
    if let Some(endpoint) = env::var_os("HCLOUD_ENDPOINT") {
        config.endpoint = endpoint.to_string_lossy().into_owned();
    }
    let catalog = PriceCache::new(Catalog(hcloud_api::Client::new(token, config)?), REFRESH, RETRY);
    // Once it has a list, the cache serves that through any outage.
    catalog.get(Instant::now).await.context("cannot list Hetzner's server types")?;

    let nodes = Api::all(kube::Client::try_default().await?);
    let state = Arc::new(State { nodes: nodes.clone(), catalog, wanted });
    Controller::new(nodes, watcher::Config::default())
        .shutdown_on_signal()
        .run(reconcile, |_, _, _| Action::requeue(RETRY), state)
        .for_each(async |outcome| {
            if let Err(error) = outcome {
                eprintln!("{:#}", anyhow::Error::from(error));
            }
        })
        .await;
    Ok(())
}

/// Reads `KEY OPERATOR VALUE...`, such as `cpu-type In dedicated`.
fn parse(text: &str) -> Result<(&str, Requirement)> {
    let mut words = text.split_whitespace();
    let (key, operator) = words.next().zip(words.next()).context("write KEY OPERATOR VALUE...")?;
    let known = ["name", "cpu-type", "cores"];
    anyhow::ensure!(known.contains(&key), "the key must be one of {}", known.join(", "));
    Ok((key, Requirement::new(operator.parse()?, words)?))
}

/// What requirements can ask of a server type.
fn labels(server_type: &ServerType) -> Labels {
    Labels::from([
        ("name".into(), server_type.name.as_str().into()),
        ("cpu-type".into(), server_type.cpu_type.to_string().into()),
        ("cores".into(), server_type.cores.to_string().into()),
    ])
}

async fn reconcile(node: Arc<Node>, state: Arc<State>) -> Result<Action, kube::Error> {
    let Ok((catalog, _)) = state.catalog.get(Instant::now).await else {
        return Ok(Action::requeue(RETRY));
    };
    let (price, cheaper) = appraise(&node, &catalog, &state.wanted).unzip();
    let (price, cheaper) = (price.map(|price| price.to_string()), cheaper.flatten());
    let noted = |key| node.annotations().get(key).map(String::as_str);
    if (noted(HOURLY_PRICE), noted(CHEAPER_TYPE)) != (price.as_deref(), cheaper) {
        // In a merge patch, null removes an annotation that no longer holds.
        let annotations = json!({HOURLY_PRICE: price, CHEAPER_TYPE: cheaper});
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        state.nodes.patch(&node.name_any(), &PatchParams::default(), &patch).await?;
    }
    Ok(Action::requeue(REFRESH))
}

/// The net hourly price of a Hetzner Node, and the cheapest type that could replace it for less.
fn appraise<'a>(
    node: &Node,
    catalog: &'a [ServerType],
    wanted: &Requirements,
) -> Option<(Price, Option<&'a str>)> {
    let name = node.labels().get(keys::INSTANCE_TYPE)?;
    let location = node.labels().get(keys::REGION)?;
    let current = catalog.iter().find(|server_type| server_type.name == *name)?;
    let price = current.price_in(location)?.price_hourly.net;

    let cheapest = catalog
        .iter()
        .filter(|other| can_replace(other, current) && wanted.matches(&labels(other)))
        .filter_map(|other| {
            let mut offerings = other.offerings(Timestamp::now());
            let (_, offer) = offerings.find(|(at, _)| at.name == *location && at.available)?;
            Some((offer.price_hourly.net, other.name.as_str()))
        })
        .min();
    Some((price, cheapest.filter(|(other, _)| *other < price).map(|(_, name)| name)))
}

fn can_replace(other: &ServerType, current: &ServerType) -> bool {
    // An image built for one architecture crashes on the other.
    other.architecture == current.architecture
        && other.cores >= current.cores
        && other.memory >= current.memory
}
