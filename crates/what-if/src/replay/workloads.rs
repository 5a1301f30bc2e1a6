//! The workloads of a log, and the priorities that they had when it was taken.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate::ruleset::{
    DEFAULT_WORKLOAD, DemoteAfter, Id, MAX_NAME_CHARS, Priority, Ruleset, RulesetSpec, WorkloadSpec,
};
use ampgate_classify::fold;
use ampgate_dbql::Record;
use serde::Serialize;

use super::error::{ReplayError, Result};
use super::settings::Settings;
use crate::by_name::ByName;

/// Thresholds that no request reaches.
const NEVER: DemoteAfter = DemoteAfter {
    cpu_per_node: Some(Duration::from_secs(365 * 86_400)),
    io_per_node: Some(10_u64.pow(15)),
    cpu: None,
    io: None,
};

/// Where a logged workload's priority comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PrioritySource {
    /// The ruleset that was in force gives it.
    LoggedRules,
    /// The log's `WDPriority` column gives it.
    Column,
    /// It was fitted to how much the workload's requests slowed down beside others.
    Fitted,
    /// It is that of the workload with the same name in the ruleset being tried.
    SameName,
    /// Nothing gives it, so it is medium.
    None,
}

impl PrioritySource {
    pub(super) fn is_guess(self) -> bool {
        !matches!(self, Self::LoggedRules | Self::Column)
    }
}

/// A workload of the log, with the priority that it is assumed to have had.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LoggedWorkload {
    /// The workload's name.
    #[serde(rename = "workload", serialize_with = "crate::serde_as::text")]
    pub name: Arc<str>,
    /// The workload's priority, which is one for the whole log.
    #[serde(serialize_with = "crate::serde_as::text")]
    pub priority: Priority,
    /// Where the priority comes from.
    #[serde(rename = "evidence")]
    pub source: PrioritySource,
    /// The workload as it is written in the ruleset that gave the priority, if one did.
    #[serde(skip)]
    written: Arc<WorkloadSpec>,
    /// Whether any of its requests is logged as demoted or moved.
    #[serde(skip)]
    demotes: bool,
    /// The index of the workload in which the first such request ended.
    #[serde(skip)]
    moves_to: Option<usize>,
}

/// The log's workloads, in order of their first requests.
#[derive(Debug, Clone, Default)]
pub(super) struct LoggedWorkloads {
    pub all: Vec<LoggedWorkload>,
    names: ByName<()>,
}

