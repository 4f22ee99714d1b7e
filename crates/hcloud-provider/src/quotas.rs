//! How many servers there may be. No endpoint shows an account's quotas, so refusals teach them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cloud_provider::{ProviderError, Quota, QuotaUnit};
use hcloud_api::{CpuType, Network, NetworkId, Server, ServerId, ServerType};
use parking_lot::Mutex;
use pricing_cache::Refusals;
use scheduling_requirements::{Requirement, Requirements};

use crate::class::Class;
use crate::failure::Allowance;
use crate::{CLASS_KIND, HcloudProvider, labels};

/// A quota is shared with servers that we cannot see, and can be raised. One that is remembered for
/// too long would make us buy fewer and dearer servers for no reason.
const MEMORY: Duration = Duration::from_hours(1);

/// Something of which there is only so much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Bound {
    Account(Allowance),
    Network(NetworkId),
}

/// What a server draws on each [`Bound`].
pub(crate) struct Draw {
    cores: u32,
    is_dedicated: bool,
    is_public: bool,
    networks: Vec<NetworkId>,
}

pub(crate) struct Quotas {
    /// The most that our servers can have of each, and the refusal that showed it.
    learned: Refusals<Bound, (u32, ProviderError)>,
    /// The servers in each network when it was last read.
    members: Mutex<HashMap<NetworkId, Vec<ServerId>>>,
}

impl Bound {
    fn describe(self) -> String {
        let counted = match self {
            Self::Network(id) => return format!("of the operator's servers in network {id}"),
            Self::Account(Allowance::Servers) => "servers",
            Self::Account(Allowance::PrimaryIps) => "servers with a primary IP",
            Self::Account(Allowance::DedicatedCores) => "dedicated cores",
            Self::Account(Allowance::SharedCores) => "shared cores",
        };
        format!("{counted} for the operator: ask Hetzner for a higher quota")
    }
}

impl Draw {
    pub(crate) fn of_order(class: &Class, size: &ServerType) -> Self {
        Self {
            cores: size.cores,
            is_dedicated: size.cpu_type == CpuType::Dedicated,
            is_public: class.spec.is_public(),
            networks: class.network.into_iter().collect(),
        }
    }

    fn of_server(server: &Server) -> Self {
        Self {
            cores: server.server_type.cores,
            is_dedicated: server.server_type.cpu_type == CpuType::Dedicated,
            is_public: server.public_net.ipv4.is_some() || server.public_net.ipv6.is_some(),
            networks: server.private_net.iter().map(|each| each.network).collect(),
        }
    }

    fn on(&self, bound: Bound) -> u32 {
        match bound {
            Bound::Account(Allowance::Servers) => 1,
            Bound::Account(Allowance::PrimaryIps) => self.is_public.into(),
            Bound::Account(Allowance::DedicatedCores) => self.cores * u32::from(self.is_dedicated),
            Bound::Account(Allowance::SharedCores) => self.cores * u32::from(!self.is_dedicated),
            Bound::Network(id) => self.networks.contains(&id).into(),
        }
    }
}

fn used(provider: &HcloudProvider, bound: Bound) -> u32 {
    let servers = provider.inventory.all();
    let ours = servers.iter().filter(|it| provider.owner.standing(&it.labels).may_be_ours());
    ours.map(|server| Draw::of_server(server).on(bound)).sum()
}

fn is_others(provider: &HcloudProvider, id: ServerId) -> bool {
    match provider.inventory.get(id) {
        Some(server) => !provider.owner.standing(&server.labels).may_be_ours(),
        None => !provider.inventory.has_departed(id),
    }
}

impl Quotas {
    pub(crate) fn new() -> Self {
        Self { learned: Refusals::new(MEMORY), members: Mutex::default() }
    }

    pub(crate) fn saw_network(&self, network: &Network) {
        self.members.lock().insert(network.id, network.servers.clone());
    }

