//! Collects the rows of every kind of export.

use std::hint::black_box;
use std::mem;

use super::cell::{Cache, Row};
use super::companions::Companions;
use super::dependencies::Dependency;
use super::error::Fault;
use super::header::Dialect;
use super::kind::Kind;
use super::postgres::Messages;
use super::requests::Requests;
use super::summaries::ReadSummary;

/// The most rows of one kind that all files may have together.
const MAX_ROWS: usize = 50_000_000;
/// This is more than the rows of the chunks that are being read can take.
const LEAST_SPARE_BYTES: usize = 32 << 20;

/// The rows of a chunk, of a whole file or of all files.
#[derive(Default)]
pub(super) struct Rows {
    pub requests: Requests,
    /// The lines of a PostgreSQL log, which become requests once all files have been read.
    pub messages: Messages,
    pub companions: Companions,
    pub summaries: Vec<ReadSummary>,
    pub dependencies: Vec<Dependency>,
}

impl Rows {
    /// Adds a row of the header's kind. A row that is at fault adds nothing.
    #[inline]
    pub(super) fn push(&mut self, row: &mut Row<'_>, cache: &mut Cache) -> Result<(), Fault> {
        match row.header.kind {
            Kind::Requests => match &row.header.dialect {
                Dialect::Postgres(fields) => self.messages.push(row, fields, cache),
                _ => self.requests.push(row, cache),
            },
            Kind::Steps => self.companions.push_step(row, cache),
            Kind::Objects => self.companions.push_use(row, cache),
            Kind::Logons => self.companions.push_logon(row),
            Kind::Summaries => ReadSummary::new(row, cache).map(|read| self.summaries.push(read)),
            Kind::Dependencies => Dependency::new(row).map(|read| self.dependencies.push(read)),
        }
    }

    /// Moves all of `other` to the end, and leaves `other` empty.
    pub(super) fn append(&mut self, other: &mut Self) -> Result<(), Fault> {
        append(&mut self.requests.records, &mut other.requests.records)?;
        append(&mut self.requests.infos, &mut other.requests.infos)?;
        self.requests.units.add(mem::take(&mut other.requests.units));
        self.requests.has_text_id |= mem::take(&mut other.requests.has_text_id);
        self.requests.has_long_request |= mem::take(&mut other.requests.has_long_request);
        self.messages.append(&mut other.messages)?;
        append(&mut self.summaries, &mut other.summaries)?;
        append(&mut self.dependencies, &mut other.dependencies)?;
        let (all, more) = (&mut self.companions, &mut other.companions);
        append(&mut all.steps, &mut more.steps)?;
        append(&mut all.uses, &mut more.uses)?;
        append(&mut all.logons, &mut more.logons)?;
        all.other_types += mem::take(&mut more.other_types);
        all.other_events += mem::take(&mut more.other_events);
        Ok(())
    }
}

/// Works like `Vec::append`, but fails if the rows pass their limit or do not fit in memory.
pub(super) fn append<T>(all: &mut Vec<T>, more: &mut Vec<T>) -> Result<(), Fault> {
    if all.len() + more.len() > MAX_ROWS {
        return Err(format!("the log passes the limit of {MAX_ROWS} rows").into());
    }
    // Moving a few rows in front of many saves having the many in memory twice.
    let goes_in_front = all.len() < more.len() / 8 || all.is_empty();
    if goes_in_front {
        mem::swap(all, more);
    }
    // The text that rows point to and the passes over all rows need memory too, and cannot refuse.
    let spare = LEAST_SPARE_BYTES.max(size_of_val(&all[..]) / 2);
    let has_spare = || black_box(&mut Vec::<u8>::new()).try_reserve_exact(spare);
    let room = all.try_reserve(more.len());
    room.and_then(|()| if all.is_empty() { Ok(()) } else { has_spare() })
        .map_err(|_| format!("there is not enough memory for more than {} rows", all.len()))?;
    if goes_in_front {
        all.splice(..0, more.drain(..));
    }
    all.append(more);
    Ok(())
}
