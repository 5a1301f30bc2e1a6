//! The workloads of a scenario's requests and streams.

use std::collections::BTreeSet;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::Job;
use serde::Serialize;

use crate::workload_choice::workload_of;

/// Some of a scenario's work that goes to one workload.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Route {
    /// The stream, counting from 1 in the file's order; `None` for scripted requests.
    pub stream: Option<usize>,
    /// The scripted requests' ids.
    pub requests: Vec<u64>,
    /// Who sends it.
    pub users: BTreeSet<String>,
    /// Its workload under the scenario's own rules.
    pub old: String,
    /// Its workload under the rules given.
    pub new: String,
}

/// The scripted requests and then each stream, split by workload.
pub fn routes(scenario: &Scenario, rules: &Ruleset) -> Vec<Route> {
    let scripted = scenario.requests.iter().map(|request| (None, Some(request.id), &request.job));
    let streams = (1..).zip(&scenario.streams);
    let drawn = streams.flat_map(|(n, stream)| stream.jobs.iter().map(move |j| (Some(n), None, j)));

    let mut routes = Vec::new();
    let mut indexes = foldhash::HashMap::default();
    for (stream, id, job) in scripted.chain(drawn) {
        let (old, new) = (name(&scenario.rules, job), name(rules, job));
        let index = *indexes.entry((stream, old, new)).or_insert_with(|| {
            let (old, new) = (old.to_owned(), new.to_owned());
            routes.push(Route { stream, requests: Vec::new(), users: BTreeSet::new(), old, new });
            routes.len() - 1
        });
        let route = &mut routes[index];
        route.requests.extend(id);
        if !route.users.contains(&job.source.user) {
            route.users.insert(job.source.user.clone());
        }
    }
    routes
}

fn name<'a>(rules: &'a Ruleset, job: &'a Job) -> &'a str {
    match workload_of(rules, &job.source, &job.query) {
        Ok(index) => &rules.workloads()[index].name,
        Err(_) => job.logged_workload.as_deref().unwrap_or("unknown"),
    }
}
