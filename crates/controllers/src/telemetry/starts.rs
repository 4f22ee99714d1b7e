//! Times each pod from its creation until it is first Ready.

use std::collections::HashMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::Event;
use operator_runtime::metrics::{Family, Page};

use super::families::{
    PLANNED_TO_BOUND, PLANNED_TO_STARTED, PLANNED_UNBOUND, PLANNED_UNSTARTED, TO_BOUND,
    TO_DECISION, TO_STARTED, UNBOUND, UNDECIDED, UNSTARTED,
};
use crate::index::{Key, pod};
use crate::objects::{created, deleted, since};

/// The pods that were seen Pending and have not been Ready since.
#[derive(Default)]
pub(crate) struct Starts(HashMap<Key, Start>);

struct Start {
    created: Timestamp,
    stage: Stage,
    is_bound: bool,
    /// False while a relist has yet to show it.
    is_listed: bool,
}

#[derive(Clone, Copy)]
enum Stage {
    New,
    /// kube-scheduler found no node then, and no plan has had it yet.
    Refused(Timestamp),
    Unplaced,
    /// It has had a place in a plan since then.
    Planned(Timestamp),
}

impl Starts {
    /// Only a leader records durations, or each replica would count the same pods.
    pub(crate) fn apply(&mut self, event: &Event<Pod>, is_leading: bool) {
        match event {
            Event::Init => self.0.values_mut().for_each(|start| start.is_listed = false),
            Event::InitDone => self.0.retain(|_, start| start.is_listed),
            Event::InitApply(pod) | Event::Apply(pod) => self.update(pod, is_leading),
            Event::Delete(pod) => _ = self.0.remove(&Key::of(pod)),
        }
        // A scale-up must not cost its memory for ever.
        if self.0.len() < self.0.capacity() / 8 {
            self.0.shrink_to_fit();
        }
    }

    fn update(&mut self, pod: &Pod, is_leading: bool) {
        let (key, created) = (Key::of(pod), created(pod));
        let is_bound = pod.spec.iter().flat_map(|it| &it.node_name).any(|name| !name.is_empty());
        let is_pending = pod.status.iter().flat_map(|it| &it.phase).any(|it| it == "Pending");
        let new =
            is_pending.then_some(Start { created, stage: Stage::New, is_bound, is_listed: true });
        let known = self.0.remove(&key).filter(|start| start.created == created);
        let Some(mut start) = known.or(new) else { return };

        let record = |whole: &Family, from_plan: &Family| {
            if is_leading {
                whole.observe(&[], since(created));
                start.planned().inspect(|at| from_plan.observe(&[], since(*at)));
            }
        };
        if is_bound && !start.is_bound {
            record(&TO_BOUND, &PLANNED_TO_BOUND);
        }
        if pod::is_ready(pod) {
            return record(&TO_STARTED, &PLANNED_TO_STARTED);
        }
        if matches!(start.stage, Stage::New) && pod::was_refused(pod) && !pod::is_daemon(pod) {
            start.stage = Stage::Refused(Timestamp::now());
        }
        if !pod::has_finished(pod) && deleted(pod).is_none() {
            self.0.insert(key, Start { is_bound, is_listed: true, ..start });
        }
    }

    pub(super) fn planned(&mut self, key: &Key, has_place: bool) {
        let Some(start) = self.0.get_mut(key).filter(|start| !start.is_bound) else { return };
        if let Stage::Refused(at) = start.stage {
            TO_DECISION.observe(&[], since(at));
        }
        start.stage = if has_place {
            Stage::Planned(start.planned().unwrap_or_else(Timestamp::now))
        } else {
            Stage::Unplaced
        };
    }

    pub(super) fn collect(&self, page: &mut Page) {
        let mut each = |family, is_for_bound: bool, began: fn(&Start) -> Option<Timestamp>| {
            let mut gauge = page.gauge(family);
            for (key, start) in self.0.iter().filter(|(_, start)| is_for_bound || !start.is_bound) {
                if let Some(at) = began(start) {
                    gauge.set(&[&key.name, &key.namespace], since(at).as_secs_f64());
                }
            }
        };
        each(&UNSTARTED, true, |start| Some(start.created));
        each(&UNBOUND, false, |start| Some(start.created));
        each(&PLANNED_UNSTARTED, true, Start::planned);
        each(&PLANNED_UNBOUND, false, Start::planned);
        each(
            &UNDECIDED,
            false,
            |it| if let Stage::Refused(at) = it.stage { Some(at) } else { None },
        );
    }
}

impl Start {
    fn planned(&self) -> Option<Timestamp> {
        if let Stage::Planned(at) = self.stage { Some(at) } else { None }
    }
}
