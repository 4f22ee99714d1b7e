//! What one label may be.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use smol_str::SmolStr;

/// How a requirement compares a label with its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
    /// The label is an integer above the value.
    Gt,
    /// The label is an integer not below the value.
    Gte,
    /// The label is an integer below the value.
    Lt,
    /// The label is an integer not above the value.
    Lte,
}

impl Operator {
    /// Every operator.
    pub const ALL: [Self; 8] = [
        Self::In,
        Self::NotIn,
        Self::Exists,
        Self::DoesNotExist,
        Self::Gt,
        Self::Gte,
        Self::Lt,
        Self::Lte,
    ];
}

impl fmt::Display for Operator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Operator {
    type Err = InvalidRequirement;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (Self::ALL.into_iter().find(|operator| operator.to_string() == text))
            .ok_or_else(|| InvalidRequirement::UnknownOperator(text.to_owned()))
    }
}

/// An operator and values that make no [`Requirement`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidRequirement {
    /// The operator does not exist.
    #[error("{0:?} is not an operator: use In, NotIn, Exists, DoesNotExist, Gt, Gte, Lt or Lte")]
    UnknownOperator(String),
    /// A comparison was given something other than one integer.
    #[error("the operator {0} takes exactly one value, an integer")]
    NotOneInteger(Operator),
}

/// The set of states that one label may be in: some values, and perhaps absence.
///
/// Absence is a member like any other, so intersection is exact: `In [a]` with `In [b]` allows
/// nothing, which is not the same as `DoesNotExist`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    values: Values,
    may_be_absent: bool,
    min_values: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Values {
    Only(BTreeSet<SmolStr>),
    AllBut { excluded: BTreeSet<SmolStr>, integers: Option<RangeInclusive<i64>> },
}

impl Values {
    fn contains(&self, value: &str) -> bool {
        match self {
            Self::Only(values) => values.contains(value),
            Self::AllBut { excluded, integers } => {
                let in_range = |range: &RangeInclusive<i64>| {
                    value.parse().is_ok_and(|number| range.contains(&number))
                };
                !excluded.contains(value) && integers.as_ref().is_none_or(in_range)
            }
        }
    }

    fn between(least: Option<i64>, most: Option<i64>, excluded: BTreeSet<SmolStr>) -> Self {
        match least.zip(most).filter(|(least, most)| least <= most) {
            Some((least, most)) => Self::AllBut { excluded, integers: Some(least..=most) },
            None => Self::Only(BTreeSet::new()),
        }
    }

    fn intersection(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(values), rest) | (rest, Self::Only(values)) => {
                Self::Only(values.iter().filter(|value| rest.contains(value)).cloned().collect())
            }
            (
                Self::AllBut { excluded: ours, integers: our_range },
                Self::AllBut { excluded: theirs, integers: their_range },
            ) => match (our_range, their_range) {
                (Some(a), Some(b)) => Self::between(
                    Some(*a.start().max(b.start())),
                    Some(*a.end().min(b.end())),
                    ours | theirs,
                ),
                (range, None) | (None, range) => {
                    Self::AllBut { excluded: ours | theirs, integers: range.clone() }
                }
            },
        }
    }
}

impl Requirement {
    /// The requirement that `operator` and `values` spell.
    pub fn new<V: AsRef<str>>(
        operator: Operator,
        values: impl IntoIterator<Item = V>,
    ) -> Result<Self, InvalidRequirement> {
        let given: Vec<SmolStr> = values.into_iter().map(|value| value.as_ref().into()).collect();
        let integer = || match given.as_slice() {
            [only] => only.parse::<i64>().map_err(|_| InvalidRequirement::NotOneInteger(operator)),
            _ => Err(InvalidRequirement::NotOneInteger(operator)),
        };
        let from = |least| Values::between(least, Some(i64::MAX), BTreeSet::new());
        let up_to = |most| Values::between(Some(i64::MIN), most, BTreeSet::new());
        let values = match operator {
            Operator::In => Values::Only(given.into_iter().collect()),
            Operator::NotIn => {
                Values::AllBut { excluded: given.into_iter().collect(), integers: None }
            }
            Operator::Exists => Values::AllBut { excluded: BTreeSet::new(), integers: None },
            Operator::DoesNotExist => Values::Only(BTreeSet::new()),
            Operator::Gt => from(integer()?.checked_add(1)),
            Operator::Gte => from(Some(integer()?)),
            Operator::Lt => up_to(integer()?.checked_sub(1)),
            Operator::Lte => up_to(Some(integer()?)),
        };
        let may_be_absent = matches!(operator, Operator::NotIn | Operator::DoesNotExist);
        Ok(Self { values, may_be_absent, min_values: None })
    }

