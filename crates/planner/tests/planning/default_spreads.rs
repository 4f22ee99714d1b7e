use planner::{DefaultSpreads, Pod};
use scheduling_requirements::Labels;

use crate::fixtures::{cluster, planned, pods, yaml};

const ZONAL: &str =
    "maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule";

fn spreads(constraints: &[&str]) -> Result<DefaultSpreads, String> {
    let listed = constraints.iter().map(|it| serde_json::from_value(yaml(it)).unwrap());
    DefaultSpreads::new(listed.collect()).map_err(|error| error.to_string())
}

#[test]
fn what_kube_scheduler_would_refuse_is_refused() {
    for (second, words) in [
        (ZONAL.to_owned(), "[1]: it repeats"),
        (format!("{ZONAL}, labelSelector: {{}}"), "[1]: remove labelSelector"),
        (format!("{ZONAL}, matchLabelKeys: [a]"), "[1]: remove labelSelector"),
        ("maxSkew: 0, topologyKey: a, whenUnsatisfiable: DoNotSchedule".to_owned(), "[1].maxSkew"),
        (
            "maxSkew: 1, topologyKey: a b, whenUnsatisfiable: DoNotSchedule".to_owned(),
            "[1].topologyKey",
        ),
        ("maxSkew: 1, topologyKey: a".to_owned(), "[1].whenUnsatisfiable"),
    ] {
        assert!(spreads(&[ZONAL, &second]).unwrap_err().contains(words), "{second}");
    }
}

#[test]
fn they_need_a_selector_and_yield_to_the_pods_own() {
    let (defaults, mut web) = (spreads(&[ZONAL]).unwrap(), pods("web", 2, "1", ""));
    let [own, other] = ["web", "db"].map(|app| Labels::from([("app".into(), app.into())]));
    assert!(defaults.apply(&web.pod, [&other, &Labels::new()].into_iter(), None).is_none());
    let controller = serde_json::from_value(yaml("matchLabels: {app: web}")).unwrap();
    let shape = defaults.apply(&web.pod, [&other, &own].into_iter(), None).unwrap();
    assert_eq!(defaults.apply(&web.pod, [].into_iter(), Some(&controller)).as_ref(), Some(&shape));

    web.pod = Pod { shape, ..web.pod };
    assert!(defaults.apply(&web.pod, [&own].into_iter(), None).is_none());
    assert_eq!(
        planned(&cluster([web])),
        ["default small in a: 1 web", "default small in b: 1 web"]
    );
}
