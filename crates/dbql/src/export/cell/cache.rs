//! Lets rows that have the same text share one value.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::Row;
use crate::export::error::Fault;
use crate::export::header::Header;
use crate::{Column, Failure, NameAndId, Object, Origin, Statement};

/// A full cache is emptied, so that a column that never repeats is not kept in memory twice.
const CACHED_VALUES: usize = 1 << 17;
/// The values of this many rows are fetched at once.
pub(in crate::export) const ROWS_AHEAD: usize = 32;
/// A cache with fewer values than this stays near the core by itself.
const FEW_VALUES: usize = 256;

/// What a thread remembers from row to row, so that it reads and stores a repeated value once.
#[derive(Default)]
pub(in crate::export) struct Cache {
    pub origins: ValueCache<Arc<Origin>>,
    /// Query bands, or the names of steps.
    pub texts: ValueCache<Option<Arc<str>>>,
    pub statements: ValueCache<Option<Arc<Statement>>>,
    pub workloads: ValueCache<[Option<Arc<NameAndId>>; 3]>,
    pub failures: ValueCache<Option<Arc<Failure>>>,
    pub objects: ValueCache<Option<Object>>,
}

/// Values that were read from earlier rows, and the fields that they were read from.
#[derive(Default)]
pub(in crate::export) struct ValueCache<T> {
    /// Each value and the place of its key, by the hash of its fields. A row is hashed and compared
    /// where it lies, because a key that has just been pieced together is slow to read.
    values: HashMap<u64, (Range<usize>, T)>,
    /// The keys, one after another. A key has each field that is not empty, after its tag.
    keys: Vec<u8>,
    /// The hashes of the rows that are expected next.
    fetched: VecDeque<u64>,
}

impl<T: Clone> ValueCache<T> {
    /// Returns what `read` gives for the row. Its result may depend only on these `columns`.
    #[inline(always)]
    pub(in crate::export) fn get(
        &mut self,
        row: &mut Row<'_>,
        columns: &[Column],
        read: impl FnOnce(&mut Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let fetched = self.fetched.pop_front();
        let hash = fetched.unwrap_or_else(|| self.hash(row.header, row.fields, columns));
        if let Some(value) = self.find(hash, row, columns) {
            return Ok(value.clone());
        }
        self.get_unexpected(row, columns, read)
    }

    /// Deals with a new value, or with a row that is not the one whose value was fetched next.
    #[cold]
    fn get_unexpected(
        &mut self,
        row: &mut Row<'_>,
        columns: &[Column],
        read: impl FnOnce(&mut Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let hash = self.hash(row.header, row.fields, columns);
        if let Some(value) = self.find(hash, row, columns) {
            return Ok(value.clone());
        }
        let value = read(row)?;
        if self.values.len() == CACHED_VALUES {
            self.values.clear();
            self.keys.clear();
        }
        // A value from a row with a doubt or a flaw is read again, so that each is reported.
        if row.doubt.is_none() && row.flaws.is_empty() {
            let start = self.keys.len();
            for (tag, field) in tagged(row.header, row.fields, columns) {
                self.keys.extend_from_slice(&tag.to_le_bytes());
                self.keys.extend_from_slice(field);
            }
            self.values.insert(hash, (start..self.keys.len(), value.clone()));
        }
        Ok(value)
    }

    #[inline(always)]
    fn find(&self, hash: u64, row: &Row<'_>, columns: &[Column]) -> Option<&T> {
        let (key, value) = self.values.get(&hash)?;
        let mut key = &self.keys[key.clone()];
        for (tag, field) in tagged(row.header, row.fields, columns) {
            key = key.strip_prefix(&tag.to_le_bytes())?.strip_prefix(field)?;
        }
        key.is_empty().then_some(value)
    }

    /// Reads what [`Self::get`] will need for the next `rows`, in loops so short that their waits
    /// for memory overlap. `touch` reads what a value points to.
    #[inline(always)]
    pub(in crate::export) fn fetch(
        &mut self,
        header: &Header,
        rows: &[Vec<&[u8]>],
        columns: &[Column],
        touch: impl Fn(&T) -> usize,
    ) {
        self.fetched.clear();
        if self.values.len() < FEW_VALUES {
            return;
        }
        for fields in rows {
            self.fetched.push_back(self.hash(header, fields, columns));
        }
        let mut found = [None; ROWS_AHEAD];
        for (found, hash) in found.iter_mut().zip(&self.fetched) {
            *found = self.values.get(hash);
        }
        for (key, value) in found.into_iter().flatten() {
            let key = &self.keys[key.clone()];
            black_box((key.first().copied(), key.last().copied(), touch(value)));
        }
    }

    #[inline(always)]
    fn hash(&self, header: &Header, fields: &[&[u8]], columns: &[Column]) -> u64 {
        let mut hasher = self.values.hasher().build_hasher();
        for (tag, field) in tagged(header, fields, columns) {
            hasher.write_u32(tag);
            hasher.write(field);
        }
        hasher.finish()
    }
}

/// Returns each field that is not empty, after a tag that has its length and its column.
#[inline(always)]
fn tagged<'a>(
    header: &Header,
    fields: &[&'a [u8]],
    columns: &[Column],
) -> impl Iterator<Item = (u32, &'a [u8])> {
    columns.iter().filter_map(|&column| {
        let field = Some(header.field(fields, column)).filter(|field| !field.is_empty())?;
        Some(((field.len() as u32) << 7 | column as u32, field))
    })
}
