//! Shows the provider what Nodes really have. Without that, a pod that needs a little more than a
//! type has would buy it for ever.

use cloud_provider::{NodeSize, convert};
use foldhash::HashMap;
use scheduling_requirements::{Resources, SmolStr, keys};

use super::Member;
use crate::context::Context;
use crate::objects::label;

/// Says whether the provider's offerings have changed. A Node counts from the moment that it joins,
/// since its pod may be planned again long before it is Ready.
pub(super) fn report(context: &Context, members: &[Member], nodes: &[planner::Node]) -> bool {
    let mut newest = HashMap::default();
    for (member, _) in members.iter().zip(nodes).filter(|(_, it)| !it.phase.is_leaving()) {
        let Some((claim, node)) = member.claim.as_deref().zip(member.node.as_deref()) else {
            continue;
        };
        let image = claim.status.as_ref().and_then(|status| status.image_id.as_deref());
        let kind = (&claim.spec.node_class_ref.name, label(claim, keys::INSTANCE_TYPE), image);
        // Members come oldest first.
        newest.insert(kind, (claim, node));
    }
    // Every node of the same kind has them, so they are no room for others.
    let mut statics = HashMap::<SmolStr, Resources>::default();
    for (_, pod) in context.index.lock().pods().filter(|(_, it)| it.is_static()) {
        statics.entry(pod.node.clone().unwrap_or_default()).or_default().add(&pod.shape.requests);
    }
    let sizes = newest.into_values().filter_map(|(claim, node)| {
        let status = node.status.as_ref()?;
        let capacity = convert::resources("", status.capacity.as_ref()?).ok()?;
        let mut allocatable = convert::resources("", status.allocatable.as_ref()?).ok()?;
        if let Some(taken) = node.metadata.name.as_deref().and_then(|name| statics.get(name)) {
            allocatable = allocatable.minus(taken);
        }
        Some(NodeSize { claim, capacity, allocatable })
    });
    context.provider.observe_sizes(&sizes.collect::<Vec<_>>())
}
