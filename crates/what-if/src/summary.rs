//! The summary of a run: the figures of each workload, the worst AMP, and any warnings.
//!
//! A lost request is one that was rejected, aborted or left unfinished. It never got its answer, so
//! its response time counts as infinite (`null` in JSON) and it misses its goal.

mod goal;
mod partition;
mod peak_hour;
mod percentiles;
mod request;
mod tally;
mod workloads;

use std::borrow::Borrow;
use std::ops::Range;
use std::time::Duration;

use ampgate::ruleset::Dialect;
use ampgate_classify::fold;
use ampgate_dbql::{Event, EventKind, Record};
use ampgate_sim_driver::model::{Command, System};
use ampgate_sim_driver::run::{AwtLog, WaitsFor};
use ampgate_sim_driver::{Arrival, Observer, Run, Scenario, SimError, Totals, check_memory_with};
use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use crate::fidelity::Fidelity;
use crate::reader::PackedRun;

pub(crate) use goal::spanning;
pub(crate) use goal::stored as stored_goals;
pub use goal::{Achieved, DayResult, GoalResult, Verdict};
pub use partition::{Fixed, Partition};
use peak_hour::CpuByHour;
pub use peak_hour::PeakHour;
pub use percentiles::Percentiles;
pub(crate) use request::{Lateness, Timing, time_between, time_in_system};
pub use request::{NO_WORKLOAD, TimeSpent, workload_of};
pub(crate) use tally::TallyBuilder;
pub use tally::{MUCH_LOST, Ranges, Tally};
pub(crate) use workloads::WorkloadTallies;

/// The content of `summary.json`. It is the same on every run of the same input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The moment at which the run started.
    pub start: DateTime,
    /// The time from the start until the last thing happened.
    #[serde(rename = "seconds", with = "crate::serde_as::seconds")]
    pub length: Duration,
    /// The seed of the run's random draws.
    pub seed: u64,
    /// The system that it ran on.
    pub system: Hardware,
    /// Whether the rules are a service's, or the live manager wrote the log.
    #[serde(rename = "service", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_of_service: bool,
    /// Every workload that has a request or a goal, in the ruleset's order. A request counts in
    /// the workload in which it started.
    #[serde(deserialize_with = "tally::judged")]
    pub workloads: Vec<Tally>,
    /// All requests together.
    pub total: Tally,
    /// The virtual partitions of the starting ruleset, if it defines any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<Partition>,
    /// In a replay, the figures that the log shows for the requests of each of `workloads`.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "tally::judged")]
    pub logged: Vec<Tally>,
    /// In a replay whose figures leave out the margins of the log, the logged arrivals that count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<Range<DateTime>>,
    /// In a replay, how well the logged rules explain the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fidelity: Option<Fidelity>,
    /// The percentage of all cores' time that was used.
    pub cpu_percent: f64,
    /// The hour in which the cores were busiest, if any request used CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peak_hour: Option<PeakHour>,
    /// The worst AMP's worker tasks. It is `None` if no step ran on an AMP.
    pub awts: Option<AwtUse>,
    /// The requests that could never go on, if the run ended in a stall.
    pub stall: Vec<Stuck>,
    /// The things that went badly and that no figure shows.
    pub warnings: Vec<Note<Warning>>,
    /// Sentences on what the figures rest on. The caller adds them, to be stored with the run.
    pub caveats: Vec<String>,
}

/// The size of the simulated system.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hardware {
    /// The number of nodes.
    pub nodes: u32,
    /// The number of AMPs on each node.
    pub amps_per_node: u32,
    /// The number of cores in each node.
    pub cores_per_node: u32,
    /// The number of worker tasks of each AMP.
    pub awts_per_amp: u16,
    /// Whether a replay inferred these figures from its log, because nobody gave them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
}

impl Hardware {
    /// Returns the number of AMPs on all nodes.
    pub fn amps(self) -> u64 {
        u64::from(self.nodes) * u64::from(self.amps_per_node)
    }
}

impl Summary {
    /// Sums up a run of `scenario` that was kept in memory.
    pub fn new(scenario: &Scenario, run: &Run) -> Self {
        Self::of_results(scenario, &run.records, &run.events, run)
    }

