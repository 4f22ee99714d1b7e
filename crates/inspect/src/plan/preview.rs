//! The plan for a cluster: what the operator would make of it, with or without a change.

use std::collections::{BTreeMap, HashSet};

use controllers::Features;
use hcloud_provider::{CLASS_KIND, ReadOnlyProvider, check_class};
use indexmap::IndexMap;
use karpenter_types::DisruptionReason;
use nodeclass_types::HCloudNodeClass;
use planner::{Phase, Role, Standing, Verdict};
use serde::Serialize;

use super::answer::{Answer, Pods, Purchase, Unplaced};
use super::notes::Notes;
use super::{Outlook, PlanArgs};
use crate::cluster::{Change, Fleet};
use crate::hetzner::Prices;
use crate::objects::{Kind, Object};
use crate::servers::{self, Money, Server, total_cost};
use crate::text::{Page, Warnings, counted, some_of};
use crate::top::{Fate, describe};
use crate::{InputError, Report};

/// More than Kubernetes supports. A forecast keeps each pod by itself.
const MAX_PODS: u64 = 250_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Moves {
    current_hourly_cost: Money,
    #[serde(skip_serializing_if = "Option::is_none")]
    hourly_cost_without_change: Option<Money>,
    pods_moved: usize,
    #[serde(flatten)]
    restarts: Option<Restarts>,
    removed: Vec<Entry>,
    kept: Vec<Entry>,
}

/// What a change itself does to pods.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Restarts {
    pods_stopped: usize,
    pods_started: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: String,
    #[serde(flatten)]
    server: Server,
    pods: usize,
    #[serde(flatten)]
    fate: Fate,
    /// For a node that is removed, whether that would happen without the change too.
    #[serde(skip_serializing_if = "Option::is_none")]
    anyway: Option<bool>,
    #[serde(skip)]
    is_held: bool,
}

pub(super) async fn plan(
    (args, features): (&PlanArgs, &Features),
    cluster: &[Object],
    files: &[Object],
    prices: &Prices,
    mut warnings: Warnings,
) -> Result<Report, InputError> {
    let change = if files.is_empty() {
        None
    } else {
        Some(change(cluster, files, prices, features, &mut warnings).await?)
    };
    let mut look = async |objects: &[Object], change| {
        let mut fleet = Fleet::new(
            objects,
            (&prices.list, args.zone_label, args.policy(), features),
            change,
            &mut warnings,
        )
        .await?;
        fleet.snapshot.quotas.extend(args.quota(&fleet.snapshot.pending));
        Ok::<_, InputError>(Outlook::new(fleet))
    };
    let (unchanged, mut changed, mut restarts) = (look(cluster, None).await?, None, None);
    if let Some(Change { manifests, objects, pods_stopped }) = change {
        restarts =
            Some(Restarts { pods_stopped, pods_started: super::pod_count(&manifests.pending()) });
        changed = Some(look(&objects, Some(manifests)).await?);
    }
    let outlook = changed.as_ref().unwrap_or(&unchanged);
    super::warn_of_assumed_memory(&outlook.fleet.snapshot, &mut warnings);
    if prices.tariff.is_some() {
        args.warn_of_size(outlook.afterwards.len(), &mut warnings);
    }
    if !outlook.forecast.is_complete {
        warnings.add("this shows only the first rounds of moves, and more may follow");
    }

    let mut answer = answer(outlook, changed.as_ref().map(|_| &unchanged), prices);
    answer.more.restarts = restarts;
    let text = || {
        let mut page = Page::new(args.screen);
        show(&mut page, &answer, &unchanged, outlook, prices);
        page.finish()
    };
    Ok(Report::new(answer.verdict(), args.output.render(&answer, text), warnings))
}

