//! Guessing the criteria that put a log's requests in their workloads.
//!
//! Workloads are taken in order of their longest estimate. Each gets the one source criterion, with or without
//! a bound on the estimate, that wins it the most of its own requests for the fewest of the others'.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ampgate::ruleset::{MAX_NAME_CHARS, MAX_VALUES};
use ampgate_classify::fold;
use ampgate_dbql::{Origin, Record};
use foldhash::HashMap;

type Field = fn(&Origin) -> &Option<Arc<str>>;

/// Of fields that do equally well with equally few values, the first is taken.
const FIELDS: [(&str, Field); 4] = [
    ("user", |origin| &origin.user),
    ("profile", |origin| &origin.profile),
    ("account", |origin| &origin.account),
    ("application", |origin| &origin.application),
];

/// The values of all workloads together stay well within the size of a ruleset file.
const MOST_VALUE_BYTES: usize = ampgate::ruleset::MAX_BYTES / 4;

/// One workload's criteria.
pub(super) struct Guess<'a> {
    pub workload: usize,
    pub key: &'static str,
    /// None if no criterion tells its requests from the others'.
    pub values: Vec<&'a str>,
    pub max_estimate: Option<Duration>,
    /// How many of its own requests it gets.
    pub right: u64,
}

/// Requests that no criterion here can tell apart, within one workload.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    workload: Option<usize>,
    /// For each field, the place of its value.
    values: [Option<u32>; FIELDS.len()],
    /// The least of the workloads' bounds that its estimate is within.
    estimate: Option<Duration>,
}

/// The distinct values of one field, whatever their letter case.
#[derive(Default)]
struct Values<'a> {
    indexes: HashMap<Cow<'a, str>, u32>,
    spellings: Vec<&'a str>,
}

impl<'a> Values<'a> {
    /// `None` for a value that a ruleset cannot hold, or that would be a wildcard there.
    fn index(&mut self, value: &'a str) -> Option<u32> {
        let unfit = |letter: char| letter.is_control() || letter == '*' || letter == '?';
        if value.trim().is_empty()
            || value.contains(unfit)
            || value.chars().count() > MAX_NAME_CHARS
        {
            return None;
        }
        let index = *self.indexes.entry(fold(value)).or_insert_with(|| {
            self.spellings.push(value);
            self.spellings.len() as u32 - 1
        });
        self.spellings[index as usize] = self.spellings[index as usize].min(value);
        Some(index)
    }
}

/// A guess for each of `count` workloads, in evaluation order. A record with no workload belongs in the default one.
pub(super) fn guess<'a>(
    records: &'a [Record],
    workload_of: &[Option<usize>],
    count: usize,
) -> Vec<Guess<'a>> {
    let mut bounds = vec![None; count];
    for (record, &workload) in records.iter().zip(workload_of) {
        let whole_millis =
            |time: Duration| Duration::from_millis(time.as_nanos().div_ceil(1_000_000) as u64);
        workload.into_iter().for_each(|at| {
            bounds[at] = bounds[at].max(record.estimated_time.get().map(whole_millis))
        });
    }
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&workload| bounds[workload]);
    let steps: Vec<Duration> = order.iter().filter_map(|&workload| bounds[workload]).collect();

    let mut fields: [Values<'a>; FIELDS.len()] = Default::default();
    let (mut origins, mut classes) = (HashMap::default(), HashMap::<Class, u64>::default());
    for (record, &workload) in records.iter().zip(workload_of) {
        let values = *origins.entry(Arc::as_ptr(&record.origin)).or_insert_with(|| {
            std::array::from_fn(|field| {
                fields[field].index(FIELDS[field].1(&record.origin).as_deref()?)
            })
        });
        let estimate = record
            .estimated_time
            .get()
            .and_then(|time| steps.get(steps.partition_point(|&step| step < time)));
        *classes.entry(Class { workload, values, estimate: estimate.copied() }).or_default() += 1;
    }

    let mut unclaimed: Vec<(Class, u64)> = classes.into_iter().collect();
    let mut room = MOST_VALUE_BYTES;
    let guess_for = |workload: usize| {
        let bound = bounds[workload].filter(|&bound| bound <= ampgate::file::TimeSpan::MAX);
        let choices = [None, bound]
            .into_iter()
            .flat_map(|bound| (0..FIELDS.len()).map(move |field| (field, bound)));
        let rules = choices.map(|(field, bound)| {
            Rule::best(workload, field, bound, &fields[field], &unclaimed, room)
        });
        let rule = rules
            .min_by_key(|rule| (Reverse(rule.score), rule.bound.is_some(), rule.indexes.len()))
            .unwrap_or_default();
        let claimed = unclaimed.extract_if(.., |(class, _)| rule.takes(class));
        let right = claimed
            .filter(|(class, _)| class.workload == Some(workload))
            .map(|(_, requests)| requests)
            .sum();
        let mut values: Vec<_> = rule
            .indexes
            .iter()
            .map(|&index| fields[rule.field].spellings[index as usize])
            .collect();
        values.sort_unstable();
        room -= values.iter().map(|value| value.len()).sum::<usize>();
        Guess { workload, key: FIELDS[rule.field].0, values, max_estimate: rule.bound, right }
    };
    order.into_iter().map(guess_for).collect()
}

#[derive(Default)]
struct Rule {
    field: usize,
    /// Sorted.
    indexes: Vec<u32>,
    bound: Option<Duration>,
    /// The workload's own requests that it takes, less the others'.
    score: i64,
}

impl Rule {
    /// Takes each value most of whose unclaimed requests within the bound are the workload's, as far as there is room.
    fn best(
        workload: usize,
        field: usize,
        bound: Option<Duration>,
        values: &Values<'_>,
        unclaimed: &[(Class, u64)],
        mut room: usize,
    ) -> Self {
        let mut margins = vec![0_i64; values.spellings.len()];
        for (class, requests) in unclaimed.iter().filter(|(class, _)| class.is_within(bound)) {
            let sign = if class.workload == Some(workload) { 1 } else { -1 };
            class.values[field]
                .into_iter()
                .for_each(|index| margins[index as usize] += sign * *requests as i64);
        }
        let mut indexes: Vec<u32> =
            (0..margins.len() as u32).filter(|&index| margins[index as usize] > 0).collect();
        indexes.sort_unstable_by_key(|&index| {
            (Reverse(margins[index as usize]), values.spellings[index as usize])
        });
        indexes.truncate(MAX_VALUES);
        indexes.retain(|&index| {
            room.checked_sub(values.spellings[index as usize].len())
                .map(|left| room = left)
                .is_some()
        });
        indexes.sort_unstable();
        Self {
            field,
            score: indexes.iter().map(|&index| margins[index as usize]).sum(),
            indexes,
            bound,
        }
    }

    fn takes(&self, class: &Class) -> bool {
        class.is_within(self.bound)
            && class.values[self.field]
                .is_some_and(|index| self.indexes.binary_search(&index).is_ok())
    }
}

impl Class {
    fn is_within(&self, bound: Option<Duration>) -> bool {
        bound.is_none_or(|bound| self.estimate.is_some_and(|estimate| estimate <= bound))
    }
}
