//! The requests that have used a node lately, which are all that a check or a sample looks at.

use super::Node;
use super::common::Common;
use crate::protocol::ActiveId;

/// Checks and samples come at their own intervals, so each has its own list.
#[derive(Debug, Clone, Copy)]
pub(super) enum Reader {
    Check,
    Sample,
}

/// For each [`Reader`], a set of requests by their indexes on the node.
#[derive(Debug, Default)]
pub(super) struct AtWork {
    indexes: [Vec<usize>; 2],
    is_listed: Vec<[bool; 2]>,
}

impl AtWork {
    #[inline]
    pub(super) fn insert(&mut self, index: usize) {
        if self.is_listed.get(index) != Some(&[true; 2]) {
            self.list(index);
        }
    }

    #[cold]
    fn list(&mut self, index: usize) {
        self.is_listed.resize(self.is_listed.len().max(index + 1), [false; 2]);
        let was_listed = std::mem::replace(&mut self.is_listed[index], [true; 2]);
        for (indexes, was_listed) in self.indexes.iter_mut().zip(was_listed) {
            indexes.extend((!was_listed).then_some(index));
        }
    }
}

impl Node {
    /// Lists in order the requests that can have used the node since the reader last asked.
    pub(super) fn take_at_work(&mut self, reader: Reader) -> Vec<usize> {
        let AtWork { indexes, is_listed } = &mut self.at_work;
        let mut found = indexes[reader as usize].clone();
        indexes[reader as usize].retain(|&index| {
            let goes_on = self.cpu.has_tasks(index) || self.io.has_tasks(index);
            is_listed[index][reader as usize] = goes_on;
            goes_on
        });
        found.retain(|&index| self.requests.contains(index));
        found.sort_unstable();
        found
    }

    /// Lists the requests that can have used the node since the last call.
    pub(super) fn take_unchecked(&mut self, common: &Common) -> impl Iterator<Item = ActiveId> {
        self.take_at_work(Reader::Check)
            .into_iter()
            .map(|index| common.id_of(&self.requests[index]))
    }
}
