//! Collects the rows of every kind of export.

use std::mem;

use super::cache::Cache;
use super::cell::Row;
use super::error::Fault;
use super::header::Kind;
use super::logons::Logons;
use super::objects::Uses;
use super::requests::Requests;
use super::steps::Step;

/// The most rows of one kind that all files may have together.
const MAX_ROWS: usize = 50_000_000;

/// The rows of a chunk, of a whole file or of all files.
#[derive(Default)]
pub(super) struct Rows {
    pub requests: Requests,
    pub steps: Vec<Step>,
    pub objects: Uses,
    pub logons: Logons,
}

impl Rows {
    /// Adds a row of the header's kind. A row that is at fault adds nothing.
    #[inline]
    pub(super) fn push(&mut self, row: &mut Row<'_>, cache: &mut Cache) -> Result<(), Fault> {
        match row.header.kind {
            Kind::Requests => self.requests.push(row, cache),
            Kind::Steps => Step::read(row, cache).map(|step| self.steps.push(step)),
            Kind::Objects => self.objects.push(row, cache),
            Kind::Logons => self.logons.push(row),
        }
    }

    /// Moves all of `other` to the end, and leaves `other` empty.
    pub(super) fn append(&mut self, other: &mut Self) -> Result<(), Fault> {
        append(&mut self.requests.records, &mut other.requests.records)?;
        append(&mut self.requests.sources, &mut other.requests.sources)?;
        append(&mut self.steps, &mut other.steps)?;
        append(&mut self.objects.all, &mut other.objects.all)?;
        append(&mut self.logons.all, &mut other.logons.all)?;
        self.requests.units.add(mem::take(&mut other.requests.units));
        self.objects.other_types += mem::take(&mut other.objects.other_types);
        self.logons.other_events += mem::take(&mut other.logons.other_events);
        Ok(())
    }
}

/// Works like `Vec::append`, but fails if the rows pass their limit or do not fit in memory.
pub(super) fn append<T>(all: &mut Vec<T>, more: &mut Vec<T>) -> Result<(), Fault> {
    if all.len() + more.len() > MAX_ROWS {
        return Err(format!("the log passes the limit of {MAX_ROWS} rows").into());
    }
    if all.is_empty() {
        mem::swap(all, more);
    }
    all.try_reserve(more.len())
        .map_err(|_| format!("there is not enough memory for more than {} rows", all.len()))?;
    all.append(more);
    Ok(())
}
