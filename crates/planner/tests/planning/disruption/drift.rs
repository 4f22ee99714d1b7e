use planner::Blocker;

use super::*;

fn drifted(disruption: &str, count: usize) -> Run {
    let old =
        |number| Node { drifted_since: Some(at(1)), ..busy(&format!("old{number}"), "small", 2) };
    Run::new(disruption, (0..count).map(old).collect::<Vec<_>>())
}

fn halt(run: &Run) -> Option<&'static str> {
    run.last.rollouts[0].1.as_ref().map(planner::Halt::reason)
}

#[test]
fn one_node_goes_first_and_the_rest_when_its_successor_has_run_for_a_while() {
    let mut run = drifted(&format!("consolidateAfter: Never, {ANY_NUMBER}"), 4);
    assert_eq!(run.after(0), "close old0, launch small");
    assert_eq!(run.last.avoid, [1, 2, 3]);
    run.boot();
    assert_eq!(
        [1, 5, 1, 52].map(|wait| run.after(wait)),
        ["", "evict 2 from old0", "remove old0", ""]
    );
    assert_eq!(run.after(1).matches("close").count(), 3);
    assert_eq!((run.settle().len(), run.bought, run.last.rollouts.len()), (4, 4, 0));
}

#[test]
fn replacements_that_keep_failing_halt_the_rollout_until_an_edit() {
    let mut run = drifted(ANY_NUMBER, 4);
    for _ in 0..4 * 60 {
        assert!(!run.after(MINUTE).contains("evict"));
    }
    assert_eq!(
        (run.bought, run.snapshot.nodes.len(), halt(&run)),
        (2, 4, Some("ReplacementsFailing"))
    );
    assert_eq!(run.last.avoid, [0; 0]);
    run.snapshot.pools[0].version += 1;
    assert_eq!(run.after(MINUTE), "close old0, launch small");
}

#[test]
fn a_canary_whose_pods_do_not_work_is_given_up_and_the_old_node_stays() {
    let mut run = drifted(ANY_NUMBER, 3);
    run.after(0);
    run.boot();
    assert_eq!([1, 5].map(|wait| run.after(wait)), ["", "evict 2 from old0"]);
    for resident in &mut run.node("new1").residents {
        Arc::make_mut(resident.mobility.as_mut().unwrap()).is_ready = false;
    }
    assert_eq!([1, 9 * MINUTE].map(|wait| run.after(wait)), ["", ""]);
    assert_eq!(
        run.after(MINUTE),
        "reopen old0: the pods on its replacement new1 do not become ready, discard new1"
    );
}

#[test]
fn a_canary_that_fails_later_halts_the_rollout() {
    let mut run = drifted(ANY_NUMBER, 3);
    run.snapshot.nodes.push(Node {
        phase: Phase::NotReady,
        running_since: at(2),
        ..busy("new", "small", 2)
    });
    assert_eq!((run.after(0).as_str(), halt(&run)), ("", Some("CanaryUnhealthy")));
}

#[test]
fn only_a_deadline_overrides_a_pods_protection_and_nothing_a_nodes() {
    let pod = || Blocker::Pod("x/y".into());
    for (blocker, has_deadline, goes) in [
        (pod(), false, false),
        (pod(), true, true),
        (Blocker::Node, true, false),
        (Blocker::Unowned("x/y".into()), false, true),
        (Blocker::Inherited(jiff::Timestamp::MAX), false, true),
    ] {
        let mut run = drifted("", 1);
        (run.node("old0").blocker, run.node("old0").has_deadline) =
            (Some(blocker.clone()), has_deadline);
        run.after(0);
        assert_eq!(run.last.close.len(), usize::from(goes), "{blocker}");
    }
}

#[test]
fn a_node_whose_pod_has_no_place_is_skipped_and_an_undone_edit_ends_the_move() {
    let mut run = drifted("", 1);
    let stuck =
        hosting(node("stuck", "small"), &[pods("db", 1, "1", "nodeSelector: {disk: fast}")]);
    run.snapshot.nodes.insert(0, Node { drifted_since: Some(at(0)), ..stuck });
    assert_eq!(run.after(0), "close old0, launch small");
    assert!(run.verdicts()[0].starts_with("the pod default/db-stuck-0 would have no node"));
    run.node("old0").drifted_since = None;
    assert_eq!(run.after(1), "reopen old0: it is no longer drifted, discard new1");
}

#[test]
fn an_unfit_canary_with_a_protected_pod_stays_and_is_given_no_more() {
    let mut run = drifted(ANY_NUMBER, 2);
    run.node("old0").residents.truncate(1);
    run.node("old1").residents.truncate(1);
    run.after(0);
    run.boot();
    assert_eq!([1, 5].map(|wait| run.after(wait)), ["", "evict 1 from old0"]);
    let canary = run.node("new1");
    Arc::make_mut(canary.residents[0].mobility.as_mut().unwrap()).is_ready = false;
    canary.blocker = Some(Blocker::Pod("x/y".into()));
    run.after(1);
    assert_eq!(
        run.after(10 * MINUTE),
        "reopen old0: the pods on its replacement new1 do not become ready"
    );
    run.lose("old0");
    for _ in 0..60 {
        assert_eq!((run.after(MINUTE).as_str(), halt(&run)), ("", Some("CanaryUnhealthy")));
    }
}

#[test]
fn the_canary_is_a_node_whose_pods_work_and_a_forced_one_is_waited_for() {
    let mut run = drifted(ANY_NUMBER, 3);
    (run.node("old0").blocker, run.node("old0").has_deadline) =
        (Some(Blocker::Pod("x/y".into())), true);
    for resident in &mut run.node("old1").residents {
        Arc::make_mut(resident.mobility.as_mut().unwrap()).is_ready = false;
    }
    assert_eq!(run.after(0), "close old2, launch small");
    run.node("old2").phase = Phase::Draining;
    run.boot();
    assert!([1, HOUR].iter().all(|wait| !run.after(*wait).contains("close old")));
}

#[test]
fn under_a_quota_a_smaller_node_goes_ahead_of_one_that_has_no_place() {
    let mut run = drifted("", 1);
    run.snapshot.nodes.insert(0, Node { drifted_since: Some(at(0)), ..busy("wide", "large", 16) });
    let cores = cloud_provider::QuotaUnit::Cores;
    run.snapshot.quotas =
        vec![cloud_provider::Quota { unit: cores, ..cloud_provider::Quota::on_cluster(20) }];
    assert_eq!(run.after(0), "close old0, launch small");
}
