//! For how long each workload had AWTs on each AMP.

use std::ops::Range;

use crate::time::Nanos;

/// A span is its end less its beginning, and an AMP's figure is the sum of the entries up to it.
/// So beginning or ending on any run of neighbouring AMPs changes two entries.
#[derive(Debug)]
pub(crate) struct AwtTimes {
    amps: usize,
    /// Indexed by workload and then by AMP. A workload that never ran here has an empty list.
    differences: Vec<Vec<i128>>,
}

impl AwtTimes {
    pub(super) fn new(amps: usize) -> Self {
        Self { amps, differences: Vec::new() }
    }

    #[inline]
    pub(super) fn begin(&mut self, amps: Range<usize>, workload: u32, awts: u8, now: Nanos) {
        self.add(amps, workload as usize, -i128::from(now.0) * i128::from(awts));
    }

    #[inline]
    pub(super) fn end(&mut self, amps: Range<usize>, workload: u32, awts: u8, now: Nanos) {
        self.add(amps, workload as usize, i128::from(now.0) * i128::from(awts));
    }

    #[inline]
    fn add(&mut self, amps: Range<usize>, workload: usize, nanos: i128) {
        if self.differences.get(workload).is_none_or(Vec::is_empty) {
            self.make_room(workload);
        }
        let differences = &mut self.differences[workload];
        differences[amps.start] += nanos;
        differences[amps.end] -= nanos;
    }

    #[cold]
    fn make_room(&mut self, workload: usize) {
        self.differences.resize(self.differences.len().max(workload + 1), Vec::new());
        self.differences[workload] = vec![0; self.amps + 1];
    }

    /// Returns a workload's nanoseconds on each AMP. Every span must have ended.
    pub(crate) fn by_amp(&self, workload: u32) -> impl Iterator<Item = u128> {
        let differences = self.differences.get(workload as usize).into_iter().flatten();
        differences.take(self.amps).scan(0, |sum, difference| {
            *sum += difference;
            Some(sum.unsigned_abs())
        })
    }
}