    /// `In values`.
    pub fn one_of<V: AsRef<str>>(values: impl IntoIterator<Item = V>) -> Self {
        let values = Values::Only(values.into_iter().map(|value| value.as_ref().into()).collect());
        Self { values, may_be_absent: false, min_values: None }
    }

    /// Also asks that the machines to choose from have this many different values.
    pub fn with_min_values(self, min_values: Option<u32>) -> Self {
        Self { min_values, ..self }
    }

    /// How many different values the machines to choose from must have.
    pub fn min_values(&self) -> Option<u32> {
        self.min_values
    }

    /// Whether a label with this value, or an absent one, satisfies it.
    pub fn allows(&self, value: Option<&str>) -> bool {
        value.map_or(self.may_be_absent, |value| self.values.contains(value))
    }

    /// What both allow, with the larger `minValues`.
    pub fn intersection(&self, other: &Self) -> Self {
        Self {
            values: self.values.intersection(&other.values),
            may_be_absent: self.may_be_absent && other.may_be_absent,
            min_values: self.min_values.max(other.min_values),
        }
    }

    /// Whether any label, or its absence, satisfies it.
    pub fn is_satisfiable(&self) -> bool {
        self.may_be_absent || self.some_value().is_some()
    }

    /// A value that it allows, always the same one: the first listed, or else the smallest whole
    /// number. Negative numbers are never chosen, as no label can hold one.
    pub fn some_value(&self) -> Option<SmolStr> {
        match &self.values {
            Values::Only(values) => values.first().cloned(),
            Values::AllBut { excluded, integers } => {
                let range = integers.clone().unwrap_or(0..=i64::MAX);
                ((*range.start()).max(0)..=*range.end())
                    .map(|number| SmolStr::from(number.to_string()))
                    .find(|value| !excluded.contains(value))
            }
        }
    }

    /// The values that it allows, if they are few enough to list and the label must be there.
    pub fn listed_values(&self) -> Option<&BTreeSet<SmolStr>> {
        match &self.values {
            Values::Only(values) if !self.may_be_absent => Some(values),
            _ => None,
        }
    }

    /// The same requirement where each listed value also stands for its `synonyms`.
    pub fn with_synonyms<S>(&self, synonyms: impl Fn(&str) -> S) -> Self
    where
        S: IntoIterator<Item = SmolStr>,
    {
        let mut widened = self.clone();
        let (Values::Only(listed) | Values::AllBut { excluded: listed, .. }) = &mut widened.values;
        let more: Vec<_> = listed.iter().flat_map(|value| synonyms(value)).collect();
        listed.extend(more);
        widened
    }

    /// Operators and values whose intersection is this requirement.
    pub fn expressions(&self) -> Vec<(Operator, Vec<SmolStr>)> {
        let list = |values: &BTreeSet<SmolStr>| values.iter().cloned().collect();
        let bound = |operator, number: &i64| (operator, vec![number.to_string().into()]);
        match &self.values {
            Values::Only(_) if self.may_be_absent => vec![(Operator::DoesNotExist, Vec::new())],
            Values::Only(values) => vec![(Operator::In, list(values))],
            Values::AllBut { excluded, integers } => {
                let mut parts = Vec::new();
                match integers {
                    Some(range) => {
                        if *range.start() > i64::MIN || *range.end() == i64::MAX {
                            parts.push(bound(Operator::Gte, range.start()));
                        }
                        if *range.end() < i64::MAX {
                            parts.push(bound(Operator::Lte, range.end()));
                        }
                    }
                    None if !self.may_be_absent => parts.push((Operator::Exists, Vec::new())),
                    None => {}
                }
                if !excluded.is_empty() || parts.is_empty() {
                    parts.push((Operator::NotIn, list(excluded)));
                }
                parts
            }
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |(operator, values): (Operator, Vec<SmolStr>)| match operator {
            Operator::In | Operator::NotIn => format!("{operator} [{}]", values.join(", ")),
            Operator::Exists | Operator::DoesNotExist => operator.to_string(),
            _ => format!("{operator} {}", values.concat()),
        };
        f.write_str(&self.expressions().into_iter().map(part).collect::<Vec<_>>().join(" and "))
    }
}
