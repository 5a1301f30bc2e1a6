//! `ampgate replay`.

use std::path::PathBuf;

use crate::words::{count, counted, seconds};
use ampgate_what_if::Summary;
use ampgate_what_if::replay::{self, Assumptions, Chains, Replayed};
use ampgate_what_if::summary::Tally;
use serde::Serialize;

use crate::finish::{Flags, Results};
use crate::input::replaying::{self, LogArgs, Prepared};
use crate::input::{self, Document, reading};
use crate::status::Status;
use crate::table::Table;
use crate::values;

/// A mean response within this part of the logged one looks like a match.
const MATCHING: f64 = 0.05;

/// Replay a query log under a ruleset, and show what would change
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The files of one log: DBQL exports with any step, object and LogOnOff exports, or a run's own log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The ruleset to use [default: the logged workloads and priorities, with no limits]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Multiply the load: 1.3 is 30% more
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = values::scale, allow_negative_numbers = true)]
    scale: f64,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    log: LogArgs,
}

#[derive(Serialize)]
struct Json<'a> {
    replay: ReplayJson<'a>,
}

#[derive(Serialize)]
struct ReplayJson<'a> {
    scale: f64,
    #[serde(flatten)]
    basis: &'a Assumptions,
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
    let Replayed { scenario: as_logged, logged, kept_logged_workload, caveats, .. } = experiment;
    if let Some(document) = &document {
        let pool = as_logged.rules.awt_limits(as_logged.system.awts_per_amp);
        pool.map_err(|error| document.error(error))?;
    }
    let scenario = replay::scale(&as_logged, args.scale).map_err(replaying::report)?;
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
    if args.scale == 1.0 && matches_the_log(&summary) {
        summary.caveats.push(
            "The prediction matches the log, but the replay was fitted to that log, so this is no evidence of accuracy."
                .into(),
        );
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
        subject: &input::title(&args.logs),
        scenario: &scenario,
        run: &run,
        summary: &summary,
        extra_json: Json {
            replay: ReplayJson {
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

fn matches_the_log(summary: &Summary) -> bool {
    summary.logged.iter().all(|logged| {
        summary.workload(&logged.name).is_some_and(|predicted| {
            (predicted.completed_mean - logged.completed_mean).abs()
                <= MATCHING * logged.completed_mean
        })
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
