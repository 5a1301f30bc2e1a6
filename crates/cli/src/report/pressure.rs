//! How near each AMP came to running out of worker tasks, in a bounded number of cells.

use std::time::Duration;

use ampgate_awt_core::{Limits, WorkType};
use ampgate_sim_driver::run::AmpInterval;
use ampgate_what_if::Summary;

const MOST_ROWS: u32 = 64;
const MOST_COLUMNS: u64 = 160;

/// Use up to the exhaustion point is told in this many equal parts.
pub(super) const PARTS: usize = 5;

/// Mildest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pressure {
    Idle,
    /// In this one of the [`PARTS`].
    InUse(usize),
    /// New work had all the AWTs that it may have.
    Capped,
    /// No unassigned AWT was free.
    Exhausted,
    FlowControl,
}

/// Each cell is the worst of its AMPs and intervals.
pub(super) struct HeatMap {
    pub exhaustion_point: u16,
    pub new_work_cap: u16,
    pub amps_per_row: u32,
    /// The length of every column but the last.
    pub column: Duration,
    /// By row and then by column.
    pub cells: Vec<Vec<Pressure>>,
    /// For each column, the most in use on any AMP.
    pub most_in_use: Vec<u16>,
    /// For each AMP, its worst.
    worst: Vec<Pressure>,
}

impl HeatMap {
    /// From every row of the AWT log: an interval's end, an AMP and its figures. `None` if no step ran on an AMP.
    pub(super) fn of<E>(
        summary: &Summary,
        mut rows: impl Iterator<Item = Result<(Duration, u32, AmpInterval), E>>,
    ) -> Result<Option<Self>, E> {
        let (Some(awts), Some(first)) = (&summary.awts, rows.next().transpose()?) else {
            return Ok(None);
        };
        let system = summary.system;
        let amps = system.nodes * system.amps_per_node;
        let amps_per_row = match amps.div_ceil(MOST_ROWS) {
            // Whole nodes where there are enough of them, since a node's AMPs share their fate.
            least @ 2.. if system.nodes >= 8 => least.next_multiple_of(system.amps_per_node),
            least => least,
        };
        let interval = first.0.max(Duration::from_micros(1));
        let intervals = (Duration::from_secs_f64(summary.seconds)
            .as_micros()
            .div_ceil(interval.as_micros()) as u64)
            .max(1);
        let per_column = intervals.div_ceil(MOST_COLUMNS);
        let columns = intervals.div_ceil(per_column) as usize;
        let mut map = Self {
            exhaustion_point: awts.exhaustion_point,
            new_work_cap: Limits::new(system.awts_per_amp, 0)
                .map_or(u16::MAX, |limits| limits.cap(WorkType::NEW)),
            amps_per_row,
            column: interval.mul_f64(per_column as f64),
            cells: vec![vec![Pressure::Idle; columns]; amps.div_ceil(amps_per_row) as usize],
            most_in_use: vec![0; columns],
            worst: vec![Pressure::Idle; amps as usize],
        };
        for (index, row) in (0_u64..).zip(std::iter::once(Ok(first)).chain(rows)) {
            let (_, amp, figures) = row?;
            let pressure = map.pressure(&figures);
            if let Some(worst) =
                map.worst.get_mut(amp as usize).filter(|_| pressure > Pressure::Idle)
            {
                let column = ((index / (u64::from(amps) * per_column)) as usize).min(columns - 1);
                let cell = &mut map.cells[(amp / amps_per_row) as usize][column];
                (*cell, *worst) = (pressure.max(*cell), pressure.max(*worst));
                map.most_in_use[column] = map.most_in_use[column].max(figures.peaks.in_use);
            }
        }
        Ok(Some(map))
    }

    fn pressure(&self, interval: &AmpInterval) -> Pressure {
        let peaks = &interval.peaks;
        let new_work = peaks.by_type[WorkType::NEW].max(peaks.by_type[WorkType::EXPEDITED]);
        match peaks.in_use {
            _ if interval.flow_controlled || interval.flow_control_entries > 0 => {
                Pressure::FlowControl
            }
            0 => Pressure::Idle,
            _ if peaks.least_free == 0 => Pressure::Exhausted,
            _ if new_work >= self.new_work_cap => Pressure::Capped,
            in_use => Pressure::InUse(self.part(in_use)),
        }
    }

    /// The one of the [`PARTS`] that a count above zero is in.
    pub(super) fn part(&self, in_use: u16) -> usize {
        (usize::from(in_use - 1) * PARTS / usize::from(self.exhaustion_point.max(1))).min(PARTS - 1)
    }

    /// How many AMPs came to `pressure` or worse.
    pub(super) fn amps_at(&self, pressure: Pressure) -> u64 {
        self.worst.iter().filter(|&&worst| worst >= pressure).count() as u64
    }

    /// The start of the first column in which an AMP came to `pressure` or worse, and the end of the last.
    pub(super) fn period_at(&self, pressure: Pressure) -> Option<[Duration; 2]> {
        let columns = || {
            (0..self.most_in_use.len())
                .filter(|&column| self.cells.iter().any(|row| row[column] >= pressure))
        };
        Some(
            [columns().next()?, columns().next_back()? + 1]
                .map(|column| self.column * column as u32),
        )
    }
}
