//! The requests that have used a node lately, which are all that the manager's checks ask about.

use super::Node;
use crate::protocol::ActiveId;

/// A set of requests, by their indexes on the node.
#[derive(Debug, Default)]
pub(super) struct AtWork {
    indexes: Vec<usize>,
    is_listed: Vec<bool>,
}

impl AtWork {
    #[inline]
    pub(super) fn insert(&mut self, index: usize) {
        if self.is_listed.get(index) != Some(&true) {
            self.is_listed.resize(self.is_listed.len().max(index + 1), false);
            self.is_listed[index] = true;
            self.indexes.push(index);
        }
    }
}

impl Node {
    /// Adds to `found` every request that can have used CPU, I/O or spool here since the last call.
    pub(crate) fn take_at_work(&mut self, found: &mut Vec<ActiveId>) {
        let AtWork { indexes, is_listed } = &mut self.at_work;
        indexes.retain(|&index| {
            found.extend(self.requests.get(index).map(|request| request.request));
            is_listed[index] = self.cpu.has_tasks(index) || self.io.has_tasks(index);
            is_listed[index]
        });
    }
}
