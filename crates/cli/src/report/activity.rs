//! What each workload and throttle had running and waiting, column by column.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::fold;
use ampgate_dbql::Record;
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use ampgate_what_if::Summary;
use ampgate_what_if::summary::{Tally, TimeSpent, workload_of};
use foldhash::{HashMap, HashSet};

use super::time_axis::TimeAxis;

/// One workload or throttle over time. Each list has a value for each column.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Lane {
    pub name: Arc<str>,
    pub is_workload: bool,
    /// Whether it has a counter for each user, account, profile or object.
    pub is_keyed: bool,
    /// Whether it may ever have had no room for a request.
    pub was_full: bool,
    /// The most that ran at once; with several counters, on the fullest.
    pub running: Vec<u32>,
    /// The most that waited at once.
    pub delayed: Vec<u32>,
    /// The highest limit. `None` where there was none for some of the time.
    pub limit: Vec<Option<u32>>,
    /// CPU seconds, each request's spread evenly over its run. Zero for a throttle.
    pub cpu: Vec<f64>,
}

/// What the lanes need of a run's summary.
pub(super) struct RunBounds<'a> {
    workloads: &'a [Tally],
    end: Duration,
    /// The requests of a stall, which are drawn as staying where they are.
    stuck: HashSet<u64>,
}

impl<'a> RunBounds<'a> {
    pub(super) fn of(summary: &'a Summary) -> Self {
        let stuck = summary.stall.iter().map(|stuck| stuck.request).collect();
        Self { workloads: &summary.workloads, end: Duration::from_secs_f64(summary.seconds), stuck }
    }

    /// The nanosecond until which to draw something that a request did until `until`.
    fn drawn_until(&self, request: u64, until: u64) -> u64 {
        // The end has been through floating point.
        if until + 1000 >= nanos(self.end) && self.stuck.contains(&request) {
            u64::MAX
        } else {
            until
        }
    }
}

/// The lanes of the workloads, in their order, and then of every other throttle that counted a request.
pub(super) fn lanes(
    axis: &TimeAxis,
    outline: &RunBounds,
    records: &[Record],
    slots: &[SlotUse],
    limits: &[LimitChange],
) -> Vec<Lane> {
    let mut history = History {
        axis,
        outline,
        lanes: Vec::new(),
        indexes: HashMap::default(),
        moved: HashMap::default(),
    };
    for workload in outline.workloads {
        let index = history.index(&workload.name);
        history.lanes[index].is_workload = true;
    }
    records.iter().for_each(|record| history.add_record(record));
    slots.iter().for_each(|slot| history.add_slot(slot));
    for (index, span) in history.moved.into_values() {
        history.lanes[index].running.entry(None).or_default().add(span, 1);
    }
    let mut changes = HashMap::<_, Vec<_>>::default();
    limits
        .iter()
        .for_each(|change| changes.entry(fold(&change.rule).to_string()).or_default().push(change));
    let finish = |lane: Gathered| {
        let changes = changes.remove(&*fold(&lane.name).to_string()).unwrap_or_default();
        lane.finish(axis, &changes)
    };
    history.lanes.into_iter().map(finish).collect()
}

struct History<'a> {
    axis: &'a TimeAxis,
    outline: &'a RunBounds<'a>,
    lanes: Vec<Gathered>,
    /// By each spelling of a name that has been seen, and by its folded form.
    indexes: HashMap<String, usize>,
    /// The requests that changed workload: where each started, and its time there as far as is known.
    moved: HashMap<u64, (usize, Range<u64>)>,
}

struct Gathered {
    name: Arc<str>,
    is_workload: bool,
    running: HashMap<Option<Arc<str>>, Spans>,
    delayed: Spans,
    /// The most slots that one request took.
    heaviest: u32,
    cpu: Vec<f64>,
}

