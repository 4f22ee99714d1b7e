//! Shows the provider what Nodes really have. Without that, a pod that needs a little more than a
//! type has would buy it for ever.

use cloud_provider::{NodeSize, convert};
use foldhash::HashMap;
use planner::Role;
use scheduling_requirements::keys;

use super::Member;
use crate::context::Context;
use crate::objects::label;

/// Says whether the provider's offerings have changed. A Node counts from the moment that it joins,
/// since its pod may be planned again long before it is Ready.
pub(super) fn report(context: &Context, members: &[Member], nodes: &[planner::Node]) -> bool {
    let mut newest = HashMap::default();
    for (member, planned) in members.iter().zip(nodes).filter(|(_, it)| !it.phase.is_leaving()) {
        let Some((claim, node)) = member.claim.as_deref().zip(member.node.as_deref()) else {
            continue;
        };
        let image = claim.status.as_ref().and_then(|status| status.image_id.as_deref());
        let kind = (&claim.spec.node_class_ref.name, label(claim, keys::INSTANCE_TYPE), image);
        // Members come oldest first.
        newest.insert(kind, (claim, node, planned));
    }
    let sizes = newest.into_values().filter_map(|(claim, node, planned)| {
        let status = node.status.as_ref()?;
        let capacity = convert::resources("", status.capacity.as_ref()?).ok()?;
        let mut allocatable = convert::resources("", status.allocatable.as_ref()?).ok()?;
        for each in
            planned.residents.iter().filter(|it| it.role == Role::Incidental && !it.is_terminating)
        {
            allocatable = allocatable.minus(&each.pod.shape.requests);
        }
        Some(NodeSize { claim, capacity, allocatable })
    });
    context.provider.observe_sizes(&sizes.collect::<Vec<_>>())
}
