//! Each error that Hetzner documents or has been seen to give, and what comes of it.

use anyhow::Result;
use hcloud_sim::{Effect, Fault};
use serde_json::{Value, json};
use testkit::{Boot, SandboxConfig};

use crate::cluster::{Cluster, claim, class, only};

/// An HTTP status, a code and a message.
type Answer = (u16, &'static str, &'static str);

/// Claims may be a cx23 or a cx33, in fsn1 or nbg1.
async fn start(timings: &str) -> Result<Cluster> {
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    let cluster = Cluster::with(config, timings, &[]).await?;
    cluster.apply(&[&class("").replace(", hel1", "")]).await?;
    cluster.until_condition("hcloudnodeclass/default", "Ready", "True Ready").await?;
    Ok(cluster)
}

/// Like the real 429, each message quotes half of the token.
fn error(cluster: &Cluster, (status, code, message): Answer, details: Value) -> Effect {
    let message = format!("{message} for token '{:.32}...'", cluster.hetzner().token());
    Effect::Error { status, code: code.into(), message, details, after_effect: false }
}

/// Leaves no claim, and an operator that remembers nothing.
async fn reset(cluster: &mut Cluster) -> Result<()> {
    cluster.assert_token_is_hidden().await?;
    cluster.hetzner().clear_faults();
    cluster.kubectl("delete nodeclaims --all --timeout=2m").await?;
    assert_eq!(cluster.servers(), [""; 0]);
    cluster.restart().await
}

