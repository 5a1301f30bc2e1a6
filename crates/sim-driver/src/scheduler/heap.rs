//! A heap of requests by due time, in which any request's time can change.

#[derive(Debug, Default)]
pub(super) struct Heap {
    entries: Vec<(f64, u32)>,
    /// Where each request is in `entries`, if it is there.
    indexes: Vec<u32>,
}

impl Heap {
    pub(super) fn first(&self) -> Option<(f64, usize)> {
        self.entries.first().map(|&(at, request)| (at, request as usize))
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|&(_, request)| request as usize)
    }

    #[inline]
    pub(super) fn insert(&mut self, request: usize, at: f64) {
        if request >= self.indexes.len() {
            self.indexes.resize(request + 1, 0);
        }
        let entry = (at, request as u32);
        self.entries.push(entry);
        self.sift(self.entries.len() - 1, entry);
    }

    pub(super) fn update(&mut self, request: usize, at: f64) {
        self.sift(self.indexes[request] as usize, (at, request as u32));
    }

    #[inline]
    pub(super) fn remove(&mut self, request: usize) {
        let hole = self.indexes[request] as usize;
        if let Some(last) = self.entries.pop().filter(|_| hole < self.entries.len()) {
            self.sift(hole, last);
        }
    }

    /// Moves the hole up or down until `entry` belongs in it.
    fn sift(&mut self, mut hole: usize, entry: (f64, u32)) {
        let (entries, indexes) = (&mut self.entries[..], &mut self.indexes[..]);
        let mut put = |entries: &mut [(f64, u32)], at: usize, entry: (f64, u32)| {
            entries[at] = entry;
            indexes[entry.1 as usize] = at as u32;
        };
        while hole > 0 && entry.0 < entries[(hole - 1) / 2].0 {
            put(entries, hole, entries[(hole - 1) / 2]);
            hole = (hole - 1) / 2;
        }
        while let Some(left) = entries.get(2 * hole + 1) {
            let right_first = entries.get(2 * hole + 2).is_some_and(|right| right.0 < left.0);
            let child = 2 * hole + 1 + usize::from(right_first);
            if entry.0 <= entries[child].0 {
                break;
            }
            put(entries, hole, entries[child]);
            hole = child;
        }
        put(entries, hole, entry);
    }
}
