//! The features that are off until they are asked for.

use karpenter_types::NodePool;
use planner::{ClusterLimits, DefaultSpreads};
use serde_json::{Value, json};

use crate::Extra;
use crate::objects::annotation;

/// On each pool: the operator's [`Features`], so that a look at the cluster can plan as it does.
pub(crate) const RECORD: &str = "karpenter.hetzner.cloud/operator-features";

/// The features that are off until they are asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features {
    /// Those that Karpenter has.
    pub gates: Gates,
    /// The most that all pools may have together.
    pub limits: ClusterLimits,
    /// What kube-scheduler gives to pods without spread constraints.
    pub default_spreads: DefaultSpreads,
    /// Whether a pod that asks for it gets a ready successor before it is evicted.
    pub surge: bool,
}

/// Karpenter's feature gates that have an effect here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
pub struct Gates {
    /// Nodes that are not Ready are reset, and then replaced.
    pub node_repair: bool,
    /// Pools with `replicas` keep that many nodes.
    pub static_capacity: bool,
    /// NodeOverlays are applied.
    pub node_overlay: bool,
    /// CapacityBuffers get their room.
    pub capacity_buffer: bool,
}

impl Gates {
    /// Each under Karpenter's name.
    pub fn by_name(&mut self) -> [(&'static str, &mut bool); 4] {
        [
            ("NodeRepair", &mut self.node_repair),
            ("StaticCapacity", &mut self.static_capacity),
            ("NodeOverlay", &mut self.node_overlay),
            ("CapacityBuffer", &mut self.capacity_buffer),
        ]
    }
}

impl Features {
    /// Those of the operator that has last looked after `pool`. What cannot be read counts as off.
    pub fn recorded_on(pool: &NodePool) -> Option<Self> {
        let record: Value = serde_json::from_str(annotation(pool, RECORD)?).ok()?;
        let mut gates = Gates::default();
        for (name, is_on) in gates.by_name() {
            *is_on =
                record["featureGates"].as_array().is_some_and(|all| all.contains(&name.into()));
        }
        let spreads = serde_json::from_str(&record["defaultConstraints"].to_string()).ok();
        Some(Self {
            gates,
            limits: ClusterLimits {
                servers: record["serverLimit"].to_string().parse().ok(),
                monthly_cost: record["monthlyLimit"].as_str().and_then(|it| it.parse().ok()),
            },
            default_spreads: spreads
                .and_then(|it| DefaultSpreads::new(it).ok())
                .unwrap_or_default(),
            surge: record["surge"] == true,
        })
    }

    /// The value of [`RECORD`].
    pub(crate) fn record(&self) -> String {
        let mut gates = self.gates;
        let gates: Vec<_> = gates.by_name().into_iter().filter(|it| *it.1).map(|it| it.0).collect();
        let mut record = json!({
            "featureGates": gates,
            "serverLimit": self.limits.servers,
            "monthlyLimit": self.limits.monthly_cost.map(|it| it.to_string()),
            "defaultConstraints": self.default_spreads.listed(),
            "surge": self.surge,
        });
        if let Value::Object(fields) = &mut record {
            fields.retain(|_, value| ![json!(null), json!(false), json!([])].contains(value));
        }
        record.to_string()
    }

    /// The kinds that are watched for them.
    pub fn watched(&self) -> Vec<Extra> {
        let spreads = !self.default_spreads.listed().is_empty();
        let kinds = [
            (Extra::NodeOverlay, self.gates.node_overlay),
            (Extra::CapacityBuffer, self.gates.capacity_buffer),
            (Extra::Service, spreads),
            (Extra::ReplicaSet, spreads),
            (Extra::ReplicationController, spreads),
            (Extra::StatefulSet, spreads || self.surge),
            (Extra::Deployment, self.surge),
        ];
        kinds.into_iter().filter_map(|(kind, is_needed)| is_needed.then_some(kind)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_record_reads_back_as_it_was_written() {
        let full = r#"{"defaultConstraints":[{"maxSkew":1,"topologyKey":"zone","whenUnsatisfiable":"DoNotSchedule"}],
            "featureGates":["NodeRepair","CapacityBuffer"],"monthlyLimit":"99.50","serverLimit":10,"surge":true}"#;
        for stored in ["{}", full] {
            let class = json!({"group": "a", "kind": "B", "name": "c"});
            let template = json!({"spec": {"nodeClassRef": class, "requirements": []}});
            let pool = json!({"metadata": {"annotations": {RECORD: stored}}, "spec": {"template": template}});
            let features = Features::recorded_on(&serde_json::from_value(pool).unwrap()).unwrap();
            let [read, stored] =
                [&features.record(), stored].map(|it| it.parse::<Value>().unwrap());
            assert_eq!(read, stored);
        }
    }
}