async fn change(
    cluster: &[Object],
    files: &[Object],
    prices: &Prices,
    features: &Features,
    warnings: &mut Warnings,
) -> Result<Change, InputError> {
    let mut change = Change::new(cluster, files, &features.default_spreads, warnings)?;
    let manifests = &mut change.manifests;
    super::check(manifests, &prices.list)?;
    manifests.validate()?;
    if super::pod_count(&manifests.pending()) > MAX_PODS {
        return Err(InputError::new(
            "the change",
            format_args!("it has more than {MAX_PODS} pods: plan it without the cluster"),
        ));
    }
    for (object, pool) in &manifests.pools {
        let class = &pool.spec.template.spec.node_class_ref;
        let is_it = |it: &Object| it.id.kind == Kind::HCloudNodeClass && it.id.name == class.name;
        if CLASS_KIND.is_named_by(class) && !files.iter().chain(cluster).any(is_it) {
            return Err(object.error(format_args!("spec.template.spec.nodeClassRef: the cluster has no HCloudNodeClass {}, so add it to the files", class.name)));
        }
    }
    for (object, class) in &mut manifests.classes {
        let original = cluster
            .iter()
            .find(|it| it.id == object.id)
            .map(Object::stored::<HCloudNodeClass>)
            .transpose()?;
        let guessed = original.map_or_default(|it| ReadOnlyProvider::guess_status(class, &it));
        let Some(hcloud) = &prices.hcloud else {
            let guessed = guessed.iter().map(|field| format!("{field} of {}", object.id.name));
            warnings.list(
                "took these to find something else than before, which --live-prices would look up",
                guessed,
            );
            continue;
        };
        let check = check_class(hcloud, &prices.list, class).await;
        check
            .conditions
            .into_iter()
            .try_for_each(|(_, outcome)| outcome)
            .map_err(|problem| object.error(problem))?;
    }
    Ok(change)
}

fn answer(outlook: &Outlook, unchanged: Option<&Outlook>, prices: &Prices) -> Answer<Moves> {
    let (fleet, forecast) = (&outlook.fleet, &outlook.forecast);
    let anyway: Option<HashSet<_>> =
        unchanged.map(|it| it.going().map(|position| it.fleet.name(position)).collect());
    let entry = |(position, standing): (usize, &Standing)| {
        let (name, server, is_removed) =
            (fleet.name(position), outlook.today[position].clone(), outlook.is_going(position));
        let is_idle = matches!(
            standing,
            Standing::Unmanaged
                | Standing::Leaving
                | Standing::Queued
                | Standing::Static
                | Standing::Stays(Verdict::NoSaving)
        );
        let anyway = anyway.as_ref().filter(|_| is_removed).map(|names| names.contains(&name));
        (
            is_removed,
            Entry {
                name,
                pods: server.pods,
                server,
                fate: describe(fleet, position, standing),
                anyway,
                is_held: !is_idle,
            },
        )
    };
    let (removed, kept): (Vec<_>, Vec<_>) =
        forecast.standings.iter().enumerate().map(entry).partition(|(is_removed, _)| *is_removed);
    let [removed, kept] =
        [removed, kept].map(|all| all.into_iter().map(|(_, entry)| entry).collect());

    let pods = |node: &planner::Node, role| {
        let mut counts = IndexMap::<_, u32>::new();
        for (resident, mobility) in node
            .residents
            .iter()
            .filter(|it| it.role == role)
            .filter_map(|it| Some((it, it.mobility.as_ref()?)))
        {
            *counts
                .entry((resident.pod.namespace.to_string(), mobility.name.to_string()))
                .or_default() += 1;
        }
        let pods = counts.into_iter().map(|((namespace, workload), count)| Pods {
            namespace,
            workload,
            count,
        });
        pods.collect()
    };
    let purchase = |node| Purchase {
        server: Server::of(node, &fleet.snapshot),
        pods: pods(node, Role::Workload),
        buffers: pods(node, Role::Placeholder),
    };
    Answer {
        currency: prices.currency.clone(),
        hourly_cost: total_cost(&outlook.afterwards),
        lower_bound: outlook.lower_bound,
        nodes: outlook.bought().iter().map(purchase).collect(),
        unplaced: Unplaced::all(&forecast.pending, &forecast.unplaced),
        notes: Notes::of(outlook),
        more: Moves {
            current_hourly_cost: total_cost(&outlook.today),
            hourly_cost_without_change: unchanged.map(|it| total_cost(&it.afterwards)),
            pods_moved: outlook.pods_moved(),
            restarts: None,
            removed,
            kept,
        },
    }
}

