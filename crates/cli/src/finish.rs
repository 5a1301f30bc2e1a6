//! What `run` and `replay` do around their simulation: claim the folder, then print, write and give the status.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use crate::words;
use ampgate_sim_driver::{Options, Run, Scenario};
use ampgate_what_if::Summary;
use ampgate_what_if::folder::{self, Content};
use miette::IntoDiagnostic;
use serde::Serialize;

use crate::output::OutputFolder;
use crate::status::Status;
use crate::{report, summary_text, terminal, values};

/// The flags that `run` and `replay` share.
#[derive(Debug, clap::Args)]
pub(crate) struct Flags {
    /// How many threads to use; the results do not depend on it [default: as many as help]
    #[arg(long, value_name = "N", value_parser = values::threads())]
    threads: Option<usize>,
    /// Write the logs, summary.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit 1 unless every goal is met
    #[arg(long)]
    require_goals: bool,
}

/// A run whose folder, if it has one, is claimed.
#[derive(Debug)]
pub(crate) struct RunOutput<'a> {
    flags: &'a Flags,
    output: Option<OutputFolder>,
}

/// A simulation and what is to be said of it.
pub(crate) struct Results<'a, Extra> {
    /// The scenario's name, or the logs'.
    pub(crate) subject: &'a str,
    pub(crate) scenario: &'a Scenario,
    pub(crate) run: &'a Run,
    pub(crate) summary: &'a Summary,
    /// A struct whose fields join the summary's in JSON, or `()`.
    pub(crate) extra_json: Extra,
    /// Printed after the summary's tables, unless empty.
    pub(crate) extra_text: &'a str,
}

#[derive(Serialize)]
struct Json<'a, Extra> {
    #[serde(flatten)]
    summary: &'a Summary,
    #[serde(flatten)]
    extra: &'a Extra,
}

impl Flags {
    /// Call this before the work, so that a folder that would lose one of `inputs` is refused at once.
    pub(crate) fn begin(&self, inputs: &[PathBuf]) -> miette::Result<RunOutput<'_>> {
        let output =
            self.out.as_ref().map(|path| OutputFolder::claim(path, &folder::FILES, inputs));
        Ok(RunOutput { flags: self, output: output.transpose()? })
    }
}

impl RunOutput<'_> {
    /// For the simulation whose results are to be written.
    pub(crate) fn options(&self) -> Options {
        Options {
            threads: self.flags.threads.and_then(NonZeroUsize::new),
            trace_slots: self.output.is_some(),
            awt_close_up: self.output.is_some(),
        }
    }

    /// Simulates, and says how fast.
    pub(crate) fn simulate(&self, scenario: &Scenario) -> miette::Result<Run> {
        let started = Instant::now();
        let run = ampgate_sim_driver::simulate(scenario, &self.options()).into_diagnostic()?;
        let (took, tasks) = (started.elapsed(), run.effort.amp_tasks);
        terminal::note(format_args!(
            "Simulated {} in {}: {} AMP tasks a second.",
            words::counted(tasks, "AMP task"),
            words::duration(took),
            words::count((tasks as f64 / took.as_secs_f64()) as u64),
        ));
        Ok(run)
    }

    /// Prints the results, writes the folder, and says whether the run failed.
    pub(crate) fn end(self, results: &Results<impl Serialize + Sync>) -> miette::Result<Status> {
        let summary = results.summary;
        let json = Json { summary, extra: &results.extra_json };
        if self.flags.json {
            terminal::print_json(&json)?;
        } else {
            terminal::print(summary_text::format(results.subject, summary, results.extra_text))?;
        }
        for error in ampgate::advice::errors(&results.scenario.rules) {
            terminal::warn(terminal::name(&format!("{}; {}", error.message, error.help)));
        }
        summary.warnings.iter().for_each(|warning| terminal::warn(terminal::name(warning)));
        if let Some(output) = self.output {
            let Results { subject, run, .. } = *results;
            let mut contents = folder::contents(run, &json);
            contents
                .push(Content::new(folder::REPORT, |out| report::run(out, subject, run, summary)));
            output.write(contents)?;
        }

        let mut failures = Vec::new();
        if !summary.stall.is_empty() {
            failures.push(summary_text::stall(summary));
        }
        if self.flags.require_goals {
            if summary.workloads.iter().all(|tally| tally.goal.is_none()) {
                terminal::warn("--require-goals has nothing to check: no workload has a `goal`");
            }
            failures.extend(
                summary
                    .missed_goals()
                    .map(|tally| format!("{} missed its goal.", terminal::name(&tally.name))),
            );
        }
        failures.iter().for_each(terminal::note);
        Ok(if failures.is_empty() { Status::Done } else { Status::Failed })
    }
}
