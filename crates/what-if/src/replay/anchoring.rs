//! Anchoring a simulation's records one by one, in order of arrival, and summing them up.

use std::time::Duration;

use ampgate_dbql::{Event, Outcome, Record};
use ampgate_sim_driver::model::Counted;
use ampgate_sim_driver::{Arrival, Observer, Scenario, SimError, Totals};
use foldhash::{HashMap, HashSet};

use super::anchor::Estimate;
use super::baseline::Baseline;
use super::holds::Holds;
use super::log_rows::LogRows;
use super::max_waits::MaxWaits;
use super::ranges::Doubts;
use super::row::Row;
use super::times::{Times, fraction, parse_time};
use crate::summary::{Lateness, Summary, SummaryBuilder, time_between, workload_of};

/// Is shown each anchored record that the figures count, and each event.
pub(crate) trait Witness {
    fn saw_record(&mut self, _record: &Record, _lateness: Lateness) {}

    fn saw_event(&mut self, _event: &Event) {}
}

impl Witness for () {}

pub(super) struct Anchoring<'a, 'b> {
    log: &'a LogRows,
    baseline: &'a Baseline,
    /// Whether the scenario is the baseline's own, so that the prediction is the log.
    is_unchanged: bool,
    order: Order,
    holds: Holds<'a>,
    max_waits: MaxWaits<'a>,
    summary: SummaryBuilder<'a>,
    doubts: Doubts,
    witness: &'b mut dyn Witness,
    /// The latest end of an anchored request.
    end: Duration,
}

impl<'a, 'b> Anchoring<'a, 'b> {
    pub(super) fn new(
        log: &'a LogRows,
        baseline: &'a Baseline,
        scenario: &'a Scenario,
        witness: &'b mut dyn Witness,
    ) -> Self {
        Self {
            log,
            baseline,
            is_unchanged: baseline.is_of(scenario),
            order: Order::new(scenario),
            holds: Holds::new(&scenario.rules, baseline.rules()),
            max_waits: MaxWaits::new(scenario),
            summary: Summary::observer_within(scenario, log.period.clone()),
            doubts: Doubts::default(),
            witness,
            end: Duration::ZERO,
        }
    }

    /// Anchors and counts a record, and returns its row unless it is a copy of one. This also
    /// lowers the arrival's `put_off` by the wait that the logged request had too.
    pub(super) fn add(&mut self, arrival: &mut Arrival, record: &mut Record) -> Option<Row> {
        let (log, put_off) = (self.log, arrival.put_off);
        let logged = log.index_of(record.query_id).map(|index| (index, log.rows.get(index)));
        let mut lateness = Lateness { postponed: put_off, put_off, ..Lateness::default() };
        let (due, times) = match &logged {
            Some((index, row)) => {
                let baseline = self.baseline.result(*index, row);
                let anchored = self.correct(row, baseline, arrival.follows, record);
                if let Some(run_time) = record.run_time().filter(|_| !row.lock_wait().is_zero()) {
                    record.lock_wait = row.lock_wait().min(run_time).into();
                }
                // A wait for a pooled connection that the log had too is not in its times.
                lateness.postponed = time_between(log.start, record.start).saturating_sub(row.at);
                lateness.put_off = put_off.min(lateness.postponed);
                (row.at, [Times::logged(row), baseline.0, anchored])
            }
            None => {
                let times = [None, None, Times::simulated(record, log.start)];
                (arrival.scheduled.unwrap_or_default(), times)
            }
        };
        lateness.after_due = record.start.duration_since(log.start.saturating_add(due));
        if let Some(end) = record.first_response_time() {
            self.end = self.end.max(time_between(log.start, end));
        }
        if log.period.contains(&due) {
            self.summary.add(record, lateness);
            self.doubts.add(workload_of(record), times);
            self.witness.saw_record(record, lateness);
        } else {
            self.summary.add_margin(record);
        }
        arrival.put_off = lateness.put_off;
        logged.map(|(_, row)| row)
    }

