//! How a log was turned into demand, and what a replay had to guess or leave out.

use std::sync::Arc;

use ampgate::ruleset::{Condition, Id, RuleKind, RuleSpec, Ruleset, Thresholds, WorkloadTest};
use ampgate_classify::{Field, Fields, fold};
use ampgate_dbql::{Column, Columns};
use ampgate_sim_driver::model::{Action, Command, System};
use serde::Serialize;

use super::chains::Chains;
use super::error::ReplayError;
use super::inference::CapacityFloor;
use super::settings::Settings;
use super::work::{Coverage, FoundPool, Rebuilt};
use super::workloads::LoggedWorkload;

/// A model that is this many percent slower than the log gets a caveat. On a saturated system, even
/// a correct model runs up to a tenth longer at the logged start times.
const NOTABLE_EXCESS_PERCENT: f64 = 15.0;
/// Every system keeps a few percent of its CPU for itself, so only a fit below this gets a caveat.
const NOTABLE_USABLE_PERCENT: f64 = 95.0;
/// A given system gets a caveat if the log proves more than this many times its capacity.
const NOTABLE_SHORTAGE: f64 = 1.02;

/// The fit finds the speed of a given system to within about this fraction.
const GIVEN_SPEED_DOUBT: f64 = 0.01;
/// An inferred system's speed is also a guess, to within about this fraction.
const INFERRED_SPEED_DOUBT: f64 = 0.15;

/// How a log was turned into demand.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Assumptions {
    /// Whether the log has no CPU column, so that only the rules are simulated.
    pub run_times_fixed: bool,
    /// Whether no system was given, so that the nodes, cores and I/O rate are a guess.
    pub system_inferred: bool,
    /// The percentage of the cores that requests were found to get, if that was fitted.
    pub fitted_usable_cpu_percent: Option<f64>,
    /// The priority that each logged workload is assumed to have had.
    pub priorities: Vec<LoggedWorkload>,
    /// Whether the partitions, the limits on CPU and I/O and the decay of the rules to try are
    /// assumed to have been in force. It is `None` if there are none, or logged rules are known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources_were_divided: Option<bool>,
    /// The logged run time of all requests.
    pub run_seconds: f64,
    /// The percentage of that run time which CPU, I/O, contention and logged waits do not explain.
    #[serde(rename = "hold_percent")]
    pub residual_percent: f64,
    /// The percentage of that run time by which the model, with its residuals, overran the log.
    pub excess_percent: f64,
    /// The logged waits for locks, which the replay keeps as fixed time.
    pub lock_wait_seconds: f64,
    /// How many requests ran, but have no step rows.
    pub without_steps: u64,
    /// How many requests never ran, and so carry no demand.
    pub never_ran: u64,
    /// How many requests were aborted while running, and carry only what they had used.
    pub aborted: u64,
    /// How many requests were still running when the log ended.
    pub unfinished: u64,
    /// How many requests began before their session's previous answer.
    pub overlapping: u64,
    /// How many requests have a slow start that is assumed to be delay, as the log gives no delays.
    pub assumed_delayed: u64,
    /// How many requests that a rule rejected were given the demand of similar ones.
    pub given_demand: u64,
    /// How many requests were added for the rows of a summary export.
    pub summarized: u64,
    /// The jobs, calls and pools that were found.
    pub rebuilt: Rebuilt,
    /// The period that the figures cover.
    pub coverage: Coverage,
    #[serde(skip)]
    pub(super) replicas: u64,
    #[serde(skip)]
    pub(super) columns: Columns,
    #[serde(skip)]
    pub(super) floor: CapacityFloor,
    #[serde(skip)]
    pub(super) has_step_rows: bool,
    #[serde(skip)]
    pub(super) skipped_rows: u64,
    #[serde(skip)]
    pub(super) scaled_tiers: Vec<u8>,
}

