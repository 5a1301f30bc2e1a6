//! Reads each repeated value once, so that records share it.

use std::sync::Arc;

use foldhash::HashMap;

use super::cell::Row;
use super::error::Fault;
use crate::{Column, Failure, NameAndId, Object, Origin, Statement};

/// A full cache is emptied, so that a column that never repeats is not kept in memory twice.
const CAPACITY: usize = 1 << 17;

/// What a thread remembers from row to row.
#[derive(Default)]
pub(super) struct Cache {
    pub origins: ValueCache<Arc<Origin>>,
    /// Query bands, or the names of steps.
    pub texts: ValueCache<Option<Arc<str>>>,
    pub statements: ValueCache<Option<Arc<Statement>>>,
    pub workloads: ValueCache<[Option<Arc<NameAndId>>; 3]>,
    pub failures: ValueCache<Option<Arc<Failure>>>,
    pub objects: ValueCache<Option<Object>>,
}

/// Values that were read from earlier rows, keyed by the bytes of their fields.
#[derive(Default)]
pub(super) struct ValueCache<T> {
    values: HashMap<Box<[u8]>, T>,
    key: Vec<u8>,
}

impl<T: Clone> ValueCache<T> {
    /// Returns what `read` gives for the row. Its result may depend only on these `columns`.
    #[inline]
    pub(super) fn get(
        &mut self,
        row: &mut Row<'_>,
        columns: &[Column],
        read: impl FnOnce(&mut Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.key.clear();
        // The key is never empty, because some C libraries take a hundred times as long to compare
        // empty, unallocated slices.
        self.key.push(0);
        for &column in columns {
            let field = row.field(column);
            if !field.is_empty() {
                let tag = (field.len() as u32) << 7 | column as u32;
                self.key.extend_from_slice(&tag.to_le_bytes());
                self.key.extend_from_slice(field);
            }
        }
        if let Some(value) = self.values.get(&self.key[..]) {
            return Ok(value.clone());
        }
        let value = read(row)?;
        if self.values.len() == CAPACITY {
            self.values.clear();
        }
        if row.doubt.is_none() {
            self.values.insert(self.key[..].into(), value.clone());
        }
        Ok(value)
    }
}
