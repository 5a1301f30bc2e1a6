//! Rows of `DBQLObjTbl`.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Rows, ValueCache};
use crate::Column::*;
use crate::export::cell::{Cell, Row};
use crate::export::error::Fault;
use crate::{Object, ObjectKind, Record, Statement};

#[derive(Default)]
pub(in crate::export) struct Uses {
    /// Each with its request's `QueryID`.
    all: Vec<(u64, Object)>,
    /// Rows of columns, indexes and the like.
    other_types: usize,
}

impl Rows for Uses {
    type Cache = ValueCache<Option<Object>>;

    fn push(&mut self, row: &mut Row<'_>, objects: &mut Self::Cache) -> Result<(), Fault> {
        let query_id = row.required(QueryID, Row::id)?;
        let object =
            objects.get(row, &[ObjectType, ObjectDatabaseName, ObjectTableName], object)?;
        self.other_types += usize::from(object.is_none());
        self.all.extend(object.map(|object| (query_id, object)));
        Ok(())
    }

    fn append(&mut self, other: &mut Self) -> Result<(), super::OutOfMemory> {
        super::append(&mut self.all, &mut other.all)?;
        self.other_types += std::mem::take(&mut other.other_types);
        Ok(())
    }

    fn count(&self) -> usize {
        self.all.len()
    }
}

/// `None` for a column, an index and whatever else no rule can name.
fn object(row: &mut Row<'_>) -> Cell<Object> {
    let kind =
        match &*row.required(ObjectType, |row, column| row.text(column))?.to_ascii_lowercase() {
            "db" | "d" | "database" => ObjectKind::Database,
            "tab" | "t" | "tmp" | "vol" | "table" => ObjectKind::Table,
            "viw" | "v" | "view" => ObjectKind::View,
            "mac" | "m" | "macro" => ObjectKind::Macro,
            "udf" | "tbf" | "agg" | "ags" | "sta" | "function" => ObjectKind::Function,
            "sp" | "xsp" | "procedure" => ObjectKind::Procedure,
            _ => return Ok(None),
        };
    let database = row.required(ObjectDatabaseName, |row, column| row.text(column))?;
    let name = match kind {
        ObjectKind::Database => database,
        _ => {
            format!("{database}.{}", row.required(ObjectTableName, |row, column| row.text(column))?)
                .into()
        }
    };
    Ok(Some(Object { kind, name }))
}

impl Uses {
    /// Gives each request its objects. Requests of one type with the same objects share a [`Statement`].
    pub(in crate::export) fn attach_to(mut self, records: &mut [Record], notes: &mut Vec<String>) {
        self.all.sort_unstable_by_key(|&(query_id, _)| query_id);
        let mut by_request: HashMap<u64, &[(u64, Object)]> =
            self.all.chunk_by(|a, b| a.0 == b.0).map(|uses| (uses[0].0, uses)).collect();
        // The old statement is kept beside the new, so that its address, which is in the key, is not reused.
        let mut shared = HashMap::default();
        for record in records {
            let Some(uses) = by_request.remove(&record.query_id) else { continue };
            let old = record.statement.take();
            let known = old.iter().flat_map(|statement| &statement.objects);
            let mut objects: Vec<_> =
                known.chain(uses.iter().map(|(_, object)| object)).cloned().collect();
            objects.sort_unstable();
            objects.dedup();
            let (_, new) = shared
                .entry((old.as_ref().map(Arc::as_ptr), objects))
                .or_insert_with_key(|(_, objects)| {
                    let new = Statement {
                        objects: objects.clone(),
                        ..old.as_deref().cloned().unwrap_or_default()
                    };
                    (old, Arc::new(new))
                });
            record.statement = Some(Arc::clone(new));
        }
        let others = self.other_types;
        notes.extend((others > 0).then(|| {
            format!(
                "Object rows of a type that no rule can name, such as columns, left out: {others}."
            )
        }));
        let strays: usize = by_request.values().map(|uses| uses.len()).sum();
        notes.extend((strays > 0).then(|| {
            format!("Object rows whose QueryID is not in the query log, left out: {strays}.")
        }));
    }
}
