//! Manifests and a price list as the snapshot of an empty cluster.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use cloud_provider::{Offering, Quota};
use hcloud_api::ServerTypeList;
use hcloud_provider::{CLASS_KIND, PriceList};
use jiff::Timestamp;
use planner::{Policy, Pool, Snapshot};

use super::PlanArgs;
use crate::manifests::Manifests;
use crate::{InputError, input};

pub(super) fn build(
    args: &PlanArgs,
    manifests: Manifests,
    warnings: &mut Vec<String>,
) -> Result<Snapshot, InputError> {
    let prices = match &args.catalog {
        Some(file) => saved_prices(file, warnings)?,
        None => PriceList::built_in()
            .map_err(|error| InputError::new("the built-in price list", error))?,
    };
    let mut offerings: HashMap<_, Vec<Arc<Offering>>> = HashMap::new();
    for (place, class) in &manifests.classes {
        let spec = class.spec.as_ref().ok_or_else(|| InputError::new(place, "spec is missing"))?;
        let of_class = (prices.check_locations(spec))
            .and_then(|()| prices.offerings(spec, args.zone_label, Timestamp::now()))
            .map_err(|error| place.invalid(&error))?;
        offerings
            .insert(class.metadata.name.as_ref(), of_class.into_iter().map(Arc::new).collect());
    }

    let vocabulary = hcloud_provider::vocabulary();
    let mut pools = Vec::new();
    for (place, listed) in &manifests.pools {
        let mut pool =
            Pool::new(listed, CLASS_KIND, &vocabulary).map_err(|error| place.invalid(&error))?;
        let class = &listed.spec.template.spec.node_class_ref;
        match offerings.get(&Some(&class.name)) {
            _ if !CLASS_KIND.is_named_by(class) => {
                pool.unusable = Some(format!(
                    "its nodeClassRef is not to a {}/{}",
                    CLASS_KIND.group, CLASS_KIND.kind
                ));
            }
            Some(of_class) => pool.offerings.clone_from(of_class),
            None => {
                pool.unusable = Some(format!("{} {} is not in the files", class.kind, class.name));
            }
        }
        pools.push(pool);
    }
    Ok(Snapshot {
        vocabulary,
        pools,
        nodes: Vec::new(),
        daemon_sets: manifests.daemon_sets,
        pending: manifests.workloads,
        quotas: args.max_servers.map(Quota::on_cluster).into_iter().collect(),
        namespaces: manifests.namespaces,
        policy: Policy { preferences: args.preference_policy, min_values: args.min_values_policy },
    })
}

fn saved_prices(file: &Path, warnings: &mut Vec<String>) -> Result<PriceList, InputError> {
    let text = input::read(file)?;
    let list: ServerTypeList = serde_path_to_error::deserialize(
        &mut serde_json::Deserializer::from_str(&text),
    )
    .map_err(|error| {
        InputError::new(
            file.display(),
            format_args!("not an answer of GET /v1/server_types: {error}"),
        )
    })?;
    if list.meta.next_page().is_some() {
        warnings.push(format!(
            "{} is only one page of the server types: save it with ?per_page=50",
            file.display()
        ));
    }
    Ok(PriceList::saved(list.server_types))
}
