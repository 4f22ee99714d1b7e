//! What the features that are off by default do in a plan.

use std::collections::BTreeMap;
use std::fmt::Display;

use cloud_provider::HourlyPrice;
use controllers::Features;
use planner::{Progress, Shortfall, Snapshot, Unplaced};
use serde::Serialize;

use super::Outlook;
use crate::servers::Server;
use crate::text::{Page, counted, some_of};

#[derive(Serialize)]
pub(super) struct Note {
    kind: &'static str,
    name: String,
    message: String,
}

#[derive(Default, Serialize)]
pub(super) struct Notes(Vec<Note>);

impl Notes {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, kind: &'static str, name: impl Display, message: impl Display) {
        self.0.push(Note { kind, name: name.to_string(), message: message.to_string() });
    }

    pub(super) fn show(&self, page: &mut Page) {
        let lines: Vec<_> =
            self.0.iter().map(|it| format!("{} {}: {}", it.kind, it.name, it.message)).collect();
        page.list("Notes", &lines);
    }

    /// Those on the objects of `snapshot`.
    pub(super) fn new(
        snapshot: &Snapshot,
        shortfalls: &[Shortfall],
        unbuffered: &[Unplaced],
    ) -> Self {
        let mut notes = Self::default();
        for (position, pool) in snapshot.pools.iter().enumerate() {
            let shortfall =
                shortfalls.iter().find(|it| it.pool == position).map(ToString::to_string);
            let size = || Some(format!("it keeps {}", counted(pool.replicas? as usize, "node")));
            if let Some(message) =
                pool.unusable.clone().filter(|_| pool.is_paused).or(shortfall).or_else(size)
            {
                notes.add("NodePool", &pool.name, message);
            }
        }
        for overlay in &snapshot.overlays {
            let message = match &overlay.outcome {
                Ok(matched) => format!("it applies to {}", counted(*matched, "offering")),
                Err(problem) => format!("it is not applied, as {problem}"),
            };
            notes.add("NodeOverlay", &overlay.name, message);
        }
        for (group, buffer) in snapshot.buffers.iter().enumerate() {
            let pods = counted(buffer.count as usize, "pod");
            let message = match unbuffered.iter().find(|it| it.pods.group == group) {
                Some(it) => {
                    format!("it has no room for {} of its {pods}: {}", it.pods.count, it.reason)
                }
                None => format!("it keeps room for {pods}"),
            };
            notes.add(
                "CapacityBuffer",
                format_args!("{}/{}", buffer.pod.namespace, buffer.name),
                message,
            );
        }
        notes
    }

    /// Adds those on the operator's settings, for a plan that ends with these `servers` in its pools.
    pub(super) fn of_settings<'a>(
        mut self,
        features: &Features,
        servers: impl Iterator<Item = &'a Server>,
    ) -> Self {
        let billed: Vec<_> = servers
            .map(|it| it.billed_hourly_cost.or(it.hourly_cost).unwrap_or_default().0)
            .collect();
        if let Some(limit) = features.limits.servers {
            self.add(
                "Setting",
                "CLUSTER_SERVER_LIMIT",
                format_args!("the pools have {} of {limit} servers", billed.len()),
            );
        }
        if let Some(limit) = features.limits.monthly_cost {
            let (cost, most): (HourlyPrice, _) = (billed.into_iter().sum(), limit.hourly());
            let message =
                format_args!("the pools cost {cost} an hour, and {limit} a month allows {most}");
            self.add("Setting", "CLUSTER_MONTHLY_LIMIT", message);
        }
        let keys: Vec<_> =
            features.default_spreads.listed().iter().map(|it| &it.topology_key).collect();
        if !keys.is_empty() {
            self.add(
                "Setting",
                "SCHEDULER_CONFIG",
                format_args!("pods are spread over {} by default", some_of(keys)),
            );
        }
        self
    }

    /// Those on a cluster.
    pub(super) fn of(outlook: &Outlook) -> Self {
        let Outlook { fleet, forecast, afterwards, .. } = outlook;
        let mut notes = Self::new(&fleet.snapshot, &forecast.shortfalls, &forecast.unbuffered);
        for (name, problem) in &fleet.broken_buffers {
            notes.add("CapacityBuffer", name, format_args!("it keeps no room: {problem}"));
        }
        let mut outcomes = BTreeMap::<_, (Vec<_>, usize)>::new();
        for clearing in forecast.clearings.iter().filter(|it| it.progress != Progress::Freed) {
            let daemons = some_of(
                fleet.snapshot.nodes[clearing.node].shut_out.iter().map(|it| &it.daemon_set),
            );
            let obstacle = clearing.displaced.is_empty().then(|| clearing.progress.to_string());
            let (hosts, pods) = outcomes.entry((daemons, obstacle)).or_default();
            hosts.push(fleet.name(clearing.node));
            *pods += clearing.displaced.len();
        }
        for ((daemons, obstacle), (hosts, pods)) in outcomes {
            let outcome =
                obstacle.unwrap_or_else(|| format!("{} would move for it", counted(pods, "pod")));
            notes.add(
                "DaemonSet",
                daemons,
                format_args!("it has no room on {}: {outcome}", some_of(hosts)),
            );
        }
        for pod in outlook.moved() {
            let mobility = pod.mobility.as_deref();
            if let Some((name, surge)) =
                mobility.and_then(|it| Some((&it.name, it.surge.as_ref()?)))
            {
                notes.add("Pod", format_args!("{}/{name}", pod.pod.namespace), surge);
            }
        }
        notes.of_settings(&fleet.features, afterwards.iter().filter(|it| it.node_pool.is_some()))
    }
}
