//! `ampgate sweep`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::words::{counted, figure, percent, seconds};
use ampgate_what_if::folder::{Content, REPORT};
use ampgate_what_if::sweep::{
    Axis, Plan, Point, Setting, Shard, ShardIndex, Subject, Sweep, WorkloadFigures,
};
use miette::{IntoDiagnostic, WrapErr, bail};

use crate::input::{self, subject};
use crate::output::{self, OutputFolder};
use crate::status::Status;
use crate::table::Table;
use crate::{answer, report, terminal};

const JSON: &str = "sweep.json";

const EXAMPLES: &str = "\
VALUES are a list, a range or both: 2,4,8 or 1..6 or 5..20:5 or 1..3,unlimited.

Examples:
  ampgate sweep starter --limit Batch=1..6
  ampgate sweep dbql.csv --rules rules.toml --limit Adhoc@Busy=2,4,8 --scale 1,1.3
  ampgate sweep starter --nodes 1..8 --shard 2/4 --out shards
  ampgate sweep --merge shards";

/// Simulate every combination of some limits, reserves, node counts and loads
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("what").args(["limit", "reserve", "nodes", "scale", "merge"]).required(true).multiple(true))]
pub(crate) struct Args {
    /// Vary a workload's or a throttle's limit, or with @STATE its limit in one state; may be repeated
    #[arg(long, value_name = "NAME[@STATE]=VALUES", value_parser = Axis::limit)]
    limit: Vec<Axis>,
    /// Vary the AWTs reserved for expedited work
    #[arg(long, value_name = "VALUES", value_parser = |list: &str| Axis::new(Setting::Reserve, list))]
    reserve: Option<Axis>,
    /// Vary the number of nodes
    #[arg(long, value_name = "VALUES", value_parser = |list: &str| Axis::new(Setting::Nodes, list))]
    nodes: Option<Axis>,
    /// Vary the load: 1.3 is 30% more
    #[arg(long, value_name = "VALUES", value_parser = |list: &str| Axis::new(Setting::Scale, list))]
    scale: Option<Axis>,
    /// Run each combination on this many seeds [default: 5 if the work is random, or else 1]
    #[arg(long, value_name = "N")]
    seeds: Option<usize>,
    /// Run only share I of N, from 1, and write it to --out or to standard output
    #[arg(long, value_name = "I/N")]
    shard: Option<ShardIndex>,
    /// Merge shards: the arguments are their files, or folders of them
    #[arg(long, conflicts_with_all = ["limit", "reserve", "nodes", "scale", "seeds", "shard", "rules", "seed"])]
    merge: bool,
    /// Write sweep.json and report.html, or the shard, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: subject::Args,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let claim = |inputs: &[PathBuf]| {
        args.out.as_ref().map(|out| OutputFolder::claim(out, &[JSON, REPORT], inputs)).transpose()
    };
    let (output, sweep) = if args.merge {
        let sweep = Shard::merge(read_shards(&args.subject.paths)?).map_err(input::error)?;
        (claim(&args.subject.paths)?, sweep)
    } else {
        let subject::Loaded { subject, inputs, .. } =
            args.subject.load(!args.limit.is_empty() || args.reserve.is_some())?;
        let axes =
            args.limit.iter().chain(&args.reserve).chain(&args.nodes).chain(&args.scale).cloned();
        let plan = Plan::new(&subject, axes.collect(), args.seeds).map_err(input::error)?;
        if let Some(share) = args.shard {
            return run_shard(&subject, plan, share, args.out.as_deref());
        }
        let (output, progress) = (claim(&inputs)?, terminal::progress(Some(plan.runs())));
        (output, plan.run(&subject, || progress.inc(1)).map_err(input::error)?)
    };

    if args.json {
        terminal::print_json(&sweep)?;
    } else {
        let workloads =
            (0..sweep.workloads().count()).map(|workload| workload_table(&sweep, workload));
        answer::print(
            &sweep.findings,
            [overview(&sweep)].into_iter().chain(workloads).chain([legend(&sweep)]),
            &sweep.caveats,
        )?;
    }
    if let Some(output) = output {
        let subject = input::title(&args.subject.paths);
        let page = Content::new(REPORT, |out| report::sweep(out, &subject, &sweep));
        output.write(vec![Content::json(JSON, &sweep), page])?;
    }
    Ok(Status::Done)
}

/// Many shards write to one folder at once, so none claims it.
fn run_shard(
    subject: &Subject,
    plan: Plan,
    share: ShardIndex,
    folder: Option<&Path>,
) -> miette::Result<Status> {
    let path = folder.map(|folder| folder.join(share.file_name()));
    if let Some((folder, path)) = folder.zip(path.as_ref()) {
        if path.exists() && read_shard(path).is_err() {
            bail!(
                "{} would be overwritten, and is not a shard; move it or choose another folder",
                path.display()
            );
        }
        output::create_folder(folder)?;
    }
    let progress = terminal::progress(Some(share.runs(plan.runs()).len()));
    let shard = Shard::run(subject, plan, share, move || progress.inc(1)).map_err(input::error)?;
    match path {
        None => terminal::print_json(&shard)?,
        Some(path) => {
            output::write_file(&path, |out| Ok(serde_json::to_writer(out, &shard)?))?;
            terminal::note(format_args!("Wrote {}", path.display()));
        }
    }
    Ok(Status::Done)
}

fn read_shards(paths: &[PathBuf]) -> miette::Result<Vec<(String, Shard)>> {
    let mut files = Vec::new();
    for path in paths {
        let Ok(entries) = fs::read_dir(path) else {
            files.push(path.clone());
            continue;
        };
        let entries: Vec<_> = entries
            .map(|entry| Ok(entry?.path()))
            .collect::<std::io::Result<_>>()
            .into_diagnostic()?;
        files.extend(entries.into_iter().filter(|file| {
            file.file_name().is_some_and(|name| ShardIndex::is_file_name(&name.to_string_lossy()))
        }));
    }
    files.sort();
    files.iter().map(|file| Ok((file.display().to_string(), read_shard(file)?))).collect()
}

