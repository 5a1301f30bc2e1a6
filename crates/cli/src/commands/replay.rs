//! `ampgate replay`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ampgate_what_if::growth::Growth;
use ampgate_what_if::replay::{Assumptions, Chains, Prediction, Replayed};
use miette::IntoDiagnostic;
use serde::Serialize;

use crate::finish::{Flags, Results};
use crate::input::replaying::LogArgs;
use crate::input::varied::GrowFlag;
use crate::input::{self, TextFile, reading};
use crate::progress::Progress;
use crate::status::Status;
use crate::{text, values};

/// Replay a query log under a ruleset, and show what would change
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The files of one log: DBQL exports with any step, object and LogOnOff exports, or the log
    /// of a run
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// The ruleset to use [default: the logged workloads and priorities, with no limits]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Multiply the load: 1.3 is 30% more
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = values::scale)]
    #[arg(allow_negative_numbers = true)]
    scale: f64,
    #[command(flatten)]
    growth: GrowFlag,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    log: LogArgs,
}

#[derive(Serialize)]
struct Json<'a> {
    scale: f64,
    /// The factor on the data of all workloads.
    grow: f64,
    growth: &'a [Growth],
    #[serde(flatten)]
    assumptions: &'a Assumptions,
    /// The text of a file for `--system`.
    inferred_system: Option<String>,
    kept_logged_workload: u64,
    chains: Chains,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    // The run then stays on this thread, whose allocator has the memory that the trials freed.
    // Should this fail, the default pool serves as well.
    rayon::ThreadPoolBuilder::new().use_current_thread().build_global().ok();
    let file = args.rules.as_deref().map(TextFile::read).transpose()?;
    let rules = file.as_ref().map(TextFile::ruleset).transpose()?;
    let inputs = reading::files(&args.logs).into_iter().chain(args.rules).chain(args.log.inputs());
    let finish = args.flags.begin(&inputs.collect::<Vec<_>>())?;

    let mut prepared = args.log.prepare(&args.logs, rules, args.scale > 1.0, finish.options())?;
    let replayed = &mut prepared.replayed;
    if let Some(file) = &file {
        let pool = replayed.scenario.rules.awt_limits(replayed.scenario.system.awts_per_amp);
        pool.map_err(|error| file.error(error))?;
    }
    let growth = &args.growth.grow;
    growth.iter().try_for_each(|growth| replayed.grow(growth.clone())).map_err(input::error)?;
    replayed.scale(args.scale).into_diagnostic()?;
    let watcher = Progress::new("Simulating", None).watcher();
    replayed.watcher = watcher.clone();
    let prediction =
        prepared.replay.predict(replayed, |it, observer| finish.simulate(it, &watcher, observer));
    // Dropping the last watcher wipes the line.
    drop((watcher, std::mem::take(&mut replayed.watcher)));
    let Prediction { run, mut summary, chains, .. } = prediction.into_diagnostic()?;
    summary.system.inferred = prepared.replay.assumptions.system_inferred;
    summary.caveats.extend(prepared.unedited_system);
    summary.caveats.extend(replayed.caveats.iter().map(text::replay::caveat));

    let Replayed { scenario, kept_logged_workload, .. } = prepared.replayed;
    let assumptions = &prepared.replay.assumptions;
    let inferred_system = (assumptions.system_inferred && !assumptions.run_times_fixed)
        .then(|| text::replay::system_file(&scenario.system));
    let appendix = inferred_system.as_ref().map(|file| {
        format!("# Inferred from the log. Correct it, and pass it with --system.\n{file}")
    });
    let json = Json {
        scale: args.scale,
        grow: growth.iter().filter(|it| it.workloads.is_empty()).map(|it| it.factor).product(),
        growth,
        assumptions,
        inferred_system,
        kept_logged_workload,
        chains,
    };
    let status = finish.end(&Results {
        title: &input::title(&args.logs),
        scenario: &scenario,
        run: Some(&run),
        summary: &summary,
        extra_json: BTreeMap::from([("replay", json)]),
        appendix,
    })?;
    Ok(prepared.integrity.judge(status, args.flags.require_goals))
}
