//! Reads when a request arrived, began to run and ended.

use std::time::Duration;

use crate::Column::{self, *};
use crate::export::cell::{Moment, Row};
use crate::export::error::Fault;
use crate::export::note::Flaw;
use crate::{Delay, Outcome};

pub(super) struct Timeline {
    pub start: Moment,
    /// The times from the start to the first step, and to the end.
    pub first_step: Option<Duration>,
    pub response: Option<Duration>,
}

impl Timeline {
    #[inline]
    pub(super) fn read(
        row: &mut Row<'_>,
        delay: Delay,
        stated: Option<Outcome>,
    ) -> Result<Self, Fault> {
        if row.header.mapping().is_some() {
            return Self::mapped(row, delay.duration(), stated);
        }
        let start = row.required(StartTime, Row::moment)?;
        Self::from_stamps(row, start, [FirstStepTime, FirstRespTime])
    }

    /// Reads the timestamps of the first step and of the end. A first step that does not lie
    /// between the start and the end costs only its cell.
    #[inline(always)]
    pub(super) fn from_stamps(
        row: &mut Row<'_>,
        start: Moment,
        [sent, ended]: [Column; 2],
    ) -> Result<Self, Fault> {
        let (step, end) = (row.moment(sent)?, row.moment(ended)?);
        let (mut first_step, mut response) = (None, None);
        if let Some(step) = step {
            first_step = row.elapsed_or_null(sent, start..step);
        }
        if let Some(end) = end {
            response = Some(row.elapsed(ended, start..end)?);
        }
        if let (Some(step), Some(end), Some(waited)) = (step, end, first_step)
            && first_step > response
        {
            match row.elapsed(ended, step..end) {
                Ok(Duration::ZERO) => first_step = response,
                // The clocks went back, which the start and the end alone did not show.
                Ok(ran) => response = Some(waited + ran),
                Err(_) => first_step = row.lose(sent, Flaw::OutOfOrder),
            }
        }
        Ok(Self { start, first_step, response })
    }

    /// Reads a row of another database, which may have lengths of time in place of timestamps.
    fn mapped(row: &mut Row<'_>, delay: Duration, stated: Option<Outcome>) -> Result<Self, Fault> {
        if stated == Some(Outcome::Unfinished)
            && let Some(start) = row.moment(StartTime)?
        {
            // Such a row's end is the time of the export or the start of 1970, and its lengths of
            // time may be measured to that end.
            return Ok(Self { start, first_step: None, response: None });
        }
        let ran = row.duration(RunTime, 0)?;
        let length = row.duration(ResponseTime, 0)?.or(ran.map(|ran| delay + ran));
        let start = match (row.moment(StartTime)?, length) {
            (Some(start), _) => start,
            (None, Some(length)) => row.required(FirstRespTime, Row::moment)?.less(length),
            (None, None) => row.required(StartTime, Row::moment)?,
        };
        if stated == Some(Outcome::Unfinished) {
            return Ok(Self { start, first_step: None, response: None });
        }
        let stamps = Self::from_stamps(row, start, [FirstStepTime, FirstRespTime])?;
        let response = stamps.response.or(length);
        let first_step = stamps.first_step.or_else(|| {
            let (response, has_steps) = (response?, row.header.columns.contains(FirstStepTime));
            let after_delay = delay.min(response);
            match (stated, ran) {
                (Some(Outcome::Rejected), _) | (Some(Outcome::Aborted), Some(Duration::ZERO)) => {
                    None
                }
                (_, Some(ran)) => Some(response.saturating_sub(ran).max(after_delay)),
                // Nothing else would show that the request ran, and so held its slot.
                (Some(Outcome::Aborted), None) if !has_steps && response > delay => Some(delay),
                _ => None,
            }
        });
        Ok(Self { start, first_step, response })
    }
}
