//! The `ampgate compare` command.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_sim_driver::check_memory_with;
use ampgate_what_if::compare::{Compared, Comparison, WorkloadChange};
use ampgate_what_if::folder::{Content, Folder, REPORT};
use ampgate_what_if::reader::RunReader;
use ampgate_what_if::timeline::Timeline;
use miette::{IntoDiagnostic, bail};
use serde::Serialize;

use crate::document::answer;
use crate::input::run::{self, Opened};
use crate::input::{self, reading};
use crate::output::{CsvFlag, OutputFolder};
use crate::status::Status;
use crate::text::Joined;
use crate::{report, text};

const JSON: &str = "comparison.json";

/// Show what changed between two runs or logs, who gains and who pays
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The --out folder of a run or of a replay, or a query log
    before: PathBuf,
    /// Another of either: usually the same work under other rules, or another day
    after: PathBuf,
    /// The ruleset of a log, whose goals judge it [default: that of the other side]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The ruleset of the first log, if the second ran under another
    #[arg(long, value_name = "FILE")]
    before_rules: Option<PathBuf>,
    /// List this many of the requests that gained most and that paid most, or of two logs' users
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Write comparison.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    csv: CsvFlag,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: reading::Flags,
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

type Rules = Option<Arc<Ruleset>>;

impl Args {
    fn paths(&self) -> [&PathBuf; 2] {
        [&self.before, &self.after]
    }

    /// Returns the rules under which each side is known to have run.
    fn rules(&self, [before, after]: &[Option<Folder>; 2]) -> miette::Result<[Rules; 2]> {
        let given = |path: &Option<PathBuf>| path.as_deref().map(input::rules).transpose();
        let (rules, before_rules) = (given(&self.rules)?, given(&self.before_rules)?);
        let kept = |folder: &Folder| folder.rules().into_diagnostic();
        let has_log = before.is_none() || after.is_none();
        if rules.is_some() && !has_log || before_rules.is_some() && before.is_some() {
            let help = "a folder keeps its own; to try other rules, run or replay again";
            bail!(help = help, "only a query log can be given a ruleset");
        }
        Ok(match (before, after) {
            (Some(before), Some(after)) => [kept(before)?, kept(after)?],
            (Some(before), None) => [kept(before)?, rules],
            (None, Some(after)) => [before_rules.or(rules), kept(after)?],
            (None, None) => [before_rules, rules],
        })
    }

    /// Opens one side. A log whose own rules are not known is judged by the other side's.
    fn open(
        &self,
        side: usize,
        folder: Option<Folder>,
        rules: &[Rules; 2],
    ) -> miette::Result<Opened> {
        if let Some(folder) = folder {
            return folder.with_records_loaded().map(Opened::Folder).into_diagnostic();
        }
        let rules = rules[side].as_deref().or(rules[1 - side].as_deref());
        run::open(std::slice::from_ref(self.paths()[side]), &self.reading, rules)
    }
}

/// Refuses folders that do not fit in memory together, before either is read.
fn check_memory<'a>(folders: impl Iterator<Item = &'a Folder>) -> miette::Result<()> {
    // A record and its part of the figures take about 500 bytes, and their lists have spare room.
    const BYTES_PER_REQUEST: usize = 900;
    let requests = folders.map(|it| it.summary().total.requests).fold(0, u64::saturating_add);
    check_memory_with(requests, BYTES_PER_REQUEST, 0).into_diagnostic()
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let folders = args.paths().map(|path| Folder::open(path).ok());
    let rules = args.rules(&folders)?;
    let files = args.paths().into_iter().chain(&args.rules).chain(&args.before_rules).cloned();
    let inputs: Vec<_> = files.chain(args.paths().map(|folder| folder.join(REPORT))).collect();
    check_memory(folders.iter().flatten())?;
    let runs = match folders {
        // Reading a log prints notes, which must come in the order of the arguments.
        [None, None] => (args.open(0, None, &rules), args.open(1, None, &rules)),
        [first, second] => {
            rayon::join(|| args.open(0, first, &rules), || args.open(1, second, &rules))
        }
    };
    let runs = [runs.0?, runs.1?];
    let output = args.out.as_ref().map(|out| OutputFolder::claim(out, &[JSON, REPORT], &inputs));
    let (output, csv) = (output.transpose()?, args.csv.claim(&inputs)?);

    let side = |side: usize| Compared { run: runs[side].reader(), rules: rules[side].as_ref() };
    let comparison = Comparison::new(side(0), side(1), args.top).into_diagnostic()?;
    let reasons = |change| BTreeMap::from([("reasons", text::compare::reasons(change))]);
    let with_reasons = |change| Joined { facts: change, more: reasons(change) };
    let json = Json {
        findings: text::compare::findings(&comparison),
        workloads: comparison.workloads.iter().map(with_reasons).collect(),
        comparison: &comparison,
        caveats: text::compare::caveats(&comparison),
    };

    if output.is_some() || csv.is_some() {
        let length = Timeline::length(&comparison.before).max(Timeline::length(&comparison.after));
        let timeline = |run: usize| Timeline::new(runs[run].reader(), length).into_diagnostic();
        let (before, after) = rayon::join(|| timeline(0), || timeline(1));
        let [first, second] = args.paths().map(|path| path.file_name().unwrap_or_default());
        let title = format!("{} → {}", first.display(), second.display());
        let document = report::comparison(title, &comparison, Some(&[before?, after?]));
        if let Some(output) = output {
            let page = Content::new(REPORT, |out| document.write_html(out));
            output.write(vec![Content::json(JSON, &json), page])?;
        }
        csv.map(|csv| csv.write(&document)).transpose()?;
    }
    answer(args.json, &json, || report::comparison(String::new(), &comparison, None))?;
    Ok(Status::Done)
}
