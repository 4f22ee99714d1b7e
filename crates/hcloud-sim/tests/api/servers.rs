use hcloud_api::{
    CreateServer, FirewallId, FirewallStatus, ImageId, LabelSelector, NetworkId, PlacementGroupId,
    ServerId, ServerStatus, SshKeyId, UserData,
};
use hcloud_sim::{FIREWALL_ID, ForeignServer};
use serde_json::json;

use crate::harness::{HOUR, Harness, UBUNTU_ARM, assert_fails, labels, order, order_of};

#[tokio::test]
async fn a_server_comes_and_goes_in_steps() {
    let test = Harness::start().await;
    let client = &test.client;
    let order = CreateServer { firewalls: vec![FirewallId(FIREWALL_ID)], ..order("a") };
    let created = client.create_server(&order).await.unwrap();
    let id = created.server.id;
    let commands: Vec<_> = created.actions().map(|action| action.command.as_str()).collect();
    assert_eq!(commands, ["create_server", "attach_to_network", "apply_firewall", "start_server"]);
    assert_eq!(created.server.status, ServerStatus::Initializing);
    assert_eq!(created.server.private_net, [] as [hcloud_api::PrivateNet; 0]);
    assert_eq!(test.sim.servers()[0].running_since, None);
    assert_fails(client.delete_server(id).await, "locked, HTTP 423");

    test.finish_actions();
    let server = client.get_server(id).await.unwrap().unwrap();
    let info = &test.sim.servers()[0];
    assert_eq!(server.status, ServerStatus::Running);
    assert_eq!(server.private_net[0].ip, Some(info.private_ip.unwrap().into()));
    assert_eq!(server.public_net.firewalls[0].status, Some(FirewallStatus::Applied));
    assert!(info.running_since.unwrap() > info.created);

    let deletion = client.delete_server(id).await.unwrap().unwrap();
    assert_eq!(client.find_server("a").await.unwrap().unwrap().status, ServerStatus::Deleting);
    assert_fails(client.create_server(&order).await, "uniqueness_error");

    test.finish_actions();
    client.wait_for_actions([&deletion]).await.unwrap();
    assert_eq!(client.get_server(id).await, Ok(None));
    assert_eq!(client.delete_server(id).await, Ok(None));
    assert_ne!(test.order("a").await.server.id, id);
    assert_eq!((test.sim.stats().created, test.sim.stats().deleted), (2, 1));
}

#[tokio::test]
async fn lists_are_filtered_and_come_in_pages() {
    let test = Harness::start().await;
    for index in 0..120 {
        let labels = labels("example.com/kept", &(index >= 10).to_string());
        let named = ForeignServer::named(&format!("s{index}"));
        test.sim.add_server(ForeignServer { labels, in_network: false, ..named }).unwrap();
    }
    let kept = LabelSelector::new().equals("example.com/kept", "true").unwrap();
    let listed = test.client.list_servers(&kept).await.unwrap();
    let names: Vec<_> = listed.into_iter().map(|server| server.name).collect();
    assert_eq!(names, (10..120).map(|index| format!("s{index}")).collect::<Vec<_>>());
    assert_eq!(test.sim.stats().requests, 3);

    for (query, length) in [("", 25), ("per_page=500", 50), ("page=5", 20), ("status=off", 0)] {
        let page = test.json(&format!("GET /v1/servers?{query}"), "").await;
        assert_eq!(page["servers"].as_array().unwrap().len(), length, "{query}");
    }
    for name in ["s", "", "s1&name=s2"] {
        assert_eq!(test.client.find_server(name).await, Ok(None), "{name}");
    }
}

#[tokio::test]
async fn labels_are_replaced_as_a_whole() {
    let test = Harness::start().await;
    let order = CreateServer { labels: labels("old", "1"), ..order("a") };
    let id = test.launch(&order).await.unwrap().server.id;
    let server = test.client.set_server_labels(id, &labels("new", "")).await.unwrap();
    assert_eq!(server.labels, labels("new", ""));
}

#[tokio::test]
async fn a_protected_server_stays() {
    let test = Harness::start().await;
    let id = test.sim.add_server(ForeignServer::named("database")).unwrap();
    test.sim.set_protected(id, true).unwrap();
    assert!(test.client.get_server(ServerId(id)).await.unwrap().unwrap().protection.delete);
    assert_fails(test.client.delete_server(ServerId(id)).await, "protected, HTTP 423");
}

