//! The options of every command that replays a log.

use std::path::PathBuf;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::file::TimeSpan;
use ampgate_dbql::export::{self, Log, WrittenTime};
use ampgate_sim_driver::Options;
use ampgate_what_if::replay::{
    Chaining, Classification, Jobs, Replay, Replayed, Settings, infer_system,
};
use miette::IntoDiagnostic;

use super::integrity::Integrity;
use super::{TextFile, reading};
use crate::progress::Progress;
use crate::{input, text, values};

const SYSTEM_PREFACE: &str = "\
# Inferred from a query log: about the slowest system that could have written it.
# A log does not give nodes, cores or AWTs, so put in your own figures.
";

/// How a log becomes a scenario, for every command that replays one.
#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Replaying a log")]
pub(crate) struct LogArgs {
    /// A file with a [system] table [default: inferred from the log, and printed]
    #[arg(long, value_name = "FILE")]
    system: Option<PathBuf>,
    /// The system that wrote the log, when --system is other hardware to try
    #[arg(long, value_name = "FILE", requires = "system")]
    logged_system: Option<PathBuf>,
    /// The ruleset that was in force when the log was taken, against which the replay is tested
    #[arg(long, value_name = "FILE")]
    logged_rules: Option<PathBuf>,
    /// Leave each request in its logged workload, whatever the ruleset's criteria
    #[arg(long)]
    keep_workloads: bool,
    /// A scheduler's dependencies, as a table with the columns Job and After [default: inferred]
    #[arg(long, value_name = "FILE", requires = "job_band")]
    jobs: Option<PathBuf>,
    /// The name in the query band whose value is a request's job, such as JobName
    #[arg(long, value_name = "NAME")]
    job_band: Option<String>,
    /// Count only the requests that arrived at or after this time, such as "2025-03-04 06:00"
    #[arg(long, value_name = "TIME")]
    from: Option<WrittenTime>,
    /// Count only the requests that arrived before this time
    #[arg(long, value_name = "TIME")]
    to: Option<WrittenTime>,
    /// A request that followed its session's previous answer within this time keeps that gap;
    /// "off" chains nothing [default: decided by the log's gaps]
    #[arg(long, value_name = "TIME", value_parser = chain_gap)]
    chain_gap: Option<Chaining>,
    /// The percentage of the cores that requests got [default: fitted to the log]
    #[arg(long, value_name = "PERCENT", value_parser = usable_cpu)]
    usable_cpu: Option<f64>,
    /// The StepNames that redistribute rows, for a log with step rows [default: JIN,SUM]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    redistributing: Option<Vec<String>>,
    #[command(flatten)]
    reading: reading::Flags,
}

/// A log, and its scenario under some rules.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) replay: Replay,
    pub(crate) replayed: Replayed,
    pub(crate) integrity: Integrity,
    /// A note for the user if the system file is still as `inspect` wrote it.
    pub(crate) unedited_system: Option<String>,
}

impl LogArgs {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        [&self.system, &self.logged_system, &self.logged_rules, &self.jobs]
            .into_iter()
            .flatten()
            .cloned()
            .chain(self.reading.inputs())
    }

    /// Reads the log and derives its demand. With no `rules`, the logged rules apply, if known.
    /// Set `shows_copies` if records of copied requests will be shown. A copy has no row to take
    /// its band back from, so every pair of the bands is then simulated.
    pub(crate) fn prepare(
        &self,
        logs: &[PathBuf],
        rules: Option<Arc<Ruleset>>,
        shows_copies: bool,
        options: Options,
    ) -> miette::Result<Prepared> {
        let file = self.system.as_deref().map(TextFile::read).transpose()?;
        let system = file.as_ref().map(TextFile::system).transpose()?;
        let logged_system = self.logged_system.as_deref().map(input::system).transpose()?;
        let read = |path: &PathBuf| export::read_dependencies(path, &self.reading.options());
        let dependencies = self.jobs.as_ref().map(read).transpose().into_diagnostic()?;
        let usual = Settings::default();
        let mut settings = Settings {
            system: logged_system.or(system.clone()),
            usable_cpu: self.usable_cpu,
            logged_rules: self.logged_rules.as_deref().map(input::rules).transpose()?,
            similar_rules: rules.clone(),
            tests_no_other_bands: !shows_copies,
            chaining: self.chain_gap.unwrap_or_default(),
            jobs: self.job_band.clone().map(|band| Jobs { band, dependencies }),
            from: usual.from,
            to: usual.to,
            redistributing: self.redistributing.clone().unwrap_or(usual.redistributing),
            options: Options { trace_slots: false, awt_close_up: false, ..options },
            watcher: usual.watcher,
        };
        let log = self.reading.read(logs)?;
        let window = input::window::place([self.from, self.to], self.reading.date_order(), &log)?;
        (settings.from, settings.to) = (window.from, window.to);
        let integrity = Integrity::of(&log);
        let is_unedited = |file: &TextFile| {
            file.text.starts_with(SYSTEM_PREFACE) && file.text == starting_system(&log)
        };
        let unedited_system = file.filter(is_unedited).map(|file| {
            format!(
                "All results rest on a guess, because {} is still as `inspect` wrote it. Put in \
                 your nodes and cores or, if they are right, delete its opening comment.",
                file.path.display()
            )
        });
        settings.watcher = Progress::new("Deriving the demand", None).watcher();
        let replay = Replay::prepare(log, &settings).map_err(text::replay::error)?;

        let classification =
            if self.keep_workloads { Classification::AsLogged } else { Classification::ByCriteria };
        let replayed = match rules {
            Some(rules) => replay.under(rules, classification),
            None => replay.under_logged_rules(classification),
        };
        let mut replayed = replayed.map_err(text::replay::error)?;
        if let Some(other) = system.filter(|_| self.logged_system.is_some()) {
            replayed.move_to(other);
        }
        Ok(Prepared { replay, replayed, integrity, unedited_system })
    }
}

/// Returns the file that `inspect --write-system` makes of a log.
pub(crate) fn starting_system(log: &Log) -> String {
    format!("{SYSTEM_PREFACE}{}", text::replay::system_file(&infer_system(log)))
}

fn chain_gap(text: &str) -> Result<Chaining, String> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(Chaining::Off);
    }
    text.parse().map(|gap: TimeSpan| Chaining::Within(gap.0)).map_err(|error| format!("{error}"))
}

fn usable_cpu(text: &str) -> Result<f64, String> {
    // The least is 2, so that a fraction written in place of a percentage is refused.
    Ok(values::percent_from(2.0, text)? / 100.0)
}
