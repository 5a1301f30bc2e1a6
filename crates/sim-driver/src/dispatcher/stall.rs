//! Telling a stall from a long wait, and saying who waits for whom.

use std::sync::Arc;

use foldhash::HashMap;

use super::Dispatcher;
use super::active_request::ActiveRequest;
use crate::locks::{Obstacle, Owner};
use crate::protocol::ActiveId;
use crate::run::Stuck;

/// The most others that one line names.
const MOST_NAMED: usize = 5;

/// A throttle's name and a counter's key.
type Counter = (Arc<str>, Option<Arc<str>>);

/// Who has what the stuck requests wait for.
#[derive(Default)]
struct Blockers {
    slots: HashMap<Counter, Vec<u64>>,
    /// The request that each transaction is at.
    transactions: HashMap<Owner, u64>,
    blocked: Vec<u64>,
}

impl Dispatcher<'_> {
    /// With nothing else left to happen: whether the manager will yet start, reject or abort a request,
    /// or log a blocker, which is what explains the stall that follows.
    pub(super) fn manager_will_unblock(&mut self) -> bool {
        if self.unblock_at.is_none_or(|at| at <= self.now) {
            self.read_amps();
            self.gauges.readings.cpu_percent = 0.0;
            self.report_watched();
            let unblocks = self.core.unblocks_at(self.now.into(), &self.gauges.readings);
            self.unblock_at = unblocks.or_else(|| self.core.blocker_acts_at()).map(Into::into);
        }
        self.unblock_at.is_some()
    }

    pub(super) fn who_waits_for_whom(&self, stuck: &[ActiveId]) -> Vec<Stuck> {
        let mut holders = Blockers::default();
        for request in stuck.iter().map(|&id| &self.active[id]) {
            holders.transactions.insert(request.transaction, request.arrival.id);
            let (Some(ticket), Some(run)) = (request.ticket, &request.run) else { continue };
            holders.blocked.extend(run.blocked.map(|_| request.arrival.id));
            for claim in self.core.claims(ticket) {
                holders
                    .slots
                    .entry((claim.counter.rule, claim.counter.key))
                    .or_default()
                    .push(request.arrival.id);
            }
        }
        let active = stuck.iter().map(|&id| &self.active[id]);
        active
            .map(|request| Stuck {
                request: request.arrival.id,
                waits_for: self.obstacle(request, &holders),
            })
            .collect()
    }

    fn obstacle(&self, request: &ActiveRequest, holders: &Blockers) -> String {
        let Some(run) = &request.run else { return self.full_throttles(request, holders) };
        if run.blocked.is_none() {
            return match &holders.blocked[..] {
                [] => "an AWT; all are held by work that needs another".into(),
                blocked => format!("an AWT, while lock waits keep those of {}", requests(blocked)),
            };
        }
        let step = &request.arrival.job.stages[run.position.stage].steps[run.position.locked - 1];
        let table = step.lock.as_ref().map_or("", |lock| &lock.table);
        let obstacles: Vec<Obstacle> =
            self.locking.table.obstacles(request.transaction).take(MOST_NAMED).collect();
        let is_held = matches!(obstacles.first(), Some(Obstacle::Holder(_)));
        let others =
            obstacles.iter().filter(|obstacle| matches!(obstacle, Obstacle::Holder(_)) == is_held);
        let others: Vec<u64> =
            others.filter_map(|other| holders.transactions.get(&other.owner()).copied()).collect();
        let how = if is_held { "held by the transaction of" } else { "in line behind" };
        format!("a lock on {table}, {how} {}", requests(&others))
    }

    fn full_throttles(&self, request: &ActiveRequest, holders: &Blockers) -> String {
        let claims = request.ticket.into_iter().flat_map(|ticket| self.core.claims(ticket));
        let full = claims.filter(|claim| claim.is_full).map(|claim| {
            let (rule, limit) = (claim.counter.rule, claim.counter.limit.unwrap_or_default());
            match holders.slots.get(&(rule.clone(), claim.counter.key)) {
                Some(holders) => {
                    format!("throttle {rule} (limit {limit}), held by {}", requests(holders))
                }
                None => format!(
                    "throttle {rule}, whose limit is {limit} in state {}",
                    self.core.state().name
                ),
            }
        });
        full.collect::<Vec<_>>().join(", and for ")
    }
}

/// `request 1`, `requests 1, 2`, or the first few and how many more.
fn requests(ids: &[u64]) -> String {
    let named = ids.iter().take(MOST_NAMED).map(u64::to_string).collect::<Vec<_>>().join(", ");
    match ids.len() {
        1 => format!("request {named}"),
        count if count <= MOST_NAMED => format!("requests {named}"),
        count => format!("requests {named} and {} more", count - MOST_NAMED),
    }
}
