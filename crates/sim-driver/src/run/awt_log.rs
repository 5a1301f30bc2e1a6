//! Each AMP's use of its worker tasks, interval by interval.

use std::sync::Arc;
use std::time::Duration;

use ampgate_awt_core::{ByWorkType, Peaks};

/// The AWT log of a run. A stretch of intervals in which a node did nothing is stored once.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AwtLog {
    pub(crate) interval: Duration,
    pub(crate) end: Duration,
    pub(crate) amps_per_node: u32,
    pub(crate) nodes: Vec<Vec<IntervalRun>>,
    /// The AMP that came closest to exhaustion: the least free, then the most in use, then the busiest.
    pub worst_amp: u32,
    /// Who held that AMP's AWTs, most first.
    pub time_on_worst_amp: Vec<AwtTime>,
}

/// Equal intervals of one node, up to but not including interval `until`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct IntervalRun {
    pub until: u64,
    pub amps: Box<[AmpInterval]>,
}

/// One AMP in one interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AmpInterval {
    /// `InuseMax`, `WorkTypeMax` and `AvailableMin`.
    pub peaks: Peaks,
    /// `WorkTypeInuse`, at the interval's end.
    pub in_use: ByWorkType<u16>,
    /// `MailBoxDepth`, at the interval's end.
    pub queued: u32,
    /// `FlowControlled`, at the interval's end.
    pub flow_controlled: bool,
    /// `FlowCtlCnt`.
    pub flow_control_entries: u32,
}

/// A row of the AWT log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct AwtRow<'a> {
    /// The interval's end.
    pub at: Duration,
    /// `NodeID`, from 0.
    pub node: u32,
    /// `VprId`, from 0.
    pub amp: u32,
    /// The figures.
    pub interval: &'a AmpInterval,
}

/// The time for which one workload held AWTs on one AMP, summed over the AWTs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct AwtTime {
    /// The workload in which each step started.
    pub workload: Arc<str>,
    /// Using or waiting for CPU and I/O, or in a fixed hold.
    pub working: Duration,
    /// Waiting for a lock, for a second AWT or for a fallback copy.
    pub blocked: Duration,
}

impl AwtLog {
    /// The most rows. The interval of a log that would have more is doubled until they fit.
    pub const MAX_ROWS: u64 = 10_000_000;

    /// The length of an interval: the system's, unless that would pass [`Self::MAX_ROWS`].
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// How many intervals there are. The last may be shorter than the others.
    pub fn intervals(&self) -> u64 {
        self.nodes.first().and_then(|node| node.last()).map_or(0, |stretch| stretch.until)
    }

    /// Every row, by time and then by AMP.
    pub fn rows(&self) -> impl Iterator<Item = AwtRow<'_>> {
        (0..self.intervals()).flat_map(move |index| {
            let at = Duration::from_nanos_u128(self.interval.as_nanos() * u128::from(index + 1))
                .min(self.end);
            (0..).zip(&self.nodes).flat_map(move |(node, stretches)| {
                let stretch =
                    &stretches[stretches.partition_point(|stretch| stretch.until <= index)];
                let amps = (node * self.amps_per_node..).zip(&stretch.amps);
                amps.map(move |(amp, interval)| AwtRow { at, node, amp, interval })
            })
        })
    }

    /// One AMP over the whole run, as if that were a single interval.
    ///
    /// # Panics
    /// If there is no such AMP.
    pub fn overall(&self, amp: u32) -> AmpInterval {
        let stretches = &self.nodes[(amp / self.amps_per_node) as usize];
        let intervals =
            stretches.iter().map(|stretch| stretch.amps[(amp % self.amps_per_node) as usize]);
        intervals.reduce(AmpInterval::followed_by).expect("a run has at least one interval")
    }

    /// The same log with intervals of a multiple of the length.
    pub(crate) fn merged(&self, interval: Duration) -> Self {
        let count = (interval.as_nanos() / self.interval.as_nanos()) as u64;
        let nodes =
            self.nodes.iter().map(|stretches| IntervalRun::merged(stretches, count)).collect();
        Self { interval, nodes, time_on_worst_amp: self.time_on_worst_amp.clone(), ..*self }
    }
}

impl IntervalRun {
    /// A node's log with every `count` intervals made one.
    pub(crate) fn merged(stretches: &[Self], count: u64) -> Vec<Self> {
        let (mut merged, mut from) = (Vec::<Self>::new(), 0_u64);
        for stretch in stretches {
            if let Some(begun) = merged.last_mut().filter(|_| !from.is_multiple_of(count)) {
                begun
                    .amps
                    .iter_mut()
                    .zip(&stretch.amps)
                    .for_each(|(amp, &next)| *amp = amp.followed_by(next));
            }
            // The intervals that it fills, and then the one that it only begins.
            for until in [stretch.until / count, stretch.until.div_ceil(count)] {
                if until > merged.last().map_or(0, |last| last.until) {
                    merged.push(Self { until, amps: stretch.amps.clone() });
                }
            }
            from = stretch.until;
        }
        merged
    }
}

impl AmpInterval {
    fn followed_by(self, next: Self) -> Self {
        let (before, after) = (self.peaks, next.peaks);
        let peaks = Peaks {
            in_use: before.in_use.max(after.in_use),
            by_type: ByWorkType::from_fn(|t| before.by_type[t].max(after.by_type[t])),
            least_free: before.least_free.min(after.least_free),
        };
        Self {
            peaks,
            flow_control_entries: self.flow_control_entries + next.flow_control_entries,
            ..next
        }
    }
}
