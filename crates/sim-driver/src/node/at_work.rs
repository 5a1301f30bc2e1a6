//! The requests that have used a batch lately, which are all that a check or a sample looks at.

/// Checks and samples come at their own intervals, so each has its own list.
#[derive(Debug, Clone, Copy)]
pub(super) enum Reader {
    Check,
    Sample,
}

/// For each [`Reader`], a set of requests by their keys.
#[derive(Debug, Default)]
pub(super) struct AtWork {
    keys: [Vec<usize>; 2],
    is_listed: Vec<[bool; 2]>,
}

impl AtWork {
    #[inline]
    pub(super) fn insert(&mut self, key: usize) {
        if self.is_listed.get(key) != Some(&[true; 2]) {
            self.list(key);
        }
    }

    #[cold]
    fn list(&mut self, key: usize) {
        self.is_listed.resize(self.is_listed.len().max(key + 1), [false; 2]);
        let was_listed = std::mem::replace(&mut self.is_listed[key], [true; 2]);
        for (keys, was_listed) in self.keys.iter_mut().zip(was_listed) {
            keys.extend((!was_listed).then_some(key));
        }
    }

    /// Lists the requests that can have used a node since the reader last asked. Those that still
    /// have tasks stay listed.
    pub(super) fn take(&mut self, reader: Reader, has_tasks: impl Fn(usize) -> bool) -> Vec<usize> {
        let found = self.keys[reader as usize].clone();
        self.keys[reader as usize].retain(|&key| {
            self.is_listed[key][reader as usize] = has_tasks(key);
            self.is_listed[key][reader as usize]
        });
        found
    }
}
