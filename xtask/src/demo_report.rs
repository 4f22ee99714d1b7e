//! What the demo sees in the sandbox, and how it puts the changes into words.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Instant,
};

use anyhow::Result;
use hcloud_sim::ServerInfo;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Node, Pod},
};
use karpenter_types::NodeClaim;
use kube::{Api, ResourceExt, api::ListParams};
use testkit::Sandbox;

/// The example shop's namespace.
pub(crate) const SHOP: &str = "shop";

/// The sandbox at one moment.
#[derive(Clone, Default)]
pub(crate) struct Observation {
    /// By name, which is also the Node's.
    servers: BTreeMap<String, Server>,
    ready_nodes: BTreeSet<String>,
    nodes: usize,
    claims: usize,
    pods: Pods,
}

#[derive(Clone)]
struct Server {
    description: String,
    hourly_price: f64,
}

/// The pods of the shop's Deployments.
#[derive(Clone, Copy, Default)]
struct Pods {
    wanted: usize,
    existing: usize,
    running: usize,
}

impl Observation {
    pub(crate) async fn take(sandbox: &Sandbox) -> Result<Self> {
        let (client, all) = (sandbox.client(), ListParams::default());
        let deployments = Api::<Deployment>::namespaced(client.clone(), SHOP).list(&all).await?;
        let mut pods = Api::<Pod>::namespaced(client.clone(), SHOP).list(&all).await?.items;
        pods.retain(|pod| pod.owner_references().iter().any(|owner| owner.kind == "ReplicaSet"));
        let nodes = Api::<Node>::all(client.clone()).list(&all).await?.items;
        let claims = Api::<NodeClaim>::all(client).list_metadata(&all).await?.items;

        let wanted: i32 = deployments.iter().filter_map(|it| it.spec.as_ref()?.replicas).sum();
        let phases = pods.iter().filter_map(|pod| pod.status.as_ref()?.phase.as_deref());
        let servers = sandbox.simulator().servers();
        Ok(Self {
            servers: servers.iter().map(|it| (it.name.clone(), it.into())).collect(),
            ready_nodes: nodes.iter().filter(|it| is_ready(it)).map(Node::name_any).collect(),
            nodes: nodes.len(),
            claims: claims.len(),
            pods: Pods {
                wanted: wanted.try_into()?,
                existing: pods.len(),
                running: phases.filter(|phase| *phase == "Running").count(),
            },
        })
    }

    pub(crate) fn all_pods_exist(&self) -> bool {
        self.pods.wanted > 0 && self.pods.existing >= self.pods.wanted
    }

    pub(crate) fn all_pods_run(&self) -> bool {
        self.pods.running >= self.pods.wanted
    }

    pub(crate) fn nothing_is_left(&self) -> bool {
        self.servers.is_empty() && self.nodes == 0 && self.claims == 0
    }

    fn hourly_cost(&self) -> f64 {
        // An empty `sum` of floats is -0.0, which prints with its sign.
        self.servers.values().fold(0.0, |total, server| total + server.hourly_price)
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { servers, nodes, claims, pods, .. } = self;
        write!(f, "{pods}; servers: {}, Nodes: {nodes}, NodeClaims: {claims}", servers.len())
    }
}

impl fmt::Display for Pods {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} running, {} pending", self.running, self.existing - self.running)
    }
}

impl From<&ServerInfo> for Server {
    fn from(server: &ServerInfo) -> Self {
        let size = &server.server_type;
        let description = format!(
            "{} ({} CPUs, {} GB) in {}",
            size.name, size.cores, size.memory_gb, server.location
        );
        Self { description, hourly_price: server.hourly_price }
    }
}

fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| &status.conditions).flatten();
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// Turns a series of observations into lines about what changed.
pub(crate) struct Narrator {
    currency: String,
    started: Instant,
    last: Observation,
}

impl Narrator {
    pub(crate) fn new(currency: String) -> Self {
        Self { currency, started: Instant::now(), last: Observation::default() }
    }

    pub(crate) fn tell(&mut self, now: &Observation) -> Vec<String> {
        let last = std::mem::replace(&mut self.last, now.clone());
        let seconds = self.started.elapsed().as_secs();
        let mut lines = Vec::new();
        let mut say =
            |what: &str, detail: &str| lines.push(format!("{seconds:>5}s  {what:<9} {detail}"));

        for (what, here, absent) in [("bought", now, &last), ("returned", &last, now)] {
            for (name, server) in &here.servers {
                if !absent.servers.contains_key(name) {
                    let price = self.price(server.hourly_price);
                    say(what, &format!("{name}: {}, {price}", server.description));
                }
            }
        }
        if !now.servers.keys().eq(last.servers.keys()) {
            say("cost", &format!("{} in all", self.price(now.hourly_cost())));
        }
        for name in now.ready_nodes.difference(&last.ready_nodes) {
            say("ready", name);
        }
        if (now.pods.existing, now.pods.running) != (last.pods.existing, last.pods.running) {
            say("pods", &now.pods.to_string());
        }
        lines
    }

    pub(crate) fn summary(&self, now: &Observation) -> String {
        let (pods, servers) = (now.pods.running, now.servers.len());
        let plural = if servers == 1 { "" } else { "s" };
        let cost = self.price(now.hourly_cost());
        format!("{pods} pods on {servers} server{plural}, for {cost} before VAT")
    }

    fn price(&self, hourly: f64) -> String {
        format!("{hourly:.4} {}/h", self.currency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_is_told_once() {
        let mut narrator = Narrator::new("EUR".into());
        let mut tell = |now: &Observation| -> Vec<_> {
            let lines = narrator.tell(now).into_iter();
            lines
                .map(|line| line.split_whitespace().skip(1).collect::<Vec<_>>().join(" "))
                .collect()
        };
        let server = Server { description: "cx23".into(), hourly_price: 0.01 };
        let open = Observation {
            servers: [("a".into(), server.clone()), ("b".into(), server)].into(),
            ready_nodes: ["a".into()].into(),
            pods: Pods { wanted: 3, existing: 3, running: 2 },
            ..Observation::default()
        };
        assert_eq!(
            tell(&open),
            [
                "bought a: cx23, 0.0100 EUR/h",
                "bought b: cx23, 0.0100 EUR/h",
                "cost 0.0200 EUR/h in all",
                "ready a",
                "pods 2 running, 1 pending",
            ]
        );
        assert_eq!(tell(&open), [""; 0]);
        assert_eq!(
            tell(&Observation::default())[1..],
            [
                "returned b: cx23, 0.0100 EUR/h",
                "cost 0.0000 EUR/h in all",
                "pods 0 running, 0 pending"
            ]
        );
    }
}
