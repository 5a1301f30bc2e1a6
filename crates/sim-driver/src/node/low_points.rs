//! Notes who holds an AMP's worker tasks at the moment when few are left.

use std::cmp::Reverse;
use std::ops::Range;

use ampgate_awt_core::Pools;

use crate::run::LowPoint;
use crate::time::Nanos;

/// A moment is noted only if new work has at most this many AWTs left.
const MOST_LEFT: u16 = 10;

/// A node's lowest point in each interval of the AWT log. Workloads are given by their ids.
#[derive(Debug)]
pub(crate) struct LowPoints {
    first_amp: u32,
    amps: usize,
    /// The AWTs held, by workload and then by AMP. Each entry is the difference from the AMP
    /// before it. A workload that never ran here has an empty list.
    held: Vec<Vec<i32>>,
    /// How many more AWTs can be taken before any AMP may have few enough left to be noted.
    slack: u16,
    /// Whether the last of `found` is in the present interval, and may yet be outdone.
    is_open: bool,
    pub found: Vec<LowPoint<u32>>,
}

impl LowPoints {
    pub(super) fn new(amps: Range<u32>) -> Self {
        let (held, found) = Default::default();
        Self { first_amp: amps.start, amps: amps.len(), held, slack: 0, is_open: false, found }
    }

    /// Notes that a workload has taken an AWT on each of `amps`, which `pools` already shows.
    #[inline]
    pub(super) fn take(
        &mut self,
        amps: Range<usize>,
        workload: u32,
        pools: &mut Pools,
        now: Nanos,
    ) {
        self.add(amps.clone(), workload, 1);
        match self.slack.checked_sub(1) {
            Some(slack) => self.slack = slack,
            None => self.look(amps, pools, now),
        }
    }

    fn look(&mut self, mut amps: Range<usize>, pools: &mut Pools, now: Nanos) {
        let (left, in_use) = pools.lowest(amps.clone());
        if left > MOST_LEFT + 1 && amps.len() == self.amps {
            self.slack = left - (MOST_LEFT + 1);
        }
        let is_lower = |lowest: &mut LowPoint<u32>| (left, Reverse(in_use)) < lowest.rank();
        if left > MOST_LEFT || (self.is_open && self.found.pop_if(is_lower).is_none()) {
            return;
        }
        let amp = amps.find(|&amp| pools.lowest(amp..amp + 1) == (left, in_use));
        let amp = amp.expect("one of them is the lowest");
        let on_amp = |held: &Vec<i32>| held.iter().take(amp + 1).sum::<i32>() as u16;
        let holders = (0..).zip(self.held.iter().map(on_amp)).filter(|&(_, awts)| awts > 0);
        let amp = self.first_amp + amp as u32;
        self.found.push(LowPoint { at: now.into(), amp, left, holders: holders.collect() });
        self.is_open = true;
    }

    #[inline]
    pub(super) fn release(&mut self, amps: Range<usize>, workload: u32, awts: u8) {
        self.add(amps, workload, -i32::from(awts));
    }

    /// Follows a change of the limits, which can leave fewer AWTs at a stroke.
    pub(super) fn forget_slack(&mut self) {
        self.slack = 0;
    }

    pub(super) fn end_interval(&mut self) {
        self.is_open = false;
    }

    #[inline]
    fn add(&mut self, amps: Range<usize>, workload: u32, awts: i32) {
        if self.held.get(workload as usize).is_none_or(Vec::is_empty) {
            self.held.resize(self.held.len().max(workload as usize + 1), Vec::new());
            self.held[workload as usize] = vec![0; self.amps + 1];
        }
        let held = &mut self.held[workload as usize];
        held[amps.start] += awts;
        held[amps.end] -= awts;
    }
}
