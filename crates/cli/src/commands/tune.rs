//! `ampgate tune`.

use std::path::{Path, PathBuf};

use crate::words::{counted, figure};
use ampgate_what_if::scale::scale;
use ampgate_what_if::sweep::{Axis, MeanWithCi, Setting, WorkloadFigures};
use ampgate_what_if::tune::{Search, Tolerances, Tuning, Verdict};
use miette::{IntoDiagnostic, bail};
use serde::Serialize;

use crate::input::{self, subject};
use crate::output::NewFile;
use crate::status::Status;
use crate::table::Table;
use crate::{answer, terminal, values};

const MAX_SEEDS: u64 = 1000;
const MAX_BUDGET: u64 = 100_000;

const EXAMPLES: &str = "\
Examples:
  ampgate tune month-end
  ampgate tune dbql.csv --rules rules.toml --limit Reports --limit Adhoc@Busy=1..8";

/// Search for limits that meet the goals, and write the ruleset that has them
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Search this limit, among VALUES such as 2,4,8 or 1..12 if given; may be repeated [default: the limits that
    /// the ruleset has, and if those cannot meet the goals, one for each workload]
    #[arg(long, value_name = "NAME[@STATE][=VALUES]", value_parser = Axis::limit)]
    limit: Vec<Axis>,
    /// Search the AWTs reserved for expedited work
    #[arg(long, value_name = "VALUES", value_parser = |list: &str| Axis::new(Setting::Reserve, list))]
    reserve: Option<Axis>,
    /// Multiply the load: 1.3 is 30% more
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = values::scale, allow_negative_numbers = true)]
    scale: f64,
    /// Search random work on this many seeds; twice as many confirm the answer
    #[arg(long, value_name = "N", default_value_t = Search::SEEDS, value_parser = values::count(1..=MAX_SEEDS))]
    seeds: usize,
    /// The most rulesets to try in one round
    #[arg(long, value_name = "N", default_value_t = Search::BUDGET, value_parser = values::count(2..=MAX_BUDGET))]
    budget: usize,
    /// Prefer responses this far under their goals
    #[arg(long, value_name = "PERCENT", default_value_t = 100.0 * Tolerances::default().margin, value_parser = values::percent)]
    margin: f64,
    /// How much of a workload may be put off, compared with the starting ruleset
    #[arg(long, value_name = "PERCENT", default_value_t = 100.0 * Tolerances::default().postponed, value_parser = values::percent)]
    postpone: f64,
    /// Where to write the ruleset [default: NAME.tuned.toml beside the file that has the rules]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file if it exists, even if it is the starting ruleset
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit 1 unless every goal is met, also on work that the search did not see
    #[arg(long)]
    require_goals: bool,
    #[command(flatten)]
    subject: subject::Args,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    tuning: &'a Tuning,
    written: Option<String>,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let subject::Loaded { mut subject, rules_path, inputs } = args.subject.load(true)?;
    subject.scenario = scale(&subject.scenario, args.scale).into_diagnostic()?;
    let is_out_named = args.out.is_some();
    let out = args.out.unwrap_or_else(|| rules_path.with_extension("tuned.toml"));
    let file = claim(&out, args.force, &rules_path, inputs)?;

    let axes = args.limit.into_iter().chain(args.reserve).collect();
    let standards = Tolerances { margin: args.margin / 100.0, postponed: args.postpone / 100.0 };
    let search = Search { axes, seeds: args.seeds, budget: args.budget, standards };
    let progress = terminal::progress(None);
    let tuning = search.run(&subject, move || progress.inc(1)).map_err(input::error)?;

    // The answer is printed even if it cannot be written, since it may have taken long to find.
    let ruleset = match tuning.verdict {
        // Whatever runs next expects the file that was named.
        Verdict::AlreadyMet if is_out_named => subject.rules.with(&[]).map(Some),
        _ => tuning.ruleset(&subject),
    };
    let ruleset = ruleset.map_err(input::error)?;
    let written =
        ruleset.map(|text| file.write(|file| file.write_all(text.as_bytes()))).transpose();
    let is_written = matches!(written, Ok(Some(())));
    if args.json {
        terminal::print_json(&Json {
            tuning: &tuning,
            written: is_written.then(|| out.display().to_string()),
        })?;
    } else {
        answer::print(&tuning.findings, [table(&tuning)], &tuning.caveats)?;
    }
    written?;
    if is_written {
        let use_it = if tuning.verdict == Verdict::AlreadyMet {
            "an unchanged copy"
        } else if subject.rules.is_scenario() {
            "the scenario with its new rules"
        } else {
            "for --rules"
        };
        terminal::note(format_args!("Wrote {}, {use_it}", out.display()));
    }
    let holds = matches!(tuning.verdict, Verdict::AlreadyMet | Verdict::Confirmed);
    Ok(if holds || !args.require_goals { Status::Done } else { Status::Failed })
}

/// Before the search, so that a refusal comes at once. Of the inputs, only the rules' own file may be replaced.
fn claim<'a>(
    out: &'a Path,
    force: bool,
    rules: &Path,
    mut inputs: Vec<PathBuf>,
) -> miette::Result<NewFile<'a>> {
    let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty());
    if out.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
        bail!("--out must name a file in a folder that exists, and {} does not", out.display());
    }
    inputs.retain(|input| input != rules);
    NewFile::claim(out, &inputs, force)
}

fn table(tuning: &Tuning) -> String {
    let runs = tuning.seeds.len();
    let has_lost =
        tuning.before.iter().chain(&tuning.after).any(|workload| workload.lost.mean > 0.0);
    let headings = ["Workload", "Rules", ">Mean", ">p95", ">Per hour"]
        .into_iter()
        .chain(has_lost.then_some(">Lost"));
    let mut table = Table::new(headings.chain(["Goal", "Result"]));
    let is_changed = tuning.settings.iter().any(|choice| choice.from != choice.to);
    let new = if tuning.verdict == Verdict::NotFound { "nearest" } else { "tuned" };
    for (index, before) in tuning.before.iter().enumerate() {
        let mut row = |first: bool, rules: &str, workload: &WorkloadFigures, per_hour: String| {
            let (name, goal) = if first {
                (workload.name.clone(), answer::goal(workload))
            } else {
                Default::default()
            };
            let [mean, p95] = [workload.mean, workload.p95]
                .map(|time| answer::time(workload, MeanWithCi { margin: None, ..time }));
            let cells = [name, rules.into(), mean, p95, per_hour]
                .into_iter()
                .chain(has_lost.then(|| answer::number(workload.lost.mean)));
            table.row(cells.chain([goal.unwrap_or_default(), answer::result(workload, runs)]));
        };
        row(true, "start", before, figure(before.per_hour.mean));
        if is_changed {
            row(false, new, &tuning.after[index], figure(tuning.after[index].per_hour.mean));
        }
        if let Some(held_out) = tuning.held_out.as_ref().filter(|_| before.goal.is_some()) {
            row(false, "held out", &held_out[index], String::new());
        }
    }
    match runs {
        1 => table.to_string(),
        _ => format!(
            "{table}\nMeans over {} that the search did not see.",
            counted(runs as u64, "seed")
        ),
    }
}
