//! `ampgate inspect`.

use std::path::PathBuf;

use crate::words::{count, counted, percent, seconds};
use ampgate_dbql::export::{BadRow, Log};
use ampgate_what_if::inspect::{Figures, Grouping, Inspection};
use ampgate_what_if::summary::NO_WORKLOAD;
use miette::bail;
use serde::Serialize;

use crate::input::reading;
use crate::input::replaying::starting_system;
use crate::output::NewFile;
use crate::status::Status;
use crate::table::Table;
use crate::terminal;
use crate::text::{gaps, starting_rules};

/// A log without workloads is grouped by user, and may have thousands.
const SHOWN_USERS: usize = 25;

/// The columns of two tables, because one would not fit a terminal.
const LOAD: [&str; 6] = [">Requests", ">Failed", ">CPU", ">Delayed", ">Mean delay", ">Max delay"];
const RESPONSES: [&str; 4] = [">Median response", ">p95", ">Longest", ">Peak running"];

/// Show what a query log holds and lacks, and write a ruleset and a system file to start from
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The files of one log: DBQL exports with any step, object and LogOnOff exports, or a run's own log
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a ruleset with the log's workloads, and criteria, limits and goals guessed from their requests
    #[arg(long, value_name = "FILE")]
    write_rules: Option<PathBuf>,
    /// Write the system that the log suggests, for replay's --system
    #[arg(long, value_name = "FILE")]
    write_system: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    reading: reading::Flags,
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    inspection: &'a Inspection,
    missing: Vec<gaps::Gap>,
    notes: &'a [String],
    skipped_rows: Vec<SkippedRow<'a>>,
}

#[derive(Serialize)]
struct SkippedRow<'a> {
    file: &'a str,
    line: u64,
    column: Option<&'static str>,
    problem: &'a str,
}

impl<'a> SkippedRow<'a> {
    fn of(row: &'a BadRow) -> Self {
        Self {
            file: &row.file,
            line: row.line,
            column: row.column.map(|column| column.name()),
            problem: &row.problem,
        }
    }
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    if args.write_rules.is_some() && args.write_rules == args.write_system {
        bail!("--write-rules and --write-system need a file each");
    }
    let inputs = reading::files(&args.logs);
    let claim = |path| NewFile::claim(path, &inputs, args.force);
    let rules_file = args.write_rules.as_deref().map(claim).transpose()?;
    let system = args.write_system.as_deref().map(claim).transpose()?;

    let log = args.reading.read_unsorted(&args.logs)?;
    let inspection = Inspection::new(&log);
    if let Some(file) = rules_file {
        file.write(|out| out.write_all(starting_rules::file(&log, &inspection).as_bytes()))?;
    }
    if let Some(file) = system {
        file.write(|out| out.write_all(starting_system(&log).as_bytes()))?;
    }

    if args.json {
        let skipped_rows = log.skipped.iter().map(SkippedRow::of).collect();
        terminal::print_json(&Json {
            inspection: &inspection,
            missing: gaps::find(&log),
            notes: &log.notes,
            skipped_rows,
        })?;
    } else {
        terminal::print(text(&inspection, &log))?;
    }
    let written: Vec<_> = args.write_rules.iter().chain(&args.write_system).collect();
    written.iter().for_each(|path| terminal::note(format_args!("Wrote {}", path.display())));
    if written.is_empty() && !args.json {
        terminal::note(
            "\nFor files to start a replay from, add `--write-rules rules.toml --write-system system.toml`.",
        );
    }
    // The process is about to end, and freeing millions of records would take a tenth of its time.
    std::mem::forget(log);
    Ok(Status::Done)
}

fn text(inspection: &Inspection, log: &Log) -> String {
    let mut parts = vec![
        terminal::wrap(&opening(inspection, log)),
        workloads(inspection, &LOAD, load).to_string(),
        workloads(inspection, &RESPONSES, responses).to_string(),
    ];
    let all = &inspection.all;
    if let Some(system) = all.system_delay_seconds.filter(|_| all.delay_seconds > 0.0) {
        parts.push(terminal::wrap(&format!(
            "System throttles account for between {} and {} of the delay ({} to all). They can hold a request while \
             its workload's throttle does too, so the log cannot say more.",
            seconds(system.min),
            seconds(system.max),
            percent(100.0 * system.min / system.max),
        )));
    }
    let missing = gaps::find(log);
    if !missing.is_empty() {
        let mut table = Table::new(["Missing", "What that rules out"]);
        missing.iter().for_each(|gap| table.row([&gap.columns.join(", "), &gap.rules_out]));
        parts.push(table.to_string());
    }
    parts.join("\n\n")
}

fn opening(inspection: &Inspection, log: &Log) -> String {
    let mut text = counted(inspection.all.requests, "request");
    if let (Some(from), Some(to)) = (&inspection.from, &inspection.to) {
        let to_the_second = |time: &jiff::civil::DateTime| time.strftime("%F %T");
        text += &format!(" from {} to {}", to_the_second(from), to_the_second(to));
    }
    let all = &inspection.all;
    let outcomes = [
        (all.completed, "completed"),
        (all.rejected, "rejected"),
        (all.aborted, "aborted"),
        (all.unfinished, "unfinished"),
    ];
    let outcomes = outcomes
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, how)| format!("{} {how}", count(*number)));
    text.extend(
        [": "]
            .into_iter()
            .chain(std::iter::repeat(", "))
            .zip(outcomes)
            .map(|(mark, outcome)| format!("{mark}{outcome}")),
    );
    if inspection.step_rows > 0 {
        text += &format!(", with {}", counted(inspection.step_rows as u64, "step row"));
    }
    if !log.skipped.is_empty() {
        text += &format!(". Skipped: {}", counted(log.skipped.len() as u64, "bad row"));
    }
    text + ". Response times are those of completed requests."
}

fn workloads<const N: usize>(
    inspection: &Inspection,
    headings: &[&str; N],
    cells: fn(&Figures) -> [String; N],
) -> Table {
    let (heading, unnamed, most) = match inspection.grouped_by {
        Grouping::Workload => ("Workload", NO_WORKLOAD, usize::MAX),
        Grouping::User => ("User", "(no user)", SHOWN_USERS),
    };
    let mut table = Table::new([heading].iter().chain(headings));
    let row = |name: &str, figures| [name.to_owned()].into_iter().chain(cells(figures));
    let groups = &inspection.workloads[..];
    if groups.iter().any(|group| group.name.is_some()) {
        groups.iter().take(most).for_each(|group| {
            table.row(row(group.name.as_deref().unwrap_or(unnamed), &group.figures))
        });
    }
    if groups.len() > most {
        table.row([format!("({} more in --json)", count((groups.len() - most) as u64))]);
    }
    table.row(row("All", &inspection.all));
    table
}

fn load(figures: &Figures) -> [String; 6] {
    let if_delayed = |wait: f64| time((figures.delayed > 0).then_some(wait));
    [
        count(figures.requests),
        count(figures.rejected + figures.aborted),
        time(figures.cpu_seconds),
        count(figures.delayed),
        if_delayed(figures.delay_seconds / figures.delayed as f64),
        if_delayed(figures.max_delay_seconds),
    ]
}

fn responses(figures: &Figures) -> [String; 4] {
    [
        time(figures.completed_response.map(|response| response.p50)),
        time(figures.completed_response.map(|response| response.p95)),
        time(figures.completed_response.map(|response| response.max)),
        figures.peak_concurrency.map_or("-".into(), count),
    ]
}

fn time(time: Option<f64>) -> String {
    time.map_or("-".into(), seconds)
}
