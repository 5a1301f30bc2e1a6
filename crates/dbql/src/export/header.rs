//! A table's header: which field gives each column, and in which unit.

mod mapping;
mod search;

use std::iter;
use std::sync::Arc;

use jiff::tz::TimeZone;
use strum::VariantArray;

pub(super) use mapping::Mapping;
pub(super) use search::{Found, find};

use super::error::{Fault, Unread};
use super::kind::Kind;
use super::map::{BUILT_IN, ColumnMap, Unit};
use super::options::{Options, Remedy};
use super::postgres;
use super::split::{Syntax, unquote};
use crate::Column::{self, *};
use crate::Columns;

pub(super) const MAX_COLUMNS: usize = 16_384;

/// Returns a name in lower case, without spaces or punctuation.
pub(super) fn fold(name: &[u8]) -> impl Iterator<Item = u8> {
    let counts = |byte: &&u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    name.iter().filter(counts).map(u8::to_ascii_lowercase)
}

/// A field's name, folded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Name {
    pub whole: Vec<u8>,
    /// The ASCII letters and digits after any table's name in front.
    pub last: Vec<u8>,
}

impl Name {
    pub(super) fn new(field: &[u8]) -> Self {
        let name = unquote(field);
        let last = name.rsplit(|&byte| byte == b'.').find(|part| !part.is_empty());
        let last = fold(last.unwrap_or_default()).filter(u8::is_ascii).collect();
        Self { whole: fold(name).collect(), last }
    }
}

/// Whose names a header uses.
pub(super) enum Dialect {
    Dbql,
    Mapped(Mapping),
    Postgres(postgres::Fields),
}

pub(super) struct Header {
    pub kind: Kind,
    pub columns: Columns,
    /// The columns that occur more than once. The first of each is read.
    pub repeated: Columns,
    /// The index of each column's field. A missing column has an index that no row reaches.
    pub indexes: [usize; Column::VARIANTS.len()],
    /// The unit of each column for which a column map gives one.
    pub units: [Option<Unit>; Column::VARIANTS.len()],
    pub dialect: Dialect,
    pub syntax: Syntax,
    /// The name of each field. Unnamed fields at the end are left off.
    pub names: Vec<Name>,
    /// The columns that the first lines of JSON lack, but that a later line may have.
    pub late: Columns,
    /// The zone of timestamps that name none.
    pub zone: Option<TimeZone>,
    /// A column that the user's map needs and that the header lacks.
    lacks: Option<String>,
}

