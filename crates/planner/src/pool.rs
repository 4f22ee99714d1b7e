//! A NodePool, checked and reduced to what planning looks at.

use std::sync::Arc;
use std::time::Duration;

use cloud_provider::convert::{self, InvalidField};
use cloud_provider::{ClassKind, Offering, Vocabulary};
use karpenter_types::{ConsolidationPolicy, NodeClaimTemplate, NodePool};
use scheduling_requirements::{Requirement, Requirements, Resources, SmolStr, Taint, keys, labels};

use crate::{Budget, ShapeId};

/// On a pool: stops its launches and its voluntary disruption, unless it is `false`. Any value but
/// `true` is shown as the reason.
pub const PAUSED: &str = "karpenter.hetzner.cloud/paused";

const LONGEST_NOTE: usize = 200;
const REQUIREMENTS: &str = "spec.template.spec.requirements";
const LABELS: &str = "spec.template.metadata.labels";

/// A kind of node that may be bought.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// Its name.
    pub name: SmolStr,
    /// A heavier pool is preferred at any price.
    pub weight: i32,
    /// What its nodes' labels may be, its template's labels included.
    pub requirements: Requirements,
    /// The taints that stay on its nodes.
    pub taints: Vec<Taint>,
    /// The most capacity, and `nodes`, that it may have.
    pub limits: Resources,
    /// What its node class can launch.
    pub offerings: Vec<Arc<Offering>>,
    /// Why it launches nothing at present, if so.
    pub unusable: Option<String>,
    /// Whether it is to be left as it is. It is then also `unusable`.
    pub is_paused: bool,
    /// How many nodes it is to have, if it is static.
    pub replicas: Option<u32>,
    /// The pods that it launches nothing for, because its nodes have turned out not to take them.
    pub barred: Vec<ShapeId>,
    /// Changes with each edit of the pool or of its class.
    pub version: u64,
    /// Which of its nodes may be consolidated.
    pub consolidation: ConsolidationPolicy,
    /// How long a node must be quiet before it is consolidated. With `None` it never is.
    pub consolidate_after: Option<Duration>,
    /// How many of its nodes may be going at once.
    pub budgets: Vec<Budget>,
}

impl Pool {
    pub(crate) fn bars(&self, id: ShapeId) -> bool {
        self.barred.iter().any(|barred| barred.shape() == id.shape())
    }

    /// Checks `pool` for what its schema cannot, and converts it. It has no offerings yet.
    pub fn new(
        pool: &NodePool,
        class_kind: ClassKind,
        vocabulary: &Vocabulary,
    ) -> Result<Self, InvalidField> {
        let name = pool.metadata.name.as_deref().unwrap_or_default();
        let (spec, template) = (&pool.spec, &pool.spec.template);
        let class = &template.spec.node_class_ref.name;
        // Both names become label values.
        check("metadata.name", keys::validate_value(name))?;
        check("spec.template.spec.nodeClassRef.name", keys::validate_value(class))?;
        check_labels(template, vocabulary)?;
        check_taints(template)?;

        let labelled = Requirements::from_labels(&labels(&template.metadata.labels));
        let mut requirements =
            convert::requirements(REQUIREMENTS, &template.spec.requirements, vocabulary)?
                .intersection(&vocabulary.resolve(&labelled));
        requirements.set(keys::NODE_POOL, Requirement::one_of([name]));
        requirements.set(&class_kind.label_key(), Requirement::one_of([class]));
        check_satisfiable(&requirements)?;

        let is_static = spec.replicas.is_some();
        let mut converted = Self {
            name: name.into(),
            weight: spec.weight.unwrap_or(0),
            requirements,
            taints: template.spec.taints.iter().map(convert::taint).collect(),
            limits: convert::resources("spec.limits", &spec.limits)?,
            offerings: Vec::new(),
            barred: Vec::new(),
            unusable: None,
            is_paused: false,
            replicas: spec.replicas.map(|count| count.max(0).try_into().unwrap_or(u32::MAX)),
            version: 0,
            consolidation: spec.disruption.consolidation_policy,
            consolidate_after: spec.disruption.consolidate_after.duration().filter(|_| !is_static),
            budgets: spec.disruption.budgets.iter().map(Budget::new).collect(),
        };
        if let Some(why) = Self::pause_of(pool) {
            converted.pause(why);
        }
        Ok(converted)
    }

