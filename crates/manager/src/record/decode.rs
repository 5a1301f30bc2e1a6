//! Reads a source and a query back from the columns of a log record.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{
    BandLevels, Field, Fields, Query, Source, Statement, Target, TargetKind, Utility, UtilityKind,
};
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Object, ObjectKind, Origin, Record};
use foldhash::{HashMap, HashSet};

use super::utility;

/// The most sources or queries that a decoder remembers, because every row may differ.
const REMEMBERED: usize = 1 << 16;

/// Returns the column that gives a field. An object export also gives [`Field::Targets`].
pub fn column_of(field: Field) -> Column {
    match field {
        Field::User => Column::UserName,
        Field::Account => Column::AcctString,
        Field::Profile => Column::ProfileName,
        Field::Application => Column::AppID,
        Field::ClientId => Column::ClientID,
        Field::Ip => Column::ClientAddr,
        Field::QueryBand => Column::QueryBand,
        Field::Targets => Column::Objects,
        Field::Statement => Column::StatementType,
        Field::AllAmp => Column::TDWMAllAmpFlag,
        Field::Amps => Column::NumOfActiveAMPs,
        Field::EstimatedTime => Column::TDWMEstTotalTime,
        Field::FinalRows => Column::TDWMEstLastRows,
        Field::StepRows => Column::TDWMEstMaxRows,
        Field::Join => Column::JoinTypes,
        Field::FullScan => Column::FullScan,
        Field::TablePercent => Column::TablePercent,
        Field::Utility => Column::UtilityName,
    }
}

/// Gives each row of a log a [`Source`] and a [`Query`]. Fields that the log lacks are unknown.
///
/// Rows that look the same to the rules get the same `Arc`s.
#[derive(Debug)]
pub struct RecordDecoder {
    /// The fields that the log leaves unknown on every row.
    unknown: Fields,
    /// The most AMPs that any row used.
    widest: u32,
    /// Whether the log has `LSN`, so that a row without one is known to be plain SQL.
    has_lsn: bool,
    replicas: usize,
    /// The utility of each `LSN`, if some row of that job shows it.
    jobs: HashMap<u32, UtilityKind>,
    sources: HashMap<(Arc<Origin>, Band), Arc<Source>>,
    /// Lets rows that differ only in their transaction's band share one source.
    distinct_sources: HashMap<Source, Arc<Source>>,
    /// Each value keeps its statement alive, so that no other can get the address in its key.
    queries: HashMap<QueryKey, (Arc<Query>, Option<Arc<ampgate_dbql::Statement>>)>,
}

type Band = Option<Arc<str>>;

#[derive(Debug, PartialEq, Eq, Hash)]
struct QueryKey {
    statement: Option<*const ampgate_dbql::Statement>,
    band: Band,
    utility: Option<UtilityKind>,
    all_amp: bool,
    amps: u32,
    estimated_time: Duration,
    final_rows: u64,
    step_rows: u64,
    cost: u32,
}

impl RecordDecoder {
    /// Creates a decoder for the rows of `log`.
    pub fn new(log: &Log) -> Self {
        let is_logged = |field| match field {
            _ if log.columns.contains(column_of(field)) => true,
            Field::AllAmp => log.columns.contains(Column::NumOfActiveAMPs),
            Field::Utility => !log.columns.is_disjoint(Column::AppID | Column::LSN),
            _ => false,
        };
        let in_jobs = log.records.iter().filter(|record| record.origin.lsn != 0);
        let jobs = in_jobs.filter_map(|record| Some((record.origin.lsn, utility::shown(record)?)));
        let runs = log.records.chunk_by(|a, b| a.origin.replica == b.origin.replica);
        Self {
            has_lsn: log.columns.contains(Column::LSN),
            replicas: HashSet::from_iter(runs.map(|run| &run[0].origin.replica)).len(),
            jobs: jobs.collect(),
            unknown: Field::ALL.into_iter().filter(|&field| !is_logged(field)).collect(),
            widest: log.records.iter().filter_map(|record| record.active_amps).max().unwrap_or(0),
            sources: HashMap::default(),
            distinct_sources: HashMap::default(),
            queries: HashMap::default(),
        }
    }

    /// Returns how many replicas wrote the rows, of which all that name none count as one. If there
    /// are several, each source names its own.
    pub fn replicas(&self) -> usize {
        self.replicas
    }

    /// Returns the utility whose job a row is part of. A job that names none counts as a FastLoad.
    pub fn utility(&self, record: &Record) -> Option<Utility> {
        self.utility_kind(record).map(|kind| kind.family)
    }

