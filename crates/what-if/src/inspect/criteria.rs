//! Guessing the criteria that put a log's requests in their workloads.
//!
//! The workloads are taken in order of their longest estimate. Each gets one criterion on a name,
//! with or without a bound on the estimate. The criterion chosen is the one that takes the most of
//! the workload's own requests and the fewest of the other workloads'.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ampgate::file::TimeSpan;
use ampgate::ruleset::{MAX_BYTES, MAX_NAME_CHARS, MAX_VALUES, MatchSpec};
use ampgate_classify::Bounds;
use ampgate_dbql::{Origin, Record};
use foldhash::HashMap;
use itertools::Itertools;

use crate::by_name::ByName;

/// Where a name is in a logged request, and where a `match` table lists the names that it takes.
type Field = (fn(&Origin) -> Option<&str>, fn(&mut MatchSpec) -> &mut Vec<String>);

/// The fields that a guess may test. Among fields that do equally well, the first is taken.
const FIELDS: [Field; 4] = [
    (|origin| origin.user.as_deref(), |table| &mut table.user),
    (|origin| origin.profile.as_deref(), |table| &mut table.profile),
    (|origin| origin.account.as_deref(), |table| &mut table.account),
    (|origin| origin.application.as_deref(), |table| &mut table.application),
];

/// The values of all workloads together stay well within the size of a ruleset file.
const MOST_VALUE_BYTES: usize = MAX_BYTES / 4;

pub(super) struct Guess {
    pub workload: usize,
    /// There are no criteria if nothing tells the workload's requests from the others.
    pub criteria: Option<MatchSpec>,
    /// How many of the workload's own requests these criteria take.
    pub matched: u64,
}

/// Requests of one workload that no criterion here can tell apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    workload: Option<usize>,
    /// For each of [`FIELDS`], the index of the requests' value.
    values: [Option<u32>; FIELDS.len()],
    /// The least of the workloads' bounds that the requests' estimates are within.
    estimate: Option<Duration>,
}

/// Returns the index of each of an origin's [`FIELDS`] among the `distinct` values of that field.
/// A value that a ruleset cannot contain, or would take for a wildcard, has no index.
fn value_indexes(origin: &Origin, distinct: &mut [ByName<()>]) -> [Option<u32>; FIELDS.len()] {
    std::array::from_fn(|field| {
        let value = FIELDS[field].0(origin)?;
        let is_usable = !value.trim().is_empty()
            && !value.contains(|letter: char| letter.is_control() || "*?".contains(letter))
            && value.chars().count() <= MAX_NAME_CHARS;
        is_usable.then(|| distinct[field].index(value, || ()) as u32)
    })
}

/// Returns a guess for each of `count` workloads, in the order in which they are to be tried.
/// `workload_of` gives each record's workload, where `None` stands for the default workload.
pub(super) fn guess(records: &[Record], workload_of: &[Option<usize>], count: usize) -> Vec<Guess> {
    let mut bounds = vec![None; count];
    for (record, &workload) in records.iter().zip(workload_of) {
        if let Some((workload, time)) = workload.zip(record.estimated_time.get()) {
            let whole_millis = Duration::from_millis(time.as_nanos().div_ceil(1_000_000) as u64);
            bounds[workload] = bounds[workload].max(Some(whole_millis));
        }
    }
    let order = (0..count).sorted_by_key(|&workload| bounds[workload]).collect_vec();
    let steps: Vec<Duration> = order.iter().filter_map(|&workload| bounds[workload]).collect();

    let mut distinct = FIELDS.map(|_| ByName::with_least_spelling());
    let mut by_origin = HashMap::default();
    let mut classes = HashMap::<Class, u64>::default();
    for (record, &workload) in records.iter().zip(workload_of) {
        let values = by_origin.entry(Arc::as_ptr(&record.origin));
        let values = *values.or_insert_with(|| value_indexes(&record.origin, &mut distinct));
        let next_step = |time| steps.get(steps.partition_point(|&step| step < time)).copied();
        let estimate = record.estimated_time.get().and_then(next_step);
        *classes.entry(Class { workload, values, estimate }).or_default() += 1;
    }

    let mut unclaimed: Vec<(Class, u64)> = classes.into_iter().collect();
    let mut room = MOST_VALUE_BYTES;
    let guess_for = |workload: usize| {
        let bounds = [None, bounds[workload].filter(|&bound| bound <= TimeSpan::MAX)].into_iter();
        let candidates = bounds.flat_map(|bound| (0..FIELDS.len()).map(move |at| (at, bound)));
        let best = candidates
            .map(|(at, bound)| Candidate::new(workload, at, bound, &distinct[at], &unclaimed, room))
            .min_by_key(|one| (Reverse(one.score), one.bound.is_some(), one.indexes.len()))
            .unwrap_or_default();
        let claimed = unclaimed.extract_if(.., |(class, _)| best.takes(class));
        let own = claimed.filter(|(class, _)| class.workload == Some(workload));
        let matched = own.map(|(_, requests)| requests).sum();
        let spelling = |&index: &u32| distinct[best.field].entries[index as usize].0.to_string();
        let values = best.indexes.iter().map(spelling).sorted().collect_vec();
        room -= values.iter().map(String::len).sum::<usize>();
        let estimated_time = best.bound.map(|max| Bounds { min: None, max: Some(max) });
        let mut table = MatchSpec { estimated_time, ..MatchSpec::default() };
        *FIELDS[best.field].1(&mut table) = values;
        Guess { workload, criteria: (!best.indexes.is_empty()).then_some(table), matched }
    };
    order.into_iter().map(guess_for).collect()
}

/// One way to match a workload's requests.
#[derive(Default)]
struct Candidate {
    /// An index into [`FIELDS`].
    field: usize,
    /// The indexes of the values to match, sorted.
    indexes: Vec<u32>,
    bound: Option<Duration>,
    /// How many more of the workload's own requests it takes than of other workloads'.
    score: i64,
}

impl Candidate {
    /// Takes each value for which most unclaimed requests within the bound are the workload's own,
    /// until the values fill `room` bytes.
    fn new(
        workload: usize,
        field: usize,
        bound: Option<Duration>,
        values: &ByName<()>,
        unclaimed: &[(Class, u64)],
        mut room: usize,
    ) -> Self {
        let mut margins = vec![0_i64; values.entries.len()];
        for (class, requests) in unclaimed.iter().filter(|(class, _)| class.is_within(bound)) {
            if let Some(index) = class.values[field] {
                let sign = if class.workload == Some(workload) { 1 } else { -1 };
                margins[index as usize] += sign * *requests as i64;
            }
        }
        let mut gainful: Vec<_> = (0..margins.len()).filter(|&index| margins[index] > 0).collect();
        gainful.sort_unstable_by_key(|&index| (Reverse(margins[index]), &values.entries[index].0));
        let mut candidate = Self { field, bound, ..Self::default() };
        for index in gainful.into_iter().take(MAX_VALUES) {
            if let Some(left) = room.checked_sub(values.entries[index].0.len()) {
                room = left;
                candidate.indexes.push(index as u32);
                candidate.score += margins[index];
            }
        }
        candidate.indexes.sort_unstable();
        candidate
    }

    fn takes(&self, class: &Class) -> bool {
        let is_listed = |index| self.indexes.binary_search(&index).is_ok();
        class.is_within(self.bound) && class.values[self.field].is_some_and(is_listed)
    }
}

impl Class {
    fn is_within(&self, bound: Option<Duration>) -> bool {
        bound.is_none_or(|bound| self.estimate.is_some_and(|estimate| estimate <= bound))
    }
}
