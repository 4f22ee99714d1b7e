use hcloud_api::{
    Architecture, CreateServer, ImageFilter, ImageId, ImageType, LabelSelector, recorded,
};
use hcloud_sim::{Config, Image, Simulator, Stock};
use jiff::Timestamp;

use crate::harness::{HOUR, Harness, assert_fails, order, order_of};

async fn flag(test: &Harness, name: &str, location: &str) -> bool {
    let types = test.client.list_server_types().await.unwrap();
    let server_type = types.iter().find(|server_type| server_type.name == name).unwrap();
    server_type.locations.iter().find(|entry| entry.name == location).unwrap().available
}

#[tokio::test]
async fn the_default_project_matches_the_recorded_price_list() {
    let test = Harness::start().await;
    let types = test.client.list_server_types().await.unwrap();
    assert_eq!(types.len(), recorded::server_types().unwrap().len());
    for location in types.iter().flat_map(|server_type| &server_type.locations) {
        assert_eq!(location.available, !location.is_retired(Timestamp::now()));
    }
    let locations = test.client.list_locations().await.unwrap();
    let zones: Vec<_> = locations.iter().map(|l| (&*l.name, &*l.network_zone)).collect();
    assert_eq!(zones, recorded::NETWORK_ZONES);
    let pricing = test.client.pricing().await.unwrap();
    let ipv4 = pricing.primary_ipv4("hel1").unwrap();
    assert_eq!(
        (&*pricing.currency, ipv4.price_hourly.net, ipv4.price_monthly.net),
        (recorded::CURRENCY, recorded::PRIMARY_IPV4_HOURLY, recorded::PRIMARY_IPV4_MONTHLY)
    );
}

#[tokio::test]
async fn flag_and_stock_are_independent() {
    let test = Harness::start().await;
    for (stock, expected) in [
        (Stock::SoldOut, "error during placement (resource_unavailable, HTTP 412"),
        (Stock::LocationDisabled, "server location disabled (resource_unavailable, HTTP 412"),
        (Stock::PlacementError, "placement_error, HTTP 422"),
        (Stock::Unsupported, "unsupported location for server type"),
        (Stock::FailsLater, "resource_unavailable, create_server action"),
    ] {
        test.sim.set_stock("*", "fsn1", stock).unwrap();
        assert_fails(test.launch(&order("a")).await, expected);
    }
    assert!(flag(&test, "cx23", "fsn1").await);

    test.sim.set_available("cx23", "hel1", false).unwrap();
    assert!(!flag(&test, "cx23", "hel1").await);
    test.launch(&order_of("b", "cx23", "hel1")).await.unwrap();
}

#[tokio::test]
async fn in_a_saved_catalog_the_flag_is_the_truth() {
    let catalog = Some(recorded::SERVER_TYPES_JSON.to_owned());
    let test = Harness::with(Config { catalog, ..Config::default() }).await;
    assert_fails(test.launch(&order("a")).await, "resource_unavailable");
    test.launch(&order_of("a", "cpx22", "hel1")).await.unwrap();
}

#[tokio::test]
async fn a_bad_catalog_is_refused_with_the_place_named() {
    let changed = |from, to| recorded::SERVER_TYPES_JSON.replacen(from, to, 1);
    for (catalog, expected) in [
        ("{}".to_owned(), "missing field `server_types`"),
        (changed(r#""cores":2"#, r#""cores":"two""#), "server_types[0]: cores"),
        (changed(r#""net":"0.0280000000""#, r#""net":"NaN""#), r#"price_hourly.net for "ash""#),
    ] {
        let started = Simulator::start(Config { catalog: Some(catalog), ..Config::default() });
        let text = started.await.unwrap_err().to_string();
        assert!(text.contains(expected), "{text}");
    }
}

#[tokio::test]
async fn images_are_filtered_and_must_fit() {
    let test = Harness::start().await;
    let ubuntu = |version| Image::ubuntu(version, hcloud_sim::Architecture::X86);
    let unavailable_after = Some(Timestamp::now() + HOUR);
    let old = ImageId(test.sim.add_image(Image { unavailable_after, ..ubuntu("20.04") }));
    let all = ImageFilter::default;
    let talos = LabelSelector::new().equals("os", "talos").unwrap();
    for (filter, expected) in [
        (all(), vec![1, 2, 3, 4, 5, 6]),
        (ImageFilter { include_deprecated: true, ..all() }, vec![1, 2, 3, 4, 5, 6, old.0]),
        (ImageFilter { kind: Some(ImageType::Snapshot), ..all() }, vec![2, 4]),
        (ImageFilter { name: Some("ubuntu-24.04".into()), ..all() }, vec![1, 3]),
        (ImageFilter { selector: talos, architecture: Some(Architecture::Arm), ..all() }, vec![4]),
    ] {
        let images = test.client.list_images(&filter).await.unwrap();
        assert_eq!(images.iter().map(|image| image.id.0).collect::<Vec<_>>(), expected);
    }

    let large = ImageId(test.sim.add_image(Image { disk_gb: 80.0, ..ubuntu("26.04") }));
    let from = |image, name| CreateServer { image, ..order(name) };
    assert_fails(test.launch(&from(large, "a")).await, "image disk is bigger");
    test.launch(&from(old, "a")).await.unwrap();
    test.sim.advance_clock(HOUR);
    assert_fails(test.launch(&from(old, "b")).await, "no longer available");
}