fn read_shard(path: &Path) -> miette::Result<Shard> {
    let read = || -> std::io::Result<Shard> { Ok(serde_json::from_slice(&fs::read(path)?)?) };
    read()
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot read {} as a shard of a sweep", path.display()))
}

/// A heading, and the cell of each point if the column is worth showing.
type Column<'a> = (&'a str, bool, &'a dyn Fn(&Point) -> String);

/// A row for each point, which begins with its values.
fn table(sweep: &Sweep, columns: &[Column]) -> Table {
    let columns: Vec<_> = columns.iter().filter(|(_, shown, _)| *shown).collect();
    let settings = sweep.axes.iter().map(|axis| format!(">{}", axis.setting));
    let mut table =
        Table::new(settings.chain(columns.iter().map(|(heading, ..)| heading.to_string())));
    let figures: Vec<_> =
        columns.iter().map(|(.., cell)| aligned(sweep.points.iter().map(cell).collect())).collect();
    for (index, point) in sweep.points.iter().enumerate() {
        let mut cells: Vec<_> = point.values.iter().map(ToString::to_string).collect();
        if point.present {
            cells[0].insert(0, '*');
        }
        table.row(cells.into_iter().chain(figures.iter().map(|column| column[index].clone())));
    }
    table
}

/// Pads the margins of a column, so that its means end under each other.
fn aligned(cells: Vec<String>) -> Vec<String> {
    let margin = |cell: &str| cell.find(" ±").map_or(0, |at| cell[at..].chars().count());
    let widest = cells.iter().map(|cell| margin(cell)).max().unwrap_or(0);
    cells.iter().map(|cell| format!("{cell}{}", " ".repeat(widest - margin(cell)))).collect()
}

fn overview(sweep: &Sweep) -> String {
    let any = |test: fn(&Point) -> bool| sweep.points.iter().any(test);
    let goals = |point: &Point| {
        let missed =
            point.workloads.iter().filter(|workload| workload.goal.is_some_and(|goal| !goal.met));
        match missed.map(|workload| &*workload.name).collect::<Vec<_>>() {
            missed if missed.is_empty() => "all met".into(),
            missed => format!("missed: {}", missed.join(", ")),
        }
    };
    let decimals = usize::from(sweep.seeds.len() > 1);
    let limit =
        |point: &Point| point.exhaustion_point.map(|most| most.to_string()).unwrap_or_default();
    let uses_amps = any(|point| point.exhaustion_point.is_some());
    let columns: [Column; _] = [
        (">Peak AWTs", uses_amps, &|point| {
            point.peak_awts.show(|awts| format!("{awts:.decimals$}"))
        }),
        (">Exhaustion", uses_amps, &limit),
        (">CPU", uses_amps, &|point| percent(point.cpu_percent.mean)),
        (">Stalls", any(|point| point.stalls > 0), &|point| point.stalls.to_string()),
        ("Goals", sweep.has_goals(), &goals),
        ("Less done", any(|point| !point.less_done.is_empty()), &|point| {
            point.less_done.join(", ")
        }),
    ];
    if columns.iter().any(|(_, shown, _)| *shown) {
        table(sweep, &columns).to_string()
    } else {
        String::new()
    }
}

fn workload_table(sweep: &Sweep, index: usize) -> String {
    let of =
        |cell: fn(&WorkloadFigures) -> String| move |point: &Point| cell(&point.workloads[index]);
    let any = |test: fn(&WorkloadFigures) -> bool| {
        sweep.points.iter().any(|point| test(&point.workloads[index]))
    };
    let change = |point: &Point| {
        let change = point.workloads[index].change;
        change
            .map(|change| {
                format!("{}{}", if change.mean > 0.0 { "+" } else { "" }, change.show(seconds))
            })
            .unwrap_or_default()
    };
    let columns: [Column; _] = [
        (">Mean", true, &of(|workload| answer::time(workload, workload.mean))),
        (">Change", sweep.seeds.len() > 1 && sweep.points.len() > 1, &change),
        (">p95", true, &of(|workload| answer::time(workload, workload.p95))),
        (">Per hour", true, &of(|workload| figure(workload.per_hour.mean))),
        (
            ">Lost",
            any(|workload| workload.lost.mean > 0.0),
            &of(|workload| answer::number(workload.lost.mean)),
        ),
        ("Goal", any(|workload| workload.goal.is_some()), &|point| {
            answer::result(&point.workloads[index], sweep.seeds.len())
        }),
    ];
    let workload = &sweep.points[0].workloads[index];
    let goal =
        answer::goal(workload).map(|goal| format!(", with a goal of {goal}")).unwrap_or_default();
    format!("{}\n{}", terminal::wrap(&format!("{}{goal}", workload.name)), table(sweep, &columns))
}

fn legend(sweep: &Sweep) -> String {
    let present = sweep
        .points
        .iter()
        .any(|point| point.present)
        .then(|| "* marks the present configuration.".to_owned());
    let seeds = (sweep.seeds.len() > 1).then(|| {
        let (seeds, reference) = (counted(sweep.seeds.len() as u64, "seed"), &sweep.points[sweep.reference].label);
        format!("Figures are means over {seeds}, ± a 95% confidence interval. Change is in the mean, from {reference}, seed by seed.")
    });
    terminal::wrap(&present.into_iter().chain(seeds).collect::<Vec<_>>().join(" "))
}
