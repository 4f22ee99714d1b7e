//! What a class can ask for beyond the basics.

use anyhow::Result;
use hcloud_sim::{Architecture, Effect, Fault, Image, Resource, ResourceKind, ServerInfo};
use testkit::{Boot, SandboxConfig};

use crate::cluster::{Cluster, claim, class, deployment, one_pod, only, pool};

const CLASS: &str = "hcloudnodeclass/default";

async fn without_nodes(timings: &str) -> Result<Cluster> {
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    Cluster::with(config, timings, &[]).await
}

/// The server that a claim with these `requirements` gets from `class`.
async fn launch(cluster: &Cluster, class: &str, requirements: &str) -> Result<ServerInfo> {
    let name = format!("claim-{}", cluster.hetzner().stats().created);
    cluster.apply(&[class]).await?;
    cluster.kubectl(&format!("wait --for=condition=Ready {CLASS} --timeout=2m")).await?;
    cluster.apply(&[&claim(&name, requirements)]).await?;
    cluster.until_condition(&format!("nodeclaim/{name}"), "Launched", "True Launched").await?;
    Ok(cluster.hetzner().servers().pop().unwrap())
}

fn labelled(kind: ResourceKind, id: u64, name: &str) -> Resource {
    Resource { labels: [("env".into(), "prod".into())].into(), ..Resource::new(kind, id, name) }
}

#[tokio::test]
async fn the_image_is_the_right_one_for_the_selector_the_architecture_and_the_disk() -> Result<()> {
    let cluster = without_nodes("").await?;
    let (x86, arm) = (Architecture::X86, Architecture::Arm);
    let add = |image| cluster.hetzner().add_image(image);
    let hence = |hours| Some(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours));
    let old_talos = add(Image::talos("v1.1.2", x86));
    add(Image::talos("v1.10.0", x86));
    let debian_12 = add(Image::debian("12", x86));
    let ending = add(Image { unavailable_after: hence(9), ..Image::ubuntu("22.04", x86) });
    add(Image { unavailable_after: hence(-9), ..Image::ubuntu("20.04", x86) });
    let labels = [("os".to_owned(), "flatcar".to_owned())].into();
    let large =
        add(Image { description: "mine".into(), disk_gb: 160.0, labels, ..Image::talos("", arm) });

    let (by_id, arm_only) = (format!("custom, ids: [{large}]"), only("cax11"));
    for (selector, requirements, expected) in [
        ("talos, version: v1.1", only("cx23"), (old_talos, "cx23")),
        ("talos, version: v1.11", arm_only, (4, "cax11")),
        ("debian", only("cx23"), (5, "cx23")),
        ("debian, version: '12'", only("cx23, cax11"), (debian_12, "cx23")),
        ("ubuntu, version: '22.04'", only("cx23"), (ending, "cx23")),
        ("ubuntu", only("cx23"), (1, "cx23")),
        (&by_id, "requirements: []".into(), (large, "cax31")),
        ("custom, selector: {os: flatcar}", "requirements: []".into(), (large, "cax31")),
    ] {
        let server =
            launch(&cluster, &class("").replace("ubuntu", selector), &requirements).await?;
        assert_eq!((server.image, &*server.server_type.name), expected, "{selector}");
    }
    assert_eq!(cluster.orders().len(), 8);

    for (selector, words) in [
        ("ubuntu, version: '20.04'", r#""ubuntu" and "20.04""#),
        ("custom, ids: [999]", "no usable image among [999]"),
        ("custom, ids: [1, 2]", "both are for x86"),
    ] {
        cluster.apply(&[&class("").replace("ubuntu", selector)]).await?;
        cluster.until_event("ImageResolutionFailed", words).await?;
    }
    Ok(())
}

