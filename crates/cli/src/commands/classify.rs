//! `ampgate classify`.

mod many;
mod one;
mod request;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::record::RecordDecoder;
use ampgate::ruleset::Dialect;
use ampgate_classify::{Plan, Query, Source};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::System;
use ampgate_what_if::classification::{self, ClassificationTrace, Reclassification};
use miette::{bail, miette};

use crate::document::answer;
use crate::input::{self, DialectFlag, Input, RulesArgument, aliases, reading};
use crate::status::Status;
use crate::text;
use one::{Answer, PlanFacts};
use request::RequestFlags;

const EXAMPLES: &str = "\
Examples:
  ampgate classify rules.toml --user ann --estimated-time 90s
  ampgate classify rules.toml --user ann --plan query.txt
  ampgate classify rules.toml dbql.csv
  ampgate classify rules.toml dbql.csv --id 307192
  ampgate classify scenario.toml --rules new.toml";

/// Show which workload takes a request or a plan and why, or how a log's workloads would change
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A ruleset or a scenario (.toml, or a built-in name), and the files of a log
    #[arg(value_name = "FILE", required_unless_present_any = ["rules", "plan"])]
    files: Vec<PathBuf>,
    /// The ruleset to use [default: the one among FILE, or that scenario's]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The ruleset that was in force when the log was taken. It gives the old workloads if the
    /// log names none
    #[arg(long, value_name = "FILE")]
    logged_rules: Option<PathBuf>,
    /// Give the reasons for this one request of the log or the scenario
    #[arg(long, value_name = "QUERYID", conflicts_with = "RequestFlags")]
    id: Option<u64>,
    /// A file with a [system] table [default: the scenario's, or 4 AMPs]
    #[arg(long, value_name = "FILE")]
    system: Option<PathBuf>,
    #[command(flatten)]
    dialect: DialectFlag,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    request: RequestFlags,
    #[command(flatten)]
    reading: reading::Flags,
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
    let command = Command { args: &args, rules: args.dialect.apply(rules)?, system };

    match (&logs[..], args.request.is_given(), &scenario) {
        ([_, ..], true, _) => bail!(
            help = "a file of EXPLAIN text goes after --plan",
            "give a log or describe one request, not both"
        ),
        ([_, ..], false, _) => command.log(&logs),
        ([], ..) if args.logged_rules.is_some() || args.reading != reading::Flags::default() => {
            bail!("--logged-rules and the options for reading a log need a log")
        }
        ([], true, _) => {
            let plan = args.request.plan()?;
            let query = args.request.query(plan.as_ref(), command.system.amps());
            command.one(&command.rules, &Arc::new(args.request.source()), &query, plan.as_ref())
        }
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
    fn one(
        &self,
        rules: &Ruleset,
        source: &Arc<Source>,
        query: &Query,
        plan: Option<&Plan>,
    ) -> miette::Result<()> {
        let trace = ClassificationTrace::new(rules, self.system.awts_per_amp, source, query);
        let plan = plan.map(|plan| PlanFacts::new(plan, self.system.amps()));
        let doubts = aliases::doubts(rules, source, query);
        let worded = Answer::new(&trace, (source, query), plan, doubts);
        answer(self.args.json, &worded, || worded.document())
    }

    fn scenario(&self, scenario: &Scenario) -> miette::Result<()> {
        let Some(id) = self.args.id else {
            let routes = classification::routes(scenario, &self.rules);
            let document = || many::scenario(&routes, self.args.rules.is_some());
            return answer(self.args.json, &BTreeMap::from([("routes", &routes)]), document);
        };
        let request = scenario.requests.iter().find(|request| request.id == id);
        let job = &request.ok_or_else(|| miette!("the scenario has no [[request]] {id}"))?.job;
        self.one(&self.rules, &job.source, &job.query, None)
    }

    fn log(&self, files: &[PathBuf]) -> miette::Result<()> {
        let logged_rules = self.args.logged_rules.as_deref().map(input::rules).transpose()?;
        let log = self.args.reading.read(files)?;
        let dialect = Dialect::of_log(log.is_of_service());
        let for_log = |rules| Ruleset::or_dialect(Arc::unwrap_or_clone(rules), dialect);
        let (rules, logged_rules) = (for_log(self.rules.clone()), logged_rules.map(for_log));
        let Some(id) = self.args.id else {
            let shifts = Reclassification::new(&log, &rules, logged_rules.as_ref())
                .map_err(text::replay::error)?;
            return answer(self.args.json, &shifts, || many::log(&shifts));
        };
        let record = log.records.iter().find(|record| record.query_id == id);
        let record = record.ok_or_else(|| miette!("the log has no QueryID {id}"))?;
        let (source, query) = RecordDecoder::new(&log).decode(record);
        self.one(&rules, &source, &query, None)
    }
}
