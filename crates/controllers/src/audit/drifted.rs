//! Keeps a claim's `Drifted` condition, which is true or absent and never false.

use cloud_provider::Conformance;
use drift::{Drift, Reason};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::{self, Status};
use karpenter_types::names::condition::DRIFTED;
use kube::ResourceExt;
use scheduling_requirements::{SmolStr, labels};

use super::template::{self, Template};
use crate::context::{Context, Result};
use crate::objects::claim_conditions;

pub(super) async fn update(
    context: &Context,
    mut claim: NodeClaim,
    template: &Template,
) -> Result<()> {
    let before = conditions::find(claim_conditions(&claim), DRIFTED).map(|it| it.reason.clone());
    match judge(context, &claim, template) {
        Conformance::Drifted { reason, message } => {
            context.set_condition(&mut claim, DRIFTED, Status::True, reason, &message).await?;
            if before.as_deref() != Some(reason) {
                tracing::info!(nodeclaim = claim.name_any(), reason, detail = message, "drifted");
            }
            Ok(())
        }
        Conformance::Unknown => Ok(()),
        Conformance::Current => context.remove_condition(&claim, DRIFTED).await,
    }
}

/// What the condition should say. `Unknown` leaves it as it is.
pub(crate) fn judge(context: &Context, claim: &NodeClaim, template: &Template) -> Conformance {
    if let Some(drift) = of_pool(context, claim, template) {
        return Conformance::Drifted { reason: drift.reason.as_str(), message: drift.to_string() };
    }
    let pools = [Reason::NodePool, Reason::Requirements].map(Reason::as_str);
    let before = conditions::find(claim_conditions(claim), DRIFTED);
    match context.provider.conformance(claim) {
        Conformance::Unknown if before.is_some_and(|it| pools.contains(&&*it.reason)) => {
            Conformance::Current
        }
        found => found,
    }
}

fn of_pool(context: &Context, claim: &NodeClaim, template: &Template) -> Option<Drift> {
    let unmet = || {
        let (labels, vocabulary) = (labels(claim.labels()), context.provider.vocabulary());
        let (key, wanted) = template.requirements.as_ref()?.iter().find(|(key, wanted)| {
            let value = labels.get(*key).map(SmolStr::as_str);
            // An inherited claim lacks some labels of its machine until they have been filled in.
            !wanted.allows(value) && (value.is_some() || !vocabulary.describes_machine(key))
        })?;
        let has = labels.get(key).map_or("no such label", SmolStr::as_str);
        let detail = format_args!("it asks for {key} {wanted}, and the node has {has}");
        Some(Reason::Requirements.at("spec.template.spec.requirements", detail))
    };
    template::own_hash(claim)
        .and_then(|hash| drift::of_pool(hash, &template.fingerprint))
        .or_else(unmet)
}
