//! The plan for manifests alone: what would be bought for them, beside any Nodes that they include.

use std::collections::HashMap;
use std::sync::Arc;

use cloud_provider::{HourlyPrice, Price};
use controllers::Features;
use hcloud_provider::{CLASS_KIND, PriceList};
use jiff::Timestamp;
use kube::ResourceExt;
use planner::{Launch, Node, Placement, Plan, Pool, Snapshot, provision};
use scheduling_requirements::{Requirement, keys};
use serde::Serialize;

use super::PlanArgs;
use super::answer::{Answer, Pods, Purchase, Unplaced};
use super::notes::Notes;
use crate::cluster::{assumed_class, assumed_pool};
use crate::hetzner::Prices;
use crate::manifests::Manifests;
use crate::servers::{self, Money, Server};
use crate::text::{Page, Warnings, counted};
use crate::{InputError, Report};

/// Those that share Hetzner's European network zone, and have the cheapest types.
const USUAL_LOCATIONS: [&str; 3] = ["fsn1", "nbg1", "hel1"];

#[derive(Serialize)]
struct Existing {
    /// The pods that have room on the Nodes in the files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    existing: Vec<Guests>,
}

#[derive(Serialize)]
struct Guests {
    name: String,
    pods: Vec<Pods>,
}

pub(super) fn plan(
    args: &PlanArgs,
    (manifests, features): (&Manifests, &Features),
    prices: &Prices,
    mut warnings: Warnings,
) -> Result<Report, InputError> {
    let snapshot = snapshot(args, (manifests, features), &prices.list, &mut warnings)?;
    let (plan, validity) = std::thread::scope(|scope| {
        // The CRDs' rules take as long as a small plan.
        let validity = scope.spawn(|| manifests.validate());
        (provision(&snapshot), validity.join())
    });
    validity.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    super::warn_of_assumed_memory(&snapshot, &mut warnings);
    args.warn_of_size(plan.launches.len(), &mut warnings);

    let pods = |groups, all: &[Placement]| all.iter().map(|it| Pods::of(groups, *it)).collect();
    let purchase = |launch: &Launch| Purchase {
        server: server(&snapshot, launch),
        pods: pods(&snapshot.pending, &launch.pods),
        buffers: pods(&snapshot.buffers, &launch.spare),
    };
    let nodes: Vec<_> = plan.launches.iter().map(purchase).collect();
    let present = snapshot.nodes.iter().filter(|node| node.pool.is_some());
    let present: Vec<_> = present.map(|node| Server::of(node, &snapshot)).collect();
    let remarks = Notes::new(&snapshot, &plan.shortfalls, &plan.unbuffered)
        .of_settings(features, nodes.iter().map(|it| &it.server).chain(&present));
    let guests = plan.fits.iter().filter(|fit| !fit.pods.is_empty()).map(|fit| Guests {
        name: snapshot.nodes[fit.node].name.to_string(),
        pods: pods(&snapshot.pending, &fit.pods),
    });
    let answer = Answer {
        currency: prices.currency.clone(),
        hourly_cost: Money(plan.hourly_cost()),
        lower_bound: Money(plan.lower_bound),
        nodes,
        notes: remarks,
        unplaced: Unplaced::all(&snapshot.pending, &plan.unplaced),
        more: Existing { existing: guests.collect() },
    };
    let text = || {
        let mut page = Page::new(args.screen);
        // Filling those otherwise might beat the bound.
        let fills_static = plan
            .launches
            .iter()
            .any(|it| snapshot.pools[it.pool].replicas.is_some() && !it.pods.is_empty());
        show_purchase(&mut page, &answer, prices, !fills_static);
        let in_stock = prices.as_listed.as_ref().map(|list| {
            self::snapshot(args, (manifests, features), list, &mut Warnings::default())
        });
        if let Some(cost) = in_stock.and_then(|snapshot| cheaper(&snapshot.ok()?, &plan)) {
            page.line(format_args!("With those in stock it would be {cost} an hour."));
        }
        if let Some(cost) =
            on_both_architectures(&snapshot).and_then(|widened| cheaper(&widened, &plan))
        {
            page.line(format_args!("If the images run on both amd64 and arm64, allowing both in the pool makes it {cost} an hour."));
        }
        answer.show_rest(&mut page);
        page.finish()
    };
    Ok(Report::new(answer.verdict(), args.output.render(&answer, text), warnings))
}

