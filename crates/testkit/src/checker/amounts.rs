//! Quantities, and what a pod requests.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use super::objects::{is_sidecar, list, spec};

/// One unit of any resource, in the thousandths that are counted here.
pub(super) const ONE: i128 = 1000;
/// What an unreadable demand counts as, so that it fits nowhere.
pub(super) const TOO_MUCH: i128 = 1 << 100;

pub(super) type Quantities = BTreeMap<String, Quantity>;

/// A quantity in thousandths, rounded up.
pub(super) fn parse(text: &str) -> Option<i128> {
    let end = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let (twos, tens) = if let Some((_, step)) = { binary }.find(|(it, _)| *it == suffix) {
        (10 * step, 0)
    } else if let Some((_, step)) = { decimal }.find(|(it, _)| *it == suffix) {
        (0, 3 * step)
    } else {
        (0, i32::from(suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?))
    };
    let tens = tens + 3 - i32::try_from(fraction.len()).ok()?;
    let (scaled, power) =
        (digits.checked_mul(1 << twos)?, 10_i128.checked_pow(tens.unsigned_abs())?);
    let amount =
        if tens >= 0 { scaled.checked_mul(power)? } else { scaled.checked_add(power - 1)? / power };
    (amount < TOO_MUCH).then_some(amount)
}

/// What `quantities` offers of `resource`.
pub(super) fn supply(quantities: Option<&Quantities>, resource: &str) -> i128 {
    quantities.and_then(|all| parse(&all.get(resource)?.0)).unwrap_or(0)
}

/// What `quantities` asks of `resource`, if it names it.
pub(super) fn demand(quantities: Option<&Quantities>, resource: &str) -> Option<i128> {
    Some(parse(&quantities?.get(resource)?.0).unwrap_or(TOO_MUCH))
}

/// How much of `resource` the scheduler sets aside for `pod`.
pub(super) fn request(pod: &Pod, resource: &str) -> i128 {
    if resource == "pods" {
        return ONE;
    }
    let spec = spec(pod);
    // The API server fills in a missing request from the limit.
    let of = |resources: Option<&ResourceRequirements>| {
        let resources = resources?;
        demand(resources.requests.as_ref(), resource)
            .or_else(|| demand(resources.limits.as_ref(), resource))
    };
    let (mut sidecars, mut peak) = (0, 0);
    for container in list(spec.init_containers.as_ref()) {
        let own = of(container.resources.as_ref()).unwrap_or(0);
        peak = peak.max(sidecars + own);
        if is_sidecar(container) {
            sidecars += own;
        }
    }
    let main: i128 = spec.containers.iter().filter_map(|it| of(it.resources.as_ref())).sum();
    let whole_pod = spec.resources.as_ref().and_then(|it| demand(it.requests.as_ref(), resource));
    whole_pod.unwrap_or(peak.max(main + sidecars))
        + demand(spec.overhead.as_ref(), resource).unwrap_or(0)
}

/// The resources that `pod` asks for any of.
pub(super) fn requested(pod: &Pod) -> Vec<&str> {
    let spec = spec(pod);
    let containers = spec.containers.iter().chain(list(spec.init_containers.as_ref()));
    let resources = containers.flat_map(|it| &it.resources).chain(&spec.resources);
    let lists = resources.flat_map(|it| it.requests.iter().chain(&it.limits)).chain(&spec.overhead);
    let mut names: Vec<_> =
        lists.flat_map(BTreeMap::keys).map(String::as_str).chain(["pods"]).collect();
    names.sort_unstable();
    names.dedup();
    names.retain(|resource| request(pod, resource) > 0);
    names
}
