//! The workloads of a log, and the priorities that they had when it was taken.

use std::fmt::Write;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::ruleset::{DEFAULT_WORKLOAD, Priority, Tactical};
use ampgate_classify::fold;
use ampgate_dbql::{NameAndId, Record};
use foldhash::HashMap;
use serde::Serialize;

use super::error::ReplayError;
use super::settings::Settings;
use crate::spelling::{self, allowed_name, quoted};

/// Where a logged workload's priority comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PrioritySource {
    /// The ruleset that was in force.
    LoggedRules,
    /// The log's `WDPriority` column.
    Column,
    /// How much its requests slowed down beside others.
    Fitted,
    /// The workload of the same name in the ruleset being tried.
    SameName,
    /// Nowhere: it is medium.
    None,
}

impl PrioritySource {
    pub(super) fn is_guess(self) -> bool {
        !matches!(self, Self::LoggedRules | Self::Column)
    }
}

/// The priority that a workload is assumed to have had when the log was taken.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LoggedPriority {
    /// The workload's name.
    pub workload: String,
    /// The workload's priority. It is serialized as the log spells it.
    #[serde(serialize_with = "spell")]
    pub priority: Priority,
    /// Where the priority comes from.
    #[serde(rename = "evidence")]
    pub source: PrioritySource,
}

fn spell<S: serde::Serializer>(priority: &Priority, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(priority)
}

#[derive(Debug, Clone)]
pub(super) struct LoggedWorkload {
    pub name: Arc<str>,
    pub priority: Priority,
    pub source: PrioritySource,
    /// Its thresholds, if a ruleset gives them.
    tactical: Option<Tactical>,
    /// Whether any of its requests is logged as demoted or moved.
    demotes: bool,
    /// The place of the workload in which such a request ended.
    moves_to: Option<u32>,
}

/// The log's workloads, in order of their first requests.
#[derive(Debug, Clone, Default)]
pub(super) struct LoggedWorkloads {
    pub all: Vec<LoggedWorkload>,
    /// By each spelling that was met.
    indexes: HashMap<Arc<str>, u32>,
}

impl LoggedWorkloads {
    /// The places of the workloads in which a request started and in which it ran for the most part.
    pub(super) fn of(
        &mut self,
        record: &Record,
        classify: impl FnOnce() -> Option<Arc<str>>,
        settings: &Settings,
    ) -> Option<(u32, u32)> {
        let started = match &record.workload {
            Some(logged) => self.index(logged, settings),
            None => {
                self.index(&NameAndId { id: None, name: classify()?, priority: None }, settings)
            }
        };
        let ended =
            record.final_workload.as_ref().map_or(started, |logged| self.index(logged, settings));
        let workload = &mut self.all[started as usize];
        workload.demotes |= ended != started
            || record.tactical_cpu_exceptions > 0
            || record.tactical_io_exceptions > 0;
        workload.moves_to = workload.moves_to.or(Some(ended).filter(|&ended| ended != started));
        // A tactical demotion is simulated. Of any other move, the log does not give the time.
        Some((started, if workload.priority == Priority::Tactical { started } else { ended }))
    }

    fn index(&mut self, logged: &NameAndId, settings: &Settings) -> u32 {
        if let Some(&index) = self.indexes.get(&logged.name) {
            return index;
        }
        let allowed = NameAndId { name: allowed_name(&logged.name).into(), ..logged.clone() };
        let index = *self.indexes.entry(fold(&allowed.name).into()).or_insert_with(|| {
            self.all.push(LoggedWorkload::new(&allowed, settings));
            self.all.len() as u32 - 1
        });
        self.indexes.insert(logged.name.clone(), index);
        index
    }

    pub(super) fn priorities(&self) -> Vec<LoggedPriority> {
        let priority = |&LoggedWorkload { ref name, priority, source, .. }| LoggedPriority {
            workload: name.to_string(),
            priority,
            source,
        };
        self.all.iter().map(priority).collect()
    }

    /// Rules that give each workload its priority, and hold nothing back. They match no request by themselves.
    pub(super) fn rules(&self) -> Result<Arc<Ruleset>, ReplayError> {
        let mut text = String::new();
        for workload in &self.all {
            let priority = spelling::priority(workload.priority);
            _ = writeln!(
                text,
                "[[workload]]\nname = {}\npriority = {priority}",
                quoted(&workload.name)
            );
            if workload.priority == Priority::Tactical {
                text += &self.demotion(workload);
            }
        }
        Ruleset::from_toml(&text).map(Arc::new).map_err(ReplayError::LoggedWorkloads)
    }

    fn demotion(&self, workload: &LoggedWorkload) -> String {
        let can_receive = |target: &&LoggedWorkload| target.priority != Priority::Tactical;
        let target = workload.moves_to.map(|index| &self.all[index as usize]).filter(can_receive);
        let target = quoted(target.map_or(DEFAULT_WORKLOAD, |target| &target.name));
        let after = match &workload.tactical {
            // The log shows no demotion, so whatever the thresholds were, nothing reached them.
            _ if !workload.demotes => r#"{ cpu_per_node = "365d", io_per_node = "1PB" }"#.into(),
            Some(given) => {
                format!(
                    r#"{{ cpu_per_node = "{}us", io_per_node = "{}B" }}"#,
                    given.cpu_per_node.as_micros(),
                    given.io_per_node
                )
            }
            None => "{}".into(),
        };
        format!("demote_to = {target}\ndemote_after = {after}\n")
    }
}

impl LoggedWorkload {
    fn new(logged: &NameAndId, settings: &Settings) -> Self {
        let namesake = |rules: &Option<Arc<Ruleset>>, source| {
            let rules = rules.as_deref()?;
            let workload = &rules.workloads()[rules.find_workload(&logged.name)?];
            // Every ruleset has a default workload, and one that is not written says nothing.
            let is_written = rules.spec().workloads.iter().any(|spec| workload.name.is(&spec.name));
            let said = is_written || source == PrioritySource::LoggedRules;
            said.then(|| (workload.priority, source, workload.tactical.clone()))
        };
        let in_column =
            || Some((logged.priority.as_deref()?.parse().ok()?, PrioritySource::Column, None));
        let (priority, source, tactical) =
            namesake(&settings.logged_rules, PrioritySource::LoggedRules)
                .or_else(in_column)
                .or_else(|| namesake(&settings.similar_rules, PrioritySource::SameName))
                .unwrap_or((Priority::default(), PrioritySource::None, None));
        Self {
            name: logged.name.clone(),
            priority,
            source,
            tactical,
            demotes: false,
            moves_to: None,
        }
    }
}
