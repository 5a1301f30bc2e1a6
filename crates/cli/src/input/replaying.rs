//! The options of every command that replays a log.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::words::counted;
use ampgate::Ruleset;
use ampgate::file::TimeSpan;
use ampgate_dbql::export::Log;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::System;
use ampgate_what_if::replay::{
    Classification, Replay, ReplayError, Replayed, Settings, infer_system, system_file,
};
use miette::miette;

use super::{Document, reading};
use crate::{input, terminal, values};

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
    /// The ruleset in force when the log was taken, for its priorities
    #[arg(long, value_name = "FILE")]
    logged_rules: Option<PathBuf>,
    /// Leave each request in its logged workload, whatever the ruleset's criteria
    #[arg(long)]
    keep_workloads: bool,
    /// A request that followed its session's previous answer within this keeps that gap; or "off" [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = chain_gap)]
    chain_gap: Option<ChainGap>,
    /// The percentage of the cores that requests got [default: fitted to the log]
    #[arg(long, value_name = "PERCENT", value_parser = usable_cpu)]
    usable_cpu: Option<f64>,
    /// The StepNames that redistribute rows, for a log with step rows [default: JIN,SUM]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    redistributing: Option<Vec<String>>,
    #[command(flatten)]
    reading: reading::Flags,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct ChainGap(Option<Duration>);

/// A log, and its scenario under some rules.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) replay: Replay,
    pub(crate) experiment: Replayed,
}

impl LogArgs {
    /// The files that these options name.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        [&self.system, &self.logged_system, &self.logged_rules].into_iter().flatten().cloned()
    }

    /// Reads the log and fits its demand. With no `rules`, the logged ones are used, or else none.
    pub(crate) fn prepare(
        &self,
        logs: &[PathBuf],
        rules: Option<Arc<Ruleset>>,
        options: Options,
    ) -> miette::Result<Prepared> {
        let file = self.system.as_deref().map(Document::read).transpose()?;
        let system = file.as_ref().map(Document::system).transpose()?;
        let logged_system = self.logged_system.as_deref().map(input::system).transpose()?;
        let usual = Settings::default();
        let settings = Settings {
            system: logged_system.or(system.clone()),
            usable_cpu: self.usable_cpu,
            logged_rules: self.logged_rules.as_deref().map(input::rules).transpose()?,
            similar_rules: rules.clone(),
            chain_gap: self.chain_gap(),
            redistributing: self.redistributing.clone().unwrap_or(usual.redistributing),
            options: Options { trace_slots: false, ..options },
        };
        let log = self.reading.read(logs)?;
        let skipped = Some(log.skipped.len() as u64).filter(|&rows| rows > 0);
        let skipped = skipped
            .map(|rows| format!("The load lacks {} that could not be read.", counted(rows, "row")));
        let unedited = file.and_then(|file| unedited(&file, &log));
        let replay = Replay::prepare(log, &settings).map_err(report)?;

        let classification =
            if self.keep_workloads { Classification::AsLogged } else { Classification::ByCriteria };
        let (rules, classification, default) = match (rules, settings.logged_rules) {
            (Some(rules), _) => (rules, classification, None),
            (None, Some(logged)) => (logged, classification, Some("the logged rules apply")),
            (None, None) => {
                let meaning = "each request stays in its logged workload and nothing is throttled";
                (replay.logged_workloads(), Classification::AsLogged, Some(meaning))
            }
        };
        let mut experiment = replay.under(rules, classification).map_err(report)?;
        let default = default.map(|meaning| format!("With no --rules, {meaning}."));
        experiment.caveats.splice(0..0, [unedited, default, skipped].into_iter().flatten());
        if let Some(other) = system.filter(|_| self.logged_system.is_some()) {
            let usable_cpu =
                if other.usable_cpu < 1.0 { other.usable_cpu } else { replay.system().usable_cpu };
            experiment.scenario.system = System { usable_cpu, ..other };
        }
        Ok(Prepared { replay, experiment })
    }

    pub(crate) fn chain_gap(&self) -> Option<Duration> {
        self.chain_gap.map_or(Settings::default().chain_gap, |gap| gap.0)
    }
}

/// The file that `inspect --write-system` makes of a log.
pub(crate) fn starting_system(log: &Log) -> String {
    format!("{SYSTEM_PREFACE}{}", system_file(&infer_system(&log.records)))
}

/// A caveat if `file` is still what [`starting_system`] made of this log.
fn unedited(file: &Document, log: &Log) -> Option<String> {
    (file.text.starts_with(SYSTEM_PREFACE) && file.text == starting_system(log)).then(|| {
        format!(
            "All results rest on a guess: {} is as `inspect` wrote it. Put in your nodes and cores, or if they are \
             right, delete its opening comment.",
            file.path.display()
        )
    })
}

pub(crate) fn report(error: ReplayError) -> miette::Report {
    let message = terminal::name(&error.to_string()).into_owned();
    match error.help() {
        Some(help) => miette!(help = help, "{message}"),
        None => miette!("{message}"),
    }
}

fn chain_gap(text: &str) -> Result<ChainGap, String> {
    if text.eq_ignore_ascii_case("off") {
        return Ok(ChainGap(None));
    }
    text.parse().map(|gap: TimeSpan| ChainGap(Some(gap.0))).map_err(|error| format!("{error}"))
}

fn usable_cpu(text: &str) -> Result<f64, String> {
    // Not 1, so that a fraction written in place of a percentage is refused.
    Ok(values::percent_from(2.0, text)? / 100.0)
}
