//! Counts what each workload and throttle had running and waiting, column by column.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Record, saturating_nanos};
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use foldhash::{HashMap, HashSet};

use super::grid::TimeGrid;
use crate::by_name::ByName;
use crate::intervals::Intervals;
use crate::summary::{Summary, TimeSpent, workload_of};

/// One workload or throttle over time. Each list has a value for each column of the grid.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Activity {
    /// The name of the workload or throttle.
    pub name: Arc<str>,
    /// Whether it is a workload.
    pub is_workload: bool,
    /// Whether it keeps a separate counter for each user, account, profile or object.
    pub is_keyed: bool,
    /// Whether it may ever have had no room for a request.
    pub was_full: bool,
    /// The most requests that ran at once. With several counters, this is of the fullest.
    pub running: Vec<u32>,
    /// The most requests that waited at once, whether a meter deferred or a throttle delayed them.
    pub delayed: Vec<u32>,
    /// The highest limit, or `None` where there was no limit for some of the time.
    pub limit: Vec<Option<u32>>,
    /// A workload's CPU seconds, with each request's spread evenly over its run.
    pub cpu: Vec<f64>,
}

/// Counts a run's records and then its slots.
pub(super) struct Counter<'a> {
    grid: &'a TimeGrid,
    summary: &'a Summary,
    /// The requests of a stall. They count as staying where they are after the run's end.
    stuck: HashSet<u64>,
    histories: ByName<History>,
    /// For each request that changed workload: its first workload's index, and its time there.
    moved: HashMap<u64, (usize, Range<Duration>)>,
}

/// What is known of one workload or throttle, before it is divided into columns.
#[derive(Default)]
struct History {
    is_workload: bool,
    /// Whether a workload's `running` comes from its slots rather than from its records.
    runs_by_slots: bool,
    /// When requests ran, by the key and the replica of their counter.
    running: HashMap<[Option<Arc<str>>; 2], Intervals<u64>>,
    delayed: Intervals<u64>,
    /// The most slots that one request took.
    heaviest: u32,
    cpu: Vec<f64>,
    limits: Vec<(Duration, Option<u32>)>,
    /// The lowest of those limits, and of those that single keys have.
    least_limit: Option<u32>,
}

impl<'a> Counter<'a> {
    pub(super) fn new(grid: &'a TimeGrid, summary: &'a Summary) -> Self {
        let stuck = summary.stall.iter().map(|stuck| stuck.request).collect();
        let mut histories = ByName::default();
        for workload in &summary.workloads {
            histories.get_or_insert_with(&workload.name, History::default).is_workload = true;
        }
        Self { grid, summary, stuck, histories, moved: HashMap::default() }
    }

    /// Announces a slot of a prediction, before any record is added.
    ///
    /// A predicted record's times are anchored to the log, and a call or a row of a load job need
    /// not hold a slot of its own. Only the slots show a prediction's workload against its limit.
    pub(super) fn expect_slot(&mut self, slot: &SlotUse) {
        self.histories.get_or_insert_with(&slot.rule, History::default).runs_by_slots = true;
    }

    /// Returns the workloads in their order, and then every other throttle that counted a request.
    pub(super) fn finish(self, limits: &[LimitChange]) -> Vec<Activity> {
        let Self { grid, mut histories, moved, .. } = self;
        for (index, run) in moved.into_values() {
            histories.entries[index].1.running.entry([None, None]).or_default().add(nanos(run), 1);
        }
        // A throttle that has a limit but never counted a request is left out.
        let counted = histories.entries.len();
        for change in limits {
            let history = histories.get_or_insert_with(&change.rule, History::default);
            history.least_limit = history.least_limit.into_iter().chain(change.limit).min();
            history.limits.extend(change.key.is_none().then_some((change.at, change.limit)));
        }
        let histories = histories.entries.into_iter().take(counted);
        histories.map(|(name, history)| history.into_activity(name, grid)).collect()
    }

    /// Returns how long to count something that a request was still doing at `until`.
    fn counted_until(&self, request: u64, until: Duration) -> Duration {
        // A summary stores the run's end as floating-point seconds, which rounds it.
        let is_the_end = until + Duration::from_micros(1) >= self.summary.length;
        if is_the_end && self.stuck.contains(&request) { Duration::MAX } else { until }
    }

    pub(super) fn add_record(&mut self, record: &Record) {
        let time = TimeSpent::new(record, self.summary.end());
        let queued = self.summary.arrival(record) + time.parsing;
        let started = queued + time.defer + time.throttle;
        let ended = started + time.awt_wait + time.lock_wait + time.running;
        let (left_queue, run) = match record.first_step.get() {
            Some(_) => (started, started..self.counted_until(record.query_id, ended)),
            None => (self.counted_until(record.query_id, started), started..ended),
        };

        let index = self.histories.index(workload_of(record), History::default);
        let history = &mut self.histories.entries[index].1;
        history.add_cpu(self.grid, record.cpu.or_zero(), started..ended);
        if queued < left_queue {
            history.delayed.add(nanos(queued..left_queue), 1);
        }
        if history.runs_by_slots {
            return;
        }
        if record.final_workload_name().is_some_and(|last| Some(last) != record.workload_name()) {
            self.moved.insert(record.query_id, (index, run));
        } else {
            history.running.entry([None, None]).or_default().add(nanos(run), 1);
        }
    }

