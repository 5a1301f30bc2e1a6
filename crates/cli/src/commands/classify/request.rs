//! One request, described on the command line.

use std::net::IpAddr;
use std::path::PathBuf;

use ampgate::file::TimeSpan;
use ampgate_classify::{
    BandLevels, Join, Plan, Query, Source, Statement, Target, TargetKind, Utility,
};

use crate::input::TextFile;
use crate::values;

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(
    next_help_heading = "One request (what is left out is the plan's, or else absent or zero)"
)]
pub(super) struct RequestFlags {
    /// A file of EXPLAIN text
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The database user
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The account string
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// The user's profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The client program
    #[arg(long, value_name = "NAME")]
    application: Option<String>,
    /// The user's name on the client machine
    #[arg(long, value_name = "NAME")]
    client_id: Option<String>,
    /// The client's address
    #[arg(long, value_name = "ADDRESS")]
    ip: Option<IpAddr>,
    /// Such as "job=close;", or by level "=T> a=1; =S> b=2;"
    #[arg(long, value_name = "PAIRS")]
    query_band: Option<BandLevels>,
    /// Databases that it uses
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    database: Vec<String>,
    /// Tables that it uses, such as sales.orders
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    table: Vec<String>,
    /// Views that it uses
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    view: Vec<String>,
    /// Macros that it runs
    #[arg(long = "macro", value_name = "NAMES", value_delimiter = ',')]
    macros: Vec<String>,
    /// Functions that it calls
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    function: Vec<String>,
    /// Procedures that it calls
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    procedure: Vec<String>,
    /// Its statement type [default: select, or insert for a load]
    #[arg(long, value_name = "TYPE")]
    statement: Option<Statement>,
    /// It runs on all AMPs
    #[arg(long)]
    all_amp: bool,
    /// The most AMPs that a step runs on [default: 1, or all]
    #[arg(long, value_name = "N")]
    amps: Option<u32>,
    /// The estimates of all steps, added up, such as 90s
    #[arg(long, value_name = "TIME")]
    estimated_time: Option<TimeSpan>,
    /// The estimated rows of the answer
    #[arg(long, value_name = "N")]
    final_rows: Option<u64>,
    /// The estimated rows of the largest step
    #[arg(long, value_name = "N")]
    step_rows: Option<u64>,
    /// Its join methods, such as product
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    join: Vec<Join>,
    /// It reads a whole table
    #[arg(long)]
    full_scan: bool,
    /// The largest part of a table that it reads
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    table_percent: Option<f64>,
    /// fastload, multiload, fastexport or tpump
    #[arg(long, value_name = "NAME")]
    utility: Option<Utility>,
}

impl RequestFlags {
    pub(super) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn plan(&self) -> miette::Result<Option<Plan>> {
        let Some(path) = &self.plan else { return Ok(None) };
        let document = TextFile::read(path)?;
        ampgate_sim_driver::file::load_plan(&document.text)
            .map(Some)
            .map_err(|error| document.error(error))
    }

    pub(super) fn source(&self) -> Source {
        let band = self.query_band.clone().unwrap_or_default();
        Source {
            account: self.account.clone(),
            profile: self.profile.clone(),
            application: self.application.clone(),
            client_id: self.client_id.clone(),
            ip: self.ip,
            session_band: band.session,
            profile_band: band.profile,
            ..Source::user(self.user.clone().unwrap_or_default())
        }
    }

    pub(super) fn query(&self, plan: Option<&Plan>, amps: u32) -> Query {
        let mut planned =
            plan.map_or(Query { amps: 1, ..Query::default() }, |plan| plan.query(amps));
        for (kind, names) in [
            (TargetKind::Database, &self.database),
            (TargetKind::Table, &self.table),
            (TargetKind::View, &self.view),
            (TargetKind::Macro, &self.macros),
            (TargetKind::Function, &self.function),
            (TargetKind::Procedure, &self.procedure),
        ] {
            planned.targets.extend(names.iter().map(|name| Target::new(kind, name)));
        }
        planned.joins.extend(&self.join);
        let usual = Statement::assumed(self.utility, planned.statement);
        let all_amp = self.all_amp || self.utility.is_some_and(|job| job != Utility::TPump);
        let final_rows = self.final_rows.unwrap_or(planned.final_rows);
        let table_percent = if self.full_scan { 100.0 } else { planned.table_percent };
        Query {
            statement: self.statement.or(Some(usual)),
            band: self.query_band.clone().unwrap_or_default().transaction,
            all_amp: all_amp || planned.all_amp,
            amps: self.amps.unwrap_or(if all_amp { amps } else { planned.amps }),
            estimated_time: self.estimated_time.map_or(planned.estimated_time, |time| time.0),
            final_rows,
            step_rows: self.step_rows.unwrap_or(planned.step_rows.max(final_rows)),
            full_scan: self.full_scan || planned.full_scan,
            table_percent: self.table_percent.unwrap_or(table_percent),
            utility: self.utility,
            ..planned
        }
    }
}
