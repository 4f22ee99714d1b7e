//! What a scrape really holds, against the Go provider's names, the dashboard and the alerts.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use hcloud_sim::{Effect, Fault, Stock};
use serde_json::{Value, json};
use testkit::{Boot, SandboxConfig};

use crate::cluster::{Cluster, MOVES, class, daemon_set, deployment, only, pool};
use crate::release::CHART;

const GO_FAMILIES: &str = include_str!("../go-provider/metrics.tsv");
const MANUAL: &str = include_str!("../../../docs/metrics.md");
/// They need a pod that is caught before its plan, or a move that goes wrong.
const RARE: [&str; 3] = [
    "karpenter_pods_provisioning_scheduling_undecided_time_seconds",
    "karpenter_voluntary_disruption_failed_validations_total",
    "karpenter_voluntary_disruption_queue_failures_total",
];

/// The type and the labels of each family that some scrape has had.
#[derive(Default)]
struct Seen(BTreeMap<String, (String, BTreeSet<String>)>);

impl Seen {
    async fn scrape(&mut self, cluster: &Cluster) -> Result<String> {
        let page = cluster.operator.metrics().await?;
        for family in page.split("# TYPE ").skip(1) {
            let mut lines = family.lines();
            let (name, kind) = lines.next().unwrap().split_once(' ').unwrap();
            let (_, labels) = self.0.entry(name.into()).or_insert((kind.into(), BTreeSet::new()));
            let pairs =
                lines.filter(|line| line.starts_with(name)).flat_map(|it| it.split(['{', ',']));
            labels.extend(pairs.filter_map(|pair| Some(pair.split_once("=\"")?.0.to_owned())));
        }
        Ok(page)
    }

    /// Waits until each of `samples` has a line that begins with its first part and ends with its second.
    async fn until(&mut self, cluster: &Cluster, samples: &[(&str, &str)]) -> Result<()> {
        let check = async || {
            let page = self.scrape(cluster).await?;
            for (start, end) in samples {
                let lines: Vec<_> = page
                    .lines()
                    .filter(|it| it.starts_with(&format!("karpenter_{start}")))
                    .collect();
                ensure!(
                    lines.iter().any(|line| line.ends_with(end)),
                    "no {start}..{end} in {lines:#?}"
                );
            }
            Ok(())
        };
        cluster.until("the metrics are right", check).await
    }
}

#[tokio::test]
async fn a_clusters_life_shows_under_the_go_names_and_its_series_end_with_it() -> Result<()> {
    let timings = format!("{MOVES},cost-review=200ms,series-linger=3s,sold-out=1h,registration=8s");
    let mut config = SandboxConfig::default();
    config.nodes.boot = Boot::NeverRegisters;
    let (cluster, mut seen) = (Cluster::with(config, &timings, &[]).await?, Seen::default());
    cluster.hetzner().set_stock("cx23", "*", Stock::SoldOut)?;
    cluster.hetzner().inject(Fault::once(
        "DELETE",
        "/servers/*",
        Effect::error(500, "server_error", ""),
    ));
    let limited = |app: String| app.replace("requests: {", "limits: {cpu: 2}, requests: {");
    let (web, agent) =
        (limited(deployment("web", 1, "1", "")), limited(daemon_set("agent", "100m", "")));
    let pool = |types| pool("default", "limits: {cpu: 100}", &only(types));
    let class = class("enablePublicIPv4: false").replace("fsn1, nbg1, hel1", "hel1");
    cluster.apply(&[&class, &pool("cx23, cx43"), &web, &agent]).await?;
    seen.until(&cluster, &[("pods_provisioning_unbound_time_seconds{name=\"web-", "")]).await?;
    cluster.until_equal(|| cluster.types(), ["cx43"]).await?;
    cluster.sandbox.configure_nodes(|nodes| nodes.boot = Boot::Succeeds);

    let prices = hcloud_api::recorded::server_types()?;
    let [small, large] = ["cx23", "cx43"].map(|name| {
        prices
            .iter()
            .find(|it| it.name == name)
            .unwrap()
            .price_in("hel1")
            .unwrap()
            .price_hourly
            .net
            .nanos()
    });
    let amount = |nanos: u64| format!(" {}", f64::from(u32::try_from(nanos).unwrap()) / 1e9);
    let paying_more = [
        ("cluster_hourly_cost ", &*amount(large)),
        ("nodepools_cost_total{nodepool=\"default\"}", &amount(large)),
        ("cluster_hourly_cost_lower_bound", &amount(small)),
        ("cluster_hourly_stock_out_premium", &amount(large - small)),
        ("nodes_total_pod_requests", " 1.1"),
        ("nodes_total_pod_limits", " 4"),
        ("nodes_total_daemon_requests", " 0.1"),
        ("nodepools_usage{nodepool=\"default\",resource_type=\"cpu\"}", " 8"),
        (
            "pods_state{name=\"web-",
            r#"instance_type="cx43",phase="Running",ready="true",managed="true"} 1"#,
        ),
        ("pods_provisioning_startup_duration_seconds_count", " 1"),
        ("hetzner_hcloud_ratelimit_reserved", " 900"),
    ];
    seen.until(&cluster, &paying_more).await?;

    cluster.apply(&[&pool("cx33, cx43")]).await?;
    let moved = [
        (
            r#"voluntary_disruption_decisions_total{decision="replace",reason="underutilized",consolidation_type="single"}"#,
            " 1",
        ),
        ("nodes_terminated_total", " 1"),
        ("cluster_cost_gap_ratio", " 0"),
        ("cluster_hourly_stock_out_premium", " 0"),
    ];
    seen.until(&cluster, &moved).await?;
    cluster.apply(&[&class.replace("hel1", "fsn1")]).await?;
    seen.until(&cluster, &[("hetzner_drift_detected_total", "")]).await?;

    cluster.kubectl("delete deployment/web daemonset/agent nodepool/default --wait=false").await?;
    let has_ended = async || {
        let page = seen.scrape(&cluster).await?;
        let left: Vec<_> =
            page.lines().filter(|it| it.contains("\"default") || it.contains("web-")).collect();
        ensure!(left.is_empty() && page.contains("karpenter_cluster_hourly_cost 0\n"), "{left:#?}");
        Ok(())
    };
    cluster.until("no series of any object is left", has_ended).await?;

    compare_with_go(&seen);
    for query in queries()? {
        let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names = words.filter(|it| {
            ["karpenter_", "operator_", "leader_"].iter().any(|start| it.starts_with(start))
        });
        let names: Vec<_> = names.map(|name| name.trim_end_matches("_bucket")).collect();
        assert!(
            !names.is_empty() && names.iter().all(|name| seen.0.contains_key(*name)),
            "{query}"
        );
    }
    Ok(())
}

