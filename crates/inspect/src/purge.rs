//! The `purge` command: what a cluster has left at Hetzner.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::time::Duration;

use hcloud_provider::{ClusterName, RemainingServer, Remains};
use serde::Serialize;

use crate::command::block_on;
use crate::objects::Kind;
use crate::servers::or_dash;
use crate::text::{Cell, Page, Screen, Warnings, counted, some_of};
use crate::{ClusterArgs, Format, HetznerArgs, InputError, Report, Verdict, cluster};

/// At a teardown the cluster has often gone, and its address answers nothing.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(10);
const NO_UID: &str = "none";

/// The arguments of `purge`.
#[derive(Clone, Debug, clap::Args)]
pub struct PurgeArgs {
    /// The name under which the cluster's servers are labelled
    #[arg(long, env, value_name = "NAME")]
    pub cluster_name: ClusterName,
    /// Where clusters have shared that name: the start of the UID of one of them, or none for what has no UID
    #[arg(long, value_name = "UID")]
    pub cluster_uid: Option<String>,
    /// The cluster's name again, to delete without being asked
    #[arg(long, value_name = "NAME")]
    pub confirm: Option<String>,
    /// The cluster, in case it is still there.
    #[command(flatten)]
    pub cluster: ClusterArgs,
    /// The project.
    #[command(flatten)]
    pub hetzner: HetznerArgs,
    /// The output format
    #[arg(short, long, value_enum, default_value_t)]
    pub output: Format,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    servers: Vec<Listed>,
    placement_groups: Vec<Listed>,
    confirmed: bool,
    /// What could not be deleted.
    left: Vec<String>,
}

#[derive(Serialize)]
struct Listed {
    id: u64,
    name: String,
}

/// Lists the cluster's servers and placement groups. It deletes them if `confirm`, or else the user
/// at a terminal, repeats the cluster's name.
pub fn purge(args: &PurgeArgs, screen: Screen) -> Result<Report, InputError> {
    let name = args.cluster_name.to_string();
    if args.confirm.as_ref().is_some_and(|given| *given != name) {
        return Err(InputError::new(
            "--confirm",
            format_args!("it must repeat the cluster's name, {name}"),
        ));
    }
    block_on(async || {
        let hcloud = args.hetzner.client()?;
        let is_wanted = |uid: Option<&str>| {
            args.cluster_uid.as_deref().is_none_or(|it| uid.unwrap_or(NO_UID).starts_with(it))
        };
        let remains = Remains::find(&hcloud, &args.cluster_name, is_wanted).await;
        let remains = remains.map_err(|error| InputError::new("cannot list the project", error))?;
        let (mut page, is_empty) = (
            listing(&remains, &name, screen),
            remains.servers.is_empty() && remains.groups.is_empty(),
        );
        let objection = check(&remains, &args.cluster).await.inspect(|is_checked| {
if !is_checked && !is_empty { page.line("No cluster answers at KUBECONFIG, so nothing shows whether they are in use."); }
}).err();
        if let Some(why) = objection.as_ref().filter(|_| args.confirm.is_some()) {
            return Err(InputError::new("nothing was deleted", why));
        }

        let may_ask =
            args.output == Format::Text && screen.width.is_some() && std::io::stdin().is_terminal();
        let mut confirmed = args.confirm.is_some();
        if !confirmed && may_ask && !is_empty && objection.is_none() {
            confirmed = ask(&std::mem::replace(&mut page, Page::new(screen)).finish(), &name);
        }
        let left = if confirmed { remains.delete(&hcloud).await } else { Vec::new() };
        let answer = Answer {
            servers: remains
                .servers
                .iter()
                .map(|it| Listed { id: it.0.id.0, name: it.0.name.clone() })
                .collect(),
            placement_groups: remains
                .groups
                .iter()
                .map(|it| Listed { id: it.id.0, name: it.name.clone() })
                .collect(),
            confirmed,
            left: left.iter().map(|(name, why)| format!("{name}: {why}")).collect(),
        };
        page.list("Left", &answer.left);
        match objection {
            _ if is_empty || !left.is_empty() => {}
            _ if confirmed => page.line("All of them are deleted."),
            Some(why) => page.line(format_args!("They cannot be deleted yet: {why}.")),
            None => {
                page.line(format_args!(
                    "Nothing was deleted. To delete them, add --confirm {name}"
                ));
            }
        }
        let verdict = if left.is_empty() { Verdict::Done } else { Verdict::Failed };
        Ok(Report::new(verdict, args.output.render(&answer, || page.finish()), Warnings::default()))
    })
}

