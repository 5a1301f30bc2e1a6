//! `ampgate replay`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate::file::TimeSpan;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::System;
use ampgate_what_if::Summary;
use ampgate_what_if::replay::{
    self, Basis, Chains, Classification, Experiment, Replay, ReplayError, Settings,
};
use ampgate_what_if::summary::Tally;
use ampgate_what_if::words::{count, counted, seconds};
use miette::miette;
use serde::Serialize;

use crate::finish::{Flags, Results};
use crate::input::{self, Document};
use crate::reading;
use crate::status::Status;
use crate::table::Table;
use crate::terminal;

/// Replay a query log under a ruleset, and show what would change
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The files of one log: DBQL exports with any step, object and LogOnOff exports, or a run's own log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The ruleset to try [default: the logged workloads and priorities, with no limits]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Replay this many times the load, such as 1.3 or 0.5
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = scale, allow_negative_numbers = true)]
    scale: f64,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    log: LogArgs,
}

/// How a log becomes a scenario, for every command that replays one.
#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Replaying a log")]
pub(crate) struct LogArgs {
    /// A file with a [system] table [default: inferred from the log, and printed]
    #[arg(long, value_name = "FILE")]
    system: Option<PathBuf>,
    /// The system that wrote the log, when --system is other hardware to try
    #[arg(long, value_name = "FILE", requires = "system")]
    logged_system: Option<PathBuf>,
    /// The ruleset in force when the log was taken, for its priorities
    #[arg(long, value_name = "FILE")]
    logged_rules: Option<PathBuf>,
    /// Leave each request in its logged workload, whatever the ruleset's criteria
    #[arg(long)]
    keep_workloads: bool,
    /// A request that followed its session's previous answer within this keeps that gap; or "off" [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = chain_gap)]
    chain_gap: Option<ChainGap>,
    /// The percentage of the cores that requests got [default: fitted to the log]
    #[arg(long, value_name = "PERCENT", value_parser = usable_cpu)]
    usable_cpu: Option<f64>,
    /// The StepNames that redistribute rows, for a log with step rows [default: JIN,SUM]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    redistributing: Option<Vec<String>>,
    #[command(flatten)]
    reading: reading::Flags,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct ChainGap(Option<Duration>);

/// A log, and its scenario under some rules.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) replay: Replay,
    pub(crate) experiment: Experiment,
}

impl LogArgs {
    /// The files that these options name.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        [&self.system, &self.logged_system, &self.logged_rules].into_iter().flatten().cloned()
    }

    /// Reads the log and fits its demand. With no `rules`, the logged ones are used, or else none.
    pub(crate) fn prepare(
        &self,
        logs: &[PathBuf],
        rules: Option<Arc<Ruleset>>,
        options: Options,
    ) -> miette::Result<Prepared> {
        let system = self.system.as_deref().map(input::system).transpose()?;
        let logged_system = self.logged_system.as_deref().map(input::system).transpose()?;
        let usual = Settings::default();
        let settings = Settings {
            system: logged_system.or(system.clone()),
            usable_cpu: self.usable_cpu,
            logged_rules: self.logged_rules.as_deref().map(input::rules).transpose()?,
            similar_rules: rules.clone(),
            chain_gap: self.chain_gap(),
            redistributing: self.redistributing.clone().unwrap_or(usual.redistributing),
            options: Options { trace_slots: false, ..options },
        };
        let log = self.reading.read(logs)?;
        let skipped = Some(log.skipped.len() as u64).filter(|&rows| rows > 0);
        let skipped = skipped
            .map(|rows| format!("The load lacks {} that could not be read.", counted(rows, "row")));
        let replay = Replay::prepare(log, &settings).map_err(report)?;

        let classification =
            if self.keep_workloads { Classification::AsLogged } else { Classification::ByCriteria };
        let (rules, classification, default) = match (rules, settings.logged_rules) {
            (Some(rules), _) => (rules, classification, None),
            (None, Some(logged)) => (logged, classification, Some("the logged rules apply")),
            (None, None) => {
                let meaning = "each request stays in its logged workload and nothing is throttled";
                (replay.logged_workloads(), Classification::AsLogged, Some(meaning))
            }
        };
        let mut experiment = replay.under(rules, classification).map_err(report)?;
        let default = default.map(|meaning| format!("With no --rules, {meaning}."));
        experiment.caveats.splice(0..0, default.into_iter().chain(skipped));
        if let Some(other) = system.filter(|_| self.logged_system.is_some()) {
            let usable_cpu =
                if other.usable_cpu < 1.0 { other.usable_cpu } else { replay.system().usable_cpu };
            experiment.scenario.system = System { usable_cpu, ..other };
        }
        Ok(Prepared { replay, experiment })
    }

    fn chain_gap(&self) -> Option<Duration> {
        self.chain_gap.map_or(Settings::default().chain_gap, |gap| gap.0)
    }
}

