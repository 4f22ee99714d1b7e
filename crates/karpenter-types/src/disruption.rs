//! When, and how fast, a pool's nodes may be taken away.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::schema::{self, rule};
use crate::{DurationOrNever, GoDuration, read};

/// When nodes may be removed or replaced voluntarily.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disruption {
    /// How long a node must go without a pod arriving or leaving before it may be consolidated.
    /// `Never` turns consolidation off.
    pub consolidate_after: DurationOrNever,
    /// Which nodes may be consolidated: only empty ones (`WhenEmpty`), any whose pods can run for
    /// less (`WhenEmptyOrUnderutilized`), or those where the saving outweighs the disruption (`Balanced`).
    #[serde(default, deserialize_with = "read::or_default")]
    pub consolidation_policy: ConsolidationPolicy,
    /// Limits on how many nodes are disrupted at once. The strictest active one applies.
    #[serde(default = "default_budgets", deserialize_with = "budgets_or_default")]
    #[schemars(length(max = 50), transform = schema::atomic)]
    #[schemars(transform = rule(
        "!self.exists(budget, has(budget.schedule) != has(budget.duration))",
        "a budget needs both schedule and duration, or neither",
    ))]
    pub budgets: Vec<Budget>,
}

impl Default for Disruption {
    fn default() -> Self {
        Self {
            consolidate_after: DurationOrNever::After(GoDuration::from_secs(0)),
            consolidation_policy: ConsolidationPolicy::default(),
            budgets: default_budgets(),
        }
    }
}

/// Which nodes may be consolidated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum ConsolidationPolicy {
    /// Only nodes with no pods that would have to move.
    WhenEmpty,
    /// Any node whose pods can run for less.
    #[default]
    WhenEmptyOrUnderutilized,
    /// Nodes where the saving outweighs the disruption.
    Balanced,
}

/// A limit on how many of a pool's nodes are disrupted at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("required" = ["nodes"]))]
pub struct Budget {
    /// A number of nodes, or a percentage of the pool's nodes, which is rounded up.
    #[serde(default = "default_nodes", deserialize_with = "nodes_or_default")]
    #[schemars(pattern("^((100|[0-9]{1,2})%|[0-9]+)$"))]
    pub nodes: String,
    /// The causes of disruption that the budget limits. When left out, it limits all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 50), extend("x-kubernetes-list-type" = "set"))]
    pub reasons: Option<Vec<DisruptionReason>>,
    /// When the budget becomes active, in UTC: five cron fields, or a name such as `@daily`.
    /// When left out, it is always active.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(
        r"^(@(annually|yearly|monthly|weekly|daily|midnight|hourly))|((.+)\s(.+)\s(.+)\s(.+)\s(.+))$"
    ))]
    pub schedule: Option<String>,
    /// How long the budget stays active each time, in hours and minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("pattern" = "^((([0-9]+(h|m))|([0-9]+h[0-9]+m))(0s)?)$"))]
    pub duration: Option<GoDuration>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { nodes: default_nodes(), reasons: None, schedule: None, duration: None }
    }
}

/// Why a node is disrupted voluntarily.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum DisruptionReason {
    /// Its pods can run for less.
    Underutilized,
    /// It has no pods that would have to move.
    Empty,
    /// It no longer matches its pool or class.
    Drifted,
}

impl DisruptionReason {
    /// Every reason.
    pub const ALL: [Self; 3] = [Self::Underutilized, Self::Empty, Self::Drifted];

    /// The spelling in budgets and in the `DisruptionReason` condition.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Underutilized => "Underutilized",
            Self::Empty => "Empty",
            Self::Drifted => "Drifted",
        }
    }
}

fn default_budgets() -> Vec<Budget> {
    vec![Budget::default()]
}

fn budgets_or_default<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Budget>, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(default_budgets))
}

fn default_nodes() -> String {
    "10%".to_owned()
}

fn nodes_or_default<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_else(default_nodes))
}