    fn utility_kind(&self, record: &Record) -> Option<UtilityKind> {
        if let Some(stated) = utility::stated(record) {
            return Some(stated);
        }
        let shown = utility::shown(record);
        match record.origin.lsn {
            // A load tool also sends plain SQL, such as the DDL before and after its job.
            0 => shown.filter(|it| !self.has_lsn || it.family == Utility::TPump),
            lsn => shown.or(self.jobs.get(&lsn).copied()).or(Some(Utility::FastLoad.into())),
        }
    }

    /// Returns who sent the request and what it asked.
    pub fn decode(&mut self, record: &Record) -> (Arc<Source>, Arc<Query>) {
        let band = record.query_band.as_deref();
        let utility = self.utility_kind(record);
        if self.sources.len() == REMEMBERED {
            self.sources.clear();
        }
        let entry = self.sources.entry((record.origin.clone(), record.query_band.clone()));
        let source = entry.or_insert_with(|| {
            let replica = record.origin.replica.as_deref().filter(|_| self.replicas > 1);
            let replica = replica.map(str::to_owned);
            let source = Source { replica, ..source(&record.origin, band, self.unknown) };
            let distinct = self.distinct_sources.entry(source);
            distinct.or_insert_with_key(|source| Arc::new(source.clone())).clone()
        });
        let amps = record.active_amps.unwrap_or(0);
        let key = QueryKey {
            statement: record.statement.as_ref().map(Arc::as_ptr),
            band: record.query_band.clone(),
            utility,
            all_amp: record.all_amp.unwrap_or(amps > 1 && amps == self.widest),
            amps,
            estimated_time: record.estimated_time.or_zero(),
            final_rows: record.estimated_final_rows.or_zero(),
            step_rows: record.estimated_step_rows.or_zero(),
            cost: record.cost,
        };
        if self.queries.len() == REMEMBERED {
            self.queries.clear();
        }
        let entry = self.queries.entry(key);
        let (query, _) = entry.or_insert_with_key(|key| {
            (Arc::new(query(record, key, self.unknown)), record.statement.clone())
        });
        (source.clone(), query.clone())
    }
}

fn source(origin: &Origin, band: Option<&str>, mut unknown: Fields) -> Source {
    let text = |name: &Option<Arc<str>>| name.as_deref().map(str::to_owned);
    let levels = band_levels(band, &mut unknown);
    let address = origin.client_address.as_deref();
    let ip = address.and_then(|text| {
        text.parse().or_else(|_| text.parse().map(|both: SocketAddr| both.ip())).ok()
    });
    if address.is_some() && ip.is_none() {
        unknown.insert(Field::Ip);
    }
    Source {
        user: text(&origin.user).unwrap_or_default(),
        account: text(&origin.account),
        profile: text(&origin.profile),
        application: text(&origin.application),
        client_id: text(&origin.client_id),
        ip,
        session_band: levels.session,
        profile_band: levels.profile,
        unknown,
        replica: None,
    }
}

fn query(record: &Record, key: &QueryKey, mut unknown: Fields) -> Query {
    let no_statement = ampgate_dbql::Statement::default();
    let statement = record.statement.as_deref().unwrap_or(&no_statement);
    let joins: Result<_, _> = statement.joins.iter().map(|join| join.parse()).collect();
    if joins.is_err() {
        unknown.insert(Field::Join);
    }
    Query {
        statement: statement.kind.as_deref().map(Statement::from_log),
        targets: statement.objects.iter().map(target).collect(),
        doubtful_targets: Vec::new(),
        band: band_levels(key.band.as_deref(), &mut unknown).transaction,
        all_amp: key.all_amp,
        amps: key.amps,
        estimated_time: key.estimated_time,
        final_rows: key.final_rows,
        step_rows: key.step_rows,
        joins: joins.unwrap_or_default(),
        full_scan: statement.full_scan,
        table_percent: statement.table_percent.unwrap_or(0.0),
        cost: key.cost,
        utility: key.utility.map(|kind| kind.family),
        variant: key.utility.and_then(|kind| kind.variant).unwrap_or_default(),
        unknown,
    }
}

/// Parses a band. One that is malformed, as when the export cut it short, is marked unknown.
fn band_levels(band: Option<&str>, unknown: &mut Fields) -> BandLevels {
    band.unwrap_or_default().parse().unwrap_or_else(|_| {
        unknown.insert(Field::QueryBand);
        BandLevels::default()
    })
}

fn target(object: &Object) -> Target {
    let kind = match object.kind {
        ObjectKind::Database => TargetKind::Database,
        ObjectKind::Table => TargetKind::Table,
        ObjectKind::View => TargetKind::View,
        ObjectKind::Macro => TargetKind::Macro,
        ObjectKind::Function => TargetKind::Function,
        ObjectKind::Procedure => TargetKind::Procedure,
    };
    Target::new(kind, &*object.name)
}
