//! Leader election on a Lease, which Go's controllers can take part in.

mod leadership;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

pub use self::leadership::Leadership;
use crate::metrics::LEADER;
use crate::{Readiness, Supervision};

/// Which Lease to compete for.
#[derive(Clone, Debug)]
pub struct LeaseSettings {
    /// Its name.
    pub name: String,
    /// Its namespace. `None` is the client's.
    pub namespace: Option<String>,
    /// How long others wait after the last renewal. The leader acts for two thirds of that.
    pub term: Duration,
}

impl LeaseSettings {
    /// With the usual term of 15 s.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), namespace: None, term: Duration::from_secs(15) }
    }
}

/// Another process may have acted meanwhile, so nothing that this one remembers can be trusted.
#[derive(Debug, thiserror::Error)]
#[error("lost the Lease {0} to another replica")]
pub struct Deposed(String);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Deposed(Deposed),
    #[error("{0}")]
    Kube(#[from] kube::Error),
    #[error("the API server does not answer")]
    Timeout(#[from] tokio::time::error::Elapsed),
}

/// One process's part in an election.
///
/// A leader that cannot renew stops acting, and goes on if it later finds the Lease still its own.
#[derive(Debug)]
pub struct Election {
    settings: LeaseSettings,
    identity: String,
    acts_until: watch::Sender<Instant>,
    has_led: bool,
    /// As we last wrote it, which saves reading it before a renewal.
    written: Option<Lease>,
    /// The version that another holder last left, and when its term ends by our own clock.
    rival: Option<(Option<String>, Instant)>,
}

impl Election {
    /// Makes `supervision` follow this election, so call it before that is cloned.
    pub fn new(settings: LeaseSettings, supervision: &mut Supervision) -> Self {
        let acts_until = watch::Sender::new(Instant::now());
        supervision.leadership = Leadership(Some(acts_until.subscribe()));
        let (leadership, name) = (supervision.leadership.clone(), settings.name.clone());
        supervision.collectors.add(move |page| {
            page.gauge(&LEADER).set(&[&name], leadership.is_leading().into());
        });
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        Self { settings, identity, acts_until, has_led: false, written: None, rival: None }
    }

    /// Competes until it has led and lost. It begins once all else in `readiness` is ready, so that
    /// a replica which cannot work never takes over. `client` must not be one that waits to lead.
    pub async fn run(&mut self, client: Client, readiness: &Readiness) -> Deposed {
        let (api, pause) = (self.api(client), self.settings.term * 2 / 15);
        let gate = readiness.gate("lease");
        while readiness.closed().len() > 1 {
            sleep(Duration::from_millis(50)).await;
        }
        loop {
            let attempt = timeout(self.settings.term / 3, self.attempt(&api)).await;
            match attempt.unwrap_or_else(|late| Err(late.into())) {
                Ok(()) => gate.open(),
                Err(Failure::Deposed(deposed)) => return deposed,
                // Someone else has written first, and the next look will show who.
                Err(Failure::Kube(kube::Error::Api(status))) if status.code == 409 => {}
                Err(error) => {
                    let (lease, is_acting) = (&self.settings.name, self.is_acting());
                    tracing::error!(lease, is_acting, %error, "cannot take or renew the Lease");
                }
            }
            sleep(pause).await;
        }
    }

    /// Stops acting and frees the Lease, so that a standby need not wait for the term to end.
    pub async fn resign(self, client: Client) {
        self.acts_until.send_replace(Instant::now());
        let api = self.api(client);
        let release = async {
            let mut lease = api.get(&self.settings.name).await?;
            if holder(&lease) == Some(&self.identity) {
                lease.spec.get_or_insert_default().holder_identity = Some(String::new());
                api.replace(&self.settings.name, &PostParams::default(), &lease).await?;
            }
            Ok::<_, kube::Error>(())
        };
        if self.has_led && !matches!(timeout(self.settings.term / 3, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot free the Lease, so the next leader waits for its term to end");
        }
    }

    fn api(&self, client: Client) -> Api<Lease> {
        match &self.settings.namespace {
            Some(namespace) => Api::namespaced(client, namespace),
            None => Api::default_namespaced(client),
        }
    }

    fn is_acting(&self) -> bool {
        Instant::now() < *self.acts_until.borrow()
    }

    async fn attempt(&mut self, api: &Api<Lease>) -> Result<(), Failure> {
        let name = self.settings.name.clone();
        let found = match self.written.take() {
            Some(lease) => Some(lease),
            None => api.get_opt(&name).await?,
        };
        if found.as_ref().and_then(holder) != Some(&self.identity) {
            if self.has_led {
                self.acts_until.send_replace(Instant::now());
                return Err(Failure::Deposed(Deposed(name)));
            }
            if !self.is_vacant(found.as_ref()) {
                return Ok(());
            }
        }
        // Nobody can have seen the write before this moment, so no rival counts from earlier.
        let began = Instant::now();
        let params = PostParams::default();
        self.written = Some(match found {
            Some(lease) => api.replace(&name, &params, &self.claimed(lease)).await?,
            None => api.create(&params, &self.claimed(Lease::default())).await?,
        });
        if !self.is_acting() {
            tracing::info!(lease = name, identity = self.identity, "leading");
        }
        self.has_led = true;
        self.acts_until.send_replace(began + self.settings.term * 2 / 3);
        Ok(())
    }

    /// The times in the Lease are not read, as they come from another machine's clock.
    fn is_vacant(&mut self, lease: Option<&Lease>) -> bool {
        if let Some(lease) = lease {
            let Some(holder) = holder(lease) else { return true };
            if self.rival.is_none() {
                tracing::info!(lease = self.settings.name, holder, "standing by");
            }
            let version = lease.resource_version();
            if self.rival.as_ref().is_none_or(|(seen, _)| *seen != version) {
                let seconds = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
                let term =
                    seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs().into()));
                self.rival = Some((version, Instant::now() + term.unwrap_or(self.settings.term)));
            }
        }
        // The holder of a Lease that was deleted may not have noticed yet.
        self.rival.as_ref().is_none_or(|(_, end)| *end <= Instant::now())
    }

    fn claimed(&self, mut lease: Lease) -> Lease {
        let (is_new, now) = (holder(&lease) != Some(&self.identity), MicroTime(Timestamp::now()));
        lease.metadata.name = Some(self.settings.name.clone());
        let spec = lease.spec.get_or_insert_default();
        if is_new {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        let seconds = self.settings.term.as_millis().div_ceil(1000);
        spec.lease_duration_seconds = Some(seconds.try_into().unwrap_or(i32::MAX));
        spec.renew_time = Some(now);
        lease
    }
}

fn holder(lease: &Lease) -> Option<&String> {
    lease.spec.as_ref()?.holder_identity.as_ref().filter(|holder| !holder.is_empty())
}
