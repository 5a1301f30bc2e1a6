//! The flags that describe one request.

use std::net::IpAddr;
use std::path::PathBuf;

use ampgate::file::TimeSpan;
use ampgate_classify::{
    BandLevels, Join, Plan, Query, RequestSpec, Source, Statement, Target, TargetKind, UtilityKind,
};
use ampgate_sim_driver::file::load_plan;

use crate::input::TextFile;
use crate::values;

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "One request (the defaults are those of a request in a scenario)")]
pub(super) struct RequestFlags {
    /// A file of EXPLAIN text
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// The database user [default: anonymous]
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
    /// The query band, such as "job=close;", or by level as in "=T> a=1; =S> b=2;"
    #[arg(long, value_name = "PAIRS")]
    query_band: Option<BandLevels>,
    /// The databases that the request uses
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    database: Vec<String>,
    /// The tables that the request uses, such as sales.orders
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    table: Vec<String>,
    /// The views that the request uses
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    view: Vec<String>,
    /// The macros that the request runs
    #[arg(long = "macro", value_name = "NAMES", value_delimiter = ',')]
    macros: Vec<String>,
    /// The functions that the request calls
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    function: Vec<String>,
    /// The procedures that the request calls
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    procedure: Vec<String>,
    /// The statement type [default: insert for a load, else the plan's, else select]
    #[arg(long, value_name = "TYPE")]
    statement: Option<Statement>,
    /// The request runs on all AMPs
    #[arg(long)]
    all_amp: bool,
    /// The most AMPs that a step runs on [default: the plan's, else 1, or all for a bulk utility]
    #[arg(long, value_name = "N")]
    amps: Option<u32>,
    /// The estimated times of all steps, added up, such as 90s
    #[arg(long, value_name = "TIME")]
    estimated_time: Option<TimeSpan>,
    /// The estimated rows of the answer
    #[arg(long, value_name = "N")]
    final_rows: Option<u64>,
    /// The estimated rows of the largest step
    #[arg(long, value_name = "N")]
    step_rows: Option<u64>,
    /// The join methods, such as product, in place of the plan's
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    join: Option<Vec<Join>>,
    /// The request reads a whole table
    #[arg(long)]
    full_scan: bool,
    /// The largest percentage of any table that the request reads
    #[arg(long, value_name = "PERCENT", value_parser = values::percent)]
    table_percent: Option<f64>,
    /// The utility, such as fastload or backup, or one variant, such as fastload/tpt
    #[arg(long, value_name = "NAME")]
    utility: Option<UtilityKind>,
    /// How much the request takes of a limit that counts cost [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cost: Option<u32>,
}

impl RequestFlags {
    pub(super) fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub(super) fn plan(&self) -> miette::Result<Option<Plan>> {
        let Some(path) = &self.plan else { return Ok(None) };
        let file = TextFile::read(path)?;
        load_plan(&file.text).map(Some).map_err(|error| file.error(error))
    }

    pub(super) fn source(&self) -> Source {
        self.spec().source(None)
    }

    /// Returns what the request asks for on a system that has `amps` AMPs.
    pub(super) fn query(&self, plan: Option<&Plan>, amps: u32) -> Query {
        // With no plan, the work is taken to be on one AMP, unless a utility runs it in phases.
        let has_phases = self.utility.is_some_and(|kind| kind.family.is_job());
        let mut work = plan.map_or(Query { amps: 1, ..Query::default() }, |plan| plan.query(amps));
        if self.all_amp || (has_phases && plan.is_none()) {
            work = Query { all_amp: true, amps, ..work };
        }
        work.amps = self.amps.unwrap_or(work.amps);
        self.spec().query(work)
    }

    fn spec(&self) -> RequestSpec {
        let mut targets = Vec::new();
        for (kind, names) in [
            (TargetKind::Database, &self.database),
            (TargetKind::Table, &self.table),
            (TargetKind::View, &self.view),
            (TargetKind::Macro, &self.macros),
            (TargetKind::Function, &self.function),
            (TargetKind::Procedure, &self.procedure),
        ] {
            targets.extend(names.iter().map(|name| Target::new(kind, name)));
        }
        RequestSpec {
            user: self.user.clone(),
            account: self.account.clone(),
            profile: self.profile.clone(),
            application: self.application.clone(),
            client_id: self.client_id.clone(),
            ip: self.ip,
            query_band: self.query_band.clone().unwrap_or_default(),
            statement: self.statement,
            utility: self.utility,
            targets,
            estimated_time: self.estimated_time.map(|time| time.0),
            final_rows: self.final_rows,
            step_rows: self.step_rows,
            joins: self.join.clone(),
            full_scan: self.full_scan.then_some(true),
            table_percent: self.table_percent,
            cost: self.cost,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use ampgate_sim_driver::file::{self, Overrides};
    use clap::Parser;
    use rstest::rstest;

    use super::*;

    const PLAN: &str = "1) First, we do a single-AMP JOIN step from db.a by way of the primary
        index, which is joined to db.b. They are joined using a merge join.";

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: RequestFlags,
    }

    #[rstest]
    #[case("", "steps = [{ amp = 0 }]")]
    #[case("--utility tpump", "utility = 'tpump', steps = [{ amp = 0 }]")]
    #[case("--utility fastload", "utility = 'fastload', steps = [{}]")]
    #[case("--all-amp --full-scan", "full_scan = true, steps = [{}]")]
    #[case("--amps 3 --final-rows 9", "final_rows = 9, steps = [{ amps = 3 }]")]
    #[case("--plan p --utility fastexport", "plan = 'p', utility = 'fastexport'")]
    #[case("--plan p --join hash --table db.a", "plan = 'p', join = 'hash', table = 'db.a'")]
    fn flags_describe_the_request_that_a_scenario_would(#[case] flags: &str, #[case] keys: &str) {
        let flags = Line::parse_from(format!("classify {flags}").split_whitespace()).flags;
        let plan = flags.plan.as_ref().map(|_| load_plan(PLAN).unwrap());
        let text = format!("request = [{{ {keys} }}]");
        let read = |_: &Path| Ok(PLAN.to_owned());
        let scenario = file::load(Path::new("s"), &text, &read, &Overrides::default()).unwrap();
        let job = scenario.requests.job(0);
        assert_eq!(flags.source(), *job.source);
        assert_eq!(flags.query(plan.as_ref(), scenario.system.amps()), *job.query);
    }
}
