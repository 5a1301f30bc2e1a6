//! `ampgate compare`.

use std::path::PathBuf;

use crate::words::{count, seconds};
use ampgate_what_if::Summary;
use ampgate_what_if::compare::{Comparison, RequestChange, RequestResult, WorkloadChange};
use ampgate_what_if::folder::{Content, REPORT};
use ampgate_what_if::summary::Tally;
use miette::IntoDiagnostic;
use serde::Serialize;

use crate::status::Status;
use crate::summary_text::{Column, verdict};
use crate::table::Table;
use crate::{answer, report, terminal, text};

const JSON: &str = "comparison.json";

/// Show who gains and who pays between two runs
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The --out folder of a run or a replay
    before: PathBuf,
    /// That of another, usually of the same work under other rules
    after: PathBuf,
    /// How many of the requests that gained most, and that paid most, to list
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Write comparison.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A comparison with its facts put into words.
#[derive(Serialize)]
struct Json<'a> {
    findings: Vec<String>,
    workloads: Vec<WorkloadJson<'a>>,
    paid_most: &'a [RequestChange],
    gained_most: &'a [RequestChange],
    paired: u64,
    before: &'a Summary,
    after: &'a Summary,
    caveats: Vec<String>,
}

#[derive(Serialize)]
struct WorkloadJson<'a> {
    #[serde(flatten)]
    change: &'a WorkloadChange,
    reasons: Vec<String>,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let read = |path| super::explain::open_run(path)?.with_records_loaded().into_diagnostic();
    let (before, after) = rayon::join(|| read(&args.before), || read(&args.after));
    let runs = [before?, after?];
    let comparison = Comparison::new(&runs[0], &runs[1], args.top).into_diagnostic()?;
    let json = Json {
        findings: text::compare::findings(&comparison),
        workloads: (comparison.workloads.iter())
            .map(|change| WorkloadJson { change, reasons: text::compare::reasons(change) })
            .collect(),
        paid_most: &comparison.paid_most,
        gained_most: &comparison.gained_most,
        paired: comparison.paired,
        before: &comparison.before,
        after: &comparison.after,
        caveats: text::compare::caveats(&comparison),
    };

    if let Some(out) = &args.out {
        let their_reports = [&args.before, &args.after].map(|folder| folder.join(REPORT));
        let output = crate::output::OutputFolder::claim(out, &[JSON, REPORT], &their_reports)?;
        let page = Content::new(REPORT, |out| {
            report::comparison(out, &comparison, &runs, [&args.before, &args.after])
        });
        output.write(vec![Content::json(JSON, &json), page])?;
    }
    if args.json {
        terminal::print_json(&json)?;
    } else {
        let requests =
            [("Paid most", &comparison.paid_most), ("Gained most", &comparison.gained_most)];
        let requests =
            requests.into_iter().filter_map(|(heading, changes)| requests_table(heading, changes));
        answer::print(
            &json.findings,
            [workloads_table(&comparison)].into_iter().chain(requests),
            &json.caveats,
        )?;
    }
    Ok(Status::Done)
}

/// Two lines for a workload, so that figures stand above each other and the table stays narrow.
fn workloads_table(comparison: &Comparison) -> String {
    fn time(time: f64, of: u64) -> String {
        if of > 0 { seconds(time) } else { "-".into() }
    }
    let any = |test: fn(&Tally) -> bool| {
        comparison.workloads.iter().any(|workload| test(&workload.before) || test(&workload.after))
    };
    let columns: [Column; _] = [
        (">Done", |tally| count(tally.completed), true),
        (">Lost", |tally| count(tally.lost()), any(|tally| tally.lost() > 0)),
        (">Delay", |tally| time(tally.delay.mean, tally.requests), any(|tally| tally.delayed > 0)),
        (">Mean", |tally| time(tally.completed_mean, tally.completed), true),
        (">p95", |tally| time(tally.response.p95, tally.requests), true),
        ("Goal", verdict, any(|tally| tally.goal.is_some())),
    ];
    let columns = columns.iter().filter(|(.., shown)| *shown);
    let mut table = Table::new(
        ["Workload", "Effect", "Run"].into_iter().chain(columns.clone().map(|column| column.0)),
    );
    for workload in &comparison.workloads {
        let effect = workload.effect.to_string();
        for (labels, tally) in [
            ([&*workload.name, &*effect, "before"], &workload.before),
            (["", "", "after"], &workload.after),
        ] {
            table.row(
                labels
                    .map(String::from)
                    .into_iter()
                    .chain(columns.clone().map(|(_, cell, _)| cell(tally))),
            );
        }
    }
    table.to_string()
}

fn requests_table(heading: &str, changes: &[RequestChange]) -> Option<String> {
    changes.first()?;
    let mut table = Table::new([
        &format!(">{heading}"),
        "User",
        "Workload",
        ">Before",
        ">After",
        ">Delay before",
        ">Delay after",
    ]);
    let response = |fate: &RequestResult| {
        if fate.response.is_finite() { seconds(fate.response) } else { fate.outcome.to_string() }
    };
    for RequestChange { query_id, user, before, after, .. } in changes {
        let user = user.as_deref().unwrap_or_default().into();
        let delays = [seconds(before.delay), seconds(after.delay)];
        table.row(
            [query_id.to_string(), user, after.workload.clone(), response(before), response(after)]
                .into_iter()
                .chain(delays),
        );
    }
    Some(table.to_string())
}
