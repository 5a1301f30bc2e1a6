//! What `run` and `replay` do around their simulation. They claim the output folder first, and
//! afterwards print the results, write the folder and choose the exit status.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Instant;

use ampgate::ruleset::Dialect;
use ampgate_sim_driver::run::Effort;
use ampgate_sim_driver::{Observer, Options, Scenario, SimError, Simulation, Totals};
use ampgate_what_if::Summary;
use ampgate_what_if::folder::{self, Content};
use ampgate_what_if::reader::{PackedRun, RunInMemory};
use ampgate_what_if::replay::Watcher;
use ampgate_what_if::timeline::Timeline;
use serde::Serialize;

use crate::output::{CsvFlag, CsvFolder, OutputFolder};
use crate::progress::Progress;
use crate::status::Status;
use crate::{report, terminal, text, values, words};

/// At most this many requests of a stall are listed. `events.csv` and the JSON have them all.
const MOST_STUCK_LISTED: usize = 20;

/// The flags that `run` and `replay` share.
#[derive(Debug, clap::Args)]
pub(crate) struct Flags {
    /// How many threads to use; the results do not depend on it [default: as many as help]
    #[arg(long, value_name = "N", value_parser = values::threads())]
    threads: Option<usize>,
    /// Write the logs, summary.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    csv: CsvFlag,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit 1 unless every goal is met
    #[arg(long)]
    pub(crate) require_goals: bool,
}

/// Where a run's results go. If there is an output folder, it has been claimed.
#[derive(Debug)]
pub(crate) struct RunOutput<'a> {
    flags: &'a Flags,
    folder: Option<OutputFolder>,
    csv: Option<CsvFolder>,
}

/// A finished simulation, and what the command has to say about it.
pub(crate) struct Results<'a, Extra> {
    /// The name of the scenario or of the logs.
    pub title: &'a str,
    pub scenario: &'a Scenario,
    /// The whole run, which is needed only to write an output folder.
    pub run: Option<&'a PackedRun>,
    pub summary: &'a Summary,
    /// A struct whose fields join the summary's in JSON, or `()`.
    pub extra_json: Extra,
    /// Text for a file, which is printed last and is not wrapped.
    pub appendix: Option<String>,
}

impl Flags {
    /// Claims the output folder. Call this before the work, so that a folder in which one of
    /// `inputs` would be overwritten is refused at once.
    pub(crate) fn begin(&self, inputs: &[PathBuf]) -> miette::Result<RunOutput<'_>> {
        let claim = |path: &PathBuf| OutputFolder::claim(path, &folder::FILES, inputs);
        let folder = self.out.as_ref().map(claim).transpose()?;
        Ok(RunOutput { flags: self, folder, csv: self.csv.claim(inputs)? })
    }
}

