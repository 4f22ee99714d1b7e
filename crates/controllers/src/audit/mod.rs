//! Compares claims with their machines, pools and classes, from what is known already.

pub(crate) mod drifted;
mod orphans;
mod quiet;
pub(crate) mod template;
mod zones;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use karpenter_types::NodeClaim;
use karpenter_types::names::condition::{LAUNCHED, REGISTERED};
use kube::ResourceExt;
use operator_runtime::Supervision;
use operator_runtime::control::Event;
use scheduling_requirements::keys;

use self::orphans::Orphans;
use self::template::Template;
use crate::context::{Context, Result};
use crate::objects::{self, claim_provider_id, deleted, label, reached};
use crate::{lifecycle, take_over, view};

const CONCURRENT_CLAIMS: usize = 8;

pub(crate) async fn run(context: &Context, supervision: &Supervision) {
    let mut orphans = Orphans::new();
    loop {
        supervision.step("audit", check_claims(context)).await;
        supervision.step("orphans", Box::pin(orphans.collect(context))).await;
        zones::warn_if_mixed(context);
        tokio::time::sleep(context.settings.poll).await;
        _ = tokio::time::timeout(context.settings.audit, context.audit.notified()).await;
    }
}

async fn check_claims(context: &Context) {
    let mut templates = HashMap::new();
    for pool in view::our_pools(context) {
        take_over::announce(context, &pool);
        match Template::stamped(context, &pool).await {
            Ok(template) => _ = templates.insert(pool.name_any(), template),
            Err(error) => {
                tracing::warn!(nodepool = pool.name_any(), %error, "cannot record a pool's hash yet");
            }
        }
    }
    let ready = context.nodes.state_filter(objects::is_ready);
    let ready: HashSet<_> =
        ready.iter().filter_map(|node| objects::node_provider_id(node)).collect();

    let check = async |claim: Arc<NodeClaim>| {
        let template = label(&*claim, keys::NODE_POOL).and_then(|pool| templates.get(pool));
        let has_ready_node = claim_provider_id(&claim).is_some_and(|id| ready.contains(id));
        if let Err(error) =
            check_claim(context, NodeClaim::clone(&claim), template, has_ready_node).await
        {
            tracing::warn!(nodeclaim = claim.name_any(), %error, "cannot check a claim yet");
        }
    };
    let mut claims = context.our_claims();
    claims.retain(|claim| is_audited(claim));
    stream::iter(claims).for_each_concurrent(CONCURRENT_CLAIMS, check).await;
}

pub(crate) fn is_audited(claim: &NodeClaim) -> bool {
    reached(claim, LAUNCHED).is_some() && deleted(claim).is_none()
}

async fn check_claim(
    context: &Context,
    mut claim: NodeClaim,
    template: Option<&Template>,
    has_ready_node: bool,
) -> Result<()> {
    // A Ready Node outranks the cloud's word: with the token of another project, all would be gone.
    if !has_ready_node && !context.provider.exists(&claim).await? {
        let message = "The machine has been deleted by someone else, so its claim is removed";
        context.publish(&claim, Event::warning("InstanceNotFound", message));
        return context.delete_claim(&claim, "garbage_collected").await;
    }
    if reached(&claim, REGISTERED).is_some() {
        lifecycle::revoke_credentials(context, &mut claim).await;
    }
    let mut marks = context.provider.take_over(&claim).await;
    marks.annotations.extend(template.into_iter().flat_map(|it| it.missing_on(&claim)));
    context.mark(&mut claim, marks).await?;
    // A claim that was written by hand, without a pool, has nothing to replace it.
    let Some(template) = template else { return Ok(()) };
    quiet::update(context, &mut claim, template.consolidate_after).await?;
    drifted::update(context, claim, template).await
}