    /// Sums up a run of `scenario` that was packed.
    pub fn of_packed(scenario: &Scenario, run: &PackedRun) -> Self {
        Self::of_results(scenario, run.records(), &run.results.events, &run.totals)
    }

    fn of_results(
        scenario: &Scenario,
        records: impl IntoIterator<Item: Borrow<Record>>,
        events: &[Event],
        totals: &Totals,
    ) -> Self {
        let in_sessions = scenario.requests.schedule().filter(|request| request.session.is_some());
        let scheduled: HashMap<_, _> = in_sessions.map(|it| (it.id, it.at)).collect();
        let mut builder = Self::observer(scenario);
        for record in records {
            let record = record.borrow();
            builder.add_scheduled(record, scheduled.get(&record.query_id).copied());
        }
        for event in events.iter().filter(|event| event.kind == EventKind::ActionIgnored) {
            builder.event(event.clone());
        }
        builder.finish(totals)
    }

    /// Returns an observer that sums up a run of `scenario` as it goes, without collecting its
    /// records. When the run is over, call [`SummaryBuilder::finish`].
    pub fn observer(scenario: &Scenario) -> SummaryBuilder<'_> {
        Self::observer_within(scenario, WHOLE_RUN)
    }

    /// Works like [`Self::observer`] for a summary whose figures cover only a `period` of the run.
    pub(crate) fn observer_within(
        scenario: &Scenario,
        period: Range<Duration>,
    ) -> SummaryBuilder<'_> {
        let activated = scenario.actions.iter().filter_map(|action| match &action.command {
            Command::Activate(rules) => Some(rules),
            _ => None,
        });
        let rulesets = std::iter::once(&scenario.rules).chain(activated).collect_vec();
        let tallies = WorkloadTallies::new(scenario.start, &rulesets).within(period.clone());
        let cpu = CpuByHour::new(scenario.start, period.clone());
        SummaryBuilder { scenario, period, tallies, cpu, ignored_actions: None }
    }

    /// Sets the figures that the log shows beside a prediction's, and beside each of its goals.
    pub fn set_logged(&mut self, logged: Vec<Tally>) {
        let by_name: HashMap<_, _> = logged.iter().map(|it| (fold(&it.name), it)).collect();
        for tally in &mut self.workloads {
            let logged = by_name.get(&fold(&tally.name)).map(|logged| &logged.goals[..]);
            tally.set_logged_goals(logged.unwrap_or_default());
        }
        drop(by_name);
        self.logged = logged;
    }

    /// Returns [`Self::awts`] if they are worth showing. A service has no AMPs, so its figures
    /// matter only if the simulated ones ran out.
    pub fn notable_awts(&self) -> Option<&AwtUse> {
        self.awts.as_ref().filter(|awts| !self.is_of_service || awts.least_for_new_work == Some(0))
    }

    /// Returns whether the run is a replay of a log.
    pub fn is_prediction(&self) -> bool {
        !self.logged.is_empty() || self.fidelity.is_some()
    }

    /// Returns whether the figures count one of the run's records: see [`Self::period`].
    pub fn counts(&self, record: &Record) -> bool {
        let logged = || record.logged.as_ref().map_or(record.start, |logged| logged.start);
        self.period.as_ref().is_none_or(|period| period.contains(&logged()))
    }

    /// Returns the moment from which the figures count: the start of the run, or of its `period`.
    pub fn covered_from(&self) -> DateTime {
        self.period.as_ref().map_or(self.start, |period| period.start.max(self.start))
    }

    /// Returns how much of the run the figures cover. That is all of it without a `period`.
    pub fn covered_length(&self) -> Duration {
        let Some(Range { start, end }) = self.period else { return self.length };
        time_between(start.max(self.start), end.min(self.end()))
    }

    /// Returns the moment at which the last thing happened.
    pub fn end(&self) -> DateTime {
        self.start.saturating_add(self.length)
    }

    /// Returns the time from the run's start to a request's arrival.
    pub fn arrival(&self, record: &Record) -> Duration {
        time_between(self.start, record.start)
    }

    /// Finds a workload's figures by its name, in any letter case.
    pub fn workload(&self, name: &str) -> Option<&Tally> {
        self.workloads.iter().find(|tally| fold(&tally.name) == fold(name))
    }

    /// Returns the workloads that missed their goals.
    pub fn missed_goals(&self) -> impl Iterator<Item = &Tally> {
        self.workloads.iter().filter(|tally| tally.missed_goal())
    }
}