#[tokio::test]
async fn a_stock_out_moves_on_as_far_as_it_reaches_and_a_blip_is_tried_again() -> Result<()> {
    let mut cluster = start("").await?;
    let (same, location, size) = ("cx23 fsn1", "cx23 nbg1", "cx33 fsn1");
    // Refused this often, the claim gets this server, or is given up.
    let rows: [(Answer, u32, Option<&str>); 20] = [
        ((412, "resource_unavailable", "error during placement"), 1, Some(location)),
        ((412, "resource_unavailable", "error during placement"), 2, Some(size)),
        ((412, "resource_unavailable", "server location disabled"), 2, None),
        ((403, "maintenance", "cannot perform operation"), 1, Some(location)),
        ((403, "maintenance", "cannot perform operation"), 2, None),
        ((422, "invalid_input", "unsupported location for server type"), 2, Some(size)),
        ((422, "invalid_input", "image disk is bigger than server type disk"), 1, Some(size)),
        ((422, "invalid_server_type", "the type does not fit"), 1, Some(size)),
        ((422, "placement_error", "error during placement"), 1, Some(same)),
        ((422, "placement_error", "error during placement"), 3, Some(location)),
        ((422, "service_error", "placement group 5 contains already 10 servers"), 1, Some(same)),
        ((422, "service_error", "something else"), 2, Some(same)),
        ((422, "ip_not_available", "no address"), 1, Some(same)),
        ((409, "conflict", "changed meanwhile"), 2, Some(same)),
        ((423, "locked", "busy"), 2, Some(same)),
        ((429, "rate_limit_exceeded", "limit reached"), 1, Some(same)),
        ((500, "server_error", "oops"), 2, Some(same)),
        ((503, "unavailable", "later"), 1, Some(same)),
        ((500, "unknown_error", "oops"), 1, Some(same)),
        ((418, "brand_new", "surprise"), 2, Some(same)),
    ];
    for (index, (answer, times, expected)) in rows.into_iter().enumerate() {
        let (name, before) = (format!("row-{index}"), cluster.orders().len());
        let refusal = error(&cluster, answer, Value::Null);
        cluster.hetzner().inject(Fault::once("POST", "/servers", refusal).times(times));
        cluster.apply(&[&claim(&name, &only("cx23, cx33"))]).await?;
        if expected.is_some() {
            cluster.until_condition("nodeclaims", "Launched", "True Launched").await?;
        } else {
            let events = format!("get events --field-selector involvedObject.name={name}");
            cluster.until_shown(&events, "InsufficientCapacityError").await?;
        }
        assert_eq!(cluster.servers(), expected.as_slice(), "{answer:?}");
        let orders = cluster.orders().len() - before;
        assert_eq!(orders, times as usize + usize::from(expected.is_some()), "{answer:?}");
        reset(&mut cluster).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_lasting_refusal_is_named_on_every_claim_and_costs_one_order() -> Result<()> {
    let mut cluster = start("refused=10m,order-settles=100ms").await?;
    let rows: [(Answer, &str); 22] = [
        ((400, "json_error", "bad"), "HCloudRequestRejected"),
        ((405, "method_not_allowed", "no"), "HCloudRequestRejected"),
        ((410, "deprecated_api_endpoint", "gone"), "HCloudRequestRejected"),
        ((401, "unauthorized", "who"), "HCloudUnauthorized"),
        ((401, "token_readonly", "read only"), "HCloudTokenReadOnly"),
        ((403, "forbidden", "no"), "HCloudForbidden"),
        ((403, "resource_limit_exceeded", "server limit exceeded"), "ProjectQuotaExceeded"),
        ((403, "resource_limit_exceeded", "limit exceeded"), "ProjectQuotaExceeded"),
        ((404, "not_found", "image not found"), "LaunchFailed"),
        ((422, "invalid_input", "invalid input in field"), "LaunchFailed"),
        ((422, "no_subnet_available", "none"), "NoSubnetAvailable"),
        ((422, "ip_not_available", "none"), "NoSubnetAvailable"),
        ((422, "unsupported_error", "no"), "LaunchFailed"),
        ((422, "networks_overlap", "no"), "LaunchFailed"),
        ((422, "private_net_only_server", "no"), "PrivateNetOnlyServer"),
        ((422, "server_not_stopped", "no"), "LaunchFailed"),
        ((422, "already_in_placement_group", "no"), "LaunchFailed"),
        ((412, "primary_ip_version_mismatch", "no"), "LaunchFailed"),
        ((422, "service_error", "something"), "LaunchFailed"),
        ((423, "resource_locked", "locked by Hetzner"), "HCloudLocked"),
        ((429, "rate_limit_exceeded", "limit reached"), "HCloudRateLimited"),
        ((502, "bad_gateway", "upstream"), "LaunchFailed"),
    ];
    for (answer, reason) in rows {
        let details = match answer.2 {
            "limit exceeded" => json!({"limits": [{"name": "primary_ip_limit"}]}),
            "invalid input in field" => {
                json!({"fields": [{"name": "ssh_keys", "messages": ["bad"]}]})
            }
            _ => Value::Null,
        };
        let image_lookups =
            || cluster.hetzner().exchanges().iter().filter(|it| it.path == "/images").count();
        let (before, lookups) = (cluster.orders().len(), image_lookups());
        cluster.hetzner().inject(Fault::always(
            "POST",
            "/servers",
            error(&cluster, answer, details),
        ));
        let claims = ["a", "b", "c"].map(|name| claim(name, &only("cx23, cx33")));
        cluster.apply(&[&claims.join("\n---\n")]).await?;
        let named = format!("Unknown Unknown Unknown {reason} {reason} {reason}");
        cluster.until_condition("nodeclaims", "Launched", &named).await?;
        cluster.until_shown("get nodeclaims -o jsonpath={..message}", answer.1).await?;
        if answer.1 == "not_found" {
            cluster.until_equal(|| image_lookups() > lookups, true).await?;
        }
        assert_eq!(cluster.orders().len() - before, 1, "{answer:?}");
        reset(&mut cluster).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_order_that_took_effect_despite_its_answer_is_adopted_and_a_failed_one_deleted()
-> Result<()> {
    let mut cluster = start("").await?;
    let late = |status, code: &str| Effect::Error {
        status,
        code: code.into(),
        message: "late".into(),
        details: Value::Null,
        after_effect: true,
    };
    for (effect, created) in [
        (Effect::Bodiless { status: 502, after_effect: true }, 1),
        (Effect::Bodiless { status: 504, after_effect: true }, 1),
        (late(504, "timeout"), 1),
        (late(422, "service_error"), 1),
        // The repeat is refused with `uniqueness_error`.
        (late(409, "conflict"), 1),
        (Effect::fail_action("create_server", "unknown_error"), 2),
        (Effect::fail_action("attach_to_network", "canceled"), 2),
    ] {
        let before = cluster.hetzner().stats().created;
        cluster.hetzner().inject(Fault::once("POST", "/servers", effect.clone()));
        cluster.apply(&[&claim("one", &only("cx23"))]).await?;
        cluster.until_condition("nodeclaims", "Launched", "True Launched").await?;
        let seen = (cluster.servers().len(), cluster.hetzner().stats().created - before);
        assert_eq!(seen, (1, created), "{effect:?}");
        reset(&mut cluster).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_delete_outlasts_each_refusal_and_the_prices_an_outage() -> Result<()> {
    let mut cluster = start("").await?;
    let rows: [(Answer, Option<&str>); 4] = [
        ((423, "locked", "busy"), None),
        ((423, "protected", "protected"), Some("ServerProtected")),
        ((423, "resource_locked", "locked by Hetzner"), Some("HCloudLocked")),
        ((500, "server_error", "oops"), Some("DeleteFailed")),
    ];
    let refusals = rows.map(|(answer, event)| (error(&cluster, answer, Value::Null), event));
    let gone = Effect::Error {
        status: 404,
        code: "not_found".into(),
        message: String::new(),
        details: Value::Null,
        after_effect: true,
    };
    let others = [(gone, None), (Effect::fail_action("delete_server", "unknown_error"), None)];
    for (effect, event) in refusals.into_iter().chain(others) {
        cluster.apply(&[&claim("one", &only("cx23"))]).await?;
        cluster.until_condition("nodeclaims", "Launched", "True Launched").await?;
        cluster.hetzner().inject(Fault::once("DELETE", "/servers/*", effect));
        cluster.kubectl("delete nodeclaim one --timeout=2m").await?;
        assert_eq!((cluster.servers().len(), cluster.hetzner().faults().len()), (0, 0));
        if let Some(reason) = event {
            cluster.until_event(reason, "HTTP").await?;
        }
    }
    reset(&mut cluster).await?;

    // An unknown type makes the operator read the price list again, which fails.
    let outage = error(&cluster, (403, "maintenance", "back soon"), Value::Null);
    cluster.hetzner().inject(Fault::always("GET", "/server_types", outage));
    let unknown = error(&cluster, (422, "invalid_server_type", "unknown"), Value::Null);
    cluster.hetzner().inject(Fault::once("POST", "/servers", unknown));
    cluster.apply(&[&claim("one", &only("cx23, cx33"))]).await?;
    cluster
        .until_equal(|| cluster.operator.logs().contains("cannot read the price list"), true)
        .await?;
    cluster.apply(&[&claim("two", &only("cx23, cx33"))]).await?;
    cluster.until_equal(|| cluster.servers(), ["cx33 fsn1"; 2]).await?;
    cluster.assert_token_is_hidden().await
}
