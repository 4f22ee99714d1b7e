//! The optional features in `plan`, with no cluster.

use crate::command::{plan, plan_on};
use crate::overlays::overlay;

const SHOP: [&str; 3] = ["-f", "examples/nodepool.yaml", "examples/shop.yaml"];

#[test]
fn an_object_counts_unless_its_gate_is_turned_off_and_a_warning_says_which() {
    let plain = plan(&SHOP).stdout;
    for (example, gate) in [
        ("overlay", "NodeOverlay"),
        ("buffer", "CapacityBuffer"),
        ("static-pool", "StaticCapacity"),
    ] {
        let path = format!("examples/features/{example}.yaml");
        let arguments = [&SHOP[..], &[&path]].concat();
        let assumed = plan(&arguments);
        assumed.has(0, &[&format!("by default they are not: {gate}")]);
        let [on, off] = [true, false].map(|state| {
            plan(&[&arguments[..], &["--feature-gates", &format!("{gate}={state}")]].concat())
        });
        assert_eq!((&on.stdout, &*on.stderr), (&assumed.stdout, ""));
        assert_ne!(on.stdout, plain);
        off.has(0, &[&format!("as they are off: {gate}")]);
        assert_eq!(off.stdout, plain);
    }
}

#[test]
fn among_servers_that_an_overlay_makes_free_the_cheapest_are_bought() {
    let free = "{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: free}, spec: {requirements: [], price: '0'}}";
    plan_on(free, &SHOP).has(0, &["Hetzner bills 0.1218 EUR an hour"]);
}

#[test]
fn a_bad_setting_is_refused_with_its_fix() {
    let no_skew = "podTopologySpread: {defaultConstraints: [{maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]}";
    for (flag, value, words) in [
        ("scheduler-config", no_skew, "defaultConstraints[0].maxSkew: it must be 1 or more"),
        ("scheduler-config", "profiles: []", "profiles is not a field"),
        ("scheduler-config", "/etc/scheduler.yaml", "no file's name"),
        ("cluster-monthly-limit", "1,000", "no separator of thousands"),
        ("cluster-monthly-limit", "1.000", "at most two decimals"),
        ("cluster-monthly-limit", "€80", "no currency"),
        ("cluster-server-limit", "0", "leave it out for no limit"),
    ] {
        plan(&[&SHOP[..], &[&format!("--{flag}"), value]].concat()).has(2, &[flag, words]);
    }
}

#[test]
fn a_bad_price_is_refused_with_its_fix() {
    for (fields, words) in [
        ("priceAdjustment: 20%", "with its sign"),
        ("priceAdjustment: '+0,05'", "such as `+0.01`"),
        ("price: 0.05", "put it in quotes"),
        ("price: '1', priceAdjustment: +1%", "remove one of the two"),
    ] {
        plan_on(overlay("fee", "cx23", fields), &SHOP).has(2, &["NodeOverlay fee", words]);
    }
}
