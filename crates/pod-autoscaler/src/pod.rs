//! Keeps an autoscaler's one Pod. Two never run together, as they would fight over the target.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::children::{Children, Standing, is_going, name, text};
use crate::outcome::{Error, State};
use crate::wanted::POD_HASH;

/// `found` is the checked Pod of the name that is `wanted`. One that has ended stays until it is `least_life` old.
pub(crate) async fn keep(
    pods: &Children<'_>,
    found: Option<Value>,
    wanted: &Value,
    least_life: Duration,
) -> Result<State, Error> {
    let hash = |pod: &Value| pod["metadata"]["annotations"][POD_HASH].clone();
    let mut outdated = pods.own().await?;
    outdated.retain(|pod| name(pod) != name(wanted));
    let (current, changed): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|pod| hash(pod) == hash(wanted));
    outdated.extend(changed);
    if outdated.iter().any(|pod| hash(pod).is_null() && age(pod) < least_life) {
        // A webhook that keeps dropping the hash must not make this a tight loop.
        return Ok(State::Ended);
    }
    if !outdated.is_empty() {
        // The old one goes on running while its successor would be refused.
        pods.try_out(wanted).await?;
        for pod in &outdated {
            pods.delete(pod, "its template, configuration or account has changed").await?;
        }
        return Ok(State::Starting);
    }
    let pod = pods.provision(current.into_iter().next(), wanted, &[]).await?;
    // Some webhooks replace all annotations of a new Pod.
    let pod = if hash(&pod).is_null() {
        pods.update(pod, json!({"metadata": {"annotations": {POD_HASH: hash(wanted)}}})).await?
    } else {
        pod
    };
    let status = &pod["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();

    Ok(match text(&status["phase"]) {
        _ if is_going(&pod) => State::Starting,
        "Succeeded" if pod["spec"]["restartPolicy"] != "Always" => State::Completed,
        "Succeeded" | "Failed" => {
            if age(&pod) >= least_life {
                pods.delete(&pod, "it has ended").await?;
            }
            State::Ended
        }
        _ if conditions.any(|it| it["type"] == "Ready" && it["status"] == "True") => State::Running,
        _ => State::Starting,
    })
}

/// Says whether none is left. `found` has the name that the template gives, and may be anyone's.
pub(crate) async fn stop(
    pods: &Children<'_>,
    found: Option<Value>,
    why: &str,
) -> Result<bool, Error> {
    let mut all = pods.own().await?;
    let found = found.filter(|it| {
        pods.standing(it) != Standing::Foreign && all.iter().all(|own| name(own) != name(it))
    });
    all.extend(found);
    for pod in &all {
        pods.delete(pod, why).await?;
    }
    Ok(all.is_empty())
}

fn age(pod: &Value) -> Duration {
    let created = text(&pod["metadata"]["creationTimestamp"]).parse().unwrap_or_default();
    Timestamp::now().duration_since(created).unsigned_abs()
}
