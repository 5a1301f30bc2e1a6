//! `ampgate classify`.

mod request;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::core::SystemInfo;
use ampgate::record::RecordDecoder;
use ampgate_classify::{Plan, Query, Source};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::System;
use ampgate_what_if::classification::{self, ClassificationTrace, Reclassification, Route};
use miette::{bail, miette};
use serde::Serialize;

use crate::input::{self, Input, RulesArgument, reading};
use crate::status::Status;
use crate::terminal;
use request::RequestFlags;

const EXAMPLES: &str = "\
Examples:
  ampgate classify rules.toml --user ann --estimated-time 90s
  ampgate classify rules.toml --user ann --plan query.txt
  ampgate classify rules.toml dbql.csv
  ampgate classify rules.toml dbql.csv --id 307192
  ampgate classify scenario.toml --rules new.toml";

/// Show the workload of a request or a plan and why, or how a whole log's workloads would change
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A ruleset or a scenario (.toml, or a built-in name), and the files of a log
    #[arg(value_name = "FILE", required_unless_present_any = ["rules", "plan"])]
    files: Vec<PathBuf>,
    /// The ruleset to use [default: the one among FILE, or that scenario's]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The ruleset in force when the log was taken, for its workloads if the log names none
    #[arg(long, value_name = "FILE")]
    logged_rules: Option<PathBuf>,
    /// Give the reasons for this one request of the log or the scenario
    #[arg(long, value_name = "QUERYID", conflicts_with = "RequestFlags")]
    id: Option<u64>,
    /// A file with a [system] table [default: the scenario's, or 4 AMPs]
    #[arg(long, value_name = "FILE")]
    system: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    reading: reading::Flags,
}

/// The answer for one request.
#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    reasons: ClassificationTrace,
    plan: Option<PlanFacts>,
}

#[derive(Serialize)]
struct Routes {
    routes: Vec<Route>,
}

#[derive(Serialize)]
struct PlanFacts {
    steps: usize,
    /// Every step added up, which classifies the request.
    estimated_seconds: f64,
    explain_seconds: f64,
    statement: Option<&'static str>,
    all_amp: bool,
    full_scan: bool,
    final_rows: u64,
    step_rows: u64,
    joins: Vec<&'static str>,
    targets: Vec<String>,
}

impl PlanFacts {
    fn of(plan: &Plan, amps: u32) -> Self {
        let (estimate, query) = (plan.estimate(), plan.query(amps));
        let seconds = |time: std::time::Duration| time.as_nanos() as f64 / 1e9;
        Self {
            steps: plan.steps().count(),
            estimated_seconds: seconds(estimate.all_steps),
            explain_seconds: seconds(estimate.explain),
            statement: query.statement.map(|statement| statement.name()),
            all_amp: query.all_amp,
            full_scan: query.full_scan,
            final_rows: query.final_rows,
            step_rows: query.step_rows,
            joins: query.joins.iter().map(|join| join.name()).collect(),
            targets: query.targets.into_iter().map(|target| target.name).collect(),
        }
    }
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let (mut named, logs) = Input::open_all(&args.files)?;
    if named.len() > 1 {
        bail!(help = "name a ruleset to try with --rules", "give one ruleset or scenario");
    }
    let opened = RulesArgument::new(named.pop(), args.rules.as_deref())?;
    let (rules, scenario) = match opened {
        Some(opened) => (opened.rules, opened.scenario),
        None if logs.is_empty() => (Arc::default(), None),
        None => bail!(
            help = "name one with --rules; a file of EXPLAIN text goes after --plan",
            "there is no ruleset to classify by"
        ),
    };
    let given = args.system.as_deref().map(input::system).transpose()?;
    let system = given.or(scenario.as_ref().map(|s| s.system.clone())).unwrap_or_default();
    let command = Command { args: &args, rules, system };

    match (&logs[..], args.request.is_given(), &scenario) {
        ([_, ..], true, _) => bail!(
            help = "a file of EXPLAIN text goes after --plan",
            "give a log or describe one request, not both"
        ),
        ([_, ..], false, _) => command.log(&logs),
        ([], ..) if args.logged_rules.is_some() || args.reading != reading::Flags::default() => {
            bail!("--logged-rules and the options for reading a log need a log")
        }
        ([], true, _) => command.described(),
        ([], false, Some(scenario)) => command.scenario(scenario),
        ([], false, None) => bail!(
            help = "add a log, a --plan, or a request's --user and so on",
            "there is nothing to classify"
        ),
    }?;
    Ok(Status::Done)
}

struct Command<'a> {
    args: &'a Args,
    rules: Arc<Ruleset>,
    system: System,
}

impl Command<'_> {
    fn print<T: Serialize>(
        &self,
        answer: &T,
        text: impl FnOnce(&T) -> String,
    ) -> miette::Result<()> {
        if self.args.json { terminal::print_json(answer) } else { terminal::print(text(answer)) }
    }

    fn one(&self, source: &Arc<Source>, query: &Query, plan: Option<&Plan>) -> miette::Result<()> {
        let System { nodes, awts_per_amp, .. } = self.system;
        let system_info = SystemInfo { nodes, awts_per_amp, ..SystemInfo::default() };
        let answer = Answer {
            reasons: ClassificationTrace::of(&self.rules, system_info, source, query),
            plan: plan.map(|plan| PlanFacts::of(plan, self.system.amps())),
        };
        self.print(&answer, text::answer)
    }

    fn described(&self) -> miette::Result<()> {
        let flags = &self.args.request;
        let plan = flags.plan()?;
        let query = flags.query(plan.as_ref(), self.system.amps());
        self.one(&Arc::new(flags.source()), &query, plan.as_ref())
    }

    fn scenario(&self, scenario: &Scenario) -> miette::Result<()> {
        let Some(id) = self.args.id else {
            let routes = classification::routes(scenario, &self.rules);
            let text = |all: &Routes| text::routes(&all.routes, self.args.rules.is_some());
            return self.print(&Routes { routes }, text);
        };
        let request = scenario.requests.iter().find(|request| request.id == id);
        let job = &request.ok_or_else(|| miette!("the scenario has no [[request]] {id}"))?.job;
        self.one(&job.source, &job.query, None)
    }

    fn log(&self, files: &[PathBuf]) -> miette::Result<()> {
        let logged_rules = self.args.logged_rules.as_deref().map(input::rules).transpose()?;
        let log = self.args.reading.read(files)?;
        let Some(id) = self.args.id else {
            let shifts = Reclassification::of(&log, &self.rules, logged_rules.as_deref())
                .map_err(crate::text::replay::error)?;
            return self.print(&shifts, text::shifts);
        };
        let record = log.records.iter().find(|record| record.query_id == id);
        let record = record.ok_or_else(|| miette!("the log has no QueryID {id}"))?;
        let (source, query) = RecordDecoder::new(&log).decode(record);
        self.one(&source, &query, None)
    }
}
