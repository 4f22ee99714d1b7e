//! The `top` command: each node with its price, fill, paid time and fate.

use std::io::Write;
use std::time::{Duration, Instant};

use hcloud_provider::ZoneLabel;
use jiff::Timestamp;
use planner::{Blocker, Phase, Policy, Repair, Standing, Verdict};
use serde::Serialize;

use crate::cluster::{Fleet, Watcher, looked_at};
use crate::command::block_on;
use crate::hetzner::Prices;
use crate::objects::Object;
use crate::servers::{Money, Server, or_dash, show_bill, total_cost};
use crate::text::{BAD, Cell, DOUBTFUL, PLAIN, Page, Screen, Warnings, counted};
use crate::{FeatureArgs, Format, InputError, LookArgs, Report};

const REFRESH: Duration = Duration::from_secs(2);
/// A refresh plans, so the pause after it is at least this many times as long.
const PAUSE_FACTOR: u32 = 4;
const CLEAR_SCREEN: &str = "\u{1b}[H\u{1b}[2J";

/// The arguments of `top`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TopArgs {
    /// Keep the list up to date until Ctrl-C. JSON then comes as one line for each refresh
    #[arg(short, long, conflicts_with = "file")]
    pub watch: bool,
    /// What to look at.
    #[command(flatten)]
    pub look: LookArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    pub currency: String,
    hourly_cost: Money,
    pub nodes: Vec<NodeReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NodeReport {
    pub name: String,
    #[serde(flatten)]
    pub server: Server,
    pods: usize,
    cpu_fill: f64,
    memory_fill: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paid_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paid_minutes_left: Option<i64>,
    #[serde(flatten)]
    pub fate: Fate,
    /// In the fleet.
    #[serde(skip)]
    pub position: usize,
}

/// Why a node goes or stays.
#[derive(Serialize)]
pub(crate) struct Fate {
    pub status: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    #[serde(skip)]
    pub goes: bool,
}

#[derive(Serialize)]
pub(crate) struct Drift {
    pub reason: String,
    pub message: String,
}

/// Lists the nodes once or, with `watch`, prints them until standard output is closed. It only reads.
pub fn top(args: &TopArgs, screen: Screen) -> Result<Report, InputError> {
    let look = &args.look;
    block_on(async || {
        let mut warnings = Warnings::default();
        let mut output = String::new();
        if args.watch {
            watch(look, screen).await?;
        } else {
            let objects = look.objects(&mut warnings).await?;
            let prices = look.prices.load_for(&objects, &mut warnings).await?;
            let (_, listing) = list(&objects, look, &prices, &mut warnings).await?;
            output = look.output.render(&listing, || show(&listing, screen).finish());
        }
        Ok(Report::new(crate::Verdict::Done, output, warnings))
    })
}

async fn watch(look: &LookArgs, screen: Screen) -> Result<(), InputError> {
    let client = look.cluster.connect().await?;
    let mut watcher = Watcher::new(&client, &looked_at());
    watcher.until_listed().await?;
    let blueprints = look.cluster.cluster_api.blueprints(&client, &watcher.objects()).await?;
    let prices = &look.prices.load_for(blueprints.as_slice(), &mut Warnings::default()).await?;
    loop {
        let (began, mut warnings) = (Instant::now(), Warnings::default());
        let objects: Vec<_> = watcher.objects().into_iter().chain(blueprints.clone()).collect();
        let (_, listing) = list(&objects, look, prices, &mut warnings).await?;
        warnings.list("this may be out of date", watcher.failure());
        let mut page = show(&listing, screen);
        for warning in warnings.into_lines() {
            page.labelled(&Cell::styled(DOUBTFUL, "warning: "), &Cell::new(warning));
        }
        let frame = match (look.output, screen.width) {
            (Format::Json, _) => serde_json::json!(listing).to_string() + "\n",
            (Format::Text, Some(_)) => CLEAR_SCREEN.to_owned() + &page.finish(),
            (Format::Text, None) => page.finish() + "\n",
        };
        if std::io::stdout().write_all(frame.as_bytes()).is_err() {
            return Ok(());
        }
        watcher.follow_for(REFRESH.max(began.elapsed() * PAUSE_FACTOR)).await;
    }
}

