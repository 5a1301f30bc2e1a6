//! What a replay's figures rest on.

use ampgate::Ruleset;
use ampgate::ruleset::Condition;
use ampgate_dbql::{Column, Columns};
use ampgate_sim_driver::model::System;
use serde::Serialize;

use super::decoder::column_of;
use super::inference::CapacityFloor;
use super::placement::Placement;
use super::workloads::PrioritySource;
use crate::words::{count, counted, figure, percent, seconds};

/// The most workloads that one sentence names.
const MOST_NAMED: usize = 8;
/// A model that is this many percent slower than the log is worth a sentence. On a saturated system, a
/// right one already runs up to a tenth longer at the logged start times.
const NOTABLE_EXCESS_PERCENT: f64 = 15.0;
/// Every system keeps a few percent of its CPU for itself. Only a fit below this is news.
const NOTABLE_USABLE_PERCENT: f64 = 95.0;

/// How a log was turned into demand. Times are in seconds.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Assumptions {
    /// The log has no CPU column, so only the rules are simulated.
    pub run_times_fixed: bool,
    /// No system was given, so nodes, cores and I/O rate are a guess.
    pub system_inferred: bool,
    /// The part of the cores that requests were found to get, if that was fitted.
    pub fitted_usable_cpu_percent: Option<f64>,
    /// The priority that each logged workload is taken to have had.
    pub priorities: Vec<LoggedPriority>,
    /// The logged run time of all requests.
    pub run_seconds: f64,
    /// The part of it that neither CPU, I/O, contention nor a logged wait explains, and that is replayed as fixed.
    pub hold_percent: f64,
    /// By how much more than that the model ran over the logged run times.
    pub excess_percent: f64,
    /// Logged waits for locks, which are left out.
    pub lock_wait_seconds: f64,
    /// Requests that ran, but have no step rows.
    pub without_steps: u64,
    /// Requests that never ran, and so carry no demand.
    pub never_ran: u64,
    /// Requests that were aborted while running, and carry only what they had used.
    pub aborted: u64,
    /// Requests that were still running when the log ended.
    pub unfinished: u64,
    /// Requests that began before their session's previous answer, and are replayed in sessions of their own.
    pub overlapping: u64,
    /// Requests whose long gap before the first step is taken as delay, as the log has no `DelayTime`.
    pub assumed_delayed: u64,
    /// The log's columns.
    #[serde(skip)]
    pub(super) columns: Columns,
    #[serde(skip)]
    pub(super) proof: CapacityFloor,
    /// The most AMPs that a request used.
    #[serde(skip)]
    pub(super) widest: u32,
    /// The step names that are taken to redistribute, if there are step rows.
    #[serde(skip)]
    pub(super) redistributing: Option<String>,
}

/// The priority of a workload when the log was taken.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LoggedPriority {
    /// The workload's name.
    pub workload: String,
    /// As a ruleset spells it.
    pub priority: String,
    /// Where that comes from.
    pub evidence: PrioritySource,
}

impl Assumptions {
    /// Each guess and each omission, as a sentence.
    pub(super) fn caveats(&self, system: &System) -> Vec<String> {
        let mut caveats = Vec::new();
        if self.run_times_fixed {
            caveats.push(
                "The log has no CPU column (AMPCPUTime), so requests go through the rules only, with their run times \
                 fixed. Priorities and contention change nothing, and there are no AWT figures."
                    .into(),
            );
        } else {
            self.on_the_system(system, &mut caveats);
            self.on_demand(&mut caveats);
        }
        self.on_rows(&mut caveats);
        caveats
    }

    fn on_the_system(&self, system: &System, caveats: &mut Vec<String>) {
        let cores = f64::from(system.cores_per_node);
        if self.system_inferred {
            caveats.push(format!(
                "All results rest on a guess until --system is given: a log does not name its nodes or cores. The \
                 inferred system, {} of {} and {}, is at least as fast as the log proves. If the real one had room to \
                 spare, more load will hurt less than predicted.",
                counted(system.nodes.into(), "node"),
                counted(system.amps_per_node.into(), "AMP"),
                counted(system.cores_per_node.into(), "core"),
            ));
        } else if self.proof.cores > 1.02 * cores || self.proof.io > 1.02 * system.io_per_node {
            let (key, least) = match self.proof.cores > 1.02 * cores {
                true => ("cores_per_node", figure(self.proof.cores)),
                false => ("io_per_node", format!("{}MB/s", figure(self.proof.io / 1e6))),
            };
            caveats.push(format!(
                "The given system is slower than the log proves: `{key}` was at least {least}."
            ));
        }
        if self.widest > system.amps() {
            caveats.push(format!(
                "The log has requests on {}, and the given system has {}. To try other hardware, name the hardware \
                 that wrote the log with --logged-system.",
                counted(self.widest.into(), "AMP"),
                count(system.amps().into()),
            ));
        }
        if let Some(usable) =
            self.fitted_usable_cpu_percent.filter(|&usable| usable < NOTABLE_USABLE_PERCENT)
        {
            caveats.push(format!(
                "Requests get {} of the cores, which fits the log best; the rest is unlogged work (--usable-cpu).",
                percent(usable)
            ));
        }
    }

