use hcloud_api::{CreateServer, LabelSelector, Labels, NetworkId};
use hcloud_sim::{Config, ForeignServer, NETWORK_ID, Quotas};

use crate::harness::{Harness, assert_fails, labels, order, order_of};

#[tokio::test]
async fn a_deleted_server_holds_its_quota_for_a_while() {
    let test = Harness::start().await;
    test.sim.set_quotas(Quotas { servers: Some(1), ..Quotas::default() });
    let first = test.launch(&order("a")).await.unwrap();
    test.client.delete_server(first.server.id).await.unwrap();
    assert_fails(test.client.create_server(&order("b")).await, "server limit exceeded");
    test.finish_actions();
    test.order("b").await;
}

#[tokio::test]
async fn a_quota_stops_only_the_servers_that_use_it() {
    let test = Harness::start().await;
    let exceeded = async |order: CreateServer| {
        let error = test.client.create_server(&order).await.err()?;
        Some(error.api().unwrap().details.limits[0].name.clone())
    };
    test.sim.set_quotas(Quotas { dedicated_cores: Some(3), ..Quotas::default() });
    assert_eq!(exceeded(order_of("a", "ccx23", "fsn1")).await.unwrap(), "dedicated_core_limit");
    assert_eq!(exceeded(order_of("a", "ccx13", "fsn1")).await, None);
    assert_eq!(exceeded(order_of("b", "cx53", "fsn1")).await, None);

    test.sim.set_quotas(Quotas { primary_ips: Some(1), ..Quotas::default() });
    assert_eq!(exceeded(order("c")).await.unwrap(), "primary_ip_limit");
    let private = CreateServer { enable_ipv4: false, enable_ipv6: false, ..order("c") };
    assert_eq!(exceeded(private).await, None);
}

#[tokio::test]
async fn the_network_fills_up_unless_its_limit_is_zero() {
    for (config, fits) in [
        (Config::default(), false),
        (Config { network_server_limit: 0, ..Config::default() }, true),
    ] {
        let test = Harness::with(config).await;
        for index in 0..100 {
            test.sim.add_server(ForeignServer::named(&format!("s{index}"))).unwrap();
        }
        let network = test.client.get_network(NetworkId(NETWORK_ID)).await.unwrap().unwrap();
        assert_eq!((network.servers.len(), network.zone()), (100, Some("eu-central")));
        assert_eq!(test.client.create_server(&order("a")).await.is_ok(), fits);
    }
}

#[tokio::test]
async fn a_placement_group_holds_ten_servers() {
    let test = Harness::start().await;
    let group = test.client.create_placement_group("g", &labels("pool", "a")).await.unwrap();
    test.client.create_placement_group("other", &Labels::new()).await.unwrap();
    let member = |name: &str| CreateServer { placement_group: Some(group.id), ..order(name) };
    for index in 0..10 {
        test.client.create_server(&member(&format!("s{index}"))).await.unwrap();
    }
    assert_fails(test.client.create_server(&member("a")).await, "contains already 10 servers");

    let selector = LabelSelector::new().exists("pool").unwrap();
    let groups = test.client.list_placement_groups(&selector).await.unwrap();
    assert_eq!(groups.iter().map(|group| group.servers.len()).collect::<Vec<_>>(), [10]);
    for _ in 0..2 {
        test.client.delete_placement_group(group.id).await.unwrap();
    }
    assert_eq!(test.sim.servers()[0].placement_group, None);
}

#[tokio::test]
async fn a_project_holds_fifty_groups_with_distinct_names() {
    let test = Harness::start().await;
    let create = async |name: &str| test.client.create_placement_group(name, &Labels::new()).await;
    for index in 0..50 {
        create(&format!("g{index}")).await.unwrap();
    }
    assert_fails(create("g0").await, "uniqueness_error");
    assert_fails(create("one-more").await, "resource_limit_exceeded");
}
