//! How many waiters each flow has in each bounded queue, and so who is shed from a full one.
//!
//! A queue holds the waiters of a counter that has a `max_queued`, or those of a group of flows.

use std::cmp::{Ordering, Reverse};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::Flow;
use crate::heap::{Heap, Positions};
use crate::slab::{Slab, Table};

/// A flow's waiters in one queue, for its weight.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Load {
    waiters: u32,
    weight: u32,
}

/// Of two flows that have as many waiters for their weights, the lighter has the greater load.
impl Ord for Load {
    fn cmp(&self, other: &Self) -> Ordering {
        let scaled = |a: &Self, b: &Self| u64::from(a.waiters) * u64::from(b.weight);
        scaled(self, other).cmp(&scaled(other, self)).then(other.weight.cmp(&self.weight))
    }
}

impl PartialOrd for Load {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One flow's waiters in one queue.
#[derive(Debug, Clone, Default)]
struct Backlog {
    key: (u32, Flow),
    /// Their places, the latest arrival first.
    places: Heap<Reverse<u64>>,
}

/// One waiter's place in one queue.
#[derive(Debug, Clone, Copy)]
struct Place {
    backlog: u32,
    waiter: u32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Backlogs {
    /// Each queue's backlogs, the greatest load first and then the latest arrival.
    queues: Table<Heap<Reverse<(Load, u64)>>>,
    backlogs: Slab<Backlog>,
    by_flow: HashMap<(u32, Flow), u32>,
    places: Slab<Place>,
    by_waiter: Table<SmallVec<[u32; 4]>>,
    backlog_positions: Positions,
    place_positions: Positions,
}

impl Backlogs {
    pub(crate) fn add(&mut self, queue: u32, flow: Flow, (waiter, arrival): (u32, u64)) {
        let backlog = *self.by_flow.entry((queue, flow)).or_insert_with(|| {
            let backlog = self.backlogs.take(Backlog::default);
            self.backlogs[backlog].key = (queue, flow);
            backlog
        });
        let place = self.places.take(|| Place { backlog, waiter });
        self.places[place] = Place { backlog, waiter };
        self.by_waiter.reach(waiter).push(place);
        self.set_place(place, Some(arrival));
    }

    /// Takes a waiter out of every queue.
    pub(crate) fn remove(&mut self, waiter: u32) {
        while let Some(place) = self.by_waiter.reach(waiter).pop() {
            self.set_place(place, None);
            self.places.free(place);
        }
    }

    /// Returns the waiter that must leave a full queue for an arrival of `flow`. If it is `None`,
    /// no flow has a greater load than the arrival's would have.
    pub(crate) fn victim(&self, queue: u32, flow: Flow) -> Option<u32> {
        let (Reverse((greatest, _)), backlog) = self.queues.get(queue)?.first()?;
        let own = self.by_flow.get(&(queue, flow)).map_or(0, |&it| self.backlogs[it].places.len());
        let (_, place) = self.backlogs[backlog].places.first()?;
        let load = Load { waiters: own + 1, weight: flow.weight.get() };
        (greatest > load).then(|| self.places[place].waiter)
    }

    fn set_place(&mut self, place: u32, arrival: Option<u64>) {
        let id = self.places[place].backlog;
        let Backlog { key: (queue, flow), ref mut places } = self.backlogs[id];
        places.set(place, arrival.map(Reverse), &mut self.place_positions);
        let load = Load { waiters: places.len(), weight: flow.weight.get() };
        let rank = places.first().map(|(Reverse(latest), _)| Reverse((load, latest)));
        self.queues.reach(queue).set(id, rank, &mut self.backlog_positions);
        if rank.is_none() {
            self.by_flow.remove(&(queue, flow));
            self.backlogs.free(id);
        }
    }
}
