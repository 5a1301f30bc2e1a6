//! Reads delays and estimates, whose meaning only a whole file shows.

use std::sync::Arc;
use std::time::Duration;

use super::{Requests, is_own};
use crate::Column::{self, *};
use crate::export::cell::Row;
use crate::export::error::{Error, Fault};
use crate::export::note::FileNote;
use crate::export::options::{EstimateUnit, Options, Remedy};
use crate::{Columns, Delay, Record};

/// The exact column and DBQL's column, for the whole delay and for the workload's part of it.
const DELAYS: [(Column, Column); 2] = [(DelaySeconds, DelayTime), (WDDelaySeconds, WDDelayTime)];

/// What some rows have shown about their units.
#[derive(Default)]
pub(in crate::export) struct UnitEvidence {
    /// Counts the rows whose delay passes what their timestamps allow by more than a second.
    pub overlong_delays: usize,
    fractional_delay: bool,
    /// Whether some delay is written like `0.00`, which shows that its column could have fractions.
    zero_with_places: bool,
    /// Whether each of [`DELAYS`] is NULL in some row.
    null_delay: [bool; 2],
    /// The first line with a `TDWMEstTotalTime` whose unit is in doubt, and is not 0.
    first_estimate: Option<u64>,
    fractional_estimate: bool,
    /// The rows in which `EstProcTime` speaks for milliseconds, and those for seconds.
    by_stand_in: [u64; 2],
    /// The same counts by the time for which the requests ran.
    by_run_time: [u64; 2],
}

/// Reads a delay. A whole number counts as cut to seconds, until another row has a fraction.
#[inline(always)]
pub(super) fn delay(row: &mut Row<'_>, exact: Column, logged: Column) -> Result<Delay, Fault> {
    Ok(match (row.duration(exact, 0)?, row.duration(logged, 0)?) {
        (Some(exact), Some(_)) => Delay::logged(exact),
        (Some(exact), None) => exact.into(),
        (None, None) => Delay::NONE,
        // A delay that has a unit is another database's, and is exact.
        (None, Some(time)) if row.header.units[logged as usize].is_some() => {
            let least = row.header.mapping().map(|mapping| mapping.map.least_delay);
            if Some(time) < least { Delay::NONE } else { time.into() }
        }
        (None, Some(time)) if time.subsec_nanos() == 0 => Delay::whole_seconds(time.as_secs()),
        (None, Some(time)) => Delay::logged(time),
    })
}

impl UnitEvidence {
    #[inline(always)]
    pub(in crate::export) fn add(&mut self, more: Self) {
        self.overlong_delays += more.overlong_delays;
        self.fractional_delay |= more.fractional_delay;
        self.zero_with_places |= more.zero_with_places;
        self.first_estimate = self.first_estimate.or(more.first_estimate);
        self.fractional_estimate |= more.fractional_estimate;
        for index in 0..2 {
            self.null_delay[index] |= more.null_delay[index];
            self.by_stand_in[index] += more.by_stand_in[index];
            self.by_run_time[index] += more.by_run_time[index];
        }
    }

    /// Reads the whole delay, and the workload's part of it.
    #[inline]
    pub(super) fn delays(&mut self, row: &mut Row<'_>) -> Result<[Delay; 2], Fault> {
        let mut delays = [Delay::NONE; 2];
        for (index, (exact, logged)) in DELAYS.into_iter().enumerate() {
            let delay = delay(row, exact, logged)?;
            self.null_delay[index] |= !delay.waited();
            self.fractional_delay |=
                delay.waited() && !delay.is_cut() && row.value(exact).is_none();
            self.zero_with_places |= delay.is_cut()
                && matches!(
                    row.value(logged),
                    Some([b'0', b'.' | b',', b'0', ..] | [b'.', b'0', ..])
                )
                && delay.duration().is_zero();
            delays[index] = delay;
        }
        Ok(delays)
    }

    /// Returns the estimate, and whether its unit is in doubt. `TDWMEstTotalTime` is then read as
    /// milliseconds, until the whole file has shown its unit.
    #[inline]
    pub(super) fn estimated_time(
        &mut self,
        row: &mut Row<'_>,
        ran: Option<Duration>,
    ) -> Result<(Option<Duration>, bool), Fault> {
        // This saturates, because a product join's estimates have no bound.
        let saturated = |nanos: Option<u64>| nanos.unwrap_or(u64::MAX);
        let tdwm = row.nanos(TDWMEstTotalTime, -3)?.map(saturated);
        let plain = row.nanos(EstProcTime, 0)?.map(saturated);
        let in_doubt = tdwm.filter(|_| row.header.units[TDWMEstTotalTime as usize].is_none());
        if let Some(nanos) = in_doubt.filter(|&nanos| nanos != 0 && nanos != u64::MAX) {
            self.first_estimate = Some(row.line);
            self.fractional_estimate = nanos % 1_000_000 != 0;
            if let Some(plain @ 1..) = plain {
                // The two differ a little by design, and by a factor of 1,000 if the unit is wrong.
                self.by_stand_in[usize::from(plain / nanos >= 100)] += 1;
            } else if let Some(ran) = ran.filter(|ran| !ran.is_zero()) {
                // A row speaks for the unit in which its estimate is within a factor of ten, or for
                // milliseconds if even those are too long.
                match ran.as_nanos() / u128::from(nanos) {
                    0..10 => self.by_run_time[0] += 1,
                    100..10_000 => self.by_run_time[1] += 1,
                    _ => {}
                }
            }
        }
        Ok((tdwm.or(plain).map(Duration::from_nanos), in_doubt.is_some()))
    }