impl Assumptions {
    pub(super) fn caveats(&self, system: &System, settings: &Settings) -> Vec<Caveat> {
        let mut candidates = vec![
            (self.skipped_rows > 0, Caveat::SkippedRows(self.skipped_rows)),
            (self.run_times_fixed, Caveat::RunTimesFixed),
        ];
        if !self.run_times_fixed {
            let CapacityFloor { cores, io, amps } = self.floor;
            let lacks =
                |proven: f64, given| !self.system_inferred && proven > NOTABLE_SHORTAGE * given;
            let lacks_cores = lacks(cores, f64::from(system.cores_per_node));
            let usable = self.fitted_usable_cpu_percent.unwrap_or(100.0);
            let mut guessed = self.priorities.clone();
            guessed.retain(|logged| logged.source.is_guess());
            let is_guess = self.priorities.len() > 1 && !guessed.is_empty();
            let redistributing = settings.redistributing.clone();
            candidates.extend([
                (self.system_inferred, Caveat::SystemInferred(system.clone())),
                (lacks_cores, Caveat::TooFewCores(cores)),
                (!lacks_cores && lacks(io, system.io_per_node), Caveat::TooSlowIo(io)),
                (amps > system.amps(), Caveat::TooFewAmps { logged: amps, given: system.amps() }),
                (usable < NOTABLE_USABLE_PERCENT, Caveat::UsableCpuFitted(usable)),
                (true, Caveat::Residual(self.residual_percent)),
                (self.is_too_slow(), Caveat::ModelTooSlow(self.excess_percent)),
                (is_guess, Caveat::PrioritiesGuessed(guessed)),
                (!self.columns.contains(Column::NumOfActiveAMPs), Caveat::AllAmpsAssumed),
                (self.without_steps > 0, Caveat::NoStepRows(self.without_steps)),
                (self.has_step_rows, Caveat::RedistributionAssumed(redistributing)),
                (self.lock_wait_seconds > 0.0, Caveat::LockWaitsKept(self.lock_wait_seconds)),
            ]);
            candidates
                .extend(self.resources_were_divided.map(|it| (true, Caveat::DivisionGuessed(it))));
            candidates.extend(self.scaled_tiers.iter().map(|&n| (true, Caveat::SharesScaled(n))));
        }
        let Rebuilt {
            load_jobs,
            calls,
            without_slot,
            inferred_jobs,
            given_jobs,
            broken_dependencies,
            ref pools,
            ref missing_jobs,
            ..
        } = self.rebuilt;
        candidates.extend([
            (self.replicas > 1, Caveat::Replicas(self.replicas)),
            (self.coverage.left_out > 0, Caveat::EdgesLeftOut(self.coverage)),
            (self.coverage.may_be_cut, Caveat::MayBeCut),
            (self.summarized > 0, Caveat::Summarized(self.summarized)),
            (
                load_jobs + calls + without_slot > 0,
                Caveat::Grouped { load_jobs, calls, without_slot },
            ),
            (!pools.is_empty(), Caveat::Pools(pools.clone())),
            (given_jobs > 0, Caveat::JobsFollowed(given_jobs)),
            (inferred_jobs > 0, Caveat::JobsInferred(inferred_jobs)),
            (broken_dependencies > 0, Caveat::BrokenDependencies(broken_dependencies)),
            (!missing_jobs.is_empty(), Caveat::MissingJobs(missing_jobs.clone())),
            (self.given_demand > 0, Caveat::GivenDemand(self.given_demand)),
            (self.never_ran > 0, Caveat::NeverRan(self.never_ran)),
            (self.aborted > 0, Caveat::Aborted(self.aborted)),
            (self.unfinished > 0, Caveat::Unfinished(self.unfinished)),
            (self.overlapping > 0, Caveat::Overlapping(self.overlapping)),
            (self.assumed_delayed > 0, Caveat::DelayAssumed(self.assumed_delayed)),
        ]);
        candidates.into_iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat).collect()
    }

    /// Returns a caveat for each rule that depends on a measurement which the replay does not have.
    pub(super) fn caveats_under(&self, rules: &Ruleset, actions: &[Action]) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        let is_raised = |name: &str| {
            actions.iter().any(
                |action| matches!(&action.command, Command::Raise(own) if fold(own) == fold(name)),
            )
        };
        let mut counts_logons = false;
        for RuleSpec { kind, index, name, .. } in rules.spec().rules() {
            let obstacle = match kind {
                RuleKind::Exception => self.obstacle_to(rules.exceptions()[index].when),
                RuleKind::Event => match rules.events()[Id::from_index(index)].when {
                    Condition::Raised => (!is_raised(name)).then_some(Obstacle::NeverRaised),
                    Condition::Amps { .. }
                    | Condition::CpuPercent(_)
                    | Condition::Workload(
                        _,
                        WorkloadTest::CpuPercent(_) | WorkloadTest::AwtWait(_),
                    ) => self.no_cpu(),
                    Condition::CpuSkew(_) => self
                        .obstacle_to(Thresholds { cpu_skew: Some(0.0), ..Thresholds::default() }),
                    Condition::Period(_) | Condition::Workload(..) | Condition::Combination(_) => {
                        None
                    }
                },
                RuleKind::SessionLimit => {
                    counts_logons = true;
                    None
                }
                // These need only the fields of a request, which are checked when it is placed.
                RuleKind::Workload | RuleKind::Throttle | RuleKind::UtilityLimit => None,
                RuleKind::Partition | RuleKind::Meter => None,
                RuleKind::Filter | RuleKind::Health | RuleKind::Environment | RuleKind::State => {
                    None
                }
            };
            if let Some(obstacle) = obstacle {
                caveats.push(Caveat::CannotFire(kind, name.trim().into(), obstacle));
            }
        }
        let of_workloads =
            rules.events().iter().filter(|it| matches!(it.when, Condition::Workload(..)));
        let merged = of_workloads.filter(|_| self.replicas > 1);
        caveats.extend(merged.map(|event| Caveat::EventOfAllReplicas(event.name.clone())));
        if counts_logons && !self.columns.contains(Column::SessionID) {
            caveats.push(Caveat::NoSessionIds);
        }
        caveats
    }

    /// Whether the model runs notably longer than the log.
    pub(super) fn is_too_slow(&self) -> bool {
        self.excess_percent > NOTABLE_EXCESS_PERCENT
    }

    /// Returns the fraction by which the hardware's real speed may differ from the model's.
    pub(super) fn doubt_in_speed(&self) -> f64 {
        let given = if self.system_inferred { INFERRED_SPEED_DOUBT } else { GIVEN_SPEED_DOUBT };
        if self.is_too_slow() { INFERRED_SPEED_DOUBT } else { given }
    }

    fn obstacle_to(&self, when: Thresholds) -> Option<Obstacle> {
        let measures = [
            (when.cpu.is_some() || when.cpu_skew.is_some(), Column::AMPCPUTime),
            (when.cpu_skew.is_some(), Column::MaxAMPCPUTime),
            (when.io.is_some(), Column::ReqPhysIOKB),
            (when.spool.is_some(), Column::SpoolUsage),
        ];
        let mut tested = measures.into_iter().filter_map(|(is, column)| is.then_some(column));
        match tested.clone().find(|&column| !self.columns.contains(column)) {
            Some(column) => Some(Obstacle::MissingColumn(column)),
            None if when.blocked.is_some() => Some(Obstacle::NoLocks),
            None => tested.next().and(self.no_cpu()),
        }
    }

    fn no_cpu(&self) -> Option<Obstacle> {
        self.run_times_fixed.then_some(Obstacle::MissingColumn(Column::AMPCPUTime))
    }
}

