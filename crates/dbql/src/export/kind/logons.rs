//! Rows of `LogOnOff`. Before release 13.10 a utility job waited in its logon, which DBQL does not show.

use std::time::Duration;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::Rows;
use crate::Column::*;
use crate::export::cell::{Moment, Row};
use crate::export::error::Fault;
use crate::{Delay, Record};

#[derive(Default)]
pub(in crate::export) struct Logons {
    all: Vec<Logon>,
    /// Rows that are neither a logon nor a logoff, such as failed logons.
    pub other_events: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Logon {
    session: u64,
    asked: DateTime,
    took: Duration,
}

impl Rows for Logons {
    type Cache = ();

    fn push(&mut self, row: &mut Row<'_>, (): &mut ()) -> Result<(), Fault> {
        let session = row.required(SessionNo, Row::id)?;
        if let Some(event) = row.text(Event)?.filter(|event| !event.eq_ignore_ascii_case("logon")) {
            self.other_events += usize::from(!event.eq_ignore_ascii_case("logoff"));
            return Ok(());
        }
        let asked = row
            .required(LogonDate, Row::date)?
            .to_datetime(row.required(LogonTime, Row::time_of_day)?);
        let (date, time) = (row.date(LogDate)?, row.required(LogTime, Row::time_of_day)?);
        let mut granted = date.unwrap_or(asked.date()).to_datetime(time);
        if date.is_none() && asked.duration_since(granted) > SignedDuration::from_mins(1) {
            granted = granted.saturating_add(SignedDuration::from_hours(24));
        }
        let [from, to] = [asked, granted].map(|local| Moment { local, zone: None });
        self.all.push(Logon { session, asked, took: row.elapsed(LogTime, from, to)? });
        Ok(())
    }

    fn append(&mut self, other: &mut Self) -> Result<(), super::OutOfMemory> {
        super::append(&mut self.all, &mut other.all)?;
        self.other_events += std::mem::take(&mut other.other_events);
        Ok(())
    }

    fn count(&self) -> usize {
        self.all.len()
    }
}

impl Logons {
    /// Counts each slow logon of a utility as delay of the session's first request, which then arrives that
    /// much earlier. Returns how many there were.
    pub(in crate::export) fn apply_to(
        mut self,
        records: &mut [Record],
        threshold: Duration,
    ) -> usize {
        self.all.sort_unstable();
        self.all.dedup();
        // Session numbers are reused, so a request belongs to the last logon before it.
        let mut first_requests = vec![None::<(DateTime, usize)>; self.all.len()];
        for (index, record) in
            records.iter().enumerate().filter(|(_, record)| record.origin.lsn != 0)
        {
            let Some(session) = record.session_id.get() else { continue };
            let after = self
                .all
                .partition_point(|logon| (logon.session, logon.asked) <= (session, record.start));
            if let Some(logon) =
                after.checked_sub(1).filter(|&logon| self.all[logon].session == session)
            {
                let first = &mut first_requests[logon];
                *first = first.iter().copied().chain([(record.start, index)]).min();
            }
        }
        let mut delayed = 0;
        for (logon, first) in
            self.all.iter().zip(first_requests).filter(|(logon, _)| logon.took > threshold)
        {
            let Some(record) = first.map(|(_, index)| &mut records[index]) else { continue };
            record.start = record.start.saturating_sub(logon.took);
            for time in [&mut record.first_step, &mut record.response] {
                *time = time.get().map(|time| time + logon.took).into();
            }
            record.delay = Delay::logged(record.delay.duration() + logon.took);
            delayed += 1;
        }
        delayed
    }
}