impl LoggedWorkloads {
    /// Notes the workloads of a request. Returns the name of the one in which it started, and the
    /// index of the one in which it mostly ran. If the row names no workload, `classify` is asked.
    pub(super) fn add<'a>(
        &mut self,
        record: &Record,
        classify: impl FnOnce() -> Option<&'a Arc<str>>,
        settings: &Settings,
    ) -> Option<(Arc<str>, u32)> {
        let started = match &record.workload {
            Some(logged) => self.index(&logged.name, logged.priority.as_deref(), settings),
            None => self.index(classify()?, None, settings),
        };
        let ended = match &record.final_workload {
            Some(logged) => self.index(&logged.name, logged.priority.as_deref(), settings),
            None => started,
        };
        let workload = &mut self.all[started];
        workload.demotes |= record.tactical_cpu_exceptions > 0 || record.tactical_io_exceptions > 0;
        if ended != started {
            workload.demotes = true;
            workload.moves_to.get_or_insert(ended);
        }
        // A tactical demotion is simulated. The log does not give the time of any other move.
        let ran_in = if workload.priority == Priority::Tactical { started } else { ended };
        Some((workload.name.clone(), ran_in as u32))
    }

    fn index(&mut self, name: &str, priority: Option<&str>, settings: &Settings) -> usize {
        let name = if name.trim().is_empty() { "_".into() } else { allowed_name(name) };
        self.names.index(&name, || self.all.push(LoggedWorkload::new(&name, priority, settings)))
    }

    /// Settles what only the whole log shows, and returns the SLG tiers whose shares were scaled.
    pub(super) fn finish(&mut self, settings: &Settings) -> Vec<u8> {
        // A request that is demoted on some nodes only is not logged as having moved.
        for index in 0..self.all.len() {
            let LoggedWorkload { demotes, moves_to, source, written, .. } = self.all[index].clone();
            if demotes && moves_to.is_none() && source == PrioritySource::LoggedRules {
                let target = written.demote_to.as_ref();
                self.all[index].moves_to = target.map(|name| self.index(name, None, settings));
            }
        }
        // Shares that were logged at different times need not fit in one tier.
        let mut totals = BTreeMap::<u8, f64>::new();
        for workload in &self.all {
            if let Priority::Slg { tier, share } = workload.priority {
                *totals.entry(tier).or_default() += share;
            }
        }
        totals.retain(|_, total| *total > 100.0 + 1e-9);
        for workload in &mut self.all {
            if let Priority::Slg { tier, share } = &mut workload.priority {
                *share = totals.get(tier).map_or(*share, |total| 100.0 * *share / total);
            }
        }
        totals.into_keys().collect()
    }

    /// Whether some requests may be demoted by what they use over all nodes together.
    pub(super) fn demote_by_total(&self) -> bool {
        let demoting = self.all.iter().filter(|workload| workload.demotes);
        let mut thresholds = demoting.filter_map(|workload| workload.written.demote_after);
        thresholds.any(|after| after.cpu.is_some() || after.io.is_some())
    }

    /// Returns rules that schedule each workload as it was logged. They have no criteria or limits.
    pub(super) fn rules(&self) -> Result<Arc<Ruleset>> {
        let is_tactical = |workload: &LoggedWorkload| workload.priority == Priority::Tactical;
        let is_taken = |name: &str, by: fn(&LoggedWorkload) -> bool| {
            self.all.iter().any(|workload| by(workload) && fold(&workload.name) == fold(name))
        };
        // Where the log shows no workload to demote to, the default one serves. If that is
        // tactical itself, a workload of medium priority is added in its place.
        let mut spare = DEFAULT_WORKLOAD.to_owned();
        while is_taken(&spare, is_tactical) {
            spare.push('+');
        }
        let mut workloads = Vec::new();
        for workload in &self.all {
            let LoggedWorkload { name, priority, written, demotes, moves_to, .. } = workload;
            let mut spec = WorkloadSpec { priority: *priority, ..WorkloadSpec::new(&**name) };
            if is_tactical(workload) {
                let target = moves_to.map(|index| &self.all[index]).filter(|to| !is_tactical(to));
                spec.demote_to = Some(target.map_or(&*spare, |to| &to.name).to_owned());
                spec.demote_after = if *demotes { written.demote_after } else { Some(NEVER) };
            } else if let Priority::Slg { .. } = priority {
                spec.expedite = written.expedite;
            }
            workloads.push(spec);
        }
        if spare != DEFAULT_WORKLOAD && !is_taken(&spare, |_| true) {
            workloads.push(WorkloadSpec::new(spare));
        }
        let rules = Ruleset::compile(RulesetSpec { workloads, ..RulesetSpec::default() });
        rules.map(Arc::new).map_err(ReplayError::LoggedWorkloads)
    }
}

impl LoggedWorkload {
    fn new(name: &str, logged_priority: Option<&str>, settings: &Settings) -> Self {
        let namesake = |rules: &Option<Arc<Ruleset>>, source| {
            let rules = rules.as_deref()?;
            let written = rules.spec().workloads.get(rules.find_workload(name)?.index()).cloned();
            // A ruleset to try that leaves out the default workload is no hint of its priority.
            let implied = (source == PrioritySource::LoggedRules).then(WorkloadSpec::default);
            Some((written.or(implied)?, source))
        };
        let in_column = || {
            let priority = logged_priority?.parse().ok()?;
            Some((WorkloadSpec { priority, ..WorkloadSpec::default() }, PrioritySource::Column))
        };
        let (written, source) = namesake(&settings.logged_rules, PrioritySource::LoggedRules)
            .or_else(in_column)
            .or_else(|| namesake(&settings.similar_rules, PrioritySource::SameName))
            .unwrap_or((WorkloadSpec::default(), PrioritySource::None));
        let priority = written.priority;
        let written = Arc::new(written);
        Self { name: name.into(), priority, source, written, demotes: false, moves_to: None }
    }
}

/// Changes a logged name as little as is needed for a ruleset to accept it.
pub(crate) fn allowed_name(name: &str) -> Cow<'_, str> {
    let name = name.trim();
    if name.len() <= MAX_NAME_CHARS && !name.contains(char::is_control) {
        return name.into();
    }
    name.chars().map(|c| if c.is_control() { '_' } else { c }).take(MAX_NAME_CHARS).collect()
}