    pub(super) fn add_slot(&mut self, slot: &SlotUse) {
        let until = self.counted_until(slot.request, slot.until);
        let index = self.histories.index(&slot.rule, History::default);
        let history = &mut self.histories.entries[index].1;
        history.heaviest = history.heaviest.max(slot.weight);
        let granted = slot.granted.unwrap_or(until);
        if history.is_workload {
            // A record does not say when its request moved, but the workloads' own slots do.
            match self.moved.get_mut(&slot.request) {
                Some((first_index, run)) if index == *first_index => run.end = run.start,
                Some((_, run)) => run.end = run.end.min(granted),
                None if history.runs_by_slots => {}
                None => return,
            }
        } else if slot.from < granted {
            history.delayed.add(nanos(slot.from..granted), 1);
        }
        let counter = [slot.key.clone(), slot.replica.clone()];
        history.running.entry(counter).or_default().add(nanos(granted..until), slot.weight);
    }
}

impl History {
    /// Spreads a request's CPU time evenly over its run.
    fn add_cpu(&mut self, grid: &TimeGrid, cpu: Duration, run: Range<Duration>) {
        self.cpu.resize(grid.columns(), 0.0);
        let (from, until) = (run.start.as_secs_f64(), run.end.as_secs_f64());
        let cores = cpu.as_secs_f64() / (until - from).max(1e-9);
        for column in grid.touched(run) {
            let bounds = grid.bounds(column);
            self.cpu[column] += cores * (bounds.end.min(until) - bounds.start.max(from));
        }
    }

    fn into_activity(mut self, name: Arc<str>, grid: &TimeGrid) -> Activity {
        let is_keyed = self.running.keys().flatten().any(Option::is_some);
        let running = peaks(grid, self.running.into_values());
        let fullest =
            running.iter().max().map_or(0, |most| most.saturating_add(self.heaviest.max(1)));

        let mut limit = vec![Some(0); grid.columns()];
        let mut present = (Duration::ZERO, None);
        for next in self.limits.iter().copied().chain([(grid.end, None)]) {
            for highest in &mut limit[grid.touched(present.0..next.0)] {
                *highest = highest.zip(present.1).map(|(one, other)| u32::max(one, other));
            }
            present = next;
        }
        self.cpu.resize(grid.columns(), 0.0);
        Activity {
            name,
            is_workload: self.is_workload,
            is_keyed,
            was_full: self.least_limit.is_some_and(|most| fullest > most),
            running,
            delayed: peaks(grid, [self.delayed]),
            limit,
            cpu: self.cpu,
        }
    }
}

/// Returns a period in nanoseconds, which take half the memory.
fn nanos(period: Range<Duration>) -> Range<u64> {
    saturating_nanos(period.start)..saturating_nanos(period.end)
}

/// Returns, for each column, the highest level that any of the counters reached in it.
fn peaks(grid: &TimeGrid, counters: impl IntoIterator<Item = Intervals<u64>>) -> Vec<u32> {
    let mut peaks = vec![0; grid.columns()];
    for (period, level) in counters.into_iter().flat_map(Intervals::levels) {
        let period = Duration::from_nanos(period.start)..Duration::from_nanos(period.end);
        for peak in &mut peaks[grid.touched(period)] {
            *peak = level.max(*peak);
        }
    }
    peaks
}

#[cfg(test)]
mod tests {
    use ampgate_dbql::NameAndId;
    use ampgate_sim_driver::Scenario;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::summary::Tally;

    const fn seconds(number: u64) -> Duration {
        Duration::from_secs(number)
    }

    fn count(
        grid: &TimeGrid,
        summary: &Summary,
        records: &[Record],
        slots: &[SlotUse],
        limits: &[LimitChange],
    ) -> Vec<Activity> {
        let mut counter = Counter::new(grid, summary);
        slots.iter().filter(|_| summary.is_prediction()).for_each(|it| counter.expect_slot(it));
        records.iter().for_each(|record| counter.add_record(record));
        slots.iter().for_each(|slot| counter.add_slot(slot));
        counter.finish(limits)
    }

    /// Columns of ten seconds.
    fn counted(records: &[Record], slots: &[SlotUse], limits: &[LimitChange]) -> Vec<Activity> {
        let workloads = ["A", "B"].map(|name| Tally { name: name.into(), ..Tally::default() });
        let (start, length) = (Scenario::DEFAULT_START, seconds(4000));
        let summary = Summary { start, length, workloads: workloads.into(), ..Summary::default() };
        count(&TimeGrid::new(start, length), &summary, records, slots, limits)
    }

