//! The four kinds of export, and what their readers have in common.

pub(super) mod logons;
pub(super) mod objects;
pub(super) mod requests;
pub(super) mod steps;

use foldhash::HashMap;

use super::cell::Row;
use super::error::Fault;
use crate::{Column, Columns};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Requests,
    Steps,
    Objects,
    Logons,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Requests, Self::Steps, Self::Objects, Self::Logons];

    /// The columns that it cannot do without.
    fn needs(self) -> &'static [Column] {
        use Column::*;
        match self {
            Self::Requests => &[StartTime],
            Self::Steps => &[StepLev1Num, QueryID],
            Self::Objects => &[ObjectDatabaseName, ObjectType, QueryID],
            Self::Logons => &[LogonTime, LogTime, LogonDate, SessionNo],
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Requests => "a query log",
            Self::Steps => "a step export",
            Self::Objects => "an object export",
            Self::Logons => "a LogOnOff export",
        }
    }

    /// The kinds that a header has the columns for.
    pub(super) fn all_in(columns: Columns) -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .filter(move |kind| kind.needs().iter().all(|&column| columns.contains(column)))
    }

    /// A lone `StartTime` is more likely a word in a title than a header.
    pub(super) fn of(columns: Columns) -> Option<Self> {
        Self::all_in(columns).next().filter(|_| columns.iter().count() > 1)
    }

    /// What a header of no kind was most likely meant as, and a column that it lacks for that.
    pub(super) fn nearest(columns: Columns) -> (Self, Column) {
        let kind = Self::ALL
            .into_iter()
            .find(|kind| columns.contains(kind.needs()[0]))
            .unwrap_or(Self::Requests);
        (
            kind,
            kind.needs()
                .iter()
                .copied()
                .find(|&column| !columns.contains(column))
                .unwrap_or(Column::FirstRespTime),
        )
    }
}

/// The rows of one kind, in some part of a file.
pub(super) trait Rows: Default + Send {
    /// What a thread keeps from row to row.
    type Cache: Default;

    /// Adds a row, or nothing if it is at fault.
    fn push(&mut self, row: &mut Row<'_>, cache: &mut Self::Cache) -> Result<(), Fault>;

    /// Moves all of `other` to the end.
    fn append(&mut self, other: &mut Self) -> Result<(), OutOfMemory>;

    fn count(&self) -> usize;
}

/// The rows do not fit.
#[derive(Debug, thiserror::Error)]
#[error("there is not enough memory for more than {0} rows")]
pub(super) struct OutOfMemory(usize);

/// `Vec::append`, which would abort the process.
pub(super) fn append<T>(all: &mut Vec<T>, more: &mut Vec<T>) -> Result<(), OutOfMemory> {
    all.try_reserve(more.len()).map_err(|_| OutOfMemory(all.len()))?;
    all.append(more);
    Ok(())
}

/// Values that repeat, each read once and then found again by its fields.
pub(super) struct ValueCache<T> {
    values: HashMap<Box<[u8]>, T>,
    key: Vec<u8>,
}

impl<T> Default for ValueCache<T> {
    fn default() -> Self {
        Self { values: HashMap::default(), key: Vec::new() }
    }
}

impl<T: Clone> ValueCache<T> {
    /// A column that never repeats must not be held twice over.
    const CAPACITY: usize = 1 << 17;

    /// What `read` gives, which may depend only on these columns.
    #[inline]
    fn get(
        &mut self,
        row: &mut Row<'_>,
        columns: &[Column],
        read: impl FnOnce(&mut Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.key.clear();
        // Never empty: some C libraries take a hundred times as long to compare empty, unallocated slices.
        self.key.push(0);
        for &column in columns {
            let field = row.field(column);
            if !field.is_empty() {
                self.key
                    .extend_from_slice(&((field.len() as u32) << 7 | column as u32).to_le_bytes());
                self.key.extend_from_slice(field);
            }
        }
        if let Some(value) = self.values.get(&self.key[..]) {
            return Ok(value.clone());
        }
        let value = read(row)?;
        if self.values.len() == Self::CAPACITY {
            self.values.clear();
        }
        if row.doubt.is_none() {
            self.values.insert(self.key[..].into(), value.clone());
        }
        Ok(value)
    }
}
