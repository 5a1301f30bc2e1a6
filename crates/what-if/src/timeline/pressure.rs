//! How near each AMP came to running out of worker tasks, in a bounded number of cells.

use std::ops::Range;
use std::time::Duration;

use ampgate_awt_core::{Limits, WorkType};
use ampgate_sim_driver::run::AmpInterval;

use crate::reader::{ReadError, RunReader};

const MOST_ROWS: u32 = 64;
const MOST_COLUMNS: u64 = 160;

/// How short of AWTs an AMP was. The mildest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    /// No AWT was in use.
    Idle,
    /// At most this many AWTs were in use, and more were free.
    InUse(u16),
    /// New work had all the AWTs that it may have.
    Capped,
    /// No unassigned AWT was free.
    Exhausted,
    /// The AMP refused new work.
    FlowControl,
}

/// The pressure by AMP and time. Each cell has the worst of its AMPs and log intervals.
#[derive(Debug, Clone)]
pub struct AwtPressure {
    /// The most AWTs that new work may have on one AMP.
    pub new_work_cap: u16,
    /// How many neighbouring AMPs make one row.
    pub amps_per_row: u32,
    /// The length of every column but the last.
    pub column: Duration,
    /// The cells, by row and then by column.
    pub cells: Vec<Vec<Pressure>>,
    /// For each column, the most AWTs in use on any AMP.
    pub most_in_use: Vec<u16>,
    worst_by_amp: Vec<Pressure>,
}

impl AwtPressure {
    /// Reads a run's AWT log. Returns `None` if no step ran on an AMP.
    pub(super) fn new(run: &dyn RunReader) -> Result<Option<Self>, ReadError> {
        let summary = run.summary();
        let mut rows = run.awts();
        let (Some(_), Some(first)) = (&summary.awts, rows.next().transpose()?) else {
            return Ok(None);
        };
        let system = summary.system;
        let amps = system.nodes * system.amps_per_node;
        let amps_per_row = match amps.div_ceil(MOST_ROWS) {
            // A node's AMPs behave alike, so rows are whole nodes if there are enough nodes.
            least @ 2.. if system.nodes >= 8 => least.next_multiple_of(system.amps_per_node),
            least => least,
        };
        let interval = first.0.max(Duration::from_micros(1));
        let length = summary.length;
        let intervals = (length.as_micros().div_ceil(interval.as_micros()) as u64).max(1);
        let per_column = intervals.div_ceil(MOST_COLUMNS);
        let columns = intervals.div_ceil(per_column) as usize;
        let limits = Limits::new(system.awts_per_amp, 0);
        let mut map = Self {
            new_work_cap: limits.map_or(u16::MAX, |limits| limits.cap(WorkType::NEW)),
            amps_per_row,
            column: interval.mul_f64(per_column as f64),
            cells: vec![vec![Pressure::Idle; columns]; amps.div_ceil(amps_per_row) as usize],
            most_in_use: vec![0; columns],
            worst_by_amp: vec![Pressure::Idle; amps as usize],
        };
        for (index, row) in (0_u64..).zip(std::iter::once(Ok(first)).chain(rows)) {
            let (_, amp, figures) = *row?;
            let pressure = map.pressure(&figures);
            if pressure > Pressure::Idle
                && let Some(worst) = map.worst_by_amp.get_mut(amp as usize)
            {
                let column = ((index / (u64::from(amps) * per_column)) as usize).min(columns - 1);
                let cell = &mut map.cells[(amp / amps_per_row) as usize][column];
                *cell = pressure.max(*cell);
                *worst = pressure.max(*worst);
                map.most_in_use[column] = map.most_in_use[column].max(figures.peaks.in_use);
            }
        }
        Ok(Some(map))
    }

    fn pressure(&self, interval: &AmpInterval) -> Pressure {
        if interval.flow_controlled || interval.flow_control_entries > 0 {
            return Pressure::FlowControl;
        }
        let peaks = &interval.peaks;
        let new_work = peaks.by_type[WorkType::NEW].max(peaks.by_type[WorkType::EXPEDITED]);
        match peaks.in_use {
            0 => Pressure::Idle,
            _ if peaks.least_free == 0 => Pressure::Exhausted,
            _ if new_work >= self.new_work_cap => Pressure::Capped,
            in_use => Pressure::InUse(in_use),
        }
    }

    /// Returns how many AMPs reached `pressure` or worse.
    pub fn amps_at(&self, pressure: Pressure) -> u64 {
        self.worst_by_amp.iter().filter(|&&worst| worst >= pressure).count() as u64
    }

    /// Returns the time from the first to the last column in which an AMP reached `pressure`.
    pub fn period_at(&self, pressure: Pressure) -> Option<Range<Duration>> {
        let reached = |&column: &usize| self.cells.iter().any(|row| row[column] >= pressure);
        let first = (0..self.most_in_use.len()).find(reached)?;
        let last = (0..self.most_in_use.len()).rfind(reached)?;
        Some(self.column * first as u32..self.column * (last as u32 + 1))
    }
}
