//! Where a ruleset sends requests, found without simulating.
//!
//! [`ClassificationTrace`] explains one request, [`routes`] lists a scenario's work by workload,
//! and [`Reclassification`] compares a whole log with the workloads that it records.

mod reclassification;
mod trace;

use std::collections::BTreeSet;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use indexmap::IndexMap;
use serde::Serialize;

use crate::replay::Router;

pub use reclassification::{Filtered, LogPortion, Reclassification, Shift};
pub use trace::{AppliedFilter, AppliedLimit, ClassificationTrace, Flow, Reason};

/// The part of a stream, or of the scripted requests, that goes to one workload.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Route {
    /// The stream's number in the file, counting from 1. It is `None` for scripted requests.
    pub stream: Option<usize>,
    /// The ids of the scripted requests.
    pub requests: Vec<u64>,
    /// The users who send the work.
    pub users: BTreeSet<String>,
    /// The workload under the scenario's own rules.
    pub old: String,
    /// The workload under the given rules.
    pub new: String,
}

/// Splits a scenario's scripted requests, and then each of its streams, by workload.
pub fn routes(scenario: &Scenario, rules: &Ruleset) -> Vec<Route> {
    let scripted = scenario.requests.iter().map(|request| (None, Some(request.id), request.job));
    let streams = (1..).zip(&scenario.streams);
    let drawn =
        streams.flat_map(|(n, it)| it.jobs.iter().map(move |job| (Some(n), None, job.clone())));

    let mut routers = [&scenario.rules, rules].map(Router::new);
    let mut routes = IndexMap::new();
    for (stream, id, job) in scripted.chain(drawn) {
        let [old, new] = routers.each_mut().map(|router| {
            let name = router.decide(&job.source, &job.query).or(job.logged_workload.as_ref());
            name.cloned().unwrap_or_else(|| "unknown".into())
        });
        let route = routes.entry((stream, old, new)).or_insert_with_key(|(_, old, new)| {
            let [old, new] = [old, new].map(|name| name.to_string());
            Route { stream, requests: Vec::new(), users: BTreeSet::new(), old, new }
        });
        route.requests.extend(id);
        route.users.insert(job.source.user.clone());
    }
    routes.into_values().collect()
}
