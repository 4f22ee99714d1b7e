//! Why a node is kept.

use std::collections::BTreeMap;

use cloud_provider::Price;
use jiff::Timestamp;
use planner::Role;
use serde::Serialize;

use super::{field, not_found};
use crate::cluster::Fleet;
use crate::text::{Page, counted, some_of};
use crate::top::{Listing, NodeReport};
use crate::{Format, InputError};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    currency: &'a str,
    #[serde(flatten)]
    node: &'a NodeReport,
    /// The weightiest, also where it does not decide the node's fate.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocker: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    /// For how many pods of each CapacityBuffer it keeps room.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    buffers: BTreeMap<String, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    daemon_sets: Option<String>,
}

pub(super) fn explain(
    name: &str,
    fleet: &Fleet,
    listing: &Listing,
    format: Format,
    mut page: Page,
) -> Result<String, InputError> {
    let name = name.rsplit('/').next().unwrap_or(name);
    let is_it =
        |it: &&NodeReport| it.name == name || fleet.snapshot.nodes[it.position].name == name;
    let node = listing.nodes.iter().find(is_it);
    let node = node
        .ok_or_else(|| not_found("node", name, listing.nodes.iter().map(|it| it.name.as_str())))?;
    let seated = fleet.snapshot.with_placeholders();
    let (planned, mut buffers) = (&seated.nodes[node.position], BTreeMap::new());
    for each in planned.residents.iter().filter(|it| it.role == Role::Placeholder) {
        let name = each.mobility.as_ref().map_or_default(|it| it.name.as_str());
        *buffers.entry(format!("{}/{name}", each.pod.namespace)).or_default() += 1;
    }
    let daemons = some_of(planned.shut_out.iter().map(|it| &it.daemon_set));
    let explanation = Explanation {
        currency: &listing.currency,
        node,
        blocker: planned.blocker.as_ref().map(ToString::to_string),
        expires_at: planned.expires_at,
        buffers,
        daemon_sets: super::clearing(fleet, node.position)
            .map(|outcome| format!("{daemons} has no room: {outcome}")),
    };
    Ok(format.render(&explanation, || {
        show(&mut page, &explanation, matches!(planned.price, Some(Price::AtMost(_))));
        page.finish()
    }))
}

fn show(page: &mut Page, explanation: &Explanation, may_be_cheaper: bool) {
    let NodeReport { name, server, fate, paid_until, paid_minutes_left, .. } = explanation.node;
    page.heading(format_args!(
        "{name} {}, as {}.",
        if fate.goes { "goes" } else { "stays" },
        fate.message
    ));
    page.gap();
    server.node_pool.as_ref().inspect(|pool| field(page, "Pool", pool));
    if let Some((size, location)) = server.instance_type.as_ref().zip(server.location.as_ref()) {
        field(page, "Server", format_args!("{size} in {location}"));
    }
    if let Some(cost) = server.hourly_cost {
        field(
            page,
            "Price",
            format_args!(
                "{}{}",
                if may_be_cheaper { "at most " } else { "" },
                cost.in_words(explanation.currency)
            ),
        );
    }
    if let Some(billed) = server.billed_hourly_cost {
        field(
            page,
            "Billed",
            format_args!("{}, without its NodeOverlay", billed.in_words(explanation.currency)),
        );
    }
    if let Some((end, left)) = paid_until.zip(*paid_minutes_left) {
        field(page, "Paid", format_args!("until {end:.0}, which is in {left} min"));
    }
    let [cpu, memory] = server.fill().map(|share| share * 100.0);
    field(
        page,
        "Requested",
        format_args!(
            "{cpu:.0} % of the CPU and {memory:.0} % of the memory, with {}",
            counted(server.pods, "pod")
        ),
    );
    for (name, pods) in &explanation.buffers {
        field(page, "Buffer", format_args!("room for {} of {name}", counted(*pods, "pod")));
    }
    explanation.daemon_sets.as_ref().inspect(|outcome| field(page, "DaemonSet", outcome));
    field(page, "Blocker", explanation.blocker.as_deref().unwrap_or("none"));
    field(
        page,
        "Drift",
        fate.drift
            .as_ref()
            .map_or("none".to_owned(), |it| format!("{}, in {}", it.reason, it.message)),
    );
    explanation.expires_at.inspect(|end| field(page, "Expires", format_args!("{end:.0}")));
}
