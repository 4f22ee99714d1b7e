//! Gets a claim its Machine, and waits for the server.
//!
//! The Machine comes first and records what was chosen. Cluster API waits for its parts, any later
//! attempt can add them, and they can never be left without it.

use cloud_provider::{CloudProvider, Instance, LaunchError, Offering, ProviderError};
use jiff::Timestamp;
use karpenter_types::NodeClaim;
use kube::{Api, ResourceExt};
use operator_runtime::control::get_opt;
use scheduling_requirements::keys;
use serde_json::Value;

use crate::blueprint::{Blueprint, SeenPlaces};
use crate::machine::{self, Machine};
use crate::management::{REFUSED, Reference};
use crate::names::{CLAIM, CLUSTER_NAME, CLUSTER_UID, MACHINE_DEPLOYMENT};
use crate::origin::{Order, Recipe, TemplateMark};
use crate::{ClusterApiProvider, parts};

type Result<T> = std::result::Result<T, LaunchError>;

pub(crate) async fn launch(provider: &ClusterApiProvider, claim: &NodeClaim) -> Result<Instance> {
    let found = provider.management.machine_of(claim).await.map_err(LaunchError::Unfinished)?;
    let mut machine = match found {
        Some(machine) => machine,
        None => place_order(provider, claim).await?,
    };
    let mut has_parts = false;
    loop {
        let name = &machine.name;
        let order = machine.order.as_ref().filter(|_| !machine.is_deleting);
        let order = order.ok_or_else(|| {
            give_up(format!("the Machine {name} is being deleted, or has lost its record"))
        })?;
        if let Some(id) = &machine.provider_id {
            provider.remember(&machine);
            provider.bench.forget(&order.key());
            return Ok(order.instance(id.clone()));
        }
        machine.check_unpaused().map_err(LaunchError::Unfinished)?;
        if !std::mem::replace(&mut has_parts, true) {
            add_parts(provider, &machine, order).await?;
        }
        if let Some(why) = failure(provider, &machine).await.map_err(LaunchError::Unfinished)? {
            return Err(provider.set_aside(order, format!("the Machine {name} has failed: {why}")));
        }
        tokio::time::sleep(provider.config.machine_poll).await;
        if is_withdrawn(provider, claim).await {
            return Err(LaunchError::Unfinished(ProviderError::new(
                "ClaimDeleted",
                "the claim is being deleted",
            )));
        }
        let found = provider.management.look_for(claim).await.map_err(LaunchError::Unfinished)?;
        machine = found.ok_or_else(|| {
            ProviderError::new("MachineNotFound", format!("the Machine {name} has gone"))
        })?;
    }
}

/// Its termination cannot begin while its launch waits.
async fn is_withdrawn(provider: &ClusterApiProvider, claim: &NodeClaim) -> bool {
    let current = get_opt(&Api::<NodeClaim>::all(provider.kube.clone()), &claim.name_any()).await;
    current.is_ok_and(|it| it.is_none_or(|it| it.metadata.deletion_timestamp.is_some()))
}

/// The deletion of the claim then removes whatever has been made.
fn give_up(why: String) -> LaunchError {
    LaunchError::InsufficientCapacity(why)
}

async fn place_order(provider: &ClusterApiProvider, claim: &NodeClaim) -> Result<Machine> {
    let (management, name) = (&provider.management, claim.name_any());
    keys::validate_value(&name)
        .map_err(|error| give_up(format!("metadata.name becomes a label: {error}")))?;
    // One at a time where that makes a size limit hold.
    let _turn =
        if provider.quotas().is_empty() { None } else { Some(provider.ordering.lock().await) };
    let offering = choose(provider, claim).await?;
    let source = offering.labels.get(MACHINE_DEPLOYMENT).map_or_default(ToString::to_string);
    let outdated = |why: &str| {
        provider.outdated.notify_one();
        ProviderError::new("BlueprintChanged", format!("MachineDeployment {source}: {why}"))
    };
    // The catalog is a little old, and the Machine is to be exactly what its record says.
    let deployment = management.get(&Reference::core("MachineDeployment", &source)).await?;
    let deployment =
        deployment.filter(|it| management.is_ours(it)).ok_or_else(|| outdated("it has gone"))?;
    let (member, catalog) = (management.member(&deployment).await?, provider.catalog());
    if catalog.member(&source) != Some(&member) {
        return Err(outdated("it has just changed").into());
    }
    let blueprint = Blueprint::new(&member, &catalog.listing, &SeenPlaces::new())
        .map_err(|why| outdated(&why))?;
    let mut places = blueprint.places.iter();
    let place = places
        .find(|it| it.offering.location == offering.location)
        .ok_or_else(|| outdated("it has moved"))?;

    check_name_is_free(provider, &name, &member.recipe).await?;
    let labels = [
        (CLUSTER_NAME, management.cluster.name()),
        (CLAIM, &name),
        (CLUSTER_UID, &provider.cluster_uid),
    ];
    let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let order = Order::new(&source, member.recipe, &offering);
    let wanted =
        parts::machine(&deployment, &name, labels, &order, place.failure_domain.as_deref());
    let created = create(provider, &wanted, &order).await?;
    let machine =
        Machine::read(&created.ok_or_else(|| outdated("an earlier attempt has just arrived"))?);
    tracing::info!(nodeclaim = name, machine_deployment = source, location = %offering.location, "created a Machine");
    provider.remember(&machine);
    Ok(machine)
}