/// One thing that a reader must know before trusting a replay's figures.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each variant's comment says what its fields are")]
pub enum Caveat {
    /// No ruleset was given to try, so the logged ruleset applies.
    LoggedRulesApply,
    /// No ruleset is known, so requests stay in their logged workloads and nothing is throttled.
    NothingThrottled,
    /// The logged rules cannot be simulated, for this reason, so the replay is not tested on them.
    LoggedRulesUndecided(Box<ReplayError>),
    /// This many rows could not be read, and are missing from the load.
    SkippedRows(u64),
    /// The log has no CPU column, so only the rules are simulated.
    RunTimesFixed,
    /// No system was given, so this one was inferred from the log.
    SystemInferred(System),
    /// A service reported no CPU times, so only the rules are simulated.
    NoCpuReported,
    /// No system was given, so a service is taken to have this many cores.
    CoresInferred(u64),
    /// The log proves that a node had this many cores, and the given system has fewer.
    TooFewCores(f64),
    /// The log proves that a node moved this many bytes a second, and the given system is slower.
    TooSlowIo(f64),
    /// A `logged` request used more AMPs than the `given` system has.
    TooFewAmps { logged: u32, given: u32 },
    /// The fit found that requests got only this percentage of the cores.
    UsableCpuFitted(f64),
    /// This percentage of the logged run time is unexplained, and is replayed as fixed time.
    Residual(f64),
    /// At the logged start times, the model runs this many percent longer than the log.
    ModelTooSlow(f64),
    /// Neither the log nor a logged ruleset gives these priorities, so they are guesses.
    PrioritiesGuessed(Vec<LoggedWorkload>),
    /// No logged ruleset says whether the partitions, limits and decay of the rules to try were in
    /// force. This is the guess.
    DivisionGuessed(bool),
    /// The logged shares of this SLG tier add up to more than 100%, so they were scaled down.
    SharesScaled(u8),
    /// The log does not count each request's AMPs, so requests are taken to use all of them.
    AllAmpsAssumed,
    /// This many requests have no step rows, so the AWT figures are a lower bound.
    NoStepRows(u64),
    /// The steps with these names are assumed to redistribute rows.
    RedistributionAssumed(Vec<String>),
    /// This many seconds of logged waits for locks are assumed not to change.
    LockWaitsKept(f64),
    /// The figures leave out the requests outside this period.
    EdgesLeftOut(Coverage),
    /// The log seems to begin or end in the middle of work, and those requests still count.
    MayBeCut,
    /// This many requests were added for the rows of a summary export.
    Summarized(u64),
    /// Rows were grouped into this many `load_jobs` and `calls`, and some take no slot.
    Grouped { load_jobs: u64, calls: u64, without_slot: u64 },
    /// These connection pools were found.
    Pools(Vec<FoundPool>),
    /// This many jobs follow their given predecessors.
    JobsFollowed(u64),
    /// This many jobs or sessions are inferred to start when others end.
    JobsInferred(u64),
    /// This many times a job began before a given predecessor had ended, and does not wait for it.
    BrokenDependencies(u64),
    /// The given dependencies name these jobs, which the log lacks.
    MissingJobs(Vec<String>),
    /// This many requests were logged in another environment than the logged rules' periods give.
    OffTheClock(u64),
    /// These numbers in `OpEnvID` or `SysConID` could not be matched to the logged rules' names.
    UnknownStates(Column, Vec<u32>),
    /// This many requests that a rule rejected were given the demand of similar completed ones.
    GivenDemand(u64),
    /// This many requests never ran, and fail again as they did in the log.
    NeverRan(u64),
    /// This many requests were aborted while running, and are aborted again.
    Aborted(u64),
    /// This many requests were still running when the log ended, and count as aborted.
    Unfinished(u64),
    /// This many requests began before their session's previous answer, and get their own sessions.
    Overlapping(u64),
    /// The log gives no delays, so the slow start of this many requests is taken to be delay.
    DelayAssumed(u64),
    /// Some `requests`, out of a `total`, kept their logged workload because `fields` are unknown.
    KeptLoggedWorkload { requests: u64, total: u64, fields: Fields },
    /// The named filter cannot warn of some requests, because this field of theirs is unknown.
    FilterCannotWarn(Arc<str>, Field),
    /// The named exception or event never fires in this replay.
    CannotFire(RuleKind, Arc<str>, Obstacle),
    /// This many replicas wrote the log. Each has its own counters, but those of shared limits.
    Replicas(u64),
    /// The named event measures all replicas together, whereas each of them measured its own work.
    EventOfAllReplicas(Arc<str>),
    /// The log has no session ids, so session limits count each request as a session.
    NoSessionIds,
    /// This many requests could not keep their logged workload, as the ruleset does not name it.
    ClassifiedByCriteria(u64),
    /// The load was multiplied by `factor`, which made `requests` out of the `logged` number.
    Scaled { factor: f64, requests: u64, logged: u64 },
    /// The data grew by this factor.
    Grown(crate::growth::Grown),
    /// The prediction matches the log. That proves nothing, because it is anchored to that log.
    MatchesLog,
    /// Some requests stayed chained to their session's previous answer.
    Chained(Chains),
}

/// Why an exception or an event cannot fire in a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// It tests a measurement that would come from this column, which the log lacks.
    MissingColumn(Column),
    /// It tests blocked time, and a replay takes no locks.
    NoLocks,
    /// It has to be raised by hand.
    NeverRaised,
}

impl Caveat {
    /// Returns what the caveat means for a service, which has neither AMPs nor steps.
    pub(super) fn for_service(self) -> Option<Self> {
        match self {
            Self::RunTimesFixed => Some(Self::NoCpuReported),
            Self::SystemInferred(System { nodes, cores_per_node, .. }) => {
                Some(Self::CoresInferred(u64::from(nodes) * u64::from(cores_per_node)))
            }
            Self::AllAmpsAssumed | Self::NoStepRows(_) => None,
            other => Some(other),
        }
    }
}