impl History<'_> {
    fn index(&mut self, name: &str) -> usize {
        if let Some(&index) = self.indexes.get(name) {
            return index;
        }
        let index = *self.indexes.entry(fold(name).to_string()).or_insert_with(|| {
            let (running, delayed, cpu) =
                (HashMap::default(), Spans::default(), vec![0.0; self.axis.columns()]);
            self.lanes.push(Gathered {
                name: name.into(),
                is_workload: false,
                running,
                delayed,
                heaviest: 1,
                cpu,
            });
            self.lanes.len() - 1
        });
        self.indexes.insert(name.to_owned(), index);
        index
    }

    fn add_record(&mut self, record: &Record) {
        let index = self.index(workload_of(record));
        let (axis, lane) = (self.axis, &mut self.lanes[index]);
        let time = TimeSpent::of(record, axis.start.saturating_add(self.outline.end));
        let queued = axis.nanos(record.start) + nanos(time.parsing);
        let started = queued + nanos(time.throttle);
        let mut run = started..started + nanos(time.awt_wait + time.lock_wait + time.running);
        let (id, has_run) = (record.query_id, record.first_step.get().is_some());
        lane.delayed
            .add(queued..if has_run { started } else { self.outline.drawn_until(id, started) }, 1);

        let seconds = run.start as f64 / 1e9..run.end as f64 / 1e9;
        let cores = record.cpu.or_zero().as_secs_f64() / (seconds.end - seconds.start).max(1e-9);
        for column in axis.touched(run.clone()) {
            let bounds = axis.bounds(column);
            lane.cpu[column] +=
                cores * (bounds.end.min(seconds.end) - bounds.start.max(seconds.start));
        }

        if has_run {
            run.end = self.outline.drawn_until(id, run.end);
        }
        if record.final_workload_name().is_some_and(|last| Some(last) != record.workload_name()) {
            self.moved.insert(id, (index, run));
        } else {
            lane.running.entry(None).or_default().add(run, 1);
        }
    }

    fn add_slot(&mut self, slot: &SlotUse) {
        let index = self.index(&slot.rule);
        let lane = &mut self.lanes[index];
        lane.heaviest = lane.heaviest.max(slot.weight);
        let until = self.outline.drawn_until(slot.request, nanos(slot.until));
        let granted = slot.granted.map_or(until, nanos);
        if lane.is_workload {
            // A record does not say when its request moved, but the slots of the workloads' own limits do.
            let Some((first_index, there)) = self.moved.get_mut(&slot.request) else { return };
            there.end = if index == *first_index { there.start } else { there.end.min(granted) };
        } else {
            lane.delayed.add(nanos(slot.from)..granted, 1);
        }
        lane.running.entry(slot.key.clone()).or_default().add(granted..until, slot.weight);
    }
}

impl Gathered {
    fn finish(self, axis: &TimeAxis, limits: &[&LimitChange]) -> Lane {
        let (mut running, mut delayed) = (vec![0; axis.columns()], vec![0; axis.columns()]);
        let is_keyed = self.running.keys().any(Option::is_some);
        self.running.into_values().for_each(|spans| spans.raise_to_peaks(axis, &mut running));
        self.delayed.raise_to_peaks(axis, &mut delayed);

        let mut limit = vec![Some(0); axis.columns()];
        let mut present = (0, None);
        for next in
            limits.iter().map(|change| (nanos(change.at), change.limit)).chain([(u64::MAX, None)])
        {
            for highest in &mut limit[axis.touched(present.0..next.0)] {
                *highest = highest.zip(present.1).map(|(one, other)| u32::max(one, other));
            }
            present = next;
        }
        let fullest = running.iter().max().map_or(0, |most| most + self.heaviest);
        let was_full =
            limits.iter().any(|change| change.limit.is_some_and(|limit| fullest > limit));
        Lane {
            name: self.name,
            is_workload: self.is_workload,
            is_keyed,
            was_full,
            running,
            delayed,
            limit,
            cpu: self.cpu,
        }
    }
}

/// Spans of nanoseconds, each with a weight.
#[derive(Default)]
struct Spans {
    starts: Vec<(u64, u32)>,
    ends: Vec<(u64, u32)>,
}

impl Spans {
    fn add(&mut self, span: Range<u64>, weight: u32) {
        if !span.is_empty() {
            self.starts.push((span.start, weight));
            self.ends.push((span.end, weight));
        }
    }