async fn choose(
    provider: &ClusterApiProvider,
    claim: &NodeClaim,
) -> Result<std::sync::Arc<Offering>> {
    let offerings = provider.offerings(&claim.spec.node_class_ref.name).await;
    let offerings = offerings.map_err(|error| match error.reason {
        crate::provider::NOT_READY => LaunchError::NodeClassNotReady(error.message),
        _ => error.into(),
    })?;
    let choices = provider
        .vocabulary()
        .choices(claim, &offerings)
        .map_err(|error| give_up(error.to_string()))?;
    let mut why = "each blueprint that the claim allows has just failed".to_owned();
    for choice in choices.into_iter().filter(|it| it.may_be_in_stock()) {
        if provider.has_place_for(&choice) {
            return Ok(choice);
        }
        // A plan does not count Machines that have no claim, and would ask for it again at once.
        let name = choice.labels.get(MACHINE_DEPLOYMENT).map_or("", |it| it);
        let recipe = provider.catalog().member(name).map_or_default(|it| it.recipe.clone());
        why = provider
            .set_aside(
                &Order::new(name, recipe, &choice),
                format!("the MachineDeployment {name} is at its size limit"),
            )
            .to_string();
    }
    Err(give_up(why))
}

/// Cluster API would take over a part that is someone else's, and delete it with our Machine.
async fn check_name_is_free(
    provider: &ClusterApiProvider,
    name: &str,
    recipe: &Recipe,
) -> Result<()> {
    let of_parts =
        [&recipe.bootstrap, &recipe.infrastructure].into_iter().filter_map(|it| part_of(it, name));
    for object in of_parts.chain([Reference::core("Machine", name)]).collect::<Vec<_>>() {
        if provider.management.get(&object).await?.is_some() {
            return Err(give_up(format!("the management cluster has a {object} already")));
        }
    }
    Ok(())
}

fn part_of(template: &TemplateMark, name: &str) -> Option<Reference> {
    let Reference { group, kind, .. } = template.reference()?;
    Some(Reference { group, kind: parts::part_kind(&kind).to_owned(), name: name.to_owned() })
}

async fn add_parts(provider: &ClusterApiProvider, machine: &Machine, order: &Order) -> Result<()> {
    let get = async |object: &Reference| {
        provider.management.get(object).await.map_err(LaunchError::Unfinished)
    };
    let owner = get(&Reference::core("Machine", &machine.name)).await?;
    let Some(owner) = owner.filter(|it| it["metadata"]["uid"] == *machine.uid) else {
        return Ok(());
    };
    let recipe = &order.origin.recipe;
    for mark in [&recipe.bootstrap, &recipe.infrastructure] {
        let Some((source, part)) = mark.reference().zip(part_of(mark, &machine.name)) else {
            continue;
        };
        if get(&part).await?.is_some() {
            continue;
        }
        let template =
            get(&source).await?.filter(|it| mark.change_to(&TemplateMark::of(it)).is_none());
        let template = template.ok_or_else(|| {
            give_up(format!("{source} has changed while the Machine was being made"))
        })?;
        create(provider, &parts::part(&template, &owner), order).await?;
    }
    Ok(())
}

async fn create(
    provider: &ClusterApiProvider,
    object: &Value,
    order: &Order,
) -> Result<Option<Value>> {
    provider.management.create(object).await.map_err(|error| match error.reason {
        REFUSED => provider.set_aside(order, error.message),
        _ => error.into(),
    })
}

async fn failure(
    provider: &ClusterApiProvider,
    machine: &Machine,
) -> std::result::Result<Option<String>, ProviderError> {
    let mut why = machine.failure.clone();
    if let (None, Some(part)) = (&why, &machine.infrastructure) {
        why = provider.management.get(part).await?.as_ref().and_then(machine::failure);
    }
    let began = machine.created.max(provider.known.lock().last_paused);
    let waited = Timestamp::now().duration_since(began).unsigned_abs();
    let timeout = provider.config.start_timeout;
    if why.is_none() && waited >= timeout {
        // Nothing starts in a paused Cluster, which is no fault of the blueprint's.
        provider.management.check_active().await?;
        why = Some(format!("it has no provider id after {} s", timeout.as_secs()));
    }
    Ok(why)
}
