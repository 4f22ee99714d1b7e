use planner::{PodGroup, Snapshot, provision};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use scheduling_requirements::{Resources, untolerated};

use crate::fixtures::{cluster, pod, pods, pool, shape, starting};

const RULES: [&str; 6] = [
    "",
    "tolerations: [{key: special, operator: Exists}]",
    "nodeSelector: {kubernetes.io/arch: arm64}",
    "nodeSelector: {topology.kubernetes.io/zone: b-dc}",
    "nodeSelector: {team: red}, tolerations: [{operator: Exists}]",
    "nodeSelector: {team: blue}, tolerations: [{operator: Exists}]",
];

fn group() -> impl Strategy<Value = PodGroup> {
    (1..12_u32, 1..60_u32, 0..40_u32, select(&RULES[..])).prop_map(|(count, cpu, memory, rules)| {
        PodGroup {
            pod: pod(
                "other",
                shape(&format!("{}m", cpu * 100), &format!("{}Mi", memory * 256), rules),
            ),
            ..pods("random", count, "1", "")
        }
    })
}

fn snapshot() -> impl Strategy<Value = Snapshot> {
    let limits = select(&["", "limits: {cpu: 40}", "limits: {nodes: 3, memory: 70Gi}"][..]);
    (prop::collection::vec(group(), 1..8), limits, any::<bool>()).prop_map(|(pending, limits, has_daemon)| {
        let special = "taints: [{key: special, effect: NoSchedule}], requirements: [{key: team, operator: Exists}]";
        Snapshot {
            pools: vec![pool("default", limits, ""), pool("special", "weight: 5, limits: {nodes: 2}", special)],
            daemon_sets: Vec::from_iter(has_daemon.then(|| pod("agent", shape("300m", "300Mi", "")))),
            pending,
            ..cluster([])
        }
    })
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_plan_accounts_for_every_pod_and_breaks_no_rule(snapshot in snapshot()) {
        let plan = provision(&snapshot);
        let mut counts = vec![0; snapshot.pending.len()];
        let mut bought = vec![Resources::default(); snapshot.pools.len()];
        for launch in &plan.launches {
            let node = starting(&snapshot, launch);
            prop_assert!(snapshot.pools[launch.pool].requirements.matches(&node.labels));
            let mut load = Resources::default();
            for daemon in snapshot.daemon_sets.iter().filter(|_| node.taints.is_empty()) {
                load.add(&daemon.shape.requests);
            }
            for pods in &launch.pods {
                let shape = &snapshot.pending[pods.group].pod.shape;
                prop_assert!(shape.required[0].matches(&node.labels));
                prop_assert!(untolerated(&node.taints, &shape.tolerations).is_none());
                load.add_times(&shape.requests, pods.count);
                counts[pods.group] += pods.count;
            }
            prop_assert!(load.fits_in(&launch.requests) && launch.requests.fits_in(&node.allocatable));
            bought[launch.pool].add(&node.capacity);
            bought[launch.pool].add(&Resources::parse([("nodes", "1")]).unwrap());
        }
        for (pool, bought) in snapshot.pools.iter().zip(&bought) {
            prop_assert!(pool.limits.iter().all(|(name, limit)| bought.get(name) <= limit));
        }
        for each in &plan.unplaced {
            counts[each.pods.group] += each.pods.count;
        }
        prop_assert_eq!(counts, snapshot.pending.iter().map(|group| group.count).collect::<Vec<_>>());
        prop_assert_eq!(provision(&snapshot), plan);
    }

    #[test]
    fn planning_again_while_the_nodes_start_buys_nothing_more(mut snapshot in snapshot(), late in group()) {
        for arrival in [None, Some(late)] {
            snapshot.pending.extend(arrival);
            let launches = provision(&snapshot).launches;
            let nodes: Vec<_> = launches.iter().map(|launch| starting(&snapshot, launch)).collect();
            snapshot.nodes.extend(nodes);
            prop_assert_eq!(provision(&snapshot).launches, []);
        }
    }
}
