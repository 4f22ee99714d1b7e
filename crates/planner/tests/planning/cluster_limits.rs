use std::num::NonZeroU32;
use std::sync::Arc;

use cloud_provider::HourlyPrice;
use planner::{ClusterLimits, MonthlyCost, Node, Phase, Snapshot, provision};

use crate::fixtures::{cluster, node, planned, pods, pool};

#[test]
fn an_amount_is_read_exactly_or_refused() {
    for (text, read) in
        [("100", "100.00"), (" 99.5\n", "99.50"), ("0.01", "0.01"), ("1000000", "1000000.00")]
    {
        assert_eq!(text.parse::<MonthlyCost>().unwrap().to_string(), read);
    }
    for text in
        ["", "0", "-1", "1,5", "1.250", "€100", "100 EUR", "1e3", "1.2.3", "1.-5", "1000000.01"]
    {
        assert!(text.parse::<MonthlyCost>().is_err(), "{text}");
    }
}

#[test]
fn every_node_of_a_pool_counts_until_it_has_gone_and_no_other() {
    let limits = ClusterLimits { servers: NonZeroU32::new(1), monthly_cost: None };
    for (phase, pool_name, launches) in [
        (Phase::Stalled, Some("other"), 0),
        (Phase::Closed, Some("default"), 0),
        (Phase::Running, None, 1),
    ] {
        let there = Node { phase, pool: pool_name.map(Into::into), ..node("there", "small") };
        let pools = vec![pool("default", "weight: 1", ""), pool("other", "", "")];
        let snapshot = Snapshot {
            pools,
            nodes: vec![there],
            quotas: limits.quotas(&[]),
            ..cluster([pods("web", 1, "3", "")])
        };
        assert_eq!(provision(&snapshot).launches.len(), launches, "{phase:?}");
        assert_eq!(planned(&snapshot)[0].contains("CLUSTER_SERVER_LIMIT"), launches == 0);
    }
}

#[test]
fn pods_buffers_and_static_pools_together_keep_to_both_limits_and_use_them_up() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..100 {
        let mut group =
            |name| pods(name, random.u32(0..30), &format!("{}m", random.u32(100..5000)), "");
        let mut snapshot =
            Snapshot { buffers: vec![group("spare")], ..cluster([group("a"), group("b")]) };
        snapshot.pools.push(pool("fixed", &format!("replicas: {}", random.u32(0..4)), ""));
        for offering in
            snapshot.pools.iter_mut().flat_map(|pool| &mut pool.offerings).map(Arc::make_mut)
        {
            // As if an overlay had halved it.
            offering.list_price = Some(HourlyPrice::from_nanos(offering.price.nanos() * 2_000_000));
            offering.price = HourlyPrice::from_nanos(offering.price.nanos() * 1_000_000);
        }
        let limits = ClusterLimits {
            servers: NonZeroU32::new(random.u32(0..12)),
            monthly_cost: random.u32(1..400).to_string().parse().ok(),
        };
        snapshot.quotas = limits.quotas(&[]);
        let plan = provision(&snapshot);
        let mut taken = Vec::new();
        for launch in &plan.launches {
            assert_eq!(limits.refusal(&taken, launch.offering.billed()), None, "{limits:?}");
            taken.push(launch.offering.billed());
        }
        let largest = HourlyPrice::from_nanos(200_000_000);
        assert!(
            plan.unplaced.is_empty() || limits.refusal(&taken, largest).is_some(),
            "{limits:?}"
        );
    }
}
