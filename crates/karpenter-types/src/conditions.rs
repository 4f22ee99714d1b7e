//! Reading and writing the status conditions of pools, claims and node classes.
//!
//! Every writer returns whether it changed anything, so that a caller can skip the API call.
//!
//! ```
//! use karpenter_types::conditions::{self, Stamp};
//! use karpenter_types::names::condition::{CLAIM_READY_INPUTS, LAUNCHED, READY};
//!
//! let stamp = Stamp { now: jiff::Timestamp::now(), generation: Some(1) };
//! let mut list = Vec::new();
//! assert!(conditions::set_true(&mut list, LAUNCHED, stamp));
//! assert!(conditions::roll_up_ready(&mut list, CLAIM_READY_INPUTS, stamp));
//! assert!(!conditions::is_true(&list, READY));
//! ```

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::names::condition::READY;

/// The longest message that the schemas accept. Longer ones are cut to this many bytes.
pub const MAX_MESSAGE_LENGTH: usize = 32_768;

/// When, and about which version of the object, a condition is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Becomes `lastTransitionTime` if the status changes.
    pub now: Timestamp,
    /// The object's `metadata.generation`.
    pub generation: Option<i64>,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// It has not been decided yet.
    Unknown,
}

impl Status {
    /// The spelling in the Kubernetes API.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

/// The condition of this type, if there is one.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// The status of the condition of this type. An absent one is `Unknown`.
pub fn status(conditions: &[Condition], type_: &str) -> Status {
    match find(conditions, type_).map(|condition| condition.status.as_str()) {
        Some("True") => Status::True,
        Some("False") => Status::False,
        _ => Status::Unknown,
    }
}

/// Whether the condition of this type is present and True.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    status(conditions, type_) == Status::True
}

/// Adds or updates a condition. `lastTransitionTime` moves only when the status does.
///
/// `reason` must be one CamelCase word, or the API server refuses the object.
pub fn set(
    conditions: &mut Vec<Condition>,
    type_: &str,
    status: Status,
    reason: &str,
    message: &str,
    stamp: Stamp,
) -> bool {
    // The API keeps whole seconds; with more, the list would differ from its stored copy.
    let now = Timestamp::from_second(stamp.now.as_second()).unwrap_or(stamp.now);
    let mut new = Condition {
        type_: type_.to_owned(),
        status: status.as_str().to_owned(),
        reason: reason.to_owned(),
        message: message[..message.floor_char_boundary(MAX_MESSAGE_LENGTH)].to_owned(),
        last_transition_time: Time(now),
        observed_generation: stamp.generation,
    };
    let Some(old) = conditions.iter_mut().find(|condition| condition.type_ == type_) else {
        conditions.push(new);
        return true;
    };
    if old.status == new.status {
        new.last_transition_time = old.last_transition_time.clone();
    }
    let changed = *old != new;
    *old = new;
    changed
}

/// Sets a condition to True, with its type as the reason. Use [`set`] for another reason.
pub fn set_true(conditions: &mut Vec<Condition>, type_: &str, stamp: Stamp) -> bool {
    set(conditions, type_, Status::True, type_, "", stamp)
}

/// Sets a condition to False.
pub fn set_false(
    conditions: &mut Vec<Condition>,
    type_: &str,
    reason: &str,
    message: &str,
    stamp: Stamp,
) -> bool {
    set(conditions, type_, Status::False, reason, message, stamp)
}

/// Sets a condition to Unknown.
pub fn set_unknown(
    conditions: &mut Vec<Condition>,
    type_: &str,
    reason: &str,
    message: &str,
    stamp: Stamp,
) -> bool {
    set(conditions, type_, Status::Unknown, reason, message, stamp)
}

/// Removes the condition of this type.
pub fn remove(conditions: &mut Vec<Condition>, type_: &str) -> bool {
    let before = conditions.len();
    conditions.retain(|condition| condition.type_ != type_);
    conditions.len() != before
}

