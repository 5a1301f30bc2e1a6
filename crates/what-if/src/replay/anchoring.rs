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
    /// When each request is due that is only a copy of a row, by its id.
    copies: HashMap<u64, Duration>,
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
        let copies = scenario.requests.iter().filter(|it| log.index_of(it.id).is_none());
        Self {
            log,
            baseline,
            is_unchanged: baseline.is_of(scenario),
            copies: copies.map(|request| (request.id, request.at)).collect(),
            order: Order::new(scenario),
            holds: Holds::new(&scenario.rules, baseline.rules()),
            max_waits: MaxWaits::new(scenario),
            summary: Summary::observer(scenario),
            doubts: Doubts::default(),
            witness,
            end: Duration::ZERO,
        }
    }

    /// Anchors and counts a record. Returns the index of its row, unless it is a copy of one.
    pub(super) fn add(
        &mut self,
        record: &mut Record,
        put_off: Duration,
    ) -> Option<(usize, Lateness)> {
        let log = self.log;
        let index = log.index_of(record.query_id);
        let mut lateness = Lateness { postponed: put_off, put_off, ..Lateness::default() };
        let mut times = [None, None, Times::simulated(record, log.start)];
        let due = match index {
            Some(index) => {
                let row = &log.rows[index];
                times =
                    [Times::logged(row), self.baseline.times[index], self.correct(index, record)];
                if let Some(run_time) = record.run_time().filter(|_| !row.lock_wait().is_zero()) {
                    record.lock_wait = row.lock_wait().min(run_time).into();
                }
                // A wait for a pooled connection that the log had too is not in its times.
                lateness.postponed = time_between(log.start, record.start).saturating_sub(row.at);
                lateness.put_off = put_off.min(lateness.postponed);
                row.at
            }
            None => self.copies.get(&record.query_id).copied().unwrap_or_default(),
        };
        lateness.after_due = record.start.duration_since(log.start.saturating_add(due));
        if let Some(end) = record.first_response_time() {
            self.end = self.end.max(time_between(log.start, end));
        }
        if log.period.contains(&due) {
            self.summary.add(record, lateness);
            self.doubts.add(workload_of(record), times);
            self.witness.saw_record(record, lateness);
        }
        Some((index?, lateness))
    }

    /// Corrects the record of a row by the baseline's misfit, and returns its new times.
    fn correct(&mut self, index: usize, record: &mut Record) -> Option<Times> {
        let (log, row) = (self.log, &self.log.rows[index]);
        let bias = self.baseline.bias_for(row);
        let is_completed = record.outcome == Outcome::Completed;
        // The rules miss this workload's outcomes for a lasting cause, which the change leaves be.
        let keeps_outcome = bias.in_outcome
            && is_completed == self.baseline.completed[index]
            && is_completed != (row.timing.outcome == Outcome::Completed);
        if self.is_unchanged || keeps_outcome {
            log.copy_row(index, record);
            return Times::logged(row);
        }
        let new = Times::simulated(record, log.start)?;
        let Some((logged, own)) = Times::logged(row).zip(self.baseline.times[index]) else {
            return Some(new);
        };
        let mut anchored = new.anchored(logged, own, bias);
        let is_logged = anchored == logged;
        if !is_logged && let Some(longest) = self.max_waits.longest(record) {
            anchored.delay = anchored.delay.min(longest);
        }
        let minimum = self.holds.minimum(record, row);
        let anchored = self.order.keep(record, new, anchored, is_logged, minimum);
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
    fn record(&mut self, arrival: Arrival, mut record: Record) {
        self.add(&mut record, arrival.put_off);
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
    /// The ids of the requests that follow their session's previous answer.
    chained: HashSet<u64>,
    /// Each session's last answer.
    answers: HashMap<u64, f64>,
}

impl Order {
    fn new(scenario: &Scenario) -> Self {
        let all = || scenario.requests.iter();
        let calls = all().filter(|request| request.job.counted == Counted::ByProcedure);
        let stretches: HashMap<_, _> = calls.map(|call| (call.id, None)).collect();
        let callers = all().filter_map(|it| Some((it.id, it.part_of()?)));
        Self {
            callers: callers.filter(|(_, whole)| stretches.contains_key(whole)).collect(),
            stretches,
            chained: all().filter(|it| it.follows.is_some()).map(|it| it.id).collect(),
            answers: HashMap::default(),
        }
    }

    /// Fits a statement into its call, and puts a chained request after the previous answer.
    fn keep(
        &mut self,
        record: &Record,
        new: Times,
        mut anchored: Times,
        is_logged: bool,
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
            if !is_logged && self.chained.contains(&id) {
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
