//! Which requests the core need not hear of, unless something happens while they run.

use std::borrow::Borrow;

use ampgate_classify::Query;

use super::{Core, SessionId};

impl<Q: Borrow<Query>> Core<Q> {
    /// Whether an arrival would start with no other effect than taking one slot of each of its
    /// counters, even after `unsubmitted` others of which that is true.
    ///
    /// The caller may then start it, and [`submit`](Self::submit) it later with the time of its
    /// arrival, or never if it ends first. Until all such requests are submitted, in order, the
    /// caller may only finish others. This does not hold for a core whose counters are leased.
    #[inline]
    pub(crate) fn is_express(&mut self, id: SessionId, query: &Query, unsubmitted: usize) -> bool {
        let active = &self.active;
        if self.has_waiters() || self.timer.is_idle || active.follows_every_request {
            return false;
        }
        let session = &mut self.sessions.table[id];
        let route = active.rules.route(&session.prepared, query);
        if !route.has_usual_counters() || route.acting_filter(self.states.state).is_some() {
            return false;
        }
        let workload = route.workload(None).workload;
        let has_room = |need| self.queue.free_slots(need) > unsubmitted as u64;
        active.exceptions[workload].is_empty()
            && session.usual_needs(active, query, workload).iter().all(has_room)
    }
}
