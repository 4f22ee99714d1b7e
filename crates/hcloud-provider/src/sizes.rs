//! What Nodes have really had. It is kept in the status of their class, and so outlasts a restart.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use cloud_provider::{NodeSize, Offering, ProviderError, Stock, convert};
use hcloud_api::ServerType;
use jiff::{SignedDuration, Timestamp};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use nodeclass_types::{HCloudNodeClass, ObservedSize};
use operator_runtime::control::OrGone;
use parking_lot::Mutex;
use scheduling_requirements::resources::MEMORY;
use scheduling_requirements::{Quantity, Resources, keys};
use serde_json::json;
use tokio::sync::Notify;

use crate::class::Class;
use crate::{HcloudProvider, PriceList, ZoneLabel, capacity, conformance};

/// One odd Node must not rule a type out for good, so what it taught ends this long after it was
/// ordered, once it is gone.
const KEPT_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
const WRITE_RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Sizes {
    /// By the UID of the class.
    classes: Mutex<HashMap<String, Learned>>,
    unsaved: Notify,
}

#[derive(Default)]
struct Learned {
    by_type: BTreeMap<String, Observation>,
    is_unsaved: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Observation {
    image: u64,
    user_data_hash: String,
    ordered: Timestamp,
    room: Room,
}

/// What a server has, and what pods may use of that.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Room {
    pub capacity: Resources,
    pub allocatable: Resources,
}

impl Observation {
    fn of(node: &NodeSize) -> Option<Self> {
        Some(Self {
            image: conformance::image_of(node.claim)?,
            user_data_hash: conformance::recorded(node.claim)?.user_data(),
            ordered: node.claim.creation_timestamp()?.0,
            room: Room { capacity: node.capacity.clone(), allocatable: node.allocatable.clone() },
        })
    }

    fn read(stored: &ObservedSize) -> Option<Self> {
        let amounts = |list: &BTreeMap<String, String>| {
            Resources::parse(list.iter().map(|(name, amount)| (&**name, &**amount))).ok()
        };
        Some(Self {
            image: stored.image_id.try_into().ok()?,
            user_data_hash: stored.user_data_hash.clone(),
            ordered: stored.ordered_at.parse().ok()?,
            room: Room {
                capacity: amounts(&stored.capacity)?,
                allocatable: amounts(&stored.allocatable)?,
            },
        })
    }

    fn written(&self, server_type: &str) -> ObservedSize {
        let texts =
            |amounts| convert::resource_list(amounts).into_iter().map(|(k, v)| (k, v.0)).collect();
        ObservedSize {
            server_type: server_type.to_owned(),
            image_id: self.image.try_into().unwrap_or_default(),
            user_data_hash: self.user_data_hash.clone(),
            ordered_at: self.ordered.to_string(),
            capacity: texts(&self.room.capacity),
            allocatable: texts(&self.room.allocatable),
        }
    }

    /// Whether a new server of `class` and `size` would be the same.
    fn applies_to(&self, class: &Class, size: &ServerType) -> bool {
        class.image(&size.architecture).is_some_and(|image| image.id.0 == self.image)
            && class.fingerprint.user_data() == self.user_data_hash
            && capacity::is_plausible(size, &self.room.capacity)
    }

    /// Hosts differ by a few megabytes, and the least that was seen is the one to plan with.
    fn is_news_after(&self, known: &Self) -> bool {
        let is_much_the_same = self.room.allocatable.iter().all(|(name, amount)| {
            let known = known.room.allocatable.get(name);
            known <= amount && amount * 100 <= known * 101
        });
        self.ordered >= known.ordered && !is_much_the_same
    }
}

impl Sizes {
    fn with<T>(&self, class: &Class, use_it: impl FnOnce(&mut Learned) -> T) -> T {
        let stored = || {
            let read = |it: &ObservedSize| Some((it.server_type.clone(), Observation::read(it)?));
            Learned {
                by_type: class.stored_sizes.iter().filter_map(read).collect(),
                is_unsaved: false,
            }
        };
        use_it(self.classes.lock().entry(class.uid.clone()).or_insert_with(stored))
    }

    /// What `class` can launch, at the sizes that are known. `stock` says `None` for what it cannot.
    pub(crate) fn offerings(
        &self,
        class: &Class,
        prices: &PriceList,
        zone: ZoneLabel,
        stock: impl Fn(&Offering, &ServerType) -> Option<Stock>,
    ) -> Result<Vec<Arc<Offering>>, ProviderError> {
        let listed = (prices.offerings(&class.spec, zone, Timestamp::now()))
            .map_err(|error| ProviderError::new("InvalidNodeClass", error.to_string()))?;
        let as_known = |listed: Offering| {
            let size = prices.server_type(&listed.instance_type)?;
            let stock = stock(&listed, size)?;
            let expected = Room { capacity: listed.capacity, allocatable: listed.allocatable };
            let Room { capacity, allocatable } = self.corrected(class, prices, size, expected);
            Some(Arc::new(Offering { capacity, allocatable, stock, ..listed }))
        };
        Ok(listed.into_iter().filter_map(as_known).collect())
    }

