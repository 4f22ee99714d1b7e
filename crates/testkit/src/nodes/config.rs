//! How the simulated nodes behave.

use std::time::Duration;

/// Settings of the simulated kubelets and cloud controller manager. The defaults suit tests.
///
/// A server keeps the kubelet settings that were in force when it was created. Changes to
/// `zone_label`, the pods' times and the cloud controller manager's delays apply at once.
#[derive(Debug, Clone)]
pub struct NodeConfig {
    /// How far a new server gets.
    pub boot: Boot,
    /// Whether servers from `Simulator::add_server` have a kubelet, as those of an earlier
    /// autoscaler would. By default they have nothing to do with the cluster.
    pub foreign_servers_join: bool,
    /// From the server running to its Node appearing.
    pub boot_delay: Duration,
    /// Each server takes up to this much longer, by an amount that follows from its id.
    pub boot_spread: Duration,
    /// From the Node appearing to its turning Ready.
    pub ready_delay: Duration,
    /// The memory that a Node reports for each nominal GB, in MiB.
    pub memory_mib_per_gb: u32,
    /// What a Node's kernel takes off that, in MiB.
    pub memory_overhead_mib: u32,
    /// How long a bound pod takes to start and be Ready.
    pub pod_start: Duration,
    /// How long a deleted pod takes to stop. Its grace period cuts this short.
    pub pod_termination: Duration,
    /// What the cloud controller manager writes as the zone of a new Node.
    pub zone_label: ZoneLabel,
    /// From the Node appearing to the cloud controller manager initialising it.
    pub initialise_delay: Duration,
    /// From a server going to the cloud controller manager deleting its Node. The real one waits
    /// until the Node is no longer Ready, which takes about 50 s.
    pub removal_delay: Duration,
}

impl Default for NodeConfig {
    fn default() -> Self {
        Self {
            boot: Boot::Succeeds,
            foreign_servers_join: false,
            boot_delay: Duration::from_millis(300),
            boot_spread: Duration::ZERO,
            ready_delay: Duration::from_millis(500),
            memory_mib_per_gb: 982,
            memory_overhead_mib: 120,
            pod_start: Duration::ZERO,
            pod_termination: Duration::ZERO,
            zone_label: ZoneLabel::Datacenter,
            initialise_delay: Duration::from_millis(200),
            removal_delay: Duration::from_secs(1),
        }
    }
}

/// How far a server gets on its way into the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Boot {
    /// Its Node appears and turns Ready.
    Succeeds,
    /// No Node appears, as with a bad join token.
    NeverRegisters,
    /// Its Node appears but stays NotReady, as with a broken network plugin.
    NeverReady,
}

/// How long a server that has died stays so.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Death {
    /// A reset brings it back, as after a kernel panic.
    UntilReset,
    /// Nothing does, as with a broken disk.
    ForGood,
}

/// The two modes of Hetzner's cloud controller manager.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ZoneLabel {
    /// Its default: the zone is the old datacenter name, such as `fsn1-dc14`.
    Datacenter,
    /// It writes no zone, which leaves the operator free to write the location, such as `fsn1`.
    Location,
}