    /// Returns the unit of the estimates, and whether only the run times have shown it.
    fn estimate_unit(&self) -> Option<(EstimateUnit, bool)> {
        let winner = |[milliseconds, seconds]: [u64; 2], margin: u64| {
            let for_seconds = (seconds > margin * milliseconds).then_some(EstimateUnit::Seconds);
            for_seconds.or((milliseconds > seconds).then_some(EstimateUnit::Milliseconds))
        };
        // Requests often run for far longer than their estimates, so seconds need a clear majority.
        let by_run_time = || winner(self.by_run_time, 4).filter(|_| !self.fractional_estimate);
        let by_stand_in = winner(self.by_stand_in, 1).map(|unit| (unit, false));
        by_stand_in.or_else(|| Some((by_run_time()?, true)))
    }
}

impl Requests {
    /// Applies what the whole file has shown. Fails if nothing shows the unit of the estimates.
    pub(in crate::export) fn settle(
        &mut self,
        file: &Arc<str>,
        columns: Columns,
        options: &Options,
    ) -> Result<Vec<FileNote>, Error> {
        if lacks_final_names(columns) {
            name_final_workloads(&mut self.records);
        }
        // A data frame writes whole numbers like that too, but only in a column that has a NULL.
        self.units.fractional_delay |= self.units.zero_with_places && !self.units.null_delay[0];
        if self.units.fractional_delay || !columns.is_disjoint(WDDelayTime | WDDelaySeconds) {
            self.settle_delays(is_own(columns));
        }
        let overlong = self.units.overlong_delays;
        let mut notes =
            Vec::from_iter((overlong > 0).then_some(FileNote::OverlongDelays(overlong)));
        let unit = match (options.estimate_unit, self.units.first_estimate) {
            _ if is_own(columns) => EstimateUnit::Milliseconds,
            (Some(unit), _) => unit,
            (None, None) => EstimateUnit::Milliseconds,
            (None, Some(line)) => {
                let (unit, by_run_time) = self.units.estimate_unit().ok_or_else(|| {
                    let problem = "this is in milliseconds in DBQLogTbl but in seconds in \
                                   QryLogTDWM, and the file has no EstProcTime to tell which";
                    let fault = Fault::new(TDWMEstTotalTime, problem);
                    Error::Ambiguous(fault.with_remedy(Remedy::EstimateUnit).at(file, line))
                })?;
                notes.extend(by_run_time.then_some(FileNote::EstimateUnit(unit)));
                unit
            }
        };
        if unit == EstimateUnit::Seconds {
            let rows = self.records.iter_mut().zip(&self.infos);
            for (record, _) in rows.filter(|(_, info)| info.has_tdwm_estimate) {
                record.estimated_time = record.estimated_time.or_zero().saturating_mul(1000).into();
            }
        }
        Ok(notes)
    }

    fn settle_delays(&mut self, is_own: bool) {
        let UnitEvidence { fractional_delay, null_delay, .. } = self.units;
        for Record { delay, workload_delay, .. } in &mut self.records {
            for (one, has_null) in [&mut *delay, &mut *workload_delay].into_iter().zip(null_delay) {
                if fractional_delay && one.is_cut() {
                    // A column with fractions and no NULL has only 0 with which to say "no wait".
                    let time = one.duration();
                    *one = if has_null || is_own { Delay::logged(time) } else { time.into() };
                }
            }
            // Before release 13.10, `DelayTime` left out the workload's throttle.
            if !delay.waited() || delay.duration() < workload_delay.duration() {
                *delay = *workload_delay;
            }
        }
    }
}

/// Returns whether a table gives only the numbers of its final workloads, as `QryLogV` does.
pub(super) fn lacks_final_names(columns: Columns) -> bool {
    columns.is_superset(WDName | FinalWDID) && !columns.contains(FinalWDName)
}

/// Names each final workload after a `WDID` with its number.
fn name_final_workloads(records: &mut [Record]) {
    let address = |name: &Option<_>| name.as_ref().map(Arc::as_ptr);
    // A request that stayed in its workload was named when it was read.
    let is_named = |it: &Record| {
        it.final_workload.is_none() || address(&it.final_workload) == address(&it.workload)
    };
    if records.iter().all(is_named) {
        return;
    }
    let mut by_id = foldhash::HashMap::default();
    for workload in records.iter().filter_map(|record| record.workload.as_ref()) {
        by_id.entry(workload.id).or_insert_with(|| Arc::clone(workload));
    }
    for Record { workload, final_workload, .. } in records.iter_mut().filter(|it| !is_named(it)) {
        let Some(last) = final_workload else { continue };
        let own = workload.as_ref().filter(|first| first.id == last.id);
        if let Some(named) = own.or_else(|| by_id.get(&last.id)) {
            *last = Arc::clone(named);
        }
    }
}
