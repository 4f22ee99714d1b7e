//! Both sides against Hetzner's OpenAPI document, whose path is in `HCLOUD_OPENAPI`.

mod spec;

use std::collections::BTreeSet;

use hcloud_api::{
    Architecture, CreateServer, FirewallId, ImageFilter, ImageStatus, ImageType, LabelSelector,
    NetworkId, ServerId, SshKeyId, UserData,
};
use hcloud_sim::{Effect, Exchange, Fault, Image, Quotas, Stock};
use serde_json::{Value, json};

use self::spec::Spec;
use crate::harness::{Harness, UBUNTU_X86, labels, order, order_of};

/// Makes every call that the client has, with every option.
async fn use_the_client(test: &Harness) -> Result<(), Box<dyn std::error::Error>> {
    let client = &test.client;
    let selector = LabelSelector::new().equals("a", "b")?;
    let group = client.create_placement_group("g", &labels("a", "b")).await?;
    let full = CreateServer {
        user_data: Some(UserData::new("#cloud-config")),
        labels: labels("a", "b"),
        ssh_keys: vec![SshKeyId(1)],
        firewalls: vec![FirewallId(1)],
        placement_group: Some(group.id),
        ..order("full")
    };
    let created = test.launch(&full).await?;
    let id = created.server.id;
    test.launch(&CreateServer { enable_ipv4: false, enable_ipv6: false, ..order("bare") }).await?;
    client.get_action(created.action.id).await?;
    client.get_server(id).await?;
    client.find_server("full").await?;
    client.list_servers(&selector).await?;
    client.list_servers(&LabelSelector::new()).await?;
    client.set_server_labels(id, &labels("c", "")).await?;
    client.list_server_types().await?;
    client.list_locations().await?;
    client.pricing().await?;
    client.get_image(UBUNTU_X86).await?;
    client.list_images(&ImageFilter { include_deprecated: true, ..ImageFilter::default() }).await?;
    let narrow = ImageFilter {
        kind: Some(ImageType::System),
        architecture: Some(Architecture::Arm),
        name: Some("ubuntu-24.04".into()),
        status: Some(ImageStatus::Available),
        selector: selector.clone(),
        include_deprecated: false,
    };
    client.list_images(&narrow).await?;
    client.get_network(NetworkId(1)).await?;
    client.get_firewall(FirewallId(1)).await?;
    client.get_ssh_key(SshKeyId(1)).await?;
    client.list_networks(&LabelSelector::new()).await?;
    client.list_firewalls(&LabelSelector::new()).await?;
    client.list_ssh_keys(&LabelSelector::new()).await?;
    let outside = CreateServer { networks: vec![], start_after_create: false, ..order("outside") };
    let outside = test.launch(&outside).await?.server.id;
    client.attach_to_subnet(outside, NetworkId(1), "10.0.0.0/16").await?;
    test.finish_actions();
    assert_eq!(client.attach_to_subnet(outside, NetworkId(1), "10.0.0.0/16").await?, None);
    client.power_on(outside).await?;
    client.first_actions(outside).await?;
    client.list_placement_groups(&selector).await?;
    client.delete_server(id).await?;
    client.get_server(id).await?;
    client.delete_placement_group(group.id).await?;
    Ok(())
}

async fn provoke_errors(test: &Harness) {
    let refused = async |order| drop(test.launch(&order).await.unwrap_err());
    let busy = test.order("busy").await.server.id;
    test.client.delete_server(busy).await.unwrap_err();
    test.client.get_server(ServerId(7)).await.unwrap();
    refused(order("busy")).await;
    refused(order("no name")).await;
    refused(order_of("a", "cpx11", "ash")).await;
    test.sim.inject(Fault::once("POST", "/servers", Effect::error(503, "unavailable", "")));
    refused(order("a")).await;
    for stock in [Stock::SoldOut, Stock::Unsupported, Stock::FailsLater] {
        test.sim.set_stock("cx23", "hel1", stock).unwrap();
        refused(order_of("a", "cx23", "hel1")).await;
    }
    test.sim.set_quotas(Quotas { servers: Some(1), ..Quotas::default() });
    refused(order("b")).await;
    test.sim.set_quotas(Quotas::default());

    let config = hcloud_api::Config { endpoint: test.sim.endpoint(), ..Default::default() };
    let stranger = hcloud_api::Client::new("wrong".parse().unwrap(), config).unwrap();
    stranger.pricing().await.unwrap_err();
    test.sim.set_remaining_requests(0);
    refused(order("b")).await;
    test.sim.set_remaining_requests(1000);
}

