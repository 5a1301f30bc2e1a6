//! Reads a source and a query back from the columns of a log record.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{
    BandLevels, Field, Fields, Query, Source, Statement, Target, TargetKind, Utility,
};
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Object, ObjectKind, Origin, Record};
use foldhash::HashMap;

/// The most queries that a decoder remembers. It needs a bound, as every row may differ.
const REMEMBERED_QUERIES: usize = 1 << 16;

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
pub struct RecordDecoder<'a> {
    /// The fields that the log leaves unknown on every row.
    unknown: Fields,
    /// The most AMPs that any row used.
    widest: u32,
    sources: HashMap<(&'a Origin, Option<&'a str>), Arc<Source>>,
    /// Lets rows that differ only in their transaction's band share one source.
    distinct_sources: HashMap<Source, Arc<Source>>,
    queries: HashMap<QueryKey<'a>, Arc<Query>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct QueryKey<'a> {
    statement: Option<*const ampgate_dbql::Statement>,
    band: Option<&'a str>,
    utility: Option<Utility>,
    all_amp: bool,
    amps: u32,
    estimated_time: Duration,
    final_rows: u64,
    step_rows: u64,
}

impl<'a> RecordDecoder<'a> {
    /// Creates a decoder for the rows of `log`.
    pub fn new(log: &'a Log) -> Self {
        let is_logged = |field| match field {
            _ if log.columns.contains(column_of(field)) => true,
            Field::AllAmp => log.columns.contains(Column::NumOfActiveAMPs),
            Field::Utility => log.columns.contains(Column::AppID),
            _ => false,
        };
        Self {
            unknown: Field::ALL.into_iter().filter(|&field| !is_logged(field)).collect(),
            widest: log.records.iter().filter_map(|record| record.active_amps).max().unwrap_or(0),
            sources: HashMap::default(),
            distinct_sources: HashMap::default(),
            queries: HashMap::default(),
        }
    }

    /// Returns who sent the request and what it asked.
    pub fn decode(&mut self, record: &'a Record) -> (Arc<Source>, Arc<Query>) {
        let band = record.query_band.as_deref();
        let source = self.sources.entry((&record.origin, band)).or_insert_with(|| {
            let source = source(&record.origin, band, self.unknown);
            let distinct = self.distinct_sources.entry(source);
            distinct.or_insert_with_key(|source| Arc::new(source.clone())).clone()
        });
        let amps = record.active_amps.unwrap_or(0);
        let key = QueryKey {
            statement: record.statement.as_ref().map(Arc::as_ptr),
            band,
            utility: utility(record),
            all_amp: record.all_amp.unwrap_or(amps > 1 && amps == self.widest),
            amps,
            estimated_time: record.estimated_time.or_zero(),
            final_rows: record.estimated_final_rows.or_zero(),
            step_rows: record.estimated_step_rows.or_zero(),
        };
        if self.queries.len() == REMEMBERED_QUERIES {
            self.queries.clear();
        }
        let entry = self.queries.entry(key);
        let query = entry.or_insert_with_key(|key| Arc::new(query(record, key, self.unknown)));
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
    }
}

fn query(record: &Record, key: &QueryKey<'_>, mut unknown: Fields) -> Query {
    let no_statement = ampgate_dbql::Statement::default();
    let statement = record.statement.as_deref().unwrap_or(&no_statement);
    let joins: Result<_, _> = statement.joins.iter().map(|join| join.parse()).collect();
    if joins.is_err() {
        unknown.insert(Field::Join);
    }
    Query {
        statement: statement.kind.as_deref().map(Statement::from_log),
        targets: statement.objects.iter().map(target).collect(),
        band: band_levels(key.band, &mut unknown).transaction,
        all_amp: key.all_amp,
        amps: key.amps,
        estimated_time: key.estimated_time,
        final_rows: key.final_rows,
        step_rows: key.step_rows,
        joins: joins.unwrap_or_default(),
        full_scan: statement.full_scan,
        table_percent: statement.table_percent.unwrap_or(0.0),
        utility: key.utility,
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

/// Finds the utility by `UtilityName`, or else by the `AppID` under which it logs on.
fn utility(record: &Record) -> Option<Utility> {
    const APPLICATIONS: [(&str, Utility); 7] = [
        ("FASTLOAD", Utility::FastLoad),
        ("TPTLOAD", Utility::FastLoad),
        ("MULTLOAD", Utility::MultiLoad),
        ("TPTUPD", Utility::MultiLoad),
        ("FASTEXP", Utility::FastExport),
        ("TPTEXP", Utility::FastExport),
        ("TPUMPEXE", Utility::TPump),
    ];
    let named = record.statement.as_ref().and_then(|statement| statement.utility.as_deref());
    named.and_then(|name| name.parse().ok()).or_else(|| {
        let find = |name| APPLICATIONS.iter().find(|(id, _)| id.eq_ignore_ascii_case(name));
        let mut names = named.into_iter().chain(record.origin.application.as_deref());
        names.find_map(find).map(|&(_, utility)| utility)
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
