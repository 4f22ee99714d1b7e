//! What is made of a management cluster's objects. The operator's tests have the rest.

#![allow(clippy::unwrap_used)]

use cloud_provider::{CloudProvider, Conformance, NodeSize, Offering};
use karpenter_types::NodeClaim;
use karpenter_types::conditions::{self, Stamp};
use kube::ResourceExt;
use scheduling_requirements::{Resources, keys};
use serde_json::{Value, json};

use crate::listing::{Hardware, Member};
use crate::names::{CAPACITY, HOURLY_PRICE, MAX_SIZE, MIN_SIZE};
use crate::origin::{Order, TemplateMark};
use crate::{Catalog, ClusterAPINodeClass, ClusterApiProvider, Listing, Machine, machine, parts};

fn template(kind: &str, spec: &Value, status: &Value) -> Value {
    json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": kind,
        "metadata": {"name": "t", "generation": 1}, "spec": {"template": {"spec": spec}}, "status": status,
    })
}

fn member(template: &Value, hints: &[(&str, &str)]) -> Member {
    let key =
        |name: &str| if name.contains('/') { name.to_owned() } else { format!("{CAPACITY}{name}") };
    let annotations: Value = hints.iter().map(|(name, value)| (key(name), *value)).collect();
    let mut member = Member::new(&json!({
        "metadata": {"name": "md", "annotations": annotations},
        "spec": {"template": {
            "metadata": {"labels": {"node-role.kubernetes.io/worker": "", "a.node.cluster.x-k8s.io/b": "c", "team": "a"}},
            "spec": {"version": "v1.34.9"},
        }},
    }));
    (member.hardware, member.recipe.infrastructure) =
        (Hardware::new(template), TemplateMark::of(template));
    member
}

fn openstack(hints: &[(&str, &str)]) -> Member {
    let capacity =
        json!({"cpu": 4, "memory": "8Gi", "storage": "40Gi", "ephemeral-storage": "900Gi"});
    member(
        &template(
            "OpenStackMachineTemplate",
            &json!({"flavor": "m1 large"}),
            &json!({"capacity": capacity}),
        ),
        hints,
    )
}

fn hetzner(size: &str) -> Member {
    let status = json!({"capacity": {"cpu": "2", "memory": "4G"}});
    member(&template("HCloudMachineTemplate", &json!({"type": size}), &status), &[])
}

fn listing(member: Member, domains: &[&str]) -> Listing {
    Listing {
        failure_domains: domains.iter().map(ToString::to_string).collect(),
        control_plane_versions: vec!["v1.35.0+k3s1".into(), "v1.34.3".into()],
        members: vec![member],
        pause: None,
    }
}

fn offerings(member: Member, domains: &[&str]) -> Result<Vec<Offering>, String> {
    let (catalog, class) = (Catalog::new(listing(member, domains)), ClusterAPINodeClass::default());
    catalog.check(&class)?;
    Ok(catalog
        .usable_by(&class)
        .flat_map(|(_, it)| &it.places)
        .map(|it| it.offering.clone())
        .collect())
}