/// Makes the calls that only the simulator has.
async fn use_the_rest(test: &Harness) {
    let id = test.launch(&order("rest")).await.unwrap().server.id;
    let group = test.client.create_placement_group("h", &labels("a", "b")).await.unwrap().id;
    test.raw(&format!("POST /v1/servers/{id}/actions/reset"), "").await;
    let paths = format!(
        "servers/actions server_types server_types/22 locations/1 placement_groups/{group} actions datacenters"
    );
    for path in paths.split(' ') {
        test.raw(&format!("GET /v1/{path}"), "").await;
    }
    test.raw("POST /v1/servers", "{").await;
    test.raw("PUT /v1/pricing", "").await;
}

#[tokio::test]
#[ignore = "needs HCLOUD_OPENAPI"]
async fn requests_and_answers_follow_the_document() {
    let spec = Spec::load();
    let test = Harness::start().await;
    let ubuntu = Image::ubuntu("20.04", hcloud_sim::Architecture::X86);
    test.sim.add_image(Image { unavailable_after: Some(ubuntu.created), ..ubuntu });
    use_the_client(&test).await.unwrap();
    provoke_errors(&test).await;
    let from_client = test.sim.exchanges().len();
    use_the_rest(&test).await;

    let exchanges = test.sim.exchanges();
    let requests = exchanges[..from_client].iter().map(|call| (call, spec.check_request(call)));
    let answers = exchanges.iter().map(|call| (call, spec.check_answer(call)));
    let problems: Vec<_> = requests
        .chain(answers)
        .filter_map(|(call, verdict)| Some((&call.method, &call.path, verdict.err()?)))
        .collect();
    assert!(problems.is_empty(), "{problems:#?}");

    let statuses: BTreeSet<_> = exchanges.iter().filter_map(|call| call.status).collect();
    let expected = [200, 201, 204, 400, 401, 403, 404, 405, 409, 410, 412, 422, 423, 429, 503];
    assert_eq!(statuses, expected.into());
    let successes = exchanges.iter().filter(|call| call.status < Some(400));
    let operations: BTreeSet<_> =
        successes.map(|call| (&call.method, spec.operation(call).unwrap().0)).collect();
    assert_eq!(operations.len(), 29, "{operations:#?}");
    println!("checked {from_client} requests and {} answers", exchanges.len());
}

#[tokio::test]
#[ignore = "needs HCLOUD_OPENAPI"]
async fn the_check_notices_mistakes() {
    fn server(call: &mut Exchange) -> &mut Value {
        &mut call.response.as_mut().unwrap()["server"]
    }
    let spec = Spec::load();
    let test = Harness::start().await;
    test.launch(&order("a")).await.unwrap();
    let [create, poll] = <[Exchange; 2]>::try_from(test.sim.exchanges()).unwrap();
    let passes = |call: &Exchange| spec.check_request(call).and(spec.check_answer(call)).is_ok();
    assert!(passes(&create) && passes(&poll));

    let mistakes: [(_, fn(&mut Exchange)); 10] = [
        (&create, |call| call.path.push('s')),
        (&create, |call| call.status = Some(200)),
        (&create, |call| call.status = Some(422)),
        (&create, |call| call.request.as_mut().unwrap()["datacenter"] = json!("fsn1-dc14")),
        (&create, |call| server(call)["status"] = json!("booting")),
        (&create, |call| server(call)["server_type"]["deprecated"] = json!(false)),
        (&create, |call| drop(server(call).as_object_mut().unwrap().remove("location"))),
        (&poll, |call| call.query.clear()),
        (&poll, |call| call.query[0].1 = "first".into()),
        (&poll, |call| call.query.push(("page".into(), "1".into()))),
    ];
    for (index, (call, mistake)) in mistakes.into_iter().enumerate() {
        let mut call = call.clone();
        mistake(&mut call);
        assert!(!passes(&call), "mistake {index} went unnoticed");
    }
}
