//! What the caller knows of a log, and how the caller wants it replayed.

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::System;
use jiff::civil::DateTime;

use super::Watcher;
use super::work::Jobs;

/// What is known of a log beyond its rows, and what is to be assumed.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The system that wrote the log. With `None`, one is inferred from the log.
    pub system: Option<System>,
    /// The fraction of the cores that requests got. With `None` it is fitted to the log, unless
    /// `system` already gives a fraction below 1.
    pub usable_cpu: Option<f64>,
    /// The ruleset that was in force when the log was taken, against which a replay is tested.
    pub logged_rules: Option<Arc<Ruleset>>,
    /// Without `logged_rules`, a ruleset that gives the first guess at the old priorities, and at
    /// the environments and the moves that changed them.
    pub similar_rules: Option<Arc<Ruleset>>,
    /// Whether the rulesets to try test no query band name but those that these two do. The replay
    /// then simulates only those pairs, which takes far less memory if each row has its own band.
    /// [`Replay::predict`](super::Replay::predict) gives each logged request its whole band back.
    pub tests_no_other_bands: bool,
    /// Which requests keep their gap after their session's previous answer.
    pub chaining: Chaining,
    /// What is known of the scheduler's jobs.
    pub jobs: Option<Jobs>,
    /// The figures count only the requests that arrived at or after this moment in the log.
    pub from: Option<DateTime>,
    /// The figures count only the requests that arrived before this moment in the log.
    pub to: Option<DateTime>,
    /// The `StepName`s of the steps that are assumed to redistribute rows.
    pub redistributing: Vec<String>,
    /// How to run the trial, in which every request starts when it did in the log.
    pub options: Options,
    /// Follows the trials of [`Replay::prepare`](super::Replay::prepare).
    pub watcher: Watcher,
}

impl Settings {
    /// Returns the rules that best tell how the log's requests were scheduled.
    pub(super) fn scheduling_rules(&self) -> Option<&Arc<Ruleset>> {
        self.logged_rules.as_ref().or(self.similar_rules.as_ref())
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system: None,
            usable_cpu: None,
            logged_rules: None,
            similar_rules: None,
            tests_no_other_bands: false,
            chaining: Chaining::ByEvidence,
            jobs: None,
            from: None,
            to: None,
            redistributing: vec!["JIN".into(), "SUM".into()],
            options: Options::default(),
            watcher: Watcher::default(),
        }
    }
}

/// Which requests are chained: they keep their gap after their session's previous answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Chaining {
    /// The log's gaps tell scripts and people, who wait for answers, from timers and pools.
    #[default]
    ByEvidence,
    /// Outside pools, those that followed the previous answer within this time are chained.
    Within(Duration),
    /// No request is chained, and no scheduler is inferred.
    Off,
}

/// How replayed requests get their workloads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Classification {
    /// The ruleset's criteria decide. If they test what the log lacks, the logged workload stays.
    ByCriteria,
    /// Each request stays in its logged workload, if the ruleset has one of that name.
    AsLogged,
}