fn claim_of(member: &Member) -> NodeClaim {
    let offering = &offerings(member.clone(), &["az-1"]).unwrap()[0];
    let order = Order::new("md", member.recipe.clone(), offering);
    serde_json::from_value(json!({
        "metadata": {"labels": order.labels, "annotations": order.origin.marks().annotations, "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"requirements": [], "nodeClassRef": {"group": "", "kind": "", "name": ""}},
    }))
    .unwrap()
}

#[test]
fn a_flavor_is_sized_by_its_template_and_annotations_win() {
    let plain = offerings(openstack(&[]), &["az 1", "az-2"]).unwrap();
    assert_eq!(
        plain.iter().map(|it| &*it.labels[keys::ZONE]).collect::<Vec<_>>(),
        ["az-1", "az-2"]
    );
    let [first, _] = &plain[..] else { unreachable!() };
    assert_eq!((&*first.instance_type, first.price.to_string()), ("m1-large", "0.0600".into()));
    assert_eq!(first.allocatable.get("cpu").millis(), 3900);
    assert_eq!(first.allocatable.get("memory").units() >> 20, 7232);
    assert_eq!(first.capacity.get("ephemeral-storage").units() >> 30, 37);
    let has = |key: &str| first.labels.contains_key(key);
    assert_eq!(
        ["node-role.kubernetes.io/worker", "a.node.cluster.x-k8s.io/b", "team"].map(has),
        [true, true, false]
    );

    let hints = [
        ("cpu", " 16\n"),
        ("maxPods", "30"),
        ("gpu-count", "2"),
        ("gpu-type", "nvidia.com/gpu"),
        ("labels", "beta.kubernetes.io/arch = arm64, tier=gpu,"),
        (HOURLY_PRICE, "1.5"),
        ("taints", "gpu:NoSchedule, karpenter.sh/unregistered:NoExecute"),
    ];
    let hinted = offerings(openstack(&hints), &[]).unwrap().remove(0);
    assert_eq!(
        ["cpu", "pods", "nvidia.com/gpu"].map(|it| hinted.capacity.get(it).units()),
        [16, 30, 2]
    );
    assert_eq!((&*hinted.labels[keys::ARCH], hinted.labels.get(keys::ZONE)), ("arm64", None));
    assert_eq!(hinted.price.to_string(), "1.5000");
    assert_eq!(
        hinted.taints.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["gpu:NoSchedule"]
    );
    let expected = serde_json::from_value(json!({"key": "gpu", "effect": "NoSchedule"})).unwrap();
    assert!(!hinted.suits([&[], &[]]) && hinted.suits([&[expected], &[]]));
}

#[test]
fn a_hetzner_type_has_its_list_price_and_architecture_where_it_is_sold() {
    let sold = offerings(hetzner("cax11"), &["ash", "hel1"]).unwrap();
    let [only] = &sold[..] else { panic!("{sold:?}") };
    assert_eq!(
        [keys::ARCH, keys::ZONE, keys::REGION].map(|it| &*only.labels[it]),
        ["arm64", "hel1-dc2", "hel1"]
    );
    assert_eq!(offerings(hetzner("cx53"), &["hel1"]).unwrap()[0].price.to_string(), "0.0481");
    assert!(offerings(hetzner("cax11"), &["ash"]).unwrap_err().contains("does not sell"));
    let catalog = Catalog::new(listing(hetzner("cx23"), &["hel1"]));
    assert_eq!((catalog.currency(), catalog.tariff().is_some()), ("EUR", true));
    assert_eq!(catalog.vocabulary.zone_spellings, [["hel1", "hel1-dc2"]]);
}

#[test]
fn what_is_wrong_is_named() {
    for (name, value, words) in [
        ("cpu", "four", "/cpu"),
        ("memory", "8", "give it a unit"),
        ("memory", "-1Gi", "negative"),
        ("gpu-count", "1", "add gpu-type"),
        ("labels", "a b=c", "not a valid key"),
        ("labels", "karpenter.sh/nodepool=a", "reserved"),
        ("taints", "a=b", "taint effect"),
        ("csi-driver", "a=many", "driver=number"),
        (HOURLY_PRICE, "0,5", "decimal point"),
        (MAX_SIZE, "1.5", "whole number"),
    ] {
        let problem = offerings(openstack(&[(name, value)]), &[]).unwrap_err();
        assert!(
            problem.starts_with("MachineDeployment md: ") && problem.contains(words),
            "{problem}"
        );
    }
    let unknown = member(&template("DockerMachineTemplate", &json!({}), &Value::Null), &[]);
    assert!(offerings(unknown, &[]).unwrap_err().contains("add the annotation"));
    let mut newer = openstack(&[]);
    newer.recipe.version = Some("v1.35.0".into());
    assert!(offerings(newer, &[]).unwrap_err().contains("newer than the control plane's v1.34.3"));
    let broken = Catalog::new(listing(openstack(&[("labels", "accel=gpu"), ("cpu", "four")]), &[]));
    assert!(broken.vocabulary.describes_machine("accel"));
    let shared = Catalog::new(listing(openstack(&[(MIN_SIZE, "0"), (MAX_SIZE, "3")]), &[]));
    assert!(
        shared.remarks(&ClusterAPINodeClass::default())[0].message.contains("cluster autoscaler")
    );
    assert_eq!(shared.quotas()[0].limit, 3);
}

#[test]
fn an_edit_drifts_a_node_but_an_upgrade_or_a_move_of_cluster_api_does_not() {
    let claim = claim_of(&openstack(&[]));
    let after = |edit: fn(&mut Member)| {
        let mut member = openstack(&[]);
        edit(&mut member);
        let now = "2026-06-01T00:00:00Z".parse().unwrap();
        match Catalog::new(listing(member, &["az-1"])).conformance(
            &ClusterAPINodeClass::default(),
            &claim,
            now,
        ) {
            Conformance::Drifted { reason, .. } => reason,
            Conformance::Current => "current",
            Conformance::Unknown => "unknown",
        }
    };
    assert_eq!(after(|it| it.recipe.infrastructure.hash = "converted".into()), "current");
    assert_eq!(after(|it| it.recipe.infrastructure.generation = 7), "current");
    assert_eq!(after(|it| it.recipe.failure_domain = Some("az-1".into())), "current");
    assert_eq!(after(|it| it.rollout_after = "2026-07-01T00:00:00Z".parse().ok()), "current");
    assert_eq!(
        after(|it| (it.recipe.bootstrap.generation, it.recipe.bootstrap.hash) = (2, "new".into())),
        "TemplateDrift"
    );
    assert_eq!(after(|it| it.recipe.infrastructure.name = "t-2".into()), "TemplateDrift");
    assert_eq!(after(|it| it.recipe.version = Some("v1.34.10".into())), "VersionDrift");
    assert_eq!(after(|it| it.recipe.version = Some("v1.35.0".into())), "unknown");
    assert_eq!(after(|it| it.recipe.failure_domain = Some("az-2".into())), "LocationDrift");
    assert_eq!(
        after(|it| it.rollout_after = "2026-02-01T00:00:00Z".parse().ok()),
        "RolloutRequested"
    );
    let made_anew = |it: &mut Member| {
        (it.recipe.infrastructure.uid, it.recipe.infrastructure.hash) = ("2".into(), "new".into());
    };
    assert_eq!(after(made_anew), "TemplateDrift");
    assert_eq!(
        after(|it| it.recipe.bootstrap = TemplateMark {
            api_version: "a/v2".into(),
            uid: "2".into(),
            hash: "new".into(),
            ..TemplateMark::default()
        }),
        "current"
    );
    assert_eq!(after(|it| (it.holds_rollout, it.recipe.version) = (true, None)), "unknown");
    assert_eq!(after(|it| it.name = "other".into()), "NodeClassDrift");
}

#[tokio::test]
async fn a_node_teaches_the_size_of_its_blueprint_and_the_zone_of_its_failure_domain() {
    let (member, classes) = (openstack(&[]), [ClusterAPINodeClass::default()]);
    let mut claim = claim_of(&member);
    let settled = [(keys::ZONE, "north"), (keys::ARCH, "arm64")];
    claim.labels_mut().extend(settled.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let stamp = Stamp { now: jiff::Timestamp::MIN, generation: None };
    conditions::set_true(&mut claim.status.get_or_insert_default().conditions, "Registered", stamp);
    let provider =
        ClusterApiProvider::read_only("a/b".parse().unwrap(), listing(member, &["az-1"]), &classes);
    let size = |memory| Resources::parse([("cpu", "4"), ("memory", memory)]).unwrap();
    let seen = [NodeSize { claim: &claim, capacity: size("8000Mi"), allocatable: size("7900Mi") }];
    assert!(provider.observe_sizes(&seen) && !provider.observe_sizes(&seen));
    let offering = provider.offerings("").await.unwrap().remove(0);
    assert_eq!(
        (&*offering.labels[keys::ZONE], offering.allocatable.get("memory").units() >> 20),
        ("north", 7700)
    );
    assert_eq!(offering.labels[keys::ARCH], "arm64");
    assert_eq!(provider.vocabulary().zone_spellings, [["az-1", "north"]]);
    assert!(provider.exists(&claim).await.unwrap() && provider.delete(&claim).await.is_err());
}

#[test]
fn a_failure_is_found_wherever_a_version_or_a_provider_writes_it() {
    let condition =
        |reason| json!({"conditions": [{"status": "False", "reason": reason, "message": "why"}]});
    for (status, expected) in [
        (
            json!({"failureReason": "CreateError", "failureMessage": "why"}),
            Some("CreateError: why"),
        ),
        (json!({"deprecated": {"v1beta1": {"failureMessage": "why"}}}), Some("why")),
        (json!({"phase": "Failed"}), Some("its phase is Failed")),
        (condition("InstanceStateError"), Some("InstanceStateError: why")),
        (
            json!({"v1beta2": condition("CreationFailedIrrecoverably")}),
            Some("CreationFailedIrrecoverably: why"),
        ),
        (json!({"bootState": "ProvisioningFailed"}), Some("its provider has given up on it")),
        (condition("WaitingForBootstrapData"), None),
    ] {
        assert_eq!(machine::failure(&json!({"status": status})).as_deref(), expected);
    }
    let machine = Machine::read(&json!({"spec": {"providerID": "openstack:///12"}}));
    let is_near = |id| machine.near_miss(id).is_some();
    assert_eq!(
        ["openstack://one/12", "openstack:///12", "openstack:///13", "hcloud://12"].map(is_near),
        [true, false, false, false]
    );
}

#[test]
fn no_machine_set_can_adopt_a_machine_and_its_node_joins_tainted() {
    let labels = json!({"machine-template-hash": "1", "cluster.x-k8s.io/deployment-name": "md", "topology.cluster.x-k8s.io/owned": "", "a": "b"});
    let deployment = json!({"spec": {"template": {"metadata": {"labels": labels}, "spec": {"providerID": "x"}}}});
    let machine = parts::machine(&deployment, "m", [].into(), &Order::default(), None);
    assert_eq!(
        (&machine["metadata"]["labels"], machine["spec"].get("providerID")),
        (&json!({"a": "b"}), None)
    );
    let own = json!({"key": "own", "effect": "NoSchedule"});
    let unregistered = json!({"key": "karpenter.sh/unregistered", "effect": "NoExecute"});
    for (listed, expected) in [
        (Value::Null, json!([unregistered])),
        (json!([own]), json!([own, unregistered])),
        (json!([unregistered]), json!([unregistered])),
    ] {
        let spec = json!({"joinConfiguration": {"nodeRegistration": {"taints": listed}}});
        let config = parts::part(&template("KubeadmConfigTemplate", &spec, &Value::Null), &machine);
        assert_eq!(config["spec"]["joinConfiguration"]["nodeRegistration"]["taints"], expected);
    }
}
