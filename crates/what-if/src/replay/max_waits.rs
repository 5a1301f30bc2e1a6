//! Keeping an anchored delay within the `max_wait` that would have ended it.

use std::time::Duration;

use ampgate::Ruleset;
use ampgate::ruleset::{OverLimit, ThrottleId};
use ampgate_classify::Truth;
use ampgate_dbql::Record;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::Request;
use foldhash::HashMap;

use super::placement::Router;

/// The longest delays after which the requests of a scenario can still run.
pub(super) struct MaxWaits<'a> {
    /// The scenario's rules, if they have a `max_wait`.
    rules: Option<&'a Ruleset>,
    /// The least `max_wait` of the throttles whose criteria take a request, by its id.
    by_criteria: HashMap<u64, Duration>,
}

impl<'a> MaxWaits<'a> {
    pub(super) fn new(scenario: &'a Scenario) -> Self {
        let rules = &*scenario.rules;
        if rules.throttles().iter().all(|throttle| throttle.max_wait.is_none()) {
            return Self { rules: None, by_criteria: HashMap::default() };
        }
        let mut router = Router::new(rules);
        let of_request = |Request { id, job, .. }: Request| {
            let throttles = rules.route(router.prepare(&job.source), &job.query);
            let sure = throttles.throttles_by_criteria().filter(|it| it.1 == Truth::Yes);
            Some((id, least(rules, sure.map(|it| it.0))?))
        };
        let by_criteria = scenario.requests.iter().filter_map(of_request).collect();
        Self { rules: Some(rules), by_criteria }
    }

    /// Returns the most seconds for which the request of a simulated record can be queued. That is
    /// never less than in the simulation, where a meter may have deferred it first.
    pub(super) fn longest(&self, record: &Record) -> Option<f64> {
        let rules = self.rules?;
        let workload = record.workload_name().and_then(|name| rules.find_workload(name));
        let own = workload.and_then(|id| least(rules, rules.workloads()[id].throttles.clone()));
        let max_wait =
            own.into_iter().chain(self.by_criteria.get(&record.query_id).copied()).min()?;
        Some(max_wait.saturating_add(record.defer()).max(record.queued()).as_secs_f64())
    }
}

/// Returns the least `max_wait` of those throttles that enforce their limit in every state.
fn least(rules: &Ruleset, throttles: impl IntoIterator<Item = ThrottleId>) -> Option<Duration> {
    let throttles = throttles.into_iter().map(|id| &rules.throttles()[id]);
    let enforced = throttles.filter(|it| it.over_limit.values().all(|it| it != OverLimit::Warn));
    enforced.filter_map(|throttle| throttle.max_wait).min()
}