    /// That `pool` is paused by [`PAUSED`], in words.
    pub fn pause_of(pool: &NodePool) -> Option<String> {
        let note = pool.metadata.annotations.as_ref()?.get(PAUSED)?.trim();
        let words = format!("it is paused by the annotation {PAUSED}");
        match note.to_lowercase().as_str() {
            "false" => None,
            "true" | "" => Some(words),
            _ => Some(format!(
                "{words}, which says {:?}",
                note.chars().take(LONGEST_NOTE).collect::<String>()
            )),
        }
    }

    /// Stops its launches and its voluntary disruption.
    pub fn pause(&mut self, why: String) {
        (self.unusable, self.is_paused, self.budgets) = (Some(why), true, vec![Budget::NOTHING]);
    }

    /// Makes it do nothing about its `replicas`, as the feature gate for that is off.
    pub fn ignore_replicas(&mut self) {
        if self.replicas.take().is_some() {
            let why = "it has spec.replicas, which needs the feature gate StaticCapacity";
            self.unusable.get_or_insert_with(|| why.to_owned());
        }
    }
}

fn check(field: &str, result: Result<(), impl std::fmt::Display>) -> Result<(), InvalidField> {
    result.map_err(|error| InvalidField::new(field, error))
}

fn check_labels(template: &NodeClaimTemplate, vocabulary: &Vocabulary) -> Result<(), InvalidField> {
    let labels = template.metadata.labels.iter();
    let labels = labels.map(|(key, value)| (LABELS.to_owned(), key, std::slice::from_ref(value)));
    let requirements = (template.spec.requirements.iter().enumerate()).map(|(index, each)| {
        (format!("{REQUIREMENTS}[{index}]"), &each.key, each.values.as_slice())
    });
    for (field, key, values) in labels.chain(requirements) {
        check(&field, keys::validate_key(key))?;
        check(&field, values.iter().try_for_each(|value| keys::validate_value(value)))?;
        if key == keys::NODE_POOL || vocabulary.well_known.is_restricted(key) {
            return Err(InvalidField::new(field, format_args!("{key} is reserved: remove it")));
        }
    }
    Ok(())
}

fn check_taints(template: &NodeClaimTemplate) -> Result<(), InvalidField> {
    let mut seen: Vec<Taint> = Vec::new();
    let lists =
        [("taints", &template.spec.taints), ("startupTaints", &template.spec.startup_taints)];
    for (list, taints) in lists {
        for (index, taint) in taints.iter().map(convert::taint).enumerate() {
            let field = format!("spec.template.spec.{list}[{index}]");
            check(&field, keys::validate_key(&taint.key))?;
            check(&field, keys::validate_value(&taint.value))?;
            if seen.iter().any(|earlier| earlier.same_as(&taint)) {
                let problem = format_args!("{taint} repeats a key and effect: keep one of the two");
                return Err(InvalidField::new(field, problem));
            }
            seen.push(taint);
        }
    }
    Ok(())
}

fn check_satisfiable(requirements: &Requirements) -> Result<(), InvalidField> {
    if let Some((key, _)) = requirements.iter().find(|(_, each)| !each.is_satisfiable()) {
        let problem = format_args!("no value of {key} meets all its entries and labels: relax one");
        return Err(InvalidField::new(REQUIREMENTS, problem));
    }
    let Some(wanted) = requirements.get(keys::CAPACITY_TYPE) else { return Ok(()) };
    let valid = keys::CAPACITY_TYPES.iter().filter(|value| wanted.allows(Some(value))).count();
    if valid < wanted.min_values().unwrap_or(1) as usize {
        let (key, values) = (keys::CAPACITY_TYPE, keys::CAPACITY_TYPES.join(", "));
        let problem = format_args!("{key} {wanted} allows too few of {values}");
        return Err(InvalidField::new(REQUIREMENTS, problem));
    }
    Ok(())
}
