//! How much a server really has, and how much of that pods may use.

use std::collections::BTreeMap;

use cloud_provider::convert::InvalidField;
use hcloud_api::ServerType;
use nodeclass_types::{HCloudNodeClassSpec, Kubelet};
use scheduling_requirements::resources::{CPU, EPHEMERAL_STORAGE, MEMORY, PODS};
use scheduling_requirements::{Quantity, Resources};

/// Unless a class says what its kubelet reserves, pods are never planned into this much memory.
const LEAST_SYSTEM_MEMORY: Quantity = Quantity::from_mebibytes(300);
/// The eviction signals that take room from pods.
const THRESHOLDS: [(&str, &str); 2] =
    [(MEMORY, "memory.available"), (EPHEMERAL_STORAGE, "nodefs.available")];

pub(crate) fn capacity(class: &HCloudNodeClassSpec, server_type: &ServerType) -> Resources {
    let mebibytes = match &class.vm_memory_overhead_percent {
        Some(overhead) => {
            server_type.memory * 1024.0 * f64::from(10_000 - overhead.basis_points()) / 10_000.0
        }
        // 1 to 2 % below what real servers of 4 to 32 GB report.
        None => 975.0 * server_type.memory - 150.0,
    };
    let system_partitions = if class.is_talos() { 5.0 } else { 1.0 };
    let max_pods = class.kubelet.as_ref().and_then(|kubelet| kubelet.max_pods);
    Resources::from_iter([
        (CPU, Quantity::from_units(server_type.cores.into())),
        (MEMORY, Quantity::from_mebibytes(whole(mebibytes))),
        (
            EPHEMERAL_STORAGE,
            Quantity::from_units(whole((server_type.disk - system_partitions) * 1e9)),
        ),
        (PODS, Quantity::from_units(max_pods.unwrap_or(Kubelet::DEFAULT_MAX_PODS).into())),
    ])
}

pub(crate) fn allocatable(
    class: &HCloudNodeClassSpec,
    capacity: &Resources,
) -> Result<Resources, InvalidField> {
    let kubelet = class.kubelet_in_effect();
    let mut reserved = amounts("systemReserved", &kubelet.system_reserved)?;
    reserved.add(&amounts("kubeReserved", &kubelet.kube_reserved)?);
    for (resource, signal) in THRESHOLDS {
        let text = kubelet.eviction_hard.get(signal).map_or("0", String::as_str);
        let amount = threshold(text, capacity.get(resource)).ok_or_else(|| {
            let problem = format_args!("{text:?} is not an amount such as 100Mi or 5%");
            InvalidField::new(format_args!("spec.kubelet.evictionHard.{signal}"), problem)
        })?;
        reserved.add(&Resources::from_iter([(resource, amount)]));
    }

    Ok(capacity.minus(&reserved))
}

/// Corrects what a Node has reported.
pub(crate) fn leave_system_memory(
    class: &HCloudNodeClassSpec,
    capacity: &Resources,
    allocatable: &mut Resources,
) {
    if !class.kubelet.as_ref().is_some_and(Kubelet::has_reservations) {
        let most = (capacity.get(MEMORY) - LEAST_SYSTEM_MEMORY).max(Quantity::ZERO);
        allocatable.set(MEMORY, allocatable.get(MEMORY).min(most));
    }
}

/// Whether a server of this type can report `capacity`. One that was resized by hand does not.
pub(crate) fn is_plausible(server_type: &ServerType, capacity: &Resources) -> bool {
    let nominal = Quantity::from_mebibytes(whole(server_type.memory * 1024.0));
    capacity.get(CPU) == Quantity::from_units(server_type.cores.into())
        && (capacity.get(MEMORY) * 2 > nominal && capacity.get(MEMORY) <= nominal)
}

fn amounts(field: &str, listed: &BTreeMap<String, String>) -> Result<Resources, InvalidField> {
    Resources::parse(listed.iter().map(|(name, amount)| (name.as_str(), amount.as_str())))
        .map_err(|error| InvalidField::new(format_args!("spec.kubelet.{field}"), error))
}

#[expect(clippy::cast_precision_loss, reason = "exact for sizes up to nine petabytes")]
fn threshold(text: &str, capacity: Quantity) -> Option<Quantity> {
    let Some(percent) = text.strip_suffix('%') else {
        return text.parse().ok().filter(|amount| *amount >= Quantity::ZERO);
    };
    let percent = percent.parse().ok().filter(|percent| (0.0..=100.0).contains(percent))?;
    // For the kubelet, 100 % switches the threshold off as 0 % does.
    let share: f64 = if percent < 100.0 { percent } else { 0.0 };
    Some(Quantity::from_units(whole(capacity.units() as f64 * share / 100.0)))
}

#[expect(clippy::cast_possible_truncation, reason = "rounding down is the point, and it saturates")]
pub(crate) fn whole(amount: f64) -> i64 {
    amount.max(0.0) as i64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};

    use super::*;

    /// What pods get of a cx23: 2 cores, 4 GB of memory and 40 GB of disk.
    fn room(family: &str, mut class: Value) -> String {
        class["locations"] = json!(["fsn1"]);
        class["networkID"] = json!(1);
        class["imageSelector"] = json!({"family": family});
        let class = serde_json::from_value(class).unwrap();
        let types = hcloud_api::recorded::server_types().unwrap();
        let cx23 = types.iter().find(|each| each.name == "cx23").unwrap();
        allocatable(&class, &capacity(&class, cx23)).unwrap().to_string()
    }

    #[test]
    fn by_default_the_system_keeps_what_the_distribution_reserves_and_at_least_300_mebibytes() {
        assert_eq!(
            room("ubuntu", json!({})),
            "cpu=2, ephemeral-storage=35100000000, memory=3450Mi, pods=110"
        );
        assert_eq!(
            room("talos", json!({})),
            "cpu=1950m, ephemeral-storage=31231564544, memory=3266Mi, pods=110"
        );
    }

    #[test]
    fn a_kubelet_block_sets_the_reservations_and_only_the_overhead_replaces_the_formula() {
        let kubelet = json!({
            "maxPods": 50,
            "kubeReserved": {"cpu": "100m", "memory": "100Mi", "pid": "1000"},
            "evictionHard": {"memory.available": "0%", "nodefs.available": "100%"},
        });
        let expected =
            |memory| format!("cpu=1900m, ephemeral-storage=39000000000, memory={memory}, pods=50");
        assert_eq!(room("ubuntu", json!({"kubelet": kubelet})), expected("3650Mi"));
        let nominal_less_overhead = json!({"kubelet": kubelet, "vmMemoryOverheadPercent": "7.5"});
        assert_eq!(room("ubuntu", nominal_less_overhead), expected("3688Mi"));
    }

    proptest! {
        #![proptest_config(Config {
            cases: 500,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn a_threshold_in_percent_is_that_share_rounded_down_and_all_means_none(
            percent in -20..120_i64,
            bytes in 0..1_000_000_000_000_i64,
        ) {
            let share = Quantity::from_units(bytes * (percent % 100) / 100);
            let read = threshold(&format!("{percent}%"), Quantity::from_units(bytes));
            prop_assert_eq!(read, (0..=100).contains(&percent).then_some(share));
        }
    }
}
