//! A heap of requests by due time, in which any request's time can change.

#[derive(Debug, Default)]
pub(super) struct Heap {
    entries: Vec<(f64, u32)>,
    /// Where each request is in `entries`, if it is there.
    indexes: Vec<u32>,
}

impl Heap {
    #[inline]
    pub(super) fn first(&self) -> Option<(f64, usize)> {
        self.entries.first().map(|&(at, request)| (at, request as usize))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (f64, usize)> {
        self.entries.iter().map(|&(at, request)| (at, request as usize))
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, request: usize, at: f64) {
        if request >= self.indexes.len() {
            self.indexes.resize(request + 1, 0);
        }
        let entry = (at, request as u32);
        self.entries.push(entry);
        self.sift_up(self.entries.len() - 1, entry);
    }

    pub(super) fn update(&mut self, request: usize, at: f64) {
        self.sift(self.indexes[request] as usize, (at, request as u32));
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, request: usize) {
        let hole = self.indexes[request] as usize;
        if let Some(last) = self.entries.pop().filter(|_| hole < self.entries.len()) {
            self.sift(hole, last);
        }
    }

    /// Moves the hole up or down until `entry` belongs in it.
    fn sift(&mut self, mut hole: usize, entry: (f64, u32)) {
        if hole > 0 && entry.0 < self.entries[(hole - 1) / 2].0 {
            return self.sift_up(hole, entry);
        }
        let (entries, indexes) = (&mut self.entries[..], &mut self.indexes[..]);
        let mut child = 2 * hole + 1;
        while child < entries.len() {
            if let Some(right) = entries.get(child + 1) {
                child += usize::from(right.0 < entries[child].0);
            }
            if entry.0 <= entries[child].0 {
                break;
            }
            put(entries, indexes, hole, entries[child]);
            (hole, child) = (child, 2 * child + 1);
        }
        put(entries, indexes, hole, entry);
    }

    #[inline(always)]
    fn sift_up(&mut self, mut hole: usize, entry: (f64, u32)) {
        let (entries, indexes) = (&mut self.entries[..], &mut self.indexes[..]);
        while hole > 0 && entry.0 < entries[(hole - 1) / 2].0 {
            put(entries, indexes, hole, entries[(hole - 1) / 2]);
            hole = (hole - 1) / 2;
        }
        put(entries, indexes, hole, entry);
    }
}

#[inline(always)]
fn put(entries: &mut [(f64, u32)], indexes: &mut [u32], at: usize, entry: (f64, u32)) {
    entries[at] = entry;
    indexes[entry.1 as usize] = at as u32;
}