fn compare_with_go(seen: &Seen) {
    let left_out = MANUAL.split("\n## Left out\n").nth(1).unwrap();
    let declared = [controllers::FAMILIES, hcloud_provider::FAMILIES].concat();
    for row in GO_FAMILIES.lines() {
        let [name, kind, labels] = row.split('\t').collect::<Vec<_>>()[..] else {
            unreachable!("{row}")
        };
        let rare = declared.iter().find(|it| it.name == name && RARE.contains(&name));
        let rare = rare.map(|it| {
            (it.kind.as_str().to_owned(), it.labels.iter().map(ToString::to_string).collect())
        });
        let Some((our_kind, ours)) = seen.0.get(name).or(rare.as_ref()) else {
            assert!(
                left_out.contains(&format!("`{name}`")),
                "{name} is neither exported nor explained"
            );
            continue;
        };
        // An empty label is the same as none.
        let lacking = labels
            .split(',')
            .filter(|it| !["", "goarch", "goversion", "windows_build"].contains(it));
        let lacking: Vec<_> = lacking.filter(|label| !ours.contains(*label)).collect();
        assert!(
            our_kind == kind && lacking.is_empty(),
            "{name} is a {our_kind} without {lacking:?}"
        );
    }
}

/// Those of the alerts and the dashboard, with Grafana's interval filled in.
fn queries() -> Result<Vec<String>> {
    let read = |file: &str| std::fs::read_to_string(format!("{CHART}/monitoring/{file}"));
    let alerts: Value = serde_saphyr::from_str(&read("alerts.yaml")?)?;
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")?)?;
    let mut queries = Vec::new();
    for (parents, children) in [(&alerts["groups"], "rules"), (&dashboard["panels"], "targets")] {
        let entries =
            parents.as_array().unwrap().iter().flat_map(|it| it[children].as_array().unwrap());
        queries.extend(
            entries.map(|it| it["expr"].as_str().unwrap().replace("$__rate_interval", "5m")),
        );
    }
    Ok(queries)
}

#[test]
fn promtool_accepts_every_query_and_the_alerts_fire_when_they_should() -> Result<()> {
    let Some(promtool) = std::env::var_os("PROMTOOL") else {
        // Not through a macro, whose output the test harness would swallow.
        return Ok(writeln!(std::io::stderr(), "SKIPPED: promtool, as PROMTOOL is not set")?);
    };
    let rule = |(query, number): (String, u32)| json!({"record": format!("query:{number}"), "expr": query});
    let rules: Vec<_> = queries()?.into_iter().zip(0..).map(rule).collect();
    let file = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(&file, &json!({"groups": [{"name": "all", "rules": rules}]}))?;
    for (verb, file) in [
        ("check", &*file.path().to_string_lossy()),
        ("check", &format!("{CHART}/monitoring/alerts.yaml")),
        ("test", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/alerts.yaml")),
    ] {
        let output = Command::new(&promtool).args([verb, "rules", file]).output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8([output.stdout, output.stderr].concat())?
        );
    }
    Ok(())
}
