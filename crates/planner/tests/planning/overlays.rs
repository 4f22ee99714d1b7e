use cloud_provider::{HourlyPrice, Price};
use karpenter_types::NodeOverlay;
use planner::{OverlayProblem, Snapshot};
use serde_json::json;

use crate::fixtures::{cluster, node, planned, pods, pool, yaml};

fn overlaid(mut snapshot: Snapshot, overlays: &[(&str, &str)]) -> Snapshot {
    let overlay = |(name, spec): &(&str, &str)| -> NodeOverlay {
        let mut spec = yaml(spec);
        spec.as_object_mut().unwrap().entry("requirements").or_insert(json!([]));
        serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
    };
    snapshot.apply_overlays(&overlays.iter().map(overlay).collect::<Vec<_>>());
    snapshot
}

const LARGE: &str =
    "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [large]}]";

#[test]
fn the_heaviest_overlay_alone_sets_a_price_and_a_node_costs_what_its_offering_does() {
    for (overlays, nanos) in [
        (&[("a", "priceAdjustment: +50%")][..], 15),
        (&[("a", "priceAdjustment: '-1'")], 0),
        (&[("a", "priceAdjustment: '+.00000001'")], 20),
        (&[("a", "price: '0.00000004', weight: 1"), ("b", "priceAdjustment: -50%")], 40),
        (&[("a", "price: '1', weight: 1"), ("b", "priceAdjustment: -50%, weight: 2")], 5),
        (&[("a", "capacity: {a/b: 1}, weight: 2"), ("b", "priceAdjustment: -50%")], 5),
        (&[("a", "price: '1', requirements: [{key: team, operator: In, values: [blue]}]")], 10),
        (&[("a", "price: '0', requirements: [{key: team, operator: In, values: [red]}]")], 0),
        (
            &[(
                "a",
                "price: '0', requirements: [{key: karpenter.sh/nodepool, operator: In, values: [default]}]",
            )],
            0,
        ),
        (&[("a", "price: '99999999999999999999'")], 10_000_000_000_000),
    ] {
        let pools = vec![pool("default", "", "labels: {team: red}")];
        let snapshot =
            overlaid(Snapshot { pools, nodes: vec![node("n", "small")], ..cluster([]) }, overlays);
        let (offering, price) = (&snapshot.pools[0].offerings[0], HourlyPrice::from_nanos(nanos));
        assert_eq!(
            (offering.price, snapshot.nodes[0].price),
            (price, Some(Price::Known(price))),
            "{overlays:?}"
        );
        assert_eq!(offering.billed().nanos(), 10);
    }
}

#[test]
fn of_two_equals_the_earlier_name_is_not_applied_at_all() {
    let both = format!("{LARGE}, price: '0', capacity: {{a/b: 1}}");
    let elsewhere = format!("{}, capacity: {{a/c: 1}}", LARGE.replace("In", "NotIn"));
    let overlays = [
        ("a", &*both),
        ("b", "priceAdjustment: +1%"),
        ("c", &elsewhere),
        ("d", "capacity: {a/c: -1}"),
    ];
    let snapshot = overlaid(cluster([]), &overlays);
    let outcomes: Vec<_> = snapshot
        .overlays
        .iter()
        .map(|it| (&*it.name, it.outcome.as_ref().map_err(OverlayProblem::reason)))
        .collect();
    assert_eq!(
        outcomes,
        [("d", Err("RuntimeValidation")), ("c", Ok(&6)), ("b", Ok(&8)), ("a", Err("Conflict"))]
    );
    assert!(snapshot.pools[0].offerings.iter().all(|it| !it.allocatable.names("a/b")));
}

#[test]
fn a_resource_of_an_overlay_is_bought_for_and_a_free_type_only_as_often_as_needed() {
    let devices = "containers: [{name: main, resources: {limits: {a/b: 1}}}]";
    let overlay = format!("{LARGE}, price: '0', capacity: {{a/b: 2}}");
    let snapshot = overlaid(cluster([pods("user", 4, "1", devices)]), &[("a", &overlay)]);
    assert_eq!(planned(&snapshot), ["default large in a: 2 user"; 2]);
    let snapshot = overlaid(cluster([pods("web", 32, "1", "")]), &[("a", &overlay)]);
    assert_eq!(planned(&snapshot), ["default large in a: 16 web"; 2]);
}
