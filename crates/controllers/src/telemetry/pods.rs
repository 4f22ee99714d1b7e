//! The series of each pod.

use std::collections::HashMap;

use operator_runtime::metrics::Page;
use scheduling_requirements::keys::{ARCH, CAPACITY_TYPE, INSTANCE_TYPE, NODE_POOL, ZONE};

use super::families::POD_STATE;
use super::nodes::{is_managed, text};
use crate::context::Context;
use crate::objects::{label, name};

pub(super) fn collect(context: &Context, page: &mut Page) {
    let nodes = context.nodes.state();
    let described = nodes.iter().map(|node| {
        let labels = [NODE_POOL, ZONE, ARCH, CAPACITY_TYPE, INSTANCE_TYPE];
        let labels = labels.map(|key| label(&**node, key).unwrap_or_default());
        (name(&**node), (labels, is_managed(node)))
    });
    let (nodes, mut state): (HashMap<_, _>, _) = (described.collect(), page.gauge(&POD_STATE));
    for (key, pod) in context.index.lock().pods() {
        let node = pod.node.as_deref().unwrap_or_default();
        let ([pool, zone, arch, capacity_type, instance_type], is_managed) =
            nodes.get(node).copied().unwrap_or_default();
        let labels = [
            &key.name,
            &key.namespace,
            pod.details.owner.as_str(),
            node,
            text(pod.node.is_some()),
            pool,
            zone,
            arch,
            capacity_type,
            instance_type,
            &pod.details.phase,
            text(pod.is_ready),
            text(is_managed),
        ];
        state.set(&labels, 1.0);
    }
}
