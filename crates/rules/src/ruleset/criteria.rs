//! The `match` and `exclude` tables.

use std::collections::BTreeMap;

use ampgate_classify::{
    BandPattern, Bounds, Criteria, Criterion, Pattern, Statement, TargetKind, TargetPattern,
};
use serde::Deserialize;

use super::names::{List, checked_text, values};
use super::{MAX_RULES, MAX_VALUES};
use crate::file::{ConfigError, OneOrMany, PlainOr, Spanned, Table, TimeSpan};

/// One table, or a list of which any one must hold.
pub(super) type Tables = Option<Spanned<OneOrMany<Table<CriteriaFile>>>>;

/// Tests on a request. In a list of names, `*` and `?` are wildcards and letter case is ignored.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct CriteriaFile {
    /// The database user.
    user: Option<List>,
    /// The account string.
    account: Option<List>,
    /// The user's profile.
    profile: Option<List>,
    /// The client program.
    application: Option<List>,
    /// The user's name on the client machine.
    client_id: Option<List>,
    /// The client's address, a CIDR block or a pattern.
    ip: Option<List>,
    /// Query band names, each with the values that it may have.
    query_band: Option<Spanned<BTreeMap<Spanned<String>, List>>>,
    /// A database that the request uses.
    database: Option<List>,
    /// A table that the request uses.
    table: Option<List>,
    /// A view that the request uses.
    view: Option<List>,
    /// A macro that the request runs.
    r#macro: Option<List>,
    /// A function that the request calls.
    function: Option<List>,
    /// A stored procedure that the request calls.
    procedure: Option<List>,
    /// The statement type, such as `select`, `dml` or `ddl`.
    statement: Option<List>,
    /// Whether any step runs on all AMPs.
    all_amp: Option<bool>,
    /// The most AMPs that a step runs on.
    amps: Option<Spanned<PlainOr<u32, BoundsFile<u32>>>>,
    /// The optimizer's times for every step, added up.
    estimated_time: Range<TimeSpan>,
    /// The estimated rows of the answer.
    final_rows: Range<f64>,
    /// The estimated rows of the largest step.
    step_rows: Range<f64>,
    /// A join method in the plan, such as `product`.
    join: Option<List>,
    /// Whether a step reads a whole table.
    full_scan: Option<bool>,
    /// The largest part of a table that the request reads, from 0 to 100.
    table_percent: Range<f64>,
    /// `fastload`, `multiload`, `fastexport` or `tpump`.
    utility: Option<List>,
}

type Range<T> = Option<Spanned<Table<BoundsFile<T>>>>;

/// Inclusive bounds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct BoundsFile<T> {
    /// The least value that matches.
    min: Option<T>,
    /// The greatest value that matches.
    max: Option<T>,
}

/// With no `match`, the criteria take every request that is not excluded.
pub(super) fn compile(matching: &Tables, exclude: &Tables) -> Result<Criteria, ConfigError> {
    Ok(Criteria {
        any_of: tables("match", matching)?.unwrap_or_else(|| vec![Vec::new()]),
        exclude: tables("exclude", exclude)?.unwrap_or_default().concat(),
    })
}

fn tables(key: &str, written: &Tables) -> Result<Option<Vec<Vec<Criterion>>>, ConfigError> {
    let Some(list) = written else { return Ok(None) };
    match list.len() {
        0 => Err(list
            .error(format!("`{key}` is an empty list"))
            .with_help("give it a table, or leave the key out")),
        1..=MAX_RULES => list.iter().map(|table| table.compile().map(Some)).collect(),
        _ => Err(list.error(format!("`{key}` is over the limit of {MAX_RULES} tables"))),
    }
}