fn show(
    page: &mut Page,
    answer: &Answer<Moves>,
    unchanged: &Outlook,
    outlook: &Outlook,
    prices: &Prices,
) {
    let Answer { currency, hourly_cost, more: moves, .. } = answer;
    let present = unchanged
        .today
        .iter()
        .zip(&unchanged.fleet.snapshot.nodes)
        .filter(|(_, it)| it.phase != Phase::Abandoned);
    let today: Vec<_> = present.map(|(server, _)| server.clone()).collect();
    let is_still = moves.removed.is_empty() && answer.nodes.is_empty();
    let later = if moves.hourly_cost_without_change.is_some() {
        "With the change"
    } else {
        "After the operator's moves"
    };
    for (title, servers) in [("Today", &today), (later, &outlook.afterwards)]
        .into_iter()
        .take(if is_still { 1 } else { 2 })
    {
        page.heading(format_args!("{title}: {}", total_cost(servers).in_words(currency)));
        servers::table(page, servers, currency);
    }

    page.gap();
    if let Some(&Restarts { pods_stopped, pods_started }) =
        moves.restarts.as_ref().filter(|it| it.pods_stopped > 0 || it.pods_started > 0)
    {
        page.line(format_args!(
            "The change itself stops {} and starts {pods_started}.",
            counted(pods_stopped, "pod")
        ));
    }
    if is_still {
        page.line("No server would be bought or removed.");
    } else {
        let [gone, new, pods] = [
            (moves.removed.len(), "node"),
            (answer.nodes.len(), "server"),
            (moves.pods_moved, "pod"),
        ]
        .map(|(n, noun)| counted(n, noun));
        page.line(format_args!("{gone} would go, {new} would be bought, and {pods} would move."));
    }
    let bases = [
        (Some(moves.current_hourly_cost), "today"),
        (
            moves.hourly_cost_without_change.filter(|it| *it != moves.current_hourly_cost),
            "without the change",
        ),
    ];
    for (base, name) in bases
        .into_iter()
        .filter_map(|(base, name)| Some((base.filter(|it| it != hourly_cost)?, name)))
    {
        let (difference, way) = (
            hourly_cost.distance(base).in_words(currency),
            if *hourly_cost < base { "Less" } else { "More" },
        );
        page.line(format_args!("{way} than {name}: {difference}."));
    }
    if (Money::default()..*hourly_cost).contains(&answer.lower_bound) {
        let bound = answer.lower_bound.0;
        page.line(format_args!(
            "Even with no node held, no fleet could cost less than {bound} an hour."
        ));
    }
    if let Some((nodes, bound)) = outlook.unpriced() {
        page.line(format_args!(
            "These figures leave out {} with no known price. New servers for their pods would cost at least {}.",
            counted(nodes, "node"),
            bound.in_words(currency)
        ));
    }
    servers::show_bill(page, outlook.afterwards.iter(), currency);
    page.line(&prices.origin);

    let heading = |entry: &Entry| if entry.anyway == Some(true) { "Going anyway" } else { "Going" };
    for title in ["Going", "Going anyway"] {
        page.list(title, &by_reason(moves.removed.iter().filter(|entry| heading(entry) == title)));
    }
    page.list("Held", &by_reason(moves.kept.iter().filter(|entry| entry.is_held)));
    answer.show_rest(page);
}

fn by_reason<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<String> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for Entry { name, fate, .. } in entries {
        let drift = fate.drift.as_ref().map(|drift| drift.message.as_str());
        let why = match drift {
            Some(drift) if fate.status == DisruptionReason::Drifted.as_str() => {
                format!("drifted in {drift}")
            }
            Some(_) => format!("drifted, but {}", fate.message),
            None => fate.message.clone(),
        };
        names.entry(why).or_default().push(name);
    }
    names.into_iter().map(|(why, names)| format!("{}: {why}", some_of(names))).collect()
}