impl Header {
    /// Returns a column's field among those of a row. It is empty if the column is missing.
    #[inline(always)]
    pub(super) fn field<'a>(&self, fields: &[&'a [u8]], column: Column) -> &'a [u8] {
        fields.get(self.indexes[column as usize]).copied().unwrap_or_default()
    }

    /// Makes a header of these names, whether or not it has the columns that its kind needs.
    pub(super) fn new(names: Vec<Name>, syntax: Syntax, options: &Options) -> Self {
        let named = |dialect| Self::in_dialect(names.clone(), syntax.clone(), dialect, options);
        let mapped = |map: &Arc<ColumnMap>| named(Dialect::Mapped(Mapping::new(map, names.len())));
        let plain = named(Dialect::Dbql);
        if let Some(map) = &options.columns {
            // The map is not meant for a log's companions, nor for Ampgate's own logs.
            let is_other = plain.kind != Kind::Requests || plain.columns.contains(DelaySeconds);
            return match mapping::lacking(map, &names) {
                None => mapped(map),
                Some(_) if is_other && plain.is_complete() => plain,
                lacks => Self { lacks, ..mapped(map) },
            };
        }
        if plain.columns.contains(FirstRespTime) {
            plain
        } else if postgres::is_log(&names) {
            named(Dialect::Postgres(postgres::Fields::default()))
        } else {
            BUILT_IN
                .iter()
                .find(|map| mapping::lacking(map, &names).is_none())
                .map_or(plain, mapped)
        }
    }

    fn in_dialect(mut names: Vec<Name>, syntax: Syntax, dialect: Dialect, given: &Options) -> Self {
        let syntax = Syntax { width: names.len(), ..syntax };
        while names.pop_if(|name| name.whole.is_empty()).is_some() {}
        let mut header = Self {
            kind: Kind::Requests,
            columns: Columns::new(),
            repeated: Columns::new(),
            indexes: [usize::MAX; Column::VARIANTS.len()],
            units: [None; Column::VARIANTS.len()],
            dialect: Dialect::Dbql,
            syntax,
            names,
            late: Columns::new(),
            zone: given.time_zone.as_ref().map(|zone| zone.0.clone()),
            lacks: None,
        };
        header.dialect = match dialect {
            Dialect::Dbql => {
                header.bind_own_names(&[]);
                Dialect::Dbql
            }
            Dialect::Mapped(mapping) => Dialect::Mapped(mapping.bind(&mut header)),
            Dialect::Postgres(_) => Dialect::Postgres(postgres::Fields::bind(&mut header)),
        };
        header.columns = with_derived(header.columns);
        header.kind = Kind::from_columns(header.columns);
        header
    }

    /// Says which field gives a column.
    pub(super) fn bind(&mut self, column: Column, index: usize) {
        self.columns.insert(column);
        self.indexes[column as usize] = index;
    }

    /// Binds the fields that have Ampgate's own names, except those that a map has `taken`.
    fn bind_own_names(&mut self, taken: &[usize]) {
        let mapped = self.columns;
        // In a log from elsewhere, these common words may mean anything.
        let is_own = self.names.iter().any(|name| name.last == b"delayseconds");
        let ignored = if is_own { Columns::new() } else { Cost | Replica };
        for index in (0..self.names.len()).filter(|index| !taken.contains(index)) {
            let name = &self.names[index].last;
            let is_named = |column: &&Column| name.eq_ignore_ascii_case(column.name().as_bytes());
            match Column::NAMED.iter().find(is_named).filter(|&&it| !ignored.contains(it)) {
                Some(&column) if !self.columns.contains(column) => self.bind(column, index),
                Some(&column) if !mapped.contains(column) => self.repeated |= column,
                _ => {}
            }
        }
    }

    /// Gives a field to each key that the first lines of JSON lack. Writers leave out their NULLs.
    fn with_late_keys(self, options: &Options) -> Self {
        let own = || Column::NAMED.iter().map(|column| column.name().to_owned()).collect();
        let (dialect, keys): (_, Vec<String>) = match &self.dialect {
            Dialect::Dbql => (Dialect::Dbql, own()),
            Dialect::Mapped(mapping) => {
                let mut keys = mapping.unbound_keys(&self);
                keys.extend(iter::once_with(own).filter(|_| !mapping.map.only_mapped).flatten());
                (Dialect::Mapped(Mapping::new(&mapping.map, self.names.len())), keys)
            }
            Dialect::Postgres(_) => {
                (Dialect::Postgres(postgres::Fields::default()), postgres::json_keys())
            }
        };
        let mut names = self.names;
        for name in keys.iter().map(|key| Name::new(key.as_bytes())) {
            if !names.iter().any(|known| known.whole == name.whole || known.last == name.whole) {
                names.push(name);
            }
        }
        let syntax = search::json_syntax(&names, self.syntax.newline);
        let all = Self::in_dialect(names, syntax, dialect, options);
        Self { kind: self.kind, columns: self.columns, late: all.columns - self.columns, ..all }
    }

    pub(super) fn mapping(&self) -> Option<&Mapping> {
        match &self.dialect {
            Dialect::Mapped(mapping) => Some(mapping),
            _ => None,
        }
    }

    /// Returns the name of the other database's log that this is the header of.
    pub(super) fn recognized(&self) -> Option<Arc<str>> {
        match &self.dialect {
            Dialect::Dbql => None,
            Dialect::Mapped(mapping) => mapping.map.name.clone(),
            Dialect::Postgres(_) => Some(postgres::NAME.into()),
        }
    }

    fn is_complete(&self) -> bool {
        self.lacks.is_none() && self.kind.missing_from(self.columns).is_none()
    }

    /// Fails unless the header has all that its rows need. The message calls it `subject`.
    pub(super) fn checked(self, subject: &str) -> Result<Self, Unread<Fault>> {
        let fault = match (&self.lacks, self.kind.missing_from(self.columns)) {
            (Some(name), _) => {
                Fault::from(format!("{subject} has no `{name}`, which the column map names"))
            }
            (None, Some(missing)) => {
                let problem = format!("has no `{missing}` column, which {} needs", self.kind);
                let fault = Fault::from(format!("{subject} {problem}"));
                if self.kind == Kind::Requests { fault.with_remedy(Remedy::Columns) } else { fault }
            }
            (None, None) if self.syntax.width > MAX_COLUMNS => {
                let problem = format!("the header passes the limit of {MAX_COLUMNS} columns");
                return Err(Unread::Failed(problem.into()));
            }
            (None, None) => return Ok(self),
        };
        Err(if self.columns.is_empty() {
            Unread::Unknown(fault)
        } else {
            Unread::Incomplete(fault)
        })
    }

    /// Fails unless a row has as many fields as the header.
    #[inline]
    pub(super) fn check_width(&self, found: usize) -> Result<(), Fault> {
        let expected = self.names.len();
        if (expected..=self.syntax.width).contains(&found) {
            return Ok(());
        }
        let missing = self.columns.iter().find(|&column| self.indexes[column as usize] == found);
        let problem = format!("the header has {expected} fields, but the row has {found}");
        Err(Fault::new(missing.filter(|_| found > 1), problem))
    }
}

/// Adds the timestamps that follow from another timestamp and a length of time.
pub(super) fn with_derived(mut columns: Columns) -> Columns {
    let has_length = !columns.is_disjoint(ResponseTime | RunTime);
    if has_length && !columns.is_disjoint(StartTime | FirstRespTime) {
        columns |= StartTime | FirstRespTime;
    }
    if columns.contains(RunTime) {
        columns |= FirstStepTime;
    }
    columns
}
