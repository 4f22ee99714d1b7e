//! What goes wrong.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use hcloud_sim::{Effect, ServerStatus, Stock};
use http::StatusCode;
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use operator_runtime::control::OrGone;
use serde_json::{Value, json};
use testkit::{Mishap, WatchFault};

use super::Stage;
use super::replicas::{API_TIMEOUT, LEASE_TERM, Replicas};

/// Orders come up more than once, as they are what can leak.
const ROUTES: [(&str, &str); 10] = [
    ("POST", "/servers"),
    ("POST", "/servers"),
    ("POST", "/servers"),
    ("DELETE", "/servers/*"),
    ("POST", "/placement_groups"),
    ("DELETE", "/placement_groups/*"),
    ("GET", "/servers"),
    ("GET", "/servers/*"),
    ("GET", "/actions"),
    ("*", "*"),
];

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Kill,
    SecondReplica,
    FrozenLeader,
    ApiServerRestart,
    ApiServerErrors,
    BrokenWatches,
    LaggingWatch,
    HetznerErrors,
    LostAnswers,
    Hang,
    RateLimit,
    FailedAction,
    StockOut,
    ServerDeleted,
    NodeDeleted,
}

fn pick<T: Clone, const N: usize>(rng: &mut Rng, choices: &[T; N]) -> T {
    choices[rng.usize(..N)].clone()
}

impl Fault {
    pub(super) const ALL: [Self; 16] = [
        Self::Kill,
        Self::Kill,
        Self::SecondReplica,
        Self::FrozenLeader,
        Self::ApiServerRestart,
        Self::ApiServerErrors,
        Self::BrokenWatches,
        Self::LaggingWatch,
        Self::HetznerErrors,
        Self::LostAnswers,
        Self::Hang,
        Self::RateLimit,
        Self::FailedAction,
        Self::StockOut,
        Self::ServerDeleted,
        Self::NodeDeleted,
    ];

    pub(super) async fn strike(
        self,
        stage: &Stage,
        replicas: &Replicas<'_>,
        rng: &mut Rng,
    ) -> Result<()> {
        stage.note(format_args!("{self:?}"));
        let (hetzner, running) = (stage.sandbox.simulator(), replicas.running());
        let resource = pick(rng, &["pods", "nodes", "nodeclaims", ""]);
        match (self, running.first()) {
            (Self::Kill | Self::FrozenLeader, None) => {}
            (Self::Kill, Some(leader)) => leader.kill(),
            (Self::FrozenLeader, Some(leader)) => {
                leader.freeze(LEASE_TERM.mul_f64(0.5 + rng.f64())).await?;
            }
            (Self::SecondReplica, Some(leader)) if running.len() > 1 => {
                replicas.want(1);
                leader.terminate().await?;
            }
            (Self::SecondReplica, _) => replicas.want(2),
            (Self::ApiServerRestart, _) => {
                stage.sandbox.control_plane().restart_api_server().await?;
            }
            (Self::ApiServerErrors, _) => {
                let [failed, busy] =
                    [StatusCode::INTERNAL_SERVER_ERROR, StatusCode::TOO_MANY_REQUESTS];
                let kinds = [
                    Mishap::AnswerLost,
                    Mishap::AnswerLost,
                    Mishap::Refused(failed),
                    Mishap::Refused(busy),
                ];
                stage.relay.set_mishaps((0..rng.u32(5..25)).map(|_| pick(rng, &kinds)));
            }
            (Self::BrokenWatches, _) => {
                stage
                    .relay
                    .spoil_watches(resource, pick(rng, &[WatchFault::Cut, WatchFault::Expire]));
            }
            (Self::LaggingWatch, _) => {
                let time = Duration::from_millis(rng.u64(2000..6000));
                stage.note(format_args!("  {resource:?} for {time:?}"));
                stage.relay.spoil_watches(resource, WatchFault::Lag(time));
            }
            (Self::HetznerErrors | Self::LostAnswers | Self::Hang | Self::FailedAction, _) => {
                for _ in 0..2 {
                    let fault = self.at_hetzner(rng);
                    stage.note(format_args!("  {}", json!(fault)));
                    hetzner.inject(fault);
                }
            }
            (Self::RateLimit, _) => hetzner.set_remaining_requests(0),
            (Self::StockOut, _) => {
                hetzner.set_stock("*", "*", Stock::InStock)?;
                let stock = pick(rng, &[Stock::SoldOut, Stock::PlacementError, Stock::FailsLater]);
                let (size, place) = pick(rng, &[("cx23", "*"), ("cx33", "*"), ("*", "fsn1")]);
                stage.note(format_args!("  {size} in {place}: {stock:?}"));
                hetzner.set_stock(size, place, stock)?;
            }
            (Self::ServerDeleted, _) => delete_server(stage, rng),
            (Self::NodeDeleted, _) => delete_node(stage, rng).await?,
        }
        Ok(())
    }

