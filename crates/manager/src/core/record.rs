//! From a source, a query and an account to the columns of a log record.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use ampgate_classify::{
    self as classify, BandLevels, Field, Join, Query, Source, Target, TargetKind, Utility,
};
use ampgate_dbql::{Failure, Object, ObjectKind, Origin, Outcome, Record, Statement};
use foldhash::HashMap;
use jiff::civil::DateTime;

use super::{Core, NameTable, RequestOutcome};

/// The most values of one kind that a [`Recorder`] remembers.
const MAX_SHARED: usize = 1 << 16;

/// What a record's [`Statement`] is made from. The percent is a float's bits.
type StatementKey =
    (Option<classify::Statement>, Option<Utility>, Vec<Target>, Vec<Join>, bool, u64);

/// Begins log records. Equal sources and statements share their memory, which matters in a log of millions.
#[derive(Debug, Clone, Default)]
pub struct Recorder {
    /// Each with the band that a request has if its transaction sets none.
    origins: HashMap<Source, (Arc<Origin>, Option<Arc<str>>)>,
    statements: HashMap<StatementKey, Arc<Statement>>,
}

impl Recorder {
    /// A record with who asked and what. [`Core::fill`] adds what the manager did, and the caller adds
    /// the times and the usage. A field that is unknown is NULL.
    pub fn begin(
        &mut self,
        query_id: u64,
        start: DateTime,
        source: &Source,
        query: &Query,
    ) -> Record {
        let (origin, session_band) = shared(&mut self.origins, source, || {
            (Arc::new(origin(source)), band(source, &Query::default()))
        });
        let Query { statement, utility, targets, joins, full_scan, table_percent, .. } = query;
        let shape = (
            *statement,
            *utility,
            targets.clone(),
            joins.clone(),
            *full_scan,
            table_percent.to_bits(),
        );
        let knows = |field| !query.unknown.contains(field);
        Record {
            query_band: if query.band.is_empty() { session_band } else { band(source, query) },
            statement: Some(shared(&mut self.statements, &shape, || Arc::new(statement_of(query)))),
            estimated_time: knows(Field::EstimatedTime).then_some(query.estimated_time).into(),
            estimated_final_rows: knows(Field::FinalRows).then_some(query.final_rows).into(),
            estimated_step_rows: knows(Field::StepRows).then_some(query.step_rows).into(),
            all_amp: knows(Field::AllAmp).then_some(query.all_amp),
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
        lsn: 0,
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
        utility: query.utility.map(|utility| utility.name().into()),
        objects: query.targets.iter().map(object).collect(),
        joins: query.joins.iter().map(|join| join.name().into()).collect(),
        full_scan: query.full_scan,
        table_percent: Some(query.table_percent).filter(|&percent| percent > 0.0),
    }
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Writes the manager's columns: workloads, rule, delays and flags. If the manager rejected or
    /// aborted the request, also the outcome and the error; otherwise those are left as they are.
    pub fn fill(&self, outcome: &RequestOutcome, record: &mut Record) {
        self.labels.names.fill(outcome, record);
    }
}

impl NameTable {
    /// See [`Core::fill`].
    pub(crate) fn fill(&self, outcome: &RequestOutcome, record: &mut Record) {
        record.workload = Some(self[outcome.workload].clone());
        record.final_workload = Some(self[outcome.final_workload].clone());
        record.rule = outcome.rule.map(|rule| self[rule].clone());
        record.delay = outcome.delay.into();
        record.workload_delay = outcome.workload_delay.into();
        record.exception_value = outcome.exception_value;
        record.throttle_bypassed = outcome.throttle_bypassed;
        record.warning_only = outcome.warned;
        if let Some(refusal) = self.refusal(outcome) {
            let (reason, text) = (refusal.reason, refusal.to_string().into());
            record.outcome = if reason.is_abort() { Outcome::Aborted } else { Outcome::Rejected };
            record.error = Some(Arc::new(Failure { code: reason.code(), text }));
        }
    }
}