    /// Takes in the Nodes of those `classes` that are ready, and says whether they have changed anything.
    pub(crate) fn observe_all<'a>(
        &self,
        classes: impl Iterator<Item = &'a Class>,
        prices: &PriceList,
        nodes: &[NodeSize],
    ) -> bool {
        let mut has_changed = false;
        for class in classes.filter(|class| class.check_ready().is_ok()) {
            let own: Vec<_> =
                nodes.iter().filter(|it| it.claim.spec.node_class_ref.name == class.name).collect();
            has_changed |= self.observe(class, prices, &own);
        }
        has_changed
    }

    fn observe(&self, class: &Class, prices: &PriceList, nodes: &[&NodeSize]) -> bool {
        let applies = |name: &str, seen: &Observation| {
            prices.server_type(name).is_some_and(|size| seen.applies_to(class, size))
        };
        let live: BTreeMap<_, _> = (nodes.iter())
            .filter_map(|node| {
                Some((node.claim.labels().get(keys::INSTANCE_TYPE)?, Observation::of(node)?))
            })
            .filter(|(name, seen)| applies(name, seen))
            .collect();
        self.with(class, |learned| {
            let (before, now) = (learned.by_type.clone(), Timestamp::now());
            learned.by_type.retain(|name, known| {
                let is_confirmed = live.get(name).is_some_and(|seen| seen.ordered >= known.ordered);
                applies(name, known)
                    && (is_confirmed || now.duration_since(known.ordered) < KEPT_FOR)
            });
            for (name, seen) in live {
                if learned.by_type.get(name).is_none_or(|known| seen.is_news_after(known)) {
                    learned.by_type.insert(name.clone(), seen);
                }
            }
            let has_changed = learned.by_type != before;
            if has_changed {
                learned.is_unsaved = true;
                self.unsaved.notify_one();
            }
            has_changed
        })
    }

    /// What the formula `expects` of a new server, corrected by what was seen.
    pub(crate) fn corrected(
        &self,
        class: &Class,
        prices: &PriceList,
        size: &ServerType,
        mut expects: Room,
    ) -> Room {
        self.with(class, |learned| {
            let own = learned.by_type.get(&size.name).filter(|it| it.applies_to(class, size));
            if let Some(Observation { room, .. }) = own {
                replace(&mut expects.capacity, &room.capacity);
                replace(&mut expects.allocatable, &room.allocatable);
                capacity::leave_system_memory(
                    &class.spec,
                    &expects.capacity,
                    &mut expects.allocatable,
                );
                return expects;
            }
            // Otherwise a pod that was too large for one type of 4 GB would try all the others.
            let twins = learned.by_type.iter().filter(|(name, seen)| {
                prices.server_type(name).is_some_and(|other| {
                    other.memory.total_cmp(&size.memory).is_eq() && seen.applies_to(class, other)
                })
            });
            for (_, Observation { room, .. }) in twins {
                for (own, twin) in [
                    (&mut expects.capacity, &room.capacity),
                    (&mut expects.allocatable, &room.allocatable),
                ] {
                    own.set(MEMORY, own.get(MEMORY).min(twin.get(MEMORY)));
                }
            }
            expects
        })
    }
}

/// Zero in `seen` means that something has not reported, not that there is none.
fn replace(expected: &mut Resources, seen: &Resources) {
    for (name, amount) in seen.iter().filter(|(_, amount)| *amount > Quantity::ZERO) {
        if expected.names(name) {
            expected.set(name, amount);
        }
    }
}

/// Writes what is learned to the classes, for ever.
pub(crate) async fn keep(provider: &HcloudProvider) {
    let (sizes, api) = (&provider.sizes, Api::<HCloudNodeClass>::all(provider.kube.clone()));
    loop {
        sizes.unsaved.notified().await;
        let classes = provider.all_classes();
        sizes.classes.lock().retain(|uid, _| classes.iter().any(|class| class.uid == *uid));
        for class in classes {
            let unsaved = sizes.with(&class, |learned| {
                let entries = learned.by_type.iter().map(|(name, seen)| seen.written(name));
                std::mem::take(&mut learned.is_unsaved).then(|| entries.collect::<Vec<_>>())
            });
            let Some(entries) = unsaved else { continue };
            let changes = Patch::Merge(json!({"status": {"observedSizes": entries}}));
            let written = api.patch_status(&class.name, &PatchParams::default(), &changes).await;
            if let Err(error) = written.or_gone() {
                tracing::warn!(class = class.name, %error, "cannot record the sizes of nodes yet");
                sizes.with(&class, |learned| learned.is_unsaved = true);
                sizes.unsaved.notify_one();
                tokio::time::sleep(WRITE_RETRY).await;
            }
        }
    }
}
