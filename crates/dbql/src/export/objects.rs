//! Reads `DBQLObjTbl`, which lists the objects that each request named.

use std::sync::Arc;

use foldhash::HashMap;

use super::cache::Cache;
use super::cell::{Cell, Row};
use super::error::Fault;
use super::header::Kind;
use super::note::{Note, add_count};
use crate::Column::*;
use crate::{Object, ObjectKind, Record};

#[derive(Default)]
pub(super) struct Uses {
    /// Each object, with the `QueryID` of the request that named it.
    pub all: Vec<(u64, Object)>,
    /// Counts the rows of columns, indexes and the like.
    pub other_types: usize,
}

impl Uses {
    pub(super) fn push(&mut self, row: &mut Row<'_>, cache: &mut Cache) -> Result<(), Fault> {
        let query_id = row.required(QueryID, Row::id)?;
        match cache.objects.get(row, &[ObjectType, ObjectDatabaseName, ObjectTableName], object)? {
            Some(object) => self.all.push((query_id, object)),
            None => self.other_types += 1,
        }
        Ok(())
    }

    /// Gives each request its objects. Requests that are alike share one statement.
    pub(super) fn attach_to(mut self, records: &mut [Record], notes: &mut Vec<Note>) {
        self.all.sort_unstable_by_key(|&(query_id, _)| query_id);
        let mut by_request: HashMap<u64, &[(u64, Object)]> =
            self.all.chunk_by(|a, b| a.0 == b.0).map(|uses| (uses[0].0, uses)).collect();
        // The old statement's address is in the key. The map keeps it alive, so it is not reused.
        let mut shared = HashMap::default();
        for record in records {
            let Some(uses) = by_request.remove(&record.query_id) else { continue };
            let old = record.statement.take();
            let mut objects = old.as_ref().map_or(Vec::new(), |old| old.objects.clone());
            objects.extend(uses.iter().map(|(_, object)| object.clone()));
            objects.sort_unstable();
            objects.dedup();
            let key = (old.as_ref().map(Arc::as_ptr), objects);
            let (_, new) = shared.entry(key).or_insert_with_key(|(_, objects)| {
                let mut new = old.as_deref().cloned().unwrap_or_default();
                new.objects.clone_from(objects);
                (old, Arc::new(new))
            });
            record.statement = Some(Arc::clone(new));
        }
        add_count(notes, self.other_types, Note::OtherObjectTypes);
        let unmatched = by_request.values().map(|uses| uses.len()).sum();
        add_count(notes, unmatched, |rows| Note::Unmatched(Kind::Objects, rows));
    }
}

/// Returns `None` for a column, an index and whatever else no rule can name.
fn object(row: &mut Row<'_>) -> Cell<Object> {
    let kind = match &*row.required(ObjectType, Row::text)?.to_ascii_lowercase() {
        "db" | "d" | "database" => ObjectKind::Database,
        "tab" | "t" | "tmp" | "vol" | "table" => ObjectKind::Table,
        "viw" | "v" | "view" => ObjectKind::View,
        "mac" | "m" | "macro" => ObjectKind::Macro,
        "udf" | "tbf" | "agg" | "ags" | "sta" | "function" => ObjectKind::Function,
        "sp" | "xsp" | "procedure" => ObjectKind::Procedure,
        _ => return Ok(None),
    };
    let mut name = row.required(ObjectDatabaseName, Row::text)?;
    if kind != ObjectKind::Database {
        name = format!("{name}.{}", row.required(ObjectTableName, Row::text)?).into();
    }
    Ok(Some(Object { kind, name }))
}