impl CriteriaFile {
    fn compile(&self) -> Result<Vec<Criterion>, ConfigError> {
        let names = |key, list| listed(key, list, |text| Ok(Pattern::new(text)));
        let rows = |n: f64| (n >= 0.0 && n.fract() == 0.0).then_some(n as u64);
        let percent = |n: f64| (0.0..=100.0).contains(&n).then_some(n);
        let statements = |word: &Spanned<String>| {
            Statement::group(word).map_err(|error| ConfigError::from(error).at(word.span()))
        };
        let criteria = [
            names("user", &self.user)?.map(Criterion::User),
            names("account", &self.account)?.map(Criterion::Account),
            names("profile", &self.profile)?.map(Criterion::Profile),
            names("application", &self.application)?.map(Criterion::Application),
            names("client_id", &self.client_id)?.map(Criterion::ClientId),
            listed("ip", &self.ip, Spanned::parsed)?.map(Criterion::Ip),
            self.query_band.as_ref().map(band).transpose()?,
            self.targets()?,
            listed("statement", &self.statement, statements)?
                .map(|groups| Criterion::Statement(groups.concat())),
            self.all_amp.map(Criterion::AllAmp),
            bounds("amps", "", &self.amp_range(), Some)?.map(Criterion::Amps),
            bounds("estimated_time", "", &self.estimated_time, |time| Some(time.0))?
                .map(Criterion::EstimatedTime),
            bounds("final_rows", "whole numbers from 0 up", &self.final_rows, rows)?
                .map(Criterion::FinalRows),
            bounds("step_rows", "whole numbers from 0 up", &self.step_rows, rows)?
                .map(Criterion::StepRows),
            listed("join", &self.join, Spanned::parsed)?.map(Criterion::Join),
            self.full_scan.map(Criterion::FullScan),
            bounds("table_percent", "numbers from 0 to 100", &self.table_percent, percent)?
                .map(Criterion::TablePercent),
            listed("utility", &self.utility, Spanned::parsed)?.map(Criterion::Utility),
        ];
        Ok(criteria.into_iter().flatten().collect())
    }

    fn amp_range(&self) -> Range<u32> {
        let amps = self.amps.as_ref()?;
        let range = match amps.value {
            PlainOr::Plain(exactly) => BoundsFile { min: Some(exactly), max: Some(exactly) },
            PlainOr::Table(range) => range,
        };
        Some(Spanned::new(Table(range), amps.span()))
    }

    fn targets(&self) -> Result<Option<Criterion>, ConfigError> {
        let mut patterns = Vec::new();
        for (kind, list) in [
            (TargetKind::Database, &self.database),
            (TargetKind::Table, &self.table),
            (TargetKind::View, &self.view),
            (TargetKind::Macro, &self.r#macro),
            (TargetKind::Function, &self.function),
            (TargetKind::Procedure, &self.procedure),
        ] {
            let of_kind = listed(kind.name(), list, |name| Ok(TargetPattern::new(kind, name)))?;
            patterns.extend(of_kind.into_iter().flatten());
        }
        Ok((!patterns.is_empty()).then_some(Criterion::Targets(patterns)))
    }
}

fn listed<T>(
    key: &str,
    list: &Option<List>,
    convert: impl Fn(&Spanned<String>) -> Result<T, ConfigError>,
) -> Result<Option<Vec<T>>, ConfigError> {
    list.as_ref().map(|list| values(key, list, convert)).transpose()
}

fn band(names: &Spanned<BTreeMap<Spanned<String>, List>>) -> Result<Criterion, ConfigError> {
    if !(1..=MAX_VALUES).contains(&names.len()) {
        return Err(names.error(format!("`query_band` takes from 1 to {MAX_VALUES} names")));
    }
    let patterns = names.iter().map(|(name, list)| {
        Ok(BandPattern {
            name: checked_text("query_band", name)?.to_owned(),
            values: values("query_band", list, |text| Ok(Pattern::new(text)))?,
        })
    });
    patterns.collect::<Result<_, _>>().map(Criterion::QueryBand)
}

/// `convert` gives `None` for a value that is not among the `allowed`.
fn bounds<W: Copy, T: PartialOrd>(
    key: &str,
    allowed: &str,
    written: &Range<W>,
    convert: impl Fn(W) -> Option<T>,
) -> Result<Option<Bounds<T>>, ConfigError> {
    let Some(range) = written else { return Ok(None) };
    let checked =
        |value| convert(value).ok_or_else(|| range.error(format!("`{key}` takes {allowed}")));
    let BoundsFile { min, max } = range.value.0;
    match (min.map(checked).transpose()?, max.map(checked).transpose()?) {
        (None, None) => Err(range.error(format!("`{key}` needs `min`, `max` or both"))),
        (Some(min), Some(max)) if min > max => {
            Err(range.error(format!("`{key}` can never match: its `min` is above its `max`")))
        }
        (min, max) => Ok(Some(Bounds { min, max })),
    }
}