    /// Corrects the record of a row by the baseline's misfit, and returns its new times.
    fn correct(
        &mut self,
        row: &Row,
        (baseline_times, baseline_completes): (Option<Times>, bool),
        follows: bool,
        record: &mut Record,
    ) -> Option<Times> {
        let log = self.log;
        let bias = self.baseline.bias_for(row);
        let is_completed = record.outcome == Outcome::Completed;
        // The rules miss this workload's outcomes for a lasting cause, which the change leaves be.
        let keeps_outcome = bias.in_outcome
            && is_completed == baseline_completes
            && is_completed != (row.timing.outcome == Outcome::Completed);
        if self.is_unchanged || keeps_outcome {
            log.copy_row(row, record);
            return Times::logged(row);
        }
        let new = Times::simulated(record, log.start)?;
        let Some((logged, own)) = Times::logged(row).zip(baseline_times) else {
            return Some(new);
        };
        let mut anchored = new.anchored(logged, own, bias);
        let is_logged = anchored == logged;
        if !is_logged && let Some(longest) = self.max_waits.longest(record) {
            anchored.delay = anchored.delay.min(longest);
        }
        let minimum = self.holds.minimum(record, row);
        let anchored = self.order.keep(record, [new, anchored], is_logged, follows, minimum);
        // The simulation says how a meter and the throttles share the wait, if it has one.
        let deferred = if is_logged || record.queued().is_zero() {
            fraction(row.timing.defer.or_zero(), Duration::from_secs_f64(logged.delay))
        } else {
            fraction(record.defer(), record.queued())
        };
        anchored.write_to(record, log.start, deferred, minimum);
        Some(anchored)
    }

    /// Completes the summary, after moving the run's end to that of the last anchored request.
    pub(super) fn finish(self, totals: &mut Totals) -> Estimate {
        totals.end = totals.end.max(self.end);
        Estimate { summary: self.summary.finish(totals), doubts: self.doubts }
    }
}

impl Observer for Anchoring<'_, '_> {
    fn record(&mut self, mut arrival: Arrival, mut record: Record) {
        self.add(&mut arrival, &mut record);
    }

    fn event(&mut self, event: Event) {
        self.witness.saw_event(&event);
        self.summary.event(event);
    }

    fn wants_records_in_order(&self) -> bool {
        self.summary.wants_records_in_order()
    }

    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        self.summary.make_room(requests)
    }
}

/// Keeps corrected requests in the order that their calls and sessions give them.
struct Order {
    /// The call of each statement, by their ids.
    callers: HashMap<u64, u64>,
    /// For each call that a change touches: its start in the simulation, its start once anchored,
    /// and the factor by which its run time was corrected.
    stretches: HashMap<u64, Option<[f64; 3]>>,
    /// Each session's last answer.
    answers: HashMap<u64, f64>,
}

impl Order {
    fn new(scenario: &Scenario) -> Self {
        let requests = &scenario.requests;
        let parts = requests.schedule().filter_map(|it| Some((it.id, it.part_of()?)));
        let mut callers: HashMap<u64, u64> = parts.collect();
        let wholes: HashSet<u64> = callers.values().copied().collect();
        let is_call = |&(id, index): &(u64, usize)| {
            wholes.contains(&id) && requests.job(index).counted == Counted::ByProcedure
        };
        let calls = requests.schedule().map(|it| it.id).zip(0..).filter(is_call);
        let stretches: HashMap<_, _> = calls.map(|(id, _)| (id, None)).collect();
        callers.retain(|_, whole| stretches.contains_key(whole));
        Self { callers, stretches, answers: HashMap::default() }
    }

    /// Fits a statement into its call, and puts a request that `follows` after the previous answer.
    fn keep(
        &mut self,
        record: &Record,
        [new, mut anchored]: [Times; 2],
        is_logged: bool,
        follows: bool,
        minimum: Duration,
    ) -> Times {
        let id = record.query_id;
        let parse = parse_time(record).as_secs_f64();
        let caller = self.callers.get(&id);
        if let Some([from, to, factor]) = caller.and_then(|call| self.stretches[call]) {
            // Parsing is not corrected, so the rest of the statement makes up for it.
            let rest = (factor * (parse + new.response()) - parse).max(0.0);
            let inner = if new.response() > 0.0 { rest / new.response() } else { 0.0 };
            let at = (to + factor * (new.at - from)).max(0.0);
            anchored = Times { at, delay: inner * new.delay, run: inner * new.run };
        } else if let Some(session) = record.session_id.get().filter(|_| caller.is_none()) {
            let answer = self.answers.entry(session).or_default();
            if !is_logged && follows {
                anchored.at = anchored.at.max(*answer);
            }
            *answer = anchored.at + (parse + anchored.response()).max(minimum.as_secs_f64());
        }
        if let Some(stretch) = self.stretches.get_mut(&id).filter(|_| !is_logged && new.run > 0.0) {
            let [from, to] = [new, anchored].map(|times| times.at + parse + times.delay);
            *stretch = Some([from, to, anchored.run / new.run]);
        }
        anchored
    }
}