#[tokio::test]
async fn bad_orders_are_refused() {
    let test = Harness::start().await;
    let private = || CreateServer { enable_ipv4: false, enable_ipv6: false, ..order("a") };
    for (order, expected) in [
        (order("under_score"), "name: must be a host name"),
        (order(&"a".repeat(64)), "name: must be a host name"),
        (order_of("a", "cx99", "fsn1"), "invalid_server_type"),
        (order_of("a", "cx23", "moon"), "unknown location"),
        (order_of("a", "cx23", "ash"), "unsupported location for server type"),
        (order_of("a", "cpx11", "fsn1"), "unsupported location for server type"),
        (order_of("a", "cpx11", "ash"), "no_subnet_available"),
        (CreateServer { image: UBUNTU_ARM, ..order("a") }, "differ in architecture"),
        (CreateServer { image: ImageId(99), ..order("a") }, "image not found"),
        (CreateServer { networks: vec![NetworkId(2)], ..order("a") }, "network not found"),
        (CreateServer { ssh_keys: vec![SshKeyId(2)], ..order("a") }, "key not found"),
        (CreateServer { firewalls: vec![FirewallId(2)], ..order("a") }, "firewall not found"),
        (CreateServer { placement_group: Some(PlacementGroupId(2)), ..order("a") }, "not_found"),
        (CreateServer { networks: vec![], ..private() }, "no public or private network"),
        (CreateServer { firewalls: vec![FirewallId(1)], ..private() }, "private_net_only_server"),
    ] {
        assert_fails(test.client.create_server(&order).await, expected);
    }
    assert_eq!(test.sim.servers(), [] as [hcloud_sim::ServerInfo; 0]);
}

#[tokio::test]
async fn client_and_api_both_check_labels_and_user_data() {
    let test = Harness::start().await;
    let with_text =
        |size| CreateServer { user_data: Some(UserData::new("x".repeat(size))), ..order("a") };
    let reserved = CreateServer { labels: labels("hetzner.cloud/a", ""), ..order("a") };
    assert_fails(test.client.create_server(&with_text(32_769)).await, "32769 bytes");
    assert_fails(test.client.create_server(&reserved).await, "reserved prefix");
    assert_eq!(test.sim.stats().requests, 0);

    for (field, value) in [
        ("user_data", json!("x".repeat(32_769))),
        ("labels", json!({"hetzner.cloud/a": ""})),
        ("labels", json!({"a": "b c"})),
        ("name", json!(7)),
    ] {
        let mut body = json!({"name": "a", "server_type": "cx23", "image": "ubuntu-24.04"});
        body[field] = value;
        let answer = test.json("POST /v1/servers", &body.to_string()).await;
        assert_eq!(answer["error"]["details"]["fields"][0]["name"], field);
    }
    test.client.create_server(&with_text(32_768)).await.unwrap();
}

#[tokio::test]
async fn a_subnet_can_be_joined_before_the_first_start() {
    let test = Harness::start().await;
    let body = r#"{"name": "a", "server_type": "cax11", "image": "ubuntu-24.04",
        "start_after_create": false}"#;
    let id = ServerId(test.json("POST /v1/servers", body).await["server"]["id"].as_u64().unwrap());
    for (action, status) in
        [("attach_to_network", 201), ("attach_to_network", 422), ("poweron", 201)]
    {
        test.finish_actions();
        assert_eq!(test.sim.servers()[0].status, hcloud_sim::ServerStatus::Off);
        let line = format!("POST /v1/servers/{id}/actions/{action}");
        assert_eq!(test.raw(&line, r#"{"network": 1}"#).await.0, status);
    }
    test.finish_actions();
    let server = test.client.get_server(id).await.unwrap().unwrap();
    assert_eq!((server.status, server.private_net.len()), (ServerStatus::Running, 1));
    assert_eq!(server.image.unwrap().id, UBUNTU_ARM);
}

#[tokio::test]
async fn every_started_hour_is_billed_until_deletion() {
    let test = Harness::start().await;
    let brief = test.launch(&order_of("brief", "cx53", "fsn1")).await.unwrap();
    test.client.delete_server(brief.server.id).await.unwrap();
    let lasting = CreateServer { enable_ipv4: false, ..order_of("lasting", "cx53", "fsn1") };
    test.launch(&lasting).await.unwrap();
    test.sim.advance_clock(2 * HOUR);
    test.order("not-yet-created").await;

    let invoice = test.sim.invoice();
    let lines: Vec<_> = invoice.lines.iter().map(|line| (line.hours, line.cost)).collect();
    assert_eq!((lines, invoice.total), (vec![(1, 0.0481), (3, 0.1419)], 0.19));
}