const WHOLE_RUN: Range<Duration> = Duration::ZERO..Duration::MAX;

/// The percentiles and the goals need every request's times, which take at most about this much.
pub(crate) const BYTES_PER_REQUEST: usize = 128;

/// Makes a [`Summary`] while a scenario is simulated. Get one from [`Summary::observer`].
#[derive(Debug)]
pub struct SummaryBuilder<'a> {
    scenario: &'a Scenario,
    period: Range<Duration>,
    tallies: WorkloadTallies,
    cpu: CpuByHour,
    /// The first action that was ignored, and the number of all of them.
    ignored_actions: Option<(Event, u64)>,
}

impl Observer for SummaryBuilder<'_> {
    fn record(&mut self, arrival: Arrival, record: Record) {
        self.add_scheduled(&record, arrival.scheduled);
    }

    fn event(&mut self, event: Event) {
        if event.kind == EventKind::ActionIgnored {
            self.ignored_actions.get_or_insert((event, 0)).1 += 1;
        }
    }

    /// The order of floating-point sums must not depend on which request ends first.
    fn wants_records_in_order(&self) -> bool {
        true
    }

    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        check_memory_with(requests, BYTES_PER_REQUEST, 0)
    }
}

impl SummaryBuilder<'_> {
    /// Counts a request. Requests must come in the same order on every run.
    pub(crate) fn add(&mut self, record: &Record, lateness: Lateness) {
        self.add_arrived(time_between(self.scenario.start, record.start), record, lateness);
    }

    /// Counts only the CPU of a request that was due outside the period, and may run within it.
    pub(crate) fn add_margin(&mut self, record: &Record) {
        self.cpu.add(time_between(self.scenario.start, record.start), record);
    }

    /// Counts a request that a scenario may have `scheduled` for an earlier time.
    fn add_scheduled(&mut self, record: &Record, scheduled: Option<Duration>) {
        let arrived = time_between(self.scenario.start, record.start);
        self.add_arrived(arrived, record, Lateness::of_scheduled(arrived, scheduled));
    }

    fn add_arrived(&mut self, arrived: Duration, record: &Record, lateness: Lateness) {
        self.tallies.add(arrived, record, lateness);
        self.cpu.add(arrived, record);
    }

    /// Completes the summary with what the simulation returned.
    pub fn finish(self, run: &Totals) -> Summary {
        let Scenario { start, seed, ref system, .. } = *self.scenario;
        let (workloads, total) = self.tallies.finish(run.end);

        // A workload is warned of if more than 1% of its requests were demoted.
        let often_demoted = workloads.iter().filter(|tally| 100 * tally.demoted > tally.requests);
        let demotions = often_demoted.map(|tally| Warning::FrequentDemotion {
            workload: tally.name.clone(),
            demoted: tally.demoted,
            requests: tally.requests,
        });
        let ignored = self.ignored_actions.map(|(first, count)| Warning::IgnoredActions {
            count,
            first_at: first.at,
            first_detail: first.detail,
        });
        let mut warnings: Vec<_> = demotions.chain(ignored).map(Note::Fact).collect();
        if run.awts.interval() > system.log_interval {
            warnings.push(Note::Fact(Warning::CoarserAwtLog(run.awts.interval())));
        }

        let stall = run.stall.iter().map(|stuck| Stuck {
            request: stuck.request,
            waits_for: Note::Fact(stuck.waits_for.clone()),
        });
        let System { nodes, amps_per_node, cores_per_node, awts_per_amp, .. } = *system;
        let period = Some(self.period.clone()).filter(|period| *period != WHOLE_RUN);
        let covered = self.period.end.min(run.end).saturating_sub(self.period.start);
        let core_seconds = covered.as_secs_f64() * f64::from(nodes) * f64::from(cores_per_node);
        let cpu_seconds = match period {
            Some(_) => self.cpu.total.min(core_seconds),
            None => run.cpu_by_node.iter().map(Duration::as_secs_f64).sum(),
        };
        Summary {
            start,
            length: run.end,
            seed,
            is_of_service: self.scenario.rules.dialect() == Dialect::Service,
            system: Hardware {
                nodes,
                amps_per_node,
                cores_per_node,
                awts_per_amp,
                inferred: false,
            },
            workloads,
            total,
            partitions: Partition::all(&self.scenario.rules),
            logged: Vec::new(),
            period: period.map(|it| start.saturating_add(it.start)..start.saturating_add(it.end)),
            fidelity: None,
            cpu_percent: if core_seconds > 0.0 { 100.0 * cpu_seconds / core_seconds } else { 0.0 },
            peak_hour: self.cpu.peak(covered, f64::from(nodes) * f64::from(cores_per_node)),
            awts: AwtUse::from_log(self.scenario, &run.awts),
            stall: stall.collect(),
            warnings,
            caveats: Vec::new(),
        }
    }
}

