//! Notices when Nodes in one place carry different zone names.

use std::collections::HashSet;

use scheduling_requirements::{SmolStr, keys};

use crate::context::Context;
use crate::objects::label;

pub(super) fn warn_if_mixed(context: &Context) {
    let nodes = context.nodes.state();
    let zones: HashSet<_> = nodes.iter().filter_map(|node| label(&**node, keys::ZONE)).collect();
    for names in &context.provider.vocabulary().zone_spellings {
        let used: Vec<_> =
            names.iter().map(SmolStr::as_str).filter(|it| zones.contains(it)).collect();
        if used.len() > 1 {
            let message = format!(
                "Nodes have the zones {}, which are one place but count as two in spreads and affinities. Use {} there instead",
                used.join(" and "),
                keys::REGION
            );
            context.warn_of_cluster("MixedZoneLabels", &message);
        }
    }
}
