//! Converts between what the rules see of a request (a source and a query) and a log record.
//!
//! A [`Recorder`] writes records. With the feature `decode`, a `RecordDecoder` reads them back.

#[cfg(feature = "decode")]
mod decode;
#[cfg(feature = "decode")]
mod utility;

use std::hash::Hash;
use std::sync::Arc;

use ampgate_classify::{
    self as classify, BandLevels, Field, Join, Query, Source, Target, TargetKind, UtilityKind,
};
use ampgate_dbql::{Object, ObjectKind, Origin, Record, Statement};
use foldhash::HashMap;
use jiff::civil::DateTime;

#[cfg(feature = "decode")]
pub use decode::{RecordDecoder, column_of};

/// The most values of one kind that a [`Recorder`] remembers.
const MAX_SHARED: usize = 1 << 16;

/// The parts of a query that a [`Statement`] is made from. The last is the table percent's bits.
type StatementKey =
    (Option<classify::Statement>, Option<UtilityKind>, Vec<Target>, Vec<Join>, bool, u64);

/// Begins log records. Records with equal sources or statements share that memory.
#[derive(Debug, Clone, Default)]
pub struct Recorder {
    replica: Option<Arc<str>>,
    /// Each source's origin, and the query band of its requests whose transactions set none.
    origins: HashMap<Source, (Arc<Origin>, Option<Arc<str>>)>,
    statements: HashMap<StatementKey, Arc<Statement>>,
}

impl Recorder {
    /// Returns a recorder that names a copy of a service in the column `Replica`.
    pub(crate) fn of_replica(replica: Option<Arc<str>>) -> Self {
        Self { replica, ..Self::default() }
    }

    /// Returns a record that says who asked and what, with NULL for each unknown field.
    ///
    /// The caller adds the times and usage, and [`Core::fill`](crate::Core::fill) adds the rest.
    #[inline]
    pub fn begin(
        &mut self,
        query_id: u64,
        start: DateTime,
        source: &Source,
        query: &Query,
    ) -> Record {
        let (origin, session_band) = shared(&mut self.origins, source, || {
            let replica = self.replica.clone().or(source.replica.as_deref().map(Arc::from));
            let origin = Origin { replica, ..origin(source) };
            (Arc::new(origin), band(source, &Query::default()))
        });
        let Query { statement, targets, joins, full_scan, table_percent, .. } = query;
        let percent = table_percent.to_bits();
        let shape =
            (*statement, query.utility_kind(), targets.clone(), joins.clone(), *full_scan, percent);
        let knows = |field| !query.unknown.contains(field);
        Record {
            query_band: if query.band.is_empty() { session_band } else { band(source, query) },
            statement: Some(shared(&mut self.statements, &shape, || Arc::new(statement_of(query)))),
            estimated_time: knows(Field::EstimatedTime).then_some(query.estimated_time).into(),
            estimated_final_rows: knows(Field::FinalRows).then_some(query.final_rows).into(),
            estimated_step_rows: knows(Field::StepRows).then_some(query.step_rows).into(),
            all_amp: knows(Field::AllAmp).then_some(query.all_amp),
            cost: query.cost.max(1),
            ..Record::new(query_id, start, origin)
        }
    }
}

fn shared<K: Hash + Eq + Clone, V: Clone>(
    known: &mut HashMap<K, V>,
    key: &K,
    make: impl FnOnce() -> V,
) -> V {
    if let Some(value) = known.get(key) {
        return value.clone();
    }
    if known.len() == MAX_SHARED {
        known.clear();
    }
    known.entry(key.clone()).or_insert_with(make).clone()
}

fn origin(source: &Source) -> Origin {
    let name =
        |field| source.name(field).filter(|_| !source.unknown.contains(field)).map(Arc::from);
    Origin {
        user: name(Field::User),
        account: name(Field::Account),
        profile: name(Field::Profile),
        application: name(Field::Application),
        client_id: name(Field::ClientId),
        client_address: source.ip.map(|address| address.to_string().into()),
        ..Origin::default()
    }
}

fn band(source: &Source, query: &Query) -> Option<Arc<str>> {
    Some(BandLevels::format(source, query)).filter(|text| !text.is_empty()).map(Arc::from)
}

fn statement_of(query: &Query) -> Statement {
    let object = |target: &Target| Object {
        kind: match target.kind {
            TargetKind::Database => ObjectKind::Database,
            TargetKind::Table => ObjectKind::Table,
            TargetKind::View => ObjectKind::View,
            TargetKind::Macro => ObjectKind::Macro,
            TargetKind::Function => ObjectKind::Function,
            TargetKind::Procedure => ObjectKind::Procedure,
        },
        name: target.name.as_str().into(),
    };
    Statement {
        kind: query.statement.map(|kind| kind.name().into()),
        utility: query.utility_kind().map(|kind| kind.to_string().into()),
        objects: query.targets.iter().map(object).collect(),
        joins: query.joins.iter().map(|join| join.name().into()).collect(),
        full_scan: query.full_scan,
        table_percent: Some(query.table_percent).filter(|&percent| percent > 0.0),
    }
}
