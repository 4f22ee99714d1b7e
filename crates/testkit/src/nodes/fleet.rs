//! The simulator's servers, and how far each has got in joining the cluster.

use std::{collections::BTreeMap, sync::Arc};

use hcloud_sim::{ServerInfo, ServerStatus, Simulator};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Death, NodeConfig};

/// By server id.
pub(super) type Hosts = BTreeMap<u64, Arc<Host>>;

pub(super) struct Fleet {
    simulator: Arc<Simulator>,
    state: Mutex<State>,
}

struct State {
    config: NodeConfig,
    hosts: Hosts,
    /// The dead servers that a reset would cure, as they were when they died.
    curable: Vec<ServerInfo>,
}

/// A server and the settings, both as they were when it was created.
pub(super) struct Host {
    pub(super) server: ServerInfo,
    pub(super) config: NodeConfig,
    stage: watch::Sender<Stage>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Ordered,
    PoweredOn,
    Dead,
    Registered,
    Ready,
}

impl Fleet {
    pub(super) fn new(simulator: Arc<Simulator>, config: NodeConfig) -> Self {
        Self {
            simulator,
            state: Mutex::new(State { config, hosts: Hosts::new(), curable: Vec::new() }),
        }
    }

    /// The servers that exist at this moment.
    pub(super) fn hosts(&self) -> Hosts {
        let mut state = self.state.lock();
        state.catch_up(&self.simulator);
        state.hosts.clone()
    }

    pub(super) fn config(&self) -> NodeConfig {
        self.state.lock().config.clone()
    }

    pub(super) fn kill(&self, name: &str, death: Death) {
        let mut state = self.state.lock();
        for server in self.simulator.servers().into_iter().filter(|it| it.name == name) {
            state.hosts.get(&server.id).inspect(|host| host.advance(Stage::Dead));
            state.curable.extend((death == Death::UntilReset).then_some(server));
        }
    }

    pub(super) fn configure(&self, change: impl FnOnce(&mut NodeConfig)) {
        let mut state = self.state.lock();
        // A server that the caller has already seen must keep the old settings.
        state.catch_up(&self.simulator);
        change(&mut state.config);
    }
}

impl State {
    fn catch_up(&mut self, simulator: &Simulator) {
        let mut known = std::mem::take(&mut self.hosts);
        for server in simulator.servers() {
            let (id, status) = (server.id, server.status);
            let is_reset =
                |dead: &mut ServerInfo| dead.id == id && dead.running_since != server.running_since;
            let is_cured = self.curable.extract_if(.., is_reset).count() > 0;
            let host = known.remove(&id).unwrap_or_else(|| {
                let stage = watch::Sender::new(Stage::Ordered);
                let mut config = self.config.clone();
                config.boot_delay += config.boot_spread.mul_f64(fastrand::Rng::with_seed(id).f64());
                Arc::new(Host { server, config, stage })
            });
            if status == ServerStatus::Running && host.stage() == Stage::Ordered {
                host.advance(Stage::PoweredOn);
            }
            if is_cured {
                host.advance(Stage::Ready);
            }
            self.hosts.insert(id, host);
        }
    }
}

impl Host {
    pub(super) fn stage(&self) -> Stage {
        *self.stage.borrow()
    }

    pub(super) fn advance(&self, stage: Stage) {
        self.stage.send_replace(stage);
    }

    pub(super) async fn died(&self) {
        let _ = self.stage.subscribe().wait_for(|current| *current == Stage::Dead).await;
    }

    pub(super) async fn reached(&self, stage: Stage) {
        // This fails only without a sender, and `self` is one.
        let _ = self.stage.subscribe().wait_for(|current| *current >= stage).await;
    }
}