pub(super) fn snapshot(
    args: &PlanArgs,
    (manifests, features): (&Manifests, &Features),
    prices: &PriceList,
    warnings: &mut Warnings,
) -> Result<Snapshot, InputError> {
    super::check(manifests, prices)?;
    let mut classes: Vec<_> = manifests.classes.iter().map(|(_, class)| class.clone()).collect();
    let mut listed: Vec<_> = manifests.pools.iter().map(|(_, pool)| pool.clone()).collect();
    if listed.is_empty() && classes.is_empty() {
        let places = USUAL_LOCATIONS.join(", ");
        warnings.add(format!(
            "there is no NodePool, so this assumes amd64 servers with an IPv4 address in {places}"
        ));
        classes.push(assumed_class(USUAL_LOCATIONS.map(str::to_owned).into(), true));
    } else if listed.is_empty() {
        warnings.add("there is no NodePool, so this assumes one for each HCloudNodeClass");
    }
    if listed.is_empty() {
        listed = classes
            .iter()
            .map(|it| assumed_pool(&it.name_any(), &it.name_any()))
            .collect::<Result<_, _>>()?;
    }

    // `check` has shown that neither of these fails.
    let offerings = classes.iter().filter_map(|class| {
        let offerings =
            prices.offerings(class.spec.as_ref()?, args.zone_label, Timestamp::now()).ok()?;
        Some((class.name_any(), offerings.into_iter().map(Arc::new).collect::<Vec<_>>()))
    });
    let (offerings, vocabulary): (HashMap<_, _>, _) =
        (offerings.collect(), hcloud_provider::vocabulary());
    let pools = listed.iter().filter_map(|listed| {
        let mut pool = Pool::new(listed, CLASS_KIND, &vocabulary).ok()?;
        if !features.gates.static_capacity {
            pool.ignore_replicas();
        }
        let class = &listed.spec.template.spec.node_class_ref;
        match offerings.get(&class.name) {
            _ if cluster_api_provider::CLASS_KIND.is_named_by(class) => {
                pool.unusable = Some("its blueprints are in a cluster: add --cluster".to_owned());
            }
            _ if !CLASS_KIND.is_named_by(class) => {
                pool.unusable = Some(format!(
                    "its nodeClassRef is not to a {}/{}",
                    CLASS_KIND.group, CLASS_KIND.kind
                ));
            }
            Some(of_class) => pool.offerings.clone_from(of_class),
            None => {
                pool.unusable = Some(format!("{} {} is not in the files", class.kind, class.name));
            }
        }
        Some(pool)
    });
    let with_price = |node: &Node| {
        let price =
            prices.bill_by_labels(&node.labels, Timestamp::now(), true).map(|bill| bill.price);
        Node { price, billed: price.map_or_default(Price::amount), ..node.clone() }
    };
    let pending = manifests.pending();
    let mut snapshot = Snapshot {
        pools: pools.collect(),
        vocabulary,
        nodes: manifests.nodes.values().map(with_price).collect(),
        daemon_sets: manifests.daemon_sets.values().cloned().collect(),
        quotas: features.limits.quotas(&[]).into_iter().chain(args.quota(&pending)).collect(),
        pending,
        buffers: if features.gates.capacity_buffer { manifests.buffer_pods()? } else { Vec::new() },
        namespaces: manifests.namespaces.clone(),
        policy: args.policy(),
        ..Snapshot::default()
    };
    snapshot.apply_overlays(
        manifests.overlays.iter().map(|it| &it.1).filter(|_| features.gates.node_overlay),
    );
    Ok(snapshot)
}

fn server(snapshot: &Snapshot, launch: &Launch) -> Server {
    let offering = &launch.offering;
    Server {
        node_pool: Some(snapshot.pools[launch.pool].name.to_string()),
        instance_type: Some(offering.instance_type.to_string()),
        location: Some(offering.location.to_string()),
        hourly_cost: Some(Money(offering.price)),
        billed_hourly_cost: offering.list_price.map(Money),
        pods: launch.pods.iter().map(|pods| pods.count as usize).sum(),
        used: launch.requests.clone(),
        room: offering.allocatable.clone(),
    }
}

fn show_purchase(page: &mut Page, answer: &Answer<Existing>, prices: &Prices, has_bound: bool) {
    let servers: Vec<_> = answer.nodes.iter().map(|node| node.server.clone()).collect();
    if servers.is_empty() {
        page.line("Nothing to buy.");
    } else {
        servers::table(page, &servers, &answer.currency);
        page.gap();
        let pods = counted(servers.iter().map(|server| server.pods).sum(), "pod");
        let cost = answer.hourly_cost.in_words(&answer.currency);
        page.line(format_args!("{} for {pods}: {cost}.", counted(servers.len(), "server")));
        let Answer { hourly_cost, lower_bound, .. } = *answer;
        if has_bound && lower_bound > Money::default() && hourly_cost >= lower_bound {
            let (gap, bound) = (hourly_cost.percent_from(lower_bound), lower_bound.0);
            page.line(format_args!(
                "That is {gap:.1} % above {bound} an hour, which no plan for these pods could beat."
            ));
        }
        servers::show_bill(page, servers.iter(), &answer.currency);
        page.line(&prices.origin);
    }
    let guests = answer
        .more
        .existing
        .iter()
        .flat_map(|node| &node.pods)
        .map(|pods| pods.count as usize)
        .sum();
    if guests > 0 {
        page.line(format_args!("The Nodes in the files have room for {}.", counted(guests, "pod")));
    }
}

/// `snapshot` with both architectures in each pool that names none, if there is such a pool.
fn on_both_architectures(snapshot: &Snapshot) -> Option<Snapshot> {
    snapshot.pools.iter().find(|pool| pool.requirements.get(keys::ARCH).is_none())?;
    let mut widened = snapshot.clone();
    for pool in &mut widened.pools {
        pool.requirements.add(keys::ARCH, Requirement::one_of([keys::AMD64, keys::ARM64]));
    }
    Some(widened)
}

/// What `other` would cost, if that is less than `plan` for no fewer pods.
fn cheaper(other: &Snapshot, plan: &Plan) -> Option<HourlyPrice> {
    let left_out =
        |plan: &Plan| plan.unplaced.iter().map(|it| u64::from(it.pods.count)).sum::<u64>();
    let other = provision(other);
    Some(other.hourly_cost())
        .filter(|cost| *cost < plan.hourly_cost() && left_out(&other) <= left_out(plan))
}