    fn at_hetzner(self, rng: &mut Rng) -> hcloud_sim::Fault {
        let (mut route, after_effect) = (pick(rng, &ROUTES), rng.bool());
        let error = |status, code: &str| {
            let (code, message) = (code.to_owned(), String::new());
            Effect::Error { status, code, message, details: Value::Null, after_effect }
        };
        let millis = API_TIMEOUT.as_secs() * 1000 + rng.u64(..1000);
        let effect = match self {
            Self::LostAnswers => Effect::LoseAnswer,
            Self::Hang => pick(
                rng,
                &[Effect::Hang, Effect::DelayBefore { millis }, Effect::DelayAfter { millis }],
            ),
            Self::FailedAction => {
                let command = pick(rng, &["create_server", "start_server", "delete_server"]);
                route =
                    if command == "delete_server" { ("DELETE", "/servers/*") } else { ROUTES[0] };
                return hcloud_sim::Fault::once(
                    route.0,
                    route.1,
                    Effect::fail_action(command, "action_failed"),
                );
            }
            _ => pick(
                rng,
                &[
                    error(500, "server_error"),
                    error(504, "timeout"),
                    Effect::Bodiless { status: 502, after_effect },
                    Effect::error(409, "conflict", ""),
                    Effect::error(423, "locked", ""),
                    Effect::error(503, "unavailable", ""),
                ],
            ),
        };
        hcloud_sim::Fault::always(route.0, route.1, effect).times(rng.u32(1..4))
    }
}

fn delete_server(stage: &Stage, rng: &mut Rng) {
    let mut servers = stage.sandbox.simulator().servers();
    servers.retain(|server| !server.foreign && server.status == ServerStatus::Running);
    let Some(server) = rng.choice(servers) else { return };
    // An action may have it locked.
    if stage.sandbox.simulator().delete_server(server.id).is_ok() {
        stage.note(format_args!("  {}", server.name));
        stage.struck.borrow_mut().insert(server.name);
    }
}

/// As `kubectl delete node` does or, without the finalizer, as someone impatient does.
async fn delete_node(stage: &Stage, rng: &mut Rng) -> Result<()> {
    let is_forced = rng.bool();
    let Some(node) = rng.choice(stage.sandbox.list::<Node>().await?) else { return Ok(()) };
    let (api, name) = (Api::<Node>::all(stage.sandbox.client()), node.name_any());
    stage.note(format_args!("  {name}, forced: {is_forced}"));
    if is_forced || node.finalizers().is_empty() {
        stage.struck.borrow_mut().insert(name.clone());
    }
    api.delete(&name, &DeleteParams::default()).await.or_gone()?;
    if is_forced {
        let without = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        api.patch(&name, &PatchParams::default(), &without).await.or_gone()?;
    }
    Ok(())
}

pub(super) fn end(stage: &Stage) -> Result<()> {
    let hetzner = stage.sandbox.simulator();
    stage.relay.set_mishaps([]);
    hetzner.clear_faults();
    hetzner.set_remaining_requests(hcloud_sim::Config::default().rate_limit);
    Ok(hetzner.set_stock("*", "*", Stock::InStock)?)
}
