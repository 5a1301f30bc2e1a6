//! Reads `LogOnOff`. Before release 13.10 a utility job waited in its logon, unseen by DBQL.

use std::time::Duration;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::cell::{Moment, Row};
use super::error::Fault;
use super::note::{Note, add_count};
use crate::Column::*;
use crate::{Columns, Delay, Record};

#[derive(Default)]
pub(super) struct Logons {
    pub all: Vec<Logon>,
    /// Counts the rows that are neither a logon nor a logoff, such as failed logons.
    pub other_events: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Logon {
    session: u64,
    asked: DateTime,
    took: Duration,
}

impl Logons {
    pub(super) fn push(&mut self, row: &mut Row<'_>) -> Result<(), Fault> {
        let session = row.required(SessionNo, Row::id)?;
        if let Some(event) = row.text(Event)?.filter(|event| !event.eq_ignore_ascii_case("logon")) {
            self.other_events += usize::from(!event.eq_ignore_ascii_case("logoff"));
            return Ok(());
        }
        let day = row.required(LogonDate, Row::date)?;
        let asked = day.to_datetime(row.required(LogonTime, Row::time_of_day)?);
        let date = row.date(LogDate)?;
        let mut granted = date.unwrap_or(day).to_datetime(row.required(LogTime, Row::time_of_day)?);
        if date.is_none() && asked.duration_since(granted) > SignedDuration::from_mins(1) {
            granted = granted.saturating_add(SignedDuration::from_hours(24));
        }
        let [from, to] = [asked, granted].map(|local| Moment { local, zone: None });
        self.all.push(Logon { session, asked, took: row.elapsed(LogTime, from..to)? });
        Ok(())
    }

    /// Counts each utility's logon that took longer than `threshold` as a delay of the session's
    /// first request, which then arrives that much earlier.
    pub(super) fn apply_to(
        mut self,
        records: &mut [Record],
        columns: Columns,
        threshold: Duration,
        notes: &mut Vec<Note>,
    ) {
        self.all.sort_unstable();
        self.all.dedup();
        // Session numbers are reused, so a request belongs to the last logon before it.
        let mut first_requests = vec![None::<(DateTime, usize)>; self.all.len()];
        for (index, record) in records.iter().enumerate().filter(|(_, row)| row.origin.lsn != 0) {
            let Some(session) = record.session_id.get() else { continue };
            let arrival = (session, record.start);
            let after = self.all.partition_point(|logon| (logon.session, logon.asked) <= arrival);
            if after > 0 && self.all[after - 1].session == session {
                let first = &mut first_requests[after - 1];
                *first = first.iter().copied().chain([(record.start, index)]).min();
            }
        }
        let mut delayed = 0;
        for (logon, first) in self.all.iter().zip(first_requests) {
            let Some((_, index)) = first.filter(|_| logon.took > threshold) else { continue };
            let record = &mut records[index];
            record.start = record.start.saturating_sub(logon.took);
            for time in [&mut record.first_step, &mut record.response] {
                *time = time.get().map(|time| time + logon.took).into();
            }
            record.delay = Delay::logged(record.delay.duration() + logon.took);
            delayed += 1;
        }
        add_count(notes, self.other_events, Note::OtherLogonEvents);
        let missing = ((SessionID | LSN) - columns).iter().next();
        notes.push(missing.map_or(Note::DelayedLogons(delayed), Note::UnusableLogons));
    }
}