    /// Raises each column to the most weight that overlapped in it.
    fn raise_to_peaks(mut self, axis: &TimeAxis, peaks: &mut [u32]) {
        self.starts.sort_unstable_by_key(|start| start.0);
        self.ends.sort_unstable_by_key(|end| end.0);
        let mut starts = self.starts.into_iter().peekable();
        let (mut level, mut since) = (0, 0);
        let mut hold = |level: u32, until: u64| {
            if level > 0 {
                peaks[axis.touched(since..until)]
                    .iter_mut()
                    .for_each(|peak| *peak = level.max(*peak));
            }
            since = until;
        };
        for (end, weight) in self.ends {
            while let Some((start, weight)) = starts.next_if(|start| start.0 < end) {
                hold(level, start);
                level += weight;
            }
            hold(level, end);
            level -= weight;
        }
    }
}

pub(super) fn nanos(time: Duration) -> u64 {
    time.as_nanos() as u64
}

#[cfg(test)]
mod tests {
    use ampgate_dbql::NameAndId;
    use ampgate_sim_driver::Scenario;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    /// Columns of ten seconds.
    fn lanes_of(records: &[Record], slots: &[SlotUse], limits: &[LimitChange]) -> Vec<Lane> {
        let workloads = ["A", "B"].map(|name| Tally { name: name.into(), ..Tally::default() });
        let outline =
            RunBounds { workloads: &workloads, end: seconds(4000), stuck: HashSet::default() };
        lanes(&TimeAxis::new(Scenario::DEFAULT_START, 4000.0), &outline, records, slots, limits)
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
            weight: 1,
            from,
            granted,
            until,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn columns_agree_with_a_count_of_every_second(times in prop::collection::vec([0..50_u64, 0..25, 0..25], 0..30)) {
            let records: Vec<_> = times.iter().map(|&times| record(0, times, ["A", "A"])).collect();
            let lane = &lanes_of(&records, &[], &[])[0];
            for column in 0..11 {
                let counts = |span: fn(&[u64; 3]) -> Range<u64>| {
                    let times = &times;
                    (10 * column as u64..).take(10).map(move |now| times.iter().filter(|t| span(t).contains(&now)).count() as u32)
                };
                let running = || counts(|t| t[0] + t[1]..t[0] + t[1] + t[2]);
                prop_assert_eq!(Some(lane.running[column]), running().max());
                prop_assert_eq!(Some(lane.delayed[column]), counts(|t| t[0]..t[0] + t[1]).max());
                prop_assert!((lane.cpu[column] - 2.0 * f64::from(running().sum::<u32>())).abs() < 1e-6);
            }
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
        let lanes = lanes_of(&[record(7, [0, 0, 40], ["A", "B"])], &slots, &[]);
        assert_eq!([&lanes[0].running[..4], &lanes[1].running[..4]], [in_a, in_b]);
    }

    #[test]
    fn a_throttle_shows_its_fullest_counter_and_all_its_waiters() {
        let claims =
            [("ann", [0, 0, 20]), ("ann", [0, 10, 20]), ("bob", [0, 0, 10]), ("bob", [0, 10, 30])];
        let lane =
            &lanes_of(&[], &claims.map(|(user, times)| slot(0, "PerUser", Some(user), times)), &[])
                [2];
        assert!(lane.is_keyed && !lane.is_workload);
        assert_eq!([&lane.running[..4], &lane.delayed[..4]], [[1, 2, 1, 0], [2, 0, 0, 0]]);
    }

    #[test]
    fn a_column_has_its_highest_limit() {
        let changes = [(0, Some(4)), (15, Some(0)), (35, None), (40, Some(2))];
        let lanes = lanes_of(
            &[],
            &[],
            &changes.map(|(at, limit)| LimitChange { at: seconds(at), rule: "a".into(), limit }),
        );
        assert_eq!(lanes[0].limit[..5], [Some(4), Some(4), Some(0), None, Some(2)]);
        assert_eq!(lanes[1].limit[0], None);
    }
}