    /// The refusal that an order would meet again.
    pub(crate) fn check(
        &self,
        provider: &HcloudProvider,
        order: &Draw,
    ) -> Result<(), ProviderError> {
        for (bound, refusal) in self.learned.all(Instant::now()) {
            let ((most, error), wanted) = (refusal.cause, order.on(bound));
            if refusal.is_paused && wanted > 0 && used(provider, bound) + wanted > most {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Learns that `order` did not fit. Something smaller still may.
    pub(crate) fn refused(
        &self,
        provider: &HcloudProvider,
        bound: Bound,
        order: &Draw,
        error: ProviderError,
    ) {
        // If it is not the quota that we take it for, only the count of all servers can stop a storm.
        let bound = if order.on(bound) > 0 { bound } else { Bound::Account(Allowance::Servers) };
        let most = used(provider, bound) + order.on(bound) - 1;
        self.learned.record(bound, (most, error), provider.config.lasting_pauses(), Instant::now());
    }

    /// Corrects each limit that an accepted order, now in the inventory, has gone beyond.
    pub(crate) fn accepted(&self, provider: &HcloudProvider) {
        let now = Instant::now();
        for (bound, refusal) in self.learned.all(now) {
            let ((most, error), used) = (refusal.cause, used(provider, bound));
            if used > most && refusal.is_paused {
                // It was in flight beside the one that was refused.
                self.learned.record(bound, (used, error), provider.config.lasting_pauses(), now);
            } else if used > most {
                self.learned.forget(&bound);
            }
        }
    }

    pub(crate) fn for_planning(&self, provider: &HcloudProvider) -> Vec<Quota> {
        let classes = provider.all_classes();
        let networks: BTreeMap<_, _> = (classes.iter())
            .filter_map(|class| class.network.zip(provider.config.network_server_limit))
            .collect();
        let of_networks = networks.into_iter().map(|(id, size)| {
            let others = self.others_in(provider, id);
            let message = format!(
                "network {id} is at its limit of {size} servers, {others} of which are not the operator's"
            );
            quota(&classes, Bound::Network(id), size.saturating_sub(others), message)
        });

        let grouped = classes.iter().filter(|class| !class.spec.placement_group_ids.is_empty());
        let of_groups = grouped.map(|class| {
            let ids = &class.spec.placement_group_ids;
            let seats = provider
                .groups
                .seats_in(ids, |id| is_others(provider, id))
                .try_into()
                .unwrap_or(u32::MAX);
            let message = format!(
                "the placementGroupIDs of {} hold only {seats} servers of ours",
                class.name
            );
            quota(std::slice::from_ref(class), Bound::Account(Allowance::Servers), seats, message)
        });

        let subnet = |class: &Class| class.network.zip(class.subnet);
        let subnets: BTreeSet<_> = classes.iter().filter_map(|class| subnet(class)).collect();
        let of_subnets = subnets.into_iter().map(|(id, range)| {
            let sharing: Vec<_> =
                classes.iter().filter(|it| subnet(it) == Some((id, range))).cloned().collect();
            // Less the first and the last address, and the gateway's.
            let size = 1_u32.checked_shl((range.max_prefix_len() - range.prefix_len()).into());
            let size = size.unwrap_or(u32::MAX).saturating_sub(3);
            let message = format!("the subnet {range} holds only {size} servers");
            quota(&sharing, Bound::Network(id), size, message)
        });

        let mut learned = self.learned.all(Instant::now());
        learned.sort_by_key(|(bound, _)| *bound);
        let learned = learned.into_iter().map(|(bound, refusal)| {
            let most = refusal.cause.0;
            let message = format!("Hetzner has refused to go beyond {most} {}", bound.describe());
            Quota { is_doubtful: !refusal.is_paused, ..quota(&classes, bound, most, message) }
        });
        of_networks.chain(of_subnets).chain(of_groups).chain(learned).collect()
    }

    fn others_in(&self, provider: &HcloudProvider, network: NetworkId) -> u32 {
        let members = self.members.lock();
        let others = members
            .get(&network)
            .into_iter()
            .flatten()
            .filter(|id| is_others(provider, **id))
            .count();
        others.try_into().unwrap_or(u32::MAX)
    }
}

/// `bound`, as it applies to the nodes of `classes`.
fn quota(classes: &[Arc<Class>], bound: Bound, limit: u32, message: String) -> Quota {
    let draws = |class: &&Arc<Class>| match bound {
        Bound::Network(id) => class.network == Some(id),
        Bound::Account(Allowance::PrimaryIps) => class.spec.is_public(),
        Bound::Account(_) => true,
    };
    let mut nodes = Requirements::default();
    let names = classes.iter().filter(draws).map(|class| &class.name);
    nodes.set(&CLASS_KIND.label_key(), Requirement::one_of(names));
    let cpu_type = match bound {
        Bound::Account(Allowance::DedicatedCores) => Some(CpuType::Dedicated),
        Bound::Account(Allowance::SharedCores) => Some(CpuType::Shared),
        _ => None,
    };
    if let Some(cpu_type) = &cpu_type {
        nodes.set(labels::CPU_TYPE, Requirement::one_of([cpu_type.as_str()]));
    }
    let unit = if cpu_type.is_some() { QuotaUnit::Cores } else { QuotaUnit::Nodes };
    Quota { nodes, unit, limit, message, is_doubtful: false, is_own: false }
}