/// Sets `Ready` from the conditions named in `inputs`: False if one is False, else Unknown if one
/// is Unknown, else True. An absent input is first added as Unknown.
pub fn roll_up_ready(conditions: &mut Vec<Condition>, inputs: &[&str], stamp: Stamp) -> bool {
    let mut changed = false;
    for input in inputs {
        if find(conditions, input).is_none() {
            changed |=
                set_unknown(conditions, input, "AwaitingReconciliation", "not checked yet", stamp);
        }
    }
    let message = inputs
        .iter()
        .filter(|input| !is_true(conditions, input))
        .map(|input| format!("{input}={}", status(conditions, input).as_str()))
        .collect::<Vec<_>>()
        .join(", ");
    let any = |wanted| inputs.iter().any(|input| status(conditions, input) == wanted);
    let (ready, reason) = if any(Status::False) {
        (Status::False, "UnhealthyDependents")
    } else if any(Status::Unknown) {
        (Status::Unknown, "ReconcilingDependents")
    } else {
        (Status::True, READY)
    };
    set(conditions, READY, ready, reason, &message, stamp) || changed
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Stamp {
        Stamp { now: Timestamp::new(second, 500).unwrap(), generation: Some(1) }
    }

    fn ready(list: &[Condition]) -> [&str; 3] {
        let ready = find(list, READY).unwrap();
        [&ready.status, &ready.reason, &ready.message]
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut list = Vec::new();
        assert!(set_unknown(&mut list, "A", "First", "", at(10)));
        assert!(!set_unknown(&mut list, "A", "First", "", at(20)));
        assert!(set_unknown(&mut list, "A", "Second", "", at(30)));
        assert!(set_unknown(&mut list, "A", "Second", "", Stamp { generation: Some(2), ..at(40) }));
        assert_eq!(list[0].last_transition_time.0, Timestamp::from_second(10).unwrap());
        assert_eq!(list[0].observed_generation, Some(2));

        assert!(set_true(&mut list, "A", at(50)));
        assert_eq!((list.len(), list[0].last_transition_time.0.as_second()), (1, 50));
        assert_eq!(list[0].reason, "A");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let mut list = Vec::new();
        let message = "€".repeat(MAX_MESSAGE_LENGTH);
        assert!(set_false(&mut list, "A", "Failed", &message, at(1)));
        assert_eq!(list[0].message.len(), MAX_MESSAGE_LENGTH / 3 * 3);
        assert!(!set_false(&mut list, "A", "Failed", &message, at(2)));
    }

    #[test]
    fn removing_reports_whether_the_condition_was_there() {
        let mut list = Vec::new();
        set_true(&mut list, "A", at(1));
        assert!(!remove(&mut list, "B"));
        assert!(remove(&mut list, "A"));
        assert_eq!(status(&list, "A"), Status::Unknown);
    }

    #[test]
    fn ready_is_the_worst_of_its_inputs_and_ignores_the_rest() {
        let mut list = Vec::new();
        set_false(&mut list, "Other", "Failed", "", at(1));
        assert!(roll_up_ready(&mut list, &["A", "B"], at(1)));
        assert_eq!(find(&list, "A").unwrap().reason, "AwaitingReconciliation");
        assert_eq!(ready(&list), ["Unknown", "ReconcilingDependents", "A=Unknown, B=Unknown"]);

        set_false(&mut list, "B", "Failed", "", at(2));
        assert!(roll_up_ready(&mut list, &["A", "B"], at(2)));
        assert_eq!(ready(&list), ["False", "UnhealthyDependents", "A=Unknown, B=False"]);

        set_true(&mut list, "A", at(3));
        set_true(&mut list, "B", at(3));
        assert!(roll_up_ready(&mut list, &["A", "B"], at(3)));
        assert_eq!(ready(&list), ["True", "Ready", ""]);
        assert!(!roll_up_ready(&mut list, &["A", "B"], at(4)));
    }
}