impl RunOutput<'_> {
    /// Returns the options for the simulation whose results are to be written.
    pub(crate) fn options(&self) -> Options {
        Options {
            threads: self.flags.threads.and_then(NonZeroUsize::new),
            trace_slots: self.writes_files(),
            awt_close_up: self.writes_files(),
        }
    }

    fn writes_files(&self) -> bool {
        self.folder.is_some() || self.csv.is_some()
    }

    pub(crate) fn simulate(
        &self,
        scenario: &Scenario,
        watcher: &Watcher,
        observer: &mut dyn Observer,
    ) -> Result<Totals, SimError> {
        let started = Instant::now();
        watcher.plan(1);
        let simulation = Simulation::new(scenario, &self.options());
        let totals = simulation.with_progress(watcher.follow(scenario)).run(observer)?;
        note_speed(scenario, totals.effort, started);
        Ok(totals)
    }

    /// Simulates a scenario and sums it up. The run is kept only if a folder is to be written.
    pub(crate) fn summarize(
        &self,
        scenario: &Scenario,
    ) -> Result<(Summary, Option<PackedRun>), SimError> {
        let watcher = Progress::new("Simulating", None).watcher();
        if self.writes_files() {
            let run = PackedRun::collect(|observer| self.simulate(scenario, &watcher, observer))?;
            return Ok((Summary::of_packed(scenario, &run), Some(run)));
        }
        let mut observer = Summary::observer(scenario);
        let totals = self.simulate(scenario, &watcher, &mut observer)?;
        Ok((observer.finish(&totals), None))
    }

    /// Prints the results, writes the folder, and says whether the run failed.
    pub(crate) fn end(self, results: &Results<impl Serialize + Sync>) -> miette::Result<Status> {
        let title = results.title;
        let mut summary = results.summary.clone();
        text::summary::put_into_words(&mut summary);
        let summary = &summary;
        let json = text::Joined { facts: summary, more: &results.extra_json };
        if self.flags.json {
            if let Some(poor) = text::fidelity::warning(summary.fidelity.as_ref()) {
                terminal::warn(poor);
            }
            terminal::print_json(&json)?;
        } else {
            report::run(title, summary, None).print()?;
            if let Some(appendix) = &results.appendix {
                terminal::print(format_args!("\n{}", appendix.trim_end()))?;
            }
        }
        for error in ampgate::advice::errors(&results.scenario.rules) {
            terminal::warn(terminal::name(&format!("{}; {}", error.message, error.help)));
        }
        for warning in &summary.warnings {
            terminal::warn(terminal::name(&text::summary::warning(warning)));
        }
        if let Some(run) = results.run.filter(|_| self.writes_files()) {
            // The first file that needs the page makes it, while the others are being written.
            let page = LazyLock::new(|| {
                let run = RunInMemory { run, summary };
                let timeline = Timeline::new(&run, Timeline::length(summary));
                report::run(title, summary, Some(&timeline.expect("a run in memory can be read")))
            });
            if let Some(output) = self.folder {
                let mut contents = folder::contents(run, &results.scenario.rules, &json);
                contents.push(Content::new(folder::REPORT, |out| page.write_html(out)));
                output.write(contents)?;
            }
            self.csv.map(|csv| csv.write(&page)).transpose()?;
        }

        let mut status = Status::Done;
        if !summary.stall.is_empty() {
            let end = words::duration(summary.length);
            terminal::note(format_args!(
                "The run stalled after {end}: nothing can ever move again."
            ));
            for sentence in text::summary::stall(summary, MOST_STUCK_LISTED) {
                terminal::note(format_args!("  {}", terminal::name(&sentence)));
            }
            status = Status::Failed;
        }
        if self.flags.require_goals && require_goals(summary) == Status::Failed {
            status = Status::Failed;
        }
        Ok(status)
    }
}

/// Does what `--require-goals` asks: says why any goal is not met, and fails unless all are.
pub(crate) fn require_goals(summary: &Summary) -> Status {
    if let Some(losses) = text::goals::losses(summary) {
        terminal::warn(losses);
    }
    let mut failures: Vec<_> = summary.workloads.iter().filter_map(text::goals::failure).collect();
    if summary.workloads.iter().all(|tally| tally.goals.is_empty()) {
        failures.push("--require-goals has nothing to check: no workload has a `goal`.".into());
    }
    for failure in &failures {
        terminal::note(terminal::name(failure));
    }
    if failures.is_empty() { Status::Done } else { Status::Failed }
}

fn note_speed(scenario: &Scenario, effort: Effort, started: Instant) {
    if effort.amp_tasks == 0 || scenario.rules.dialect() == Dialect::Service {
        return;
    }
    let took = started.elapsed();
    terminal::note(format_args!(
        "Simulated {} in {}: {} AMP tasks a second.",
        words::counted(effort.amp_tasks, "AMP task"),
        words::duration(took),
        words::count((effort.amp_tasks as f64 / took.as_secs_f64()) as u64),
    ));
}