pub(crate) async fn list(
    objects: &[Object],
    look: &LookArgs,
    prices: &Prices,
    warnings: &mut Warnings,
) -> Result<(Fleet, Listing), InputError> {
    let features = FeatureArgs::default().resolve(objects, &[], warnings);
    let fleet = Fleet::new(
        objects,
        (&prices.list, ZoneLabel::default(), Policy::default(), &features),
        None,
        warnings,
    )
    .await?;
    let (snapshot, now) = (&fleet.snapshot, fleet.taken_at);
    let report = |(position, standing): (usize, &Standing)| {
        let (node, server) =
            (&snapshot.nodes[position], Server::of(&snapshot.nodes[position], snapshot));
        let paid_until =
            node.price.and(prices.tariff).map(|it| it.paid_until(node.billed_since, now));
        let [cpu_fill, memory_fill] = server.fill().map(|share| (share * 1000.0).round() / 1000.0);
        (node.phase != Phase::Abandoned).then(|| NodeReport {
            name: fleet.name(position),
            pods: server.pods,
            server,
            cpu_fill,
            memory_fill,
            paid_until,
            paid_minutes_left: paid_until.map(|end| end.duration_since(now).as_mins()),
            fate: describe(&fleet, position, standing),
            position,
        })
    };
    let standings = Standing::of_all(snapshot, look.policy(prices.tariff), now);
    let mut nodes: Vec<_> = standings.iter().enumerate().filter_map(report).collect();
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    let hourly_cost = total_cost(nodes.iter().map(|node| &node.server));
    Ok((fleet, Listing { currency: prices.currency.clone(), hourly_cost, nodes }))
}

pub(crate) fn describe(fleet: &Fleet, position: usize, standing: &Standing) -> Fate {
    let status = match standing {
        Standing::Unmanaged => "Unmanaged",
        Standing::Starting => "Starting",
        Standing::Leaving => "Deleting",
        Standing::Goes(reason) => reason.as_str(),
        Standing::Stays(Verdict::Blocked(blocker)) => match blocker {
            Blocker::Node | Blocker::Pod(_) => "DoNotDisrupt",
            Blocker::Budget { .. } | Blocker::SeveralBudgets(_) => "PodBudget",
            Blocker::Rollout(_) => "Rollout",
            Blocker::Surge(_) => "SurgeFailed",
            Blocker::Clearing => "Queued",
            Blocker::Unowned(_) => "BarePod",
            Blocker::Inherited(_) => "TakenOver",
        },
        Standing::Stays(Verdict::OverBudget) => "PoolBudget",
        Standing::Stays(Verdict::PaidFor(_)) => "PaidFor",
        Standing::Stays(Verdict::Paused(_)) => "Paused",
        Standing::Stays(Verdict::NoPlace(..)) => "NoPlace",
        Standing::Stays(Verdict::OldPrice) => "OldPrice",
        Standing::Stays(Verdict::NoSaving) => "NoSaving",
        Standing::Stays(Verdict::AwaitsReplacement) | Standing::Queued => "Queued",
        Standing::Stays(Verdict::PoolPaused(_)) => "PoolPaused",
        Standing::Stays(Verdict::AtLimit(_) | Verdict::NoSuccessor(_)) => "AtLimit",
        Standing::Surplus => "Surplus",
        Standing::Static => "Static",
        Standing::Buffer(_) => "Buffer",
        Standing::Ailing(Repair::Exempt | Repair::Paused | Repair::Tripped { .. }) => {
            "RepairBlocked"
        }
        Standing::Ailing(_) => "Repair",
        Standing::Halted(_) => "Halted",
        Standing::PoolUnusable(_) => "PoolNotReady",
        Standing::NeverConsolidated | Standing::KeptWhileBusy => "Policy",
        Standing::NotReady => "NotReady",
        Standing::Unpriced => "Unpriced",
        Standing::Awaited => "Awaited",
        Standing::Restless(_) => "NotQuiet",
    };
    let drift = fleet
        .drift(position)
        .map(|(reason, message)| Drift { reason: reason.to_owned(), message: message.to_owned() });
    Fate {
        status,
        message: standing.to_string(),
        drift,
        goes: matches!(
            standing,
            Standing::Goes(_)
                | Standing::Leaving
                | Standing::Surplus
                | Standing::Ailing(Repair::Replace)
        ),
    }
}

fn show(listing: &Listing, screen: Screen) -> Page {
    let row = |node: &NodeReport| {
        let (server, [cpu, memory]) = (&node.server, node.server.fill().map(Cell::bar));
        let style = if node.fate.goes {
            BAD
        } else if node.fate.drift.is_some() {
            DOUBTFUL
        } else {
            PLAIN
        };
        let paid = node
            .paid_minutes_left
            .map(|left| if left < 100 { format!("{left}m") } else { format!("{}h", left / 60) });
        let (size, cost) =
            (or_dash(server.instance_type.as_ref()), or_dash(server.hourly_cost.map(|it| it.0)));
        [
            Cell::new(&node.name),
            size,
            cost,
            cpu,
            memory,
            or_dash(paid),
            Cell::styled(style, node.fate.status),
        ]
    };
    let mut page = Page::new(screen);
    let titles =
        ["NODE", "TYPE", &format!(">{}/H", listing.currency), "CPU", "MEMORY", ">PAID", "STATUS"];
    page.table(titles, listing.nodes.iter().map(row).collect());
    page.gap();
    page.line(format_args!(
        "{}: {}.",
        counted(listing.nodes.len(), "node"),
        listing.hourly_cost.in_words(&listing.currency)
    ));
    show_bill(&mut page, listing.nodes.iter().map(|it| &it.server), &listing.currency);
    page
}