/// Why they must not be deleted, or else whether there was a cluster to ask.
async fn check(remains: &Remains, cluster: &ClusterArgs) -> Result<bool, String> {
    let uids: BTreeSet<_> =
        remains.servers.iter().map(|it| it.cluster_uid().unwrap_or(NO_UID)).collect();
    if uids.len() > 1 {
        return Err(format!(
            "they may be of several clusters, so choose with --cluster-uid from {}",
            some_of(uids)
        ));
    }
    let unread = |error| {
        format!(
            "cannot tell whether they are in use, unless you set KUBECONFIG=/dev/null to do without: {error}"
        )
    };
    let Some(client) = cluster.connect_if_any().await.map_err(unread)? else { return Ok(false) };
    match tokio::time::timeout(CLUSTER_PATIENCE, client.apiserver_version()).await {
        Err(_) | Ok(Err(kube::Error::Service(_) | kube::Error::HyperError(_))) => return Ok(false),
        Ok(_) => {}
    }
    let objects = cluster::list(&client, &[Kind::Node, Kind::NodeClaim]).await.map_err(unread)?;
    let ids = objects.iter().map(crate::objects::Object::value);
    let ids: BTreeSet<_> = ids
        .filter_map(|it| {
            it["spec"]["providerID"]
                .as_str()
                .or(it["status"]["providerID"].as_str())
                .map(str::to_owned)
        })
        .collect();
    let used: Vec<_> = remains
        .servers
        .iter()
        .filter(|it| ids.contains(&it.provider_id()))
        .map(|it| &it.0.name)
        .collect();
    if used.is_empty() {
        return Ok(true);
    }
    Err(format!(
        "the cluster of KUBECONFIG still uses {}, so delete its NodePools first, or the cluster",
        some_of(used)
    ))
}

fn listing(remains: &Remains, name: &str, screen: Screen) -> Page {
    let row = |listed @ RemainingServer(server): &RemainingServer| {
        let created = server.created.strftime("%F");
        let [name, id, size, location, created] = [
            &server.name as &dyn std::fmt::Display,
            &server.id,
            &server.server_type.name,
            &server.location.name,
            &created,
        ]
        .map(Cell::new);
        [
            name,
            id,
            size,
            location,
            created,
            or_dash(listed.cluster_uid().map(|uid| uid.split('-').next().unwrap_or(uid))),
        ]
    };
    let mut page = Page::new(screen);
    if !remains.servers.is_empty() {
        page.table(
            ["SERVER", ">ID", "TYPE", "LOCATION", "CREATED", "UID"],
            remains.servers.iter().map(row).collect(),
        );
        page.gap();
    }
    if !remains.groups.is_empty() {
        page.table(
            ["PLACEMENT GROUP", ">ID"],
            remains.groups.iter().map(|it| [Cell::new(&it.name), Cell::new(it.id)]).collect(),
        );
        page.gap();
    }
    let [servers, groups] = [
        counted(remains.servers.len(), "server"),
        counted(remains.groups.len(), "placement group"),
    ];
    page.line(format_args!("The cluster {name} has {servers} and {groups}."));
    page
}

fn ask(listing: &str, name: &str) -> bool {
    let (mut out, mut answer) = (std::io::stdout(), String::new());
    let asked =
        write!(out, "{listing}Type its name to delete them for good: ").and_then(|()| out.flush());
    asked.and_then(|()| std::io::stdin().read_line(&mut answer)).is_ok() && answer.trim() == name
}
