//! The scheduled requests that wait for milestones of others.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::schedule::Entry;
use crate::model::{Milestone, Requests};
use crate::time::Nanos;

/// Requests are named by their index in the schedule, unless a field says otherwise.
#[derive(Default)]
pub(super) struct Dependencies {
    waiting_for: HashMap<Milestone, SmallVec<[u32; 1]>>,
    dependents: HashMap<u32, Dependent>,
    /// How many parts each call or load job has, by its id.
    parts: HashMap<u64, u32>,
}

struct Dependent {
    at: Nanos,
    lag: Nanos,
    milestones_left: usize,
    /// When it may arrive. This is known once no milestone is left.
    ready: Nanos,
    /// The request, if nothing but its milestones keeps it back.
    parked: Option<Entry>,
}

/// A request whose last milestone has been reached.
pub(super) enum Released {
    /// It arrives at this time.
    Due(Nanos, Entry),
    /// It is still in its session's queue or in the schedule, where it has this time.
    Unread(Nanos),
}

impl Dependencies {
    pub(super) fn new(requests: &Requests) -> Self {
        let linked = (0..).zip(requests.schedule()).filter_map(|(index, request)| {
            let links = request.links.filter(|it| it.part_of.is_some() || !it.after.is_empty())?;
            Some((index, request.at, links))
        });
        let linked: Vec<_> = linked.collect();
        let after = linked.iter().flat_map(|(.., links)| &links.after);
        let mut missing: HashSet<u64> = after.map(|milestone| milestone.request()).collect();
        if !missing.is_empty() {
            for request in requests.schedule() {
                missing.remove(&request.id);
            }
        }
        let mut all = Self::default();
        for (index, at, links) in linked {
            if let Some(whole) = links.part_of {
                *all.parts.entry(whole).or_default() += 1;
            }
            for &milestone in links.after.iter().filter(|it| !missing.contains(&it.request())) {
                all.waiting_for.entry(milestone).or_default().push(index);
                let dependent = all.dependents.entry(index).or_insert(Dependent {
                    at: at.into(),
                    lag: links.lag.into(),
                    milestones_left: 0,
                    ready: Nanos::ZERO,
                    parked: None,
                });
                dependent.milestones_left += 1;
            }
        }
        all
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.dependents.is_empty()
    }

    #[inline]
    pub(super) fn parts_of(&self, id: u64) -> u32 {
        self.parts.get(&id).copied().unwrap_or(0)
    }

    /// Takes a request whose session is free from `free` on, and which is due at `at` if it has no
    /// milestones. Returns it with its time, unless it has to wait.
    #[inline]
    pub(super) fn pass(&mut self, entry: Entry, free: Nanos, at: Nanos) -> Option<(Nanos, Entry)> {
        let Some(dependent) = self.dependents.get_mut(&entry.index) else {
            return Some((at, entry));
        };
        if dependent.milestones_left > 0 {
            dependent.parked = Some(entry);
            return None;
        }
        let ready = self.dependents.remove(&entry.index)?.ready;
        Some((ready.max(free), entry))
    }

    /// Returns the requests for which this milestone was the last. A milestone counts only once.
    pub(super) fn reach(&mut self, milestone: Milestone, now: Nanos) -> Vec<Released> {
        let indexes = self.waiting_for.remove(&milestone).unwrap_or_default();
        let release = |index| {
            let dependent = self.dependents.get_mut(&index)?;
            dependent.milestones_left -= 1;
            if dependent.milestones_left > 0 {
                return None;
            }
            dependent.ready = now + dependent.lag;
            let Some(entry) = dependent.parked.take() else {
                return Some(Released::Unread(dependent.at));
            };
            Some(Released::Due(self.dependents.remove(&index)?.ready, entry))
        };
        indexes.into_iter().filter_map(release).collect()
    }

    /// Gives up on all milestones, and returns the requests that waited for them.
    pub(super) fn abandon(&mut self) -> impl Iterator<Item = Entry> + use<> {
        std::mem::take(&mut self.dependents).into_values().filter_map(|it| it.parked)
    }
}
