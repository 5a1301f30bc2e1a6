//! The `ampgate compare` command.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ampgate_what_if::compare::{Comparison, WorkloadChange};
use ampgate_what_if::folder::{Content, REPORT};
use ampgate_what_if::timeline::Timeline;
use miette::IntoDiagnostic;
use serde::Serialize;

use super::explain::open_run;
use crate::document::answer;
use crate::output::OutputFolder;
use crate::status::Status;
use crate::text::Joined;
use crate::{report, text};

const JSON: &str = "comparison.json";

/// Show who gains and who pays between two runs
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The --out folder of a run or of a replay
    before: PathBuf,
    /// The folder of another run, usually of the same work under other rules
    after: PathBuf,
    /// List this many of the requests that gained most, and as many that paid most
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
    workloads: Vec<Joined<&'a WorkloadChange, BTreeMap<&'a str, Vec<String>>>>,
    #[serde(flatten)]
    comparison: &'a Comparison,
    caveats: Vec<String>,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let read = |path| open_run(path)?.with_records_loaded().into_diagnostic();
    let (before, after) = rayon::join(|| read(&args.before), || read(&args.after));
    let runs = [before?, after?];
    let comparison = Comparison::new(&runs[0], &runs[1], args.top).into_diagnostic()?;
    let reasons = |change| BTreeMap::from([("reasons", text::compare::reasons(change))]);
    let with_reasons = |change| Joined { facts: change, more: reasons(change) };
    let json = Json {
        findings: text::compare::findings(&comparison),
        workloads: comparison.workloads.iter().map(with_reasons).collect(),
        comparison: &comparison,
        caveats: text::compare::caveats(&comparison),
    };

    if let Some(out) = &args.out {
        let their_reports = [&args.before, &args.after].map(|folder| folder.join(REPORT));
        let output = OutputFolder::claim(out, &[JSON, REPORT], &their_reports)?;
        let length = Timeline::length(&comparison.before).max(Timeline::length(&comparison.after));
        let timeline = |run: usize| Timeline::new(&runs[run], length).into_diagnostic();
        let (before, after) = rayon::join(|| timeline(0), || timeline(1));
        let name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        let title = format!("{} → {}", name(&args.before), name(&args.after));
        let document = report::comparison(title, &comparison, Some(&[before?, after?]));
        let page = Content::new(REPORT, |out| document.write_html(out));
        output.write(vec![Content::json(JSON, &json), page])?;
    }
    answer(args.json, &json, || report::comparison(String::new(), &comparison, None))?;
    Ok(Status::Done)
}