    fn record(id: u64, [arrival, delay, run]: [u64; 3], [first, last]: [&str; 2]) -> Record {
        let named =
            |name: &str| Some(Arc::new(NameAndId { id: None, name: name.into(), priority: None }));
        Record {
            delay: seconds(delay).into(),
            first_step: seconds(delay).into(),
            response: seconds(delay + run).into(),
            cpu: seconds(2 * run).into(),
            workload: named(first),
            final_workload: named(last),
            ..Record::new(id, Scenario::DEFAULT_START + seconds(arrival), Arc::default())
        }
    }

    fn slot(
        request: u64,
        rule: &str,
        key: Option<&str>,
        [from, granted, until]: [u64; 3],
    ) -> SlotUse {
        let (from, granted, until) = (seconds(from), Some(seconds(granted)), seconds(until));
        SlotUse {
            request,
            rule: rule.into(),
            key: key.map(Arc::from),
            replica: None,
            weight: 1,
            from,
            granted,
            until,
        }
    }

    #[test]
    fn a_predicted_workload_with_a_limit_runs_as_many_as_hold_its_slots() {
        // A load job holds its slot for 30 s. Its rows leave a gap, and two of them overlap.
        let rows = [(1, [0, 0, 6]), (2, [5, 0, 4]), (3, [20, 0, 10])];
        let records = rows.map(|(id, times)| record(id, times, ["A", "A"]));
        let workloads = vec![Tally { name: "A".into(), ..Tally::default() }];
        let (start, length, logged) = (Scenario::DEFAULT_START, seconds(4000), workloads.clone());
        let summary = Summary { start, length, workloads, logged, ..Summary::default() };
        let slots = [slot(1, "A", None, [0, 0, 30])];
        let activity = count(&TimeGrid::new(start, length), &summary, &records, &slots, &[]);
        assert_eq!(activity[0].running[..4], [1, 1, 1, 0]);
    }

    fn check_against_a_count_of_every_second(times: &[[u64; 3]]) {
        let records: Vec<_> = times.iter().map(|&times| record(0, times, ["A", "A"])).collect();
        let activity = &counted(&records, &[], &[])[0];
        for column in 0..11 {
            let counts = |period: fn(&[u64; 3]) -> Range<u64>| {
                let at = move |now| times.iter().filter(|t| period(t).contains(&now)).count();
                (10 * column as u64..).take(10).map(move |now| at(now) as u32)
            };
            let running = || counts(|t| t[0] + t[1]..t[0] + t[1] + t[2]);
            assert_eq!(Some(activity.running[column]), running().max());
            assert_eq!(Some(activity.delayed[column]), counts(|t| t[0]..t[0] + t[1]).max());
            assert!((activity.cpu[column] - 2.0 * f64::from(running().sum::<u32>())).abs() < 1e-6);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn columns_agree_with_a_count_of_every_second(
            times in prop::collection::vec([0..50_u64, 0..25, 0..25], 0..30),
        ) {
            check_against_a_count_of_every_second(&times);
        }
    }

    #[rstest::rstest]
    #[case::both_have_limits(&[("A", 0, 20), ("B", 20, 40)], [1, 1, 0, 0], [0, 0, 1, 1])]
    #[case::only_the_old(&[("A", 0, 20)], [1, 1, 0, 0], [0; 4])]
    #[case::only_the_new(&[("B", 20, 40)], [1, 1, 0, 0], [0, 0, 1, 1])]
    #[case::neither(&[], [1; 4], [0; 4])]
    fn a_moved_request_counts_against_the_limit_that_it_is_under(
        #[case] slots: &[(&str, u64, u64)],
        #[case] in_a: [u32; 4],
        #[case] in_b: [u32; 4],
    ) {
        let slots: Vec<_> = slots
            .iter()
            .map(|&(rule, from, until)| slot(7, rule, None, [from, from, until]))
            .collect();
        let all = counted(&[record(7, [0, 0, 40], ["A", "B"])], &slots, &[]);
        assert_eq!([&all[0].running[..4], &all[1].running[..4]], [in_a, in_b]);
    }

    #[test]
    fn a_throttle_shows_its_fullest_counter_and_all_its_waiters() {
        let claims =
            [("ann", [0, 0, 20]), ("ann", [0, 10, 20]), ("bob", [0, 0, 10]), ("bob", [0, 10, 30])];
        let activity =
            &counted(&[], &claims.map(|(user, times)| slot(0, "PerUser", Some(user), times)), &[])
                [2];
        assert!(activity.is_keyed && !activity.is_workload);
        assert_eq!([&activity.running[..4], &activity.delayed[..4]], [[1, 2, 1, 0], [2, 0, 0, 0]]);
    }

    #[test]
    fn a_column_has_its_highest_limit() {
        let changes = [(0, Some(4)), (15, Some(0)), (35, None), (40, Some(2))];
        let all = counted(
            &[],
            &[],
            &changes.map(|(at, limit)| LimitChange {
                at: seconds(at),
                rule: "a".into(),
                key: None,
                limit,
            }),
        );
        assert_eq!(all[0].limit[..5], [Some(4), Some(4), Some(0), None, Some(2)]);
        assert_eq!(all[1].limit[0], None);
    }
}
