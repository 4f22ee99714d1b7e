//! The `explain` command.

mod node;
mod pod;

use planner::Clearing;

use crate::cluster::Fleet;
use crate::command::block_on;
use crate::objects::closest;
use crate::text::{Cell, Page, Screen, Warnings, some_of};
use crate::{InputError, LookArgs, Report, Verdict};

/// The arguments of `explain`.
#[derive(Clone, Debug, clap::Args)]
pub struct ExplainArgs {
    /// What to explain.
    #[command(subcommand)]
    pub subject: Subject,
    /// What to look at.
    #[command(flatten)]
    pub look: LookArgs,
}

/// What `explain` is asked about.
#[derive(Clone, Debug, clap::Subcommand)]
pub enum Subject {
    /// Why a pod is pending, pool by pool
    #[command(alias = "pods", alias = "po")]
    Pod {
        /// Its name, or NAMESPACE/NAME
        name: String,
        /// Its namespace, if several have a pod of that name
        #[arg(short, long, value_name = "NAME")]
        namespace: Option<String>,
    },
    /// Why a node is kept, what has drifted, and when its paid hour ends
    #[command(alias = "nodes", alias = "no", alias = "nodeclaim")]
    Node {
        /// The name of the Node or of its NodeClaim
        name: String,
    },
}

/// Says what the planner makes of one pod or node. It only reads.
pub fn explain(args: &ExplainArgs, screen: Screen) -> Result<Report, InputError> {
    let look = &args.look;
    block_on(async || {
        let mut warnings = Warnings::default();
        let objects = look.objects(&mut warnings).await?;
        let prices = look.prices.load_for(&objects, &mut warnings).await?;
        let (fleet, listing) = crate::top::list(&objects, look, &prices, &mut warnings).await?;
        let page = Page::new(screen);
        let output = match &args.subject {
            Subject::Node { name } => node::explain(name, &fleet, &listing, look.output, page)?,
            Subject::Pod { name, namespace } => {
                let pod = pod::find(&objects, name, namespace.as_deref())?;
                pod::explain(pod, &fleet, &listing.currency, look.output, page)?
            }
        };
        Ok(Report::new(Verdict::Done, output, warnings))
    })
}

fn not_found<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> InputError {
    let similar =
        closest(name, known.clone()).or_else(|| known.into_iter().find(|it| it.starts_with(name)));
    let hint = similar.map_or_default(|it| format!(": did you mean {it}?"));
    InputError::new(
        format_args!("{kind} {name}"),
        format_args!("the cluster has none of that name{hint}"),
    )
}

/// What is done for the DaemonSets that the node at `position` has no room for, if there are any.
fn clearing(fleet: &Fleet, position: usize) -> Option<String> {
    let all = Clearing::of_all(&fleet.snapshot, fleet.taken_at);
    let Clearing { displaced, progress, .. } = all.into_iter().find(|it| it.node == position)?;
    let pods = displaced.iter().map(|(_, it)| format!("{}/{}", it.pod.namespace, it.name));
    Some(if displaced.is_empty() {
        progress.to_string()
    } else {
        format!("{progress} ({})", some_of(pods))
    })
}

fn field(page: &mut Page, name: &str, text: impl std::fmt::Display) {
    page.labelled(&Cell::new(format!("{:11}", format!("{name}:"))), &Cell::new(text));
}
