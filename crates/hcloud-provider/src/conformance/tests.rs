//! A server that was just launched never counts as drifted, whatever its class.

use std::time::Duration;

use fastrand::Rng;
use hcloud_api::{Client, ServerType, Token};
use hcloud_sim::{Resource, ResourceKind, Simulator};
use serde_json::{Value, json};

use super::*;
use crate::launch::request;

const SUBNETS: [&str; 2] = ["10.0.1.0/24", "10.0.2.0/24"];

fn random_class(rng: &mut Rng) -> Value {
    let mut pick = |options: Value| rng.choice(options.as_array().unwrap()).unwrap().clone();
    let network = pick(
        json!([{}, {"networkID": 1}, {"networkID": 2}, {"networkID": 2, "subnet": SUBNETS[0]}, {"networkSelector": {"name": "two"}, "subnet": SUBNETS[1]}]),
    );
    let mut spec = json!({
        "locations": pick(json!([["fsn1"], ["hel1", "nbg1"], ["nbg1", "nbg1", "fsn1"]])),
        "imageSelector": pick(json!([{"family": "ubuntu"}, {"family": "talos", "version": "v1.11"}, {"family": "custom", "ids": [2, 4]}])),
        "firewallIDs": pick(json!([[], [1], [2, 1, 2]])),
        "sshKeyIDs": pick(json!([[], [1, 1]])),
        "labels": pick(json!([{}, {"team": ""}, {"a": "b", "karpenter.sh/cluster": "other", "karpenter.sh/nodepool": "x"}])),
        "enablePublicIPv4": pick(json!([true, false])),
        "enablePublicIPv6": pick(json!([true, network == json!({})])),
        "placementGroupStrategy": pick(json!(["spread", "none"])),
        "userData": pick(json!([null, "", "join"])),
        "userDataSecretRef": pick(json!([null, {"namespace": "a", "name": "b", "key": "c"}])),
    });
    spec.as_object_mut().unwrap().extend(network.as_object().unwrap().clone());
    let status = json!({
        "resolvedImages": [{"architecture": "x86", "imageID": 2}, {"architecture": "arm", "imageID": 4}],
        "selectedNetworkID": 2,
        "selectedFirewallIDs": pick(json!([[], [2]])),
    });
    json!({"metadata": {"name": "default"}, "spec": spec, "status": status})
}

fn claim_for(name: &str, class: &Class, size: &ServerType) -> NodeClaim {
    serde_json::from_value(json!({
        "metadata": {"name": name, "annotations": class.annotations(), "labels": {keys::INSTANCE_TYPE: size.name, keys::NODE_POOL: "default"}},
        "spec": {"requirements": [], "nodeClassRef": {"group": "g", "kind": "k", "name": "default"}},
        "status": {"imageID": class.image_for(size).unwrap().to_string()},
    }))
    .unwrap()
}

#[tokio::test]
async fn a_fresh_server_never_drifts_at_any_step_of_its_creation() {
    let step = Duration::from_mins(1);
    let config = hcloud_sim::Config {
        create_time: step * 4,
        network_server_limit: 0,
        ..hcloud_sim::Config::default()
    };
    let sim = Simulator::start(config).await.unwrap();
    let subnets = SUBNETS.map(|range| range.parse().unwrap()).into();
    sim.set_resource(Resource::new(ResourceKind::Network(subnets), 2, "two"));
    sim.set_resource(Resource::new(ResourceKind::Firewall, 2, "two"));
    let config = hcloud_api::Config { endpoint: sim.endpoint(), ..hcloud_api::Config::default() };
    let hcloud = Client::new(Token::new(sim.token()).unwrap(), config).unwrap();
    let owner = Owner { cluster: "ours".parse().unwrap(), uid: "uid".into() };
    let mut sizes = hcloud.list_server_types().await.unwrap();
    sizes.retain(|size| ["cx23", "cax21", "ccx13"].contains(&size.name.as_str()));

    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let written = random_class(&mut rng);
        let class = Class::new(&serde_json::from_value(written.clone()).unwrap()).unwrap();
        let (size, location) =
            (rng.choice(&sizes).unwrap(), rng.choice(&class.spec.locations).unwrap());
        let claim = claim_for(&format!("node-{seed}"), &class, size);
        let order = request(&owner, &class, &claim, size, location, class.image_for(size).unwrap());
        let mut server = hcloud.create_server(&order).await.unwrap().server;
        for minute in 0..=6 {
            assert_eq!(compare(&class, &claim, &server), None, "{written} at minute {minute}");
            match (minute, class.network.zip(class.subnet)) {
                (4, Some((network, subnet))) => {
                    let range = subnet.to_string();
                    hcloud.attach_to_subnet(server.id, network, &range).await.unwrap();
                }
                (5, Some(_)) => drop(hcloud.power_on(server.id).await.unwrap()),
                _ => {}
            }
            sim.advance_clock(step);
            server = hcloud.get_server(server.id).await.unwrap().unwrap();
        }

        // It has been compared in earnest, and a difference would have shown.
        assert!(is_settled(&server), "{written}");
        server.location.name = "sin".into();
        assert_eq!(compare(&class, &claim, &server).unwrap().field, "spec.locations");
    }
}