    fn on_demand(&self, caveats: &mut Vec<String>) {
        caveats.push(format!(
            "{} of the logged run time is hold: CPU, I/O and contention do not explain it, so no rule changes it.",
            percent(self.hold_percent)
        ));
        if self.excess_percent > NOTABLE_EXCESS_PERCENT {
            caveats.push(format!(
                "At the logged start times the model runs {} longer than the log, so it may predict too slow a system. \
                 Check the system and the logged priorities.",
                percent(self.excess_percent)
            ));
        }
        let guessed: Vec<_> =
            self.priorities.iter().filter(|logged| logged.evidence.is_guess()).collect();
        if self.priorities.len() > 1 && !guessed.is_empty() {
            let named = guessed
                .iter()
                .take(MOST_NAMED)
                .map(|logged| format!("{} {}", logged.workload, logged.priority));
            caveats.push(format!(
                "The priorities in force when the log was taken are a guess, from its run times and the new rules \
                 ({}{}). Name the old ruleset with --logged-rules.",
                named.collect::<Vec<_>>().join(", "),
                if guessed.len() > MOST_NAMED { ", ..." } else { "" },
            ));
        }
        if !self.columns.contains(Column::NumOfActiveAMPs) {
            caveats.push(
                "The log has no NumOfActiveAMPs, so requests are taken to use all AMPs.".into(),
            );
        }
        if self.without_steps > 0 {
            caveats.push(format!(
                "AWT figures are a lower bound: the log has no step rows (DBQLStepTbl) for {}.",
                counted(self.without_steps, "request")
            ));
        }
        if let Some(names) = &self.redistributing {
            caveats.push(format!(
                "Step rows do not say which steps redistribute. Those named {names} are assumed to (--redistributing)."
            ));
        }
        if self.lock_wait_seconds > 0.0 {
            caveats.push(format!(
                "Logged waits for locks, {} in all, are left out of the prediction: the log does not name the locks.",
                seconds(self.lock_wait_seconds)
            ));
        }
    }

    fn on_rows(&self, caveats: &mut Vec<String>) {
        let sentences = [
            (
                self.never_ran,
                "never ran: no demand is known, and each fails again as logged, whatever the rules.",
            ),
            (
                self.aborted,
                "aborted while running: each carries only what it had used, and is aborted again.",
            ),
            (
                self.unfinished,
                "had not ended when the log did: each carries only what it had used, and counts as aborted.",
            ),
            (
                self.overlapping,
                "began before the session's previous answer: each is replayed in a session of its own.",
            ),
            (
                self.assumed_delayed,
                "took a second or more to start: with no DelayTime in the log, that is taken as delay, not parsing.",
            ),
        ];
        let present = sentences.into_iter().filter(|&(number, _)| number > 0);
        caveats.extend(
            present.map(|(number, rest)| format!("{} {rest}", counted(number, "logged request"))),
        );
    }

    /// What the log leaves open under these rules, as sentences.
    pub(super) fn caveats_under(&self, rules: &Ruleset, placement: &Placement) -> Vec<String> {
        let mut caveats = Vec::new();
        if placement.fell_back > 0 {
            let columns: Vec<_> =
                placement.fell_back_on.iter().map(|field| column_of(field).name()).collect();
            caveats.push(format!(
                "{} ({}) kept the logged workload, because the rules test what the log lacks: {}.",
                counted(placement.fell_back, "request"),
                percent(100.0 * placement.fell_back as f64 / placement.workloads.len() as f64),
                columns.join(", "),
            ));
        }
        caveats.extend(placement.mute_filters.iter().map(|(name, field)| {
            format!(
                "Filter {name} cannot warn of every request that it should: the log lacks {}.",
                column_of(*field)
            )
        }));
        for exception in rules.exceptions() {
            let when = exception.when;
            let measures = [
                (when.cpu.is_some() || when.cpu_skew.is_some(), Column::AMPCPUTime),
                (when.cpu_skew.is_some(), Column::MaxAMPCPUTime),
                (when.io.is_some(), Column::ReqPhysIOKB),
                (when.spool.is_some(), Column::SpoolUsage),
            ];
            let lacking = measures
                .into_iter()
                .find(|&(tested, column)| tested && !self.columns.contains(column));
            let reason = match lacking {
                Some((_, column)) => format!("the log lacks {column}"),
                None if when.blocked.is_some() => "a replay takes no locks".into(),
                None if self.run_times_fixed && measures.iter().any(|&(tested, _)| tested) => {
                    "the log lacks AMPCPUTime".into()
                }
                None => continue,
            };
            caveats.push(format!("Exception {} cannot fire: {reason}.", exception.name));
        }
        for event in rules.events() {
            let reason = match event.when {
                Condition::Raised => "nobody raises it in a replay",
                Condition::Amps { .. } | Condition::CpuPercent(_) if self.run_times_fixed => {
                    "the log lacks AMPCPUTime"
                }
                _ => continue,
            };
            caveats.push(format!("Event {} cannot fire: {reason}.", event.name));
        }
        if !self.columns.contains(Column::SessionID) && !rules.session_limits().is_empty() {
            caveats.push(
                "The log has no SessionID, so session limits count each request as a session."
                    .into(),
            );
        }
        caveats
    }
}