#[tokio::test]
async fn networks_firewalls_and_keys_are_found_by_name_or_label() -> Result<()> {
    let cluster = without_nodes("").await?;
    let network =
        |id, name| labelled(ResourceKind::Network(vec!["10.1.0.0/24".parse().unwrap()]), id, name);
    let hetzner = cluster.hetzner();
    hetzner.set_resource(network(2, "main"));
    for id in [2, 3] {
        hetzner.set_resource(labelled(ResourceKind::Firewall, id, &format!("wall-{id}")));
        hetzner.set_resource(labelled(ResourceKind::SshKey, id, &format!("key-{id}")));
    }
    let by_label =
        |fields| class(fields).replace("networkID: 1", "networkSelector: {labels: {env: prod}}");
    let fields = "firewallIDs: [1, 2], firewallSelectors: [{labels: {env: prod}}], sshKeySelectors: [{name: key-3}]";
    let server = launch(&cluster, &by_label(fields), &only("cx23")).await?;
    assert_eq!(
        (server.network, server.firewalls, server.ssh_keys),
        (Some(2), vec![1, 2, 3], vec![3])
    );
    // Without a network, no zone binds the locations.
    let public = class("").replace("networkID: 1, ", "").replace("hel1", "ash");
    let server = launch(&cluster, &public, &only("cpx11")).await?;
    assert_eq!((server.network, server.firewalls, &*server.location), (None, vec![], "ash"));

    hetzner.set_resource(network(3, "second"));
    (4..=7).for_each(|id| hetzner.set_resource(labelled(ResourceKind::Firewall, id, "more")));
    for (broken, type_, reason) in [
        (by_label(""), "NetworkReady", "NetworkAmbiguous"),
        (by_label("").replace("prod", "test"), "NetworkReady", "NetworkNotFound"),
        (class("subnet: 10.9.0.0/24"), "NetworkReady", "SubnetNotFound"),
        (class("firewallSelectors: [{name: nope}]"), "ResourcesReady", "FirewallNotFound"),
        (class("firewallSelectors: [{labels: {env: prod}}]"), "ResourcesReady", "TooManyFirewalls"),
        (
            class("sshKeySelectors: [{name: default, labels: {env: prod}}]"),
            "ResourcesReady",
            "SSHKeyNotFound",
        ),
    ] {
        cluster.apply(&[&broken]).await?;
        cluster.until_condition(CLASS, type_, &format!("False {reason}")).await?;
        cluster.until_event(reason, "spec.").await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_server_gets_into_its_subnet_whichever_step_is_interrupted() -> Result<()> {
    let mut cluster = without_nodes("").await?;
    let subnets = vec!["10.0.1.0/24".parse()?, "10.0.2.0/24".parse()?];
    cluster.hetzner().set_resource(Resource::new(ResourceKind::Network(subnets), 1, "default"));
    let class = class("subnet: 10.0.1.0/24, enablePublicIPv4: false, enablePublicIPv6: false");
    launch(&cluster, &class, &only("cx23")).await?;

    let (attach, power_on) = ("/servers/*/actions/attach_to_network", "/servers/*/actions/poweron");
    let unanswered = Effect::DelayAfter { millis: 600_000 };
    for (index, (path, effect, kills)) in [
        ("/servers", unanswered.clone(), true),
        (attach, Effect::Hang, true),
        (attach, unanswered.clone(), true),
        (power_on, Effect::Hang, true),
        (power_on, unanswered, true),
        (attach, Effect::LoseAnswer, false),
        (attach, Effect::error(423, "locked", "busy"), false),
    ]
    .into_iter()
    .enumerate()
    {
        cluster.hetzner().inject(Fault::once("POST", path, effect));
        cluster.apply(&[&claim(&format!("step-{index}"), &only("cx23"))]).await?;
        cluster.until_equal(|| cluster.hetzner().faults().len(), 0).await?;
        if kills {
            cluster.restart().await?;
        }
        cluster
            .until_condition(&format!("nodeclaim/step-{index}"), "Launched", "True Launched")
            .await?;
    }
    assert_eq!(cluster.hetzner().stats().created, 8);

    // One that cannot be attached is not left behind.
    cluster.hetzner().inject(Fault::once(
        "POST",
        attach,
        Effect::fail_action("attach_to_network", "unknown_error"),
    ));
    launch(&cluster, &class, &only("cx23")).await?;
    assert_eq!(cluster.servers().len(), 9);
    for server in cluster.hetzner().servers() {
        assert_eq!(
            (server.status, server.private_ip.unwrap().octets()[2]),
            (hcloud_sim::ServerStatus::Running, 1)
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_deleted_class_launches_nothing_and_stays_until_its_claims_are_gone() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.apply(&[&one_pod()]).await?;
    cluster.until_running(1).await?;
    cluster.kubectl(&format!("delete {CLASS} --wait=false")).await?;
    cluster.until_event("WaitingOnNodeClaimTermination", "default-").await?;
    cluster.apply(&[&pool("default", "", ""), &deployment("web", 2, "1500m", "")]).await?;
    cluster.until_event("FailedScheduling", "is being deleted").await?;

    cluster.kubectl("delete deployment web").await?;
    cluster.until_nodes(0).await?;
    cluster.kubectl(&format!("wait --for=delete {CLASS} --timeout=2m")).await?;
    assert_eq!(cluster.hetzner().stats().created, 1);
    Ok(())
}
