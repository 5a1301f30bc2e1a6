//! What the caller knows of a log, and how the caller wants it replayed.

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::System;

/// What is known of a log beyond its rows, and what is to be assumed.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The system that wrote the log. With `None`, one is inferred from the log.
    pub system: Option<System>,
    /// The fraction of the cores that requests got. With `None` it is fitted to the log, unless
    /// `system` already gives a fraction below 1.
    pub usable_cpu: Option<f64>,
    /// The ruleset that was in force when the log was taken, which gives the old priorities.
    pub logged_rules: Option<Arc<Ruleset>>,
    /// A ruleset that gives the first guess at an old priority, where nothing else states it.
    pub similar_rules: Option<Arc<Ruleset>>,
    /// A request that followed its session's previous answer within this time keeps that gap.
    /// With `None`, no request is chained.
    pub chain_gap: Option<Duration>,
    /// The `StepName`s of the steps that are assumed to redistribute rows.
    pub redistributing: Vec<String>,
    /// How to run the trial, in which every request starts when it did in the log.
    pub options: Options,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system: None,
            usable_cpu: None,
            logged_rules: None,
            similar_rules: None,
            chain_gap: Some(Duration::from_secs(5)),
            redistributing: vec!["JIN".into(), "SUM".into()],
            options: Options::default(),
        }
    }
}

/// How replayed requests get their workloads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Classification {
    /// The ruleset's criteria decide. If they test what the log lacks, the logged workload stays.
    ByCriteria,
    /// Each request stays in its logged workload, if the ruleset has one of that name.
    AsLogged,
}