#[derive(Serialize)]
struct Json<'a> {
    replay: Replayed<'a>,
}

#[derive(Serialize)]
struct Replayed<'a> {
    scale: f64,
    #[serde(flatten)]
    basis: &'a Basis,
    /// As a file for `--system`.
    inferred_system: Option<&'a str>,
    kept_logged_workload: u64,
    chains: Chains,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let document = args.rules.as_deref().map(Document::read).transpose()?;
    let rules = document.as_ref().map(Document::ruleset).transpose()?;
    let inputs = reading::files(&args.logs).into_iter().chain(args.rules).chain(args.log.inputs());
    let finish = args.flags.begin(&inputs.collect::<Vec<_>>())?;

    let Prepared { replay, experiment } = args.log.prepare(&args.logs, rules, finish.options())?;
    let Experiment { scenario: as_logged, logged, kept_logged_workload, caveats, .. } = experiment;
    if let Some(document) = &document {
        let pool = as_logged.rules.awt_limits(as_logged.system.awts_per_amp);
        pool.map_err(|mistake| document.error(mistake))?;
    }
    let scenario = replay::scale(&as_logged, args.scale).map_err(report)?;
    let run = finish.simulate(&scenario)?;

    let (basis, chains) = (replay.basis(), replay.chains(&run));
    let mut summary = Summary { logged, caveats, ..Summary::of(&scenario, &run) };
    if args.scale != 1.0 {
        summary.caveats.push(format!(
            "The load is {} times the log's: {} in place of {}, by copying or leaving out chains of each user's.",
            args.scale,
            counted(scenario.requests.len() as u64, "request"),
            count(as_logged.requests.len() as u64),
        ));
    }
    summary.caveats.extend(args.log.chain_gap().and_then(|gap| chains.sentence(gap)));
    let inferred = basis.system_inferred && !basis.run_times_fixed;
    let inferred_system = inferred.then(|| replay::system_file(replay.system()));
    let mut text = beside_the_log(&summary);
    if let Some(file) = &inferred_system {
        text +=
            &format!("\n\n# Inferred from the log. Correct it, and pass it with --system.\n{file}");
    }
    let inferred_system = inferred_system.as_deref();
    finish.end(&Results {
        subject: &subject(&args.logs),
        scenario: &scenario,
        run: &run,
        summary: &summary,
        extra_json: Json {
            replay: Replayed {
                scale: args.scale,
                basis,
                inferred_system,
                kept_logged_workload,
                chains,
            },
        },
        extra_text: &text,
    })
}

/// The same requests in the log and in the prediction, by their new workload.
fn beside_the_log(summary: &Summary) -> String {
    let mut table = Table::new([
        "Workload",
        "",
        ">Completed",
        ">Delayed",
        ">Mean delay",
        ">Mean response",
        ">p95",
    ]);
    let mut row = |name: &str, side: &str, tally: &Tally| {
        table.row([
            name.to_owned(),
            side.to_owned(),
            count(tally.completed),
            count(tally.delayed),
            seconds(tally.delay.mean),
            if tally.completed > 0 { seconds(tally.completed_mean) } else { String::new() },
            seconds(tally.response.p95),
        ]);
    };
    for logged in &summary.logged {
        row(&logged.name, "logged", logged);
        row("", "predicted", summary.workload(&logged.name).unwrap_or(&Tally::default()));
    }
    table.to_string()
}

pub(super) fn subject(logs: &[PathBuf]) -> String {
    let first = logs[0].file_name().unwrap_or_default().to_string_lossy();
    match logs.len() as u64 - 1 {
        0 => first.into_owned(),
        more => format!("{first} and {}", counted(more, "more file")),
    }
}

pub(super) fn report(error: ReplayError) -> miette::Report {
    let message = terminal::name(&error.to_string()).into_owned();
    match error.help() {
        Some(help) => miette!(help = help, "{message}"),
        None => miette!("{message}"),
    }
}

fn scale(text: &str) -> Result<f64, String> {
    let factor = text.parse().ok().filter(|&factor| factor > 0.0 && factor <= replay::MAX_SCALE);
    factor.ok_or_else(|| format!("expected a number above 0 and at most {}", replay::MAX_SCALE))
}

fn chain_gap(text: &str) -> Result<ChainGap, String> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(ChainGap(None));
    }
    text.parse().map(|gap: TimeSpan| ChainGap(Some(gap.0))).map_err(|error| format!("{error}"))
}

fn usable_cpu(text: &str) -> Result<f64, &'static str> {
    // Not 1, so that a fraction written in place of a percentage is refused.
    let percent = text.trim_end_matches('%').parse().ok().filter(|n| (2.0..=100.0).contains(n));
    percent.map(|percent: f64| percent / 100.0).ok_or("expected a percentage from 2 to 100")
}