/// The worst AMP's use of its AWTs over the whole run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwtUse {
    /// The AMP's number.
    pub amp: u32,
    /// The most AWTs that it had in use.
    pub most_in_use: u16,
    /// The AWTs that new and spawned work can take under the starting ruleset. With no reserve,
    /// that is 62 of 80.
    pub exhaustion_point: u16,
    /// The fewest unassigned AWTs that it had free.
    pub least_free: u16,
    /// The fewest AWTs that it had left for new work, which also has a cap of its own. A summary
    /// of release 0.1.0 lacks this.
    #[serde(default)]
    pub least_for_new_work: Option<u16>,
    /// The number of times that it entered flow control.
    pub flow_control_entries: u32,
    /// The workloads that held its AWTs, with the longest time first.
    pub time: Vec<AwtTime>,
}

/// The time for which one workload held the worst AMP's AWTs, summed over the AWTs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwtTime {
    /// The workload in which each step started.
    pub workload: String,
    /// The time spent using or waiting for CPU and I/O, or in a step's fixed time.
    #[serde(with = "crate::serde_as::seconds")]
    pub working: Duration,
    /// The time spent waiting for a lock, a second AWT or a fallback copy.
    #[serde(with = "crate::serde_as::seconds")]
    pub blocked: Duration,
}

impl AwtUse {
    /// Returns `None` if no step ran on an AMP.
    fn from_log(scenario: &Scenario, log: &AwtLog) -> Option<Self> {
        let overall = log.overall(log.worst_amp);
        let limits = scenario.rules.awt_limits(scenario.system.awts_per_amp).ok()?;
        let time = log.time_on_worst_amp.iter().map(|time| AwtTime {
            workload: time.workload.to_string(),
            working: time.working,
            blocked: time.blocked,
        });
        (overall.peaks.in_use > 0).then(|| Self {
            amp: log.worst_amp,
            most_in_use: overall.peaks.in_use,
            exhaustion_point: limits.exhaustion_point(),
            least_free: overall.peaks.least_free,
            least_for_new_work: Some(overall.peaks.least_available(&limits)),
            flow_control_entries: overall.flow_control_entries,
            time: time.collect(),
        })
    }
}

/// A fact about a run, or the sentence that was stored in its place.
///
/// A summary that was just made has facts. The `ampgate` command words them before it stores the
/// summary, so one that is read back from its folder has sentences.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Note<T> {
    /// Text for people. Do not parse it.
    Stored(String),
    /// The fact itself.
    Fact(T),
}

impl<T> Note<T> {
    /// Returns the stored text, or what `word` makes of the fact.
    pub fn text(&self, word: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Stored(text) => text.clone(),
            Self::Fact(fact) => word(fact),
        }
    }
}

/// A request that a stall left unfinished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    /// The request's `QueryID`.
    pub request: u64,
    /// What it waits for. The stored text is a phrase that follows "waits for".
    pub waits_for: Note<WaitsFor>,
}

/// Something that went badly in a run and that no figure shows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment says what its fields are")]
pub enum Warning {
    /// More than 1% of a workload's `requests` passed a tactical threshold and were `demoted`.
    FrequentDemotion { workload: String, demoted: u64, requests: u64 },
    /// Some actions found nothing to act on. The first one's event has this time and `Detail`.
    IgnoredActions { count: u64, first_at: Duration, first_detail: String },
    /// The AWT log would have had too many rows, so its intervals were lengthened to this.
    CoarserAwtLog(Duration),
}
