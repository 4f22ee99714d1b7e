//! The fewest pods whose going frees enough.

use scheduling_requirements::Resources;

/// Past this many tries, the greedy choice stands.
const WORK: usize = 20_000;

/// Positions in `requests`: as few as cover `missing`, and of those the smallest. `None` if all of
/// them are not enough.
pub(super) fn covering(missing: &Resources, requests: &[&Resources]) -> Option<Vec<usize>> {
    let missing: Vec<_> =
        missing.iter().map(|(name, it)| (name, it.millis())).filter(|it| it.1 > 0).collect();
    let need: Vec<_> = missing.iter().map(|it| it.1).collect();
    let mut pods: Vec<_> = requests
        .iter()
        .enumerate()
        .map(|(position, requests)| {
            let frees: Vec<_> =
                missing.iter().map(|(name, _)| requests.get(name).millis()).collect();
            Pod { position, size: share(&frees, &need), frees }
        })
        .collect();
    pods.sort_by(|a, b| a.size.total_cmp(&b.size));

    let greedy = greedy(&pods, need.clone())?;
    let mut search = Search { pods: &pods, work: WORK, chosen: Vec::new(), best: greedy };
    search.extend(pods.len(), &need);
    Some(search.best.iter().map(|&it| pods[it].position).collect())
}

struct Pod {
    position: usize,
    frees: Vec<i64>,
    /// In multiples of what is missing.
    size: f64,
}

#[expect(clippy::cast_precision_loss, reason = "it only ranks choices")]
fn share(frees: &[i64], need: &[i64]) -> f64 {
    frees
        .iter()
        .zip(need)
        .filter(|(_, need)| **need > 0)
        .map(|(frees, need)| *frees as f64 / *need as f64)
        .sum()
}

fn less(need: &[i64], pod: &Pod) -> Vec<i64> {
    need.iter().zip(&pod.frees).map(|(need, frees)| need.saturating_sub(*frees).max(0)).collect()
}

fn greedy(pods: &[Pod], mut need: Vec<i64>) -> Option<Vec<usize>> {
    let mut chosen = Vec::new();
    while need.iter().any(|it| *it > 0) {
        let others = (0..pods.len()).filter(|it| !chosen.contains(it));
        let left = |it: &usize| share(&less(&need, &pods[*it]), &need);
        let next = others.min_by(|a, b| left(a).total_cmp(&left(b)))?;
        need = less(&need, &pods[next]);
        chosen.push(next);
    }
    Some(chosen)
}

struct Search<'a> {
    /// The smallest first.
    pods: &'a [Pod],
    work: usize,
    chosen: Vec<usize>,
    best: Vec<usize>,
}

impl Search<'_> {
    /// Tries the sets that add to `chosen` some of the first `among` pods.
    fn extend(&mut self, among: usize, need: &[i64]) {
        let rank =
            |set: &[usize]| (set.len(), set.iter().map(|&it| self.pods[it].size).sum::<f64>());
        if need.iter().all(|it| *it == 0) {
            if rank(&self.chosen) < rank(&self.best) {
                self.best.clone_from(&self.chosen);
            }
            return;
        }
        for next in (0..among).rev() {
            if self.chosen.len() >= self.best.len() || self.work == 0 {
                return;
            }
            // Replicas are interchangeable.
            if next + 1 < among && self.pods[next].frees == self.pods[next + 1].frees {
                continue;
            }
            self.work -= 1;
            self.chosen.push(next);
            self.extend(next, &less(need, &self.pods[next]));
            self.chosen.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use scheduling_requirements::Quantity;

    use super::*;

    #[test]
    fn no_smaller_set_would_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut amounts = |most| -> Resources {
            ["cpu", "memory"]
                .map(|name| (name, Quantity::from_units(random.i64(0..most))))
                .into_iter()
                .collect()
        };
        for _ in 0..200 {
            let (missing, pods) = (amounts(30), [(); 7].map(|()| amounts(8)));
            let covers = |set: &[usize]| {
                let mut freed = Resources::default();
                for &it in set {
                    freed.add(&pods[it]);
                }
                missing.fits_in(&freed)
            };
            let sets =
                (0..128).map(|bits| (0..7).filter(|it| bits >> it & 1 == 1).collect::<Vec<_>>());
            let fewest = sets.filter(|set| covers(set)).map(|set| set.len()).min();
            let found = covering(&missing, &pods.each_ref());
            assert_eq!(found.as_ref().map(Vec::len), fewest, "{missing} of {pods:?}");
            assert!(found.is_none_or(|set| covers(&set)));
        }
    }
}
