//! Opens an argument that may be the output folder of a run or the files of a real log.

use std::path::PathBuf;

use ampgate::Ruleset;
use ampgate_dbql::export::Log;
use ampgate_sim_driver::check_memory_with;
use ampgate_what_if::folder::{Folder, FolderError};
use ampgate_what_if::reader::{self, RealLog, RunReader};
use miette::{IntoDiagnostic, miette};

use super::reading;
use crate::words::counted;
use crate::{terminal, text};

/// A log's summary, and then its comparison or its timeline, take about this much beside its rows.
const BYTES_PER_LOGGED_REQUEST: usize = 320;

/// What [`open`] found.
#[derive(Debug)]
pub(crate) enum Opened {
    Folder(Folder),
    Log(RealLog),
}

impl Opened {
    pub(crate) fn reader(&self) -> &dyn RunReader {
        match self {
            Self::Folder(folder) => folder,
            Self::Log(log) => log,
        }
    }
}

/// Opens the output folder of a run, or else reads `paths` as one log. `rules` give a log its
/// goals, and the workloads that it does not name.
pub(crate) fn open(
    paths: &[PathBuf],
    reading: &reading::Flags,
    rules: Option<&Ruleset>,
) -> miette::Result<Opened> {
    if let [path] = paths {
        let may_be_log = path.extension().is_some() && !path.is_dir()
            || reading::files(paths).iter().all(|file| file.exists());
        match Folder::open(path) {
            Err(FolderError::NoRun(_)) if may_be_log => {}
            Err(error @ FolderError::NoRun(_)) => {
                let help = "give a query log, or make a folder with `ampgate run --out` or \
                            `ampgate replay --out`";
                return Err(miette!(help = help, "{error}"));
            }
            opened => return opened.map(Opened::Folder).into_diagnostic(),
        }
    }
    let mut log = reading.read(paths)?;
    check_memory_with(log.records.len() as u64, BYTES_PER_LOGGED_REQUEST, 0).into_diagnostic()?;
    separate_calls(&mut log);
    if let Some(rules) = rules {
        assign_workloads(&mut log, rules)?;
    }
    Ok(Opened::Log(RealLog::new(log, rules)))
}

/// Keeps the CPU of a procedure's statements from counting twice, and says so if it would have.
pub(crate) fn separate_calls(log: &mut Log) {
    if let calls @ 1.. = reader::separate_calls(log) {
        terminal::note(format_args!(
            "note: the CPU of {} seems to include that of the procedure's statements, which have \
             rows of their own, so it is counted only there",
            counted(calls, "CALL row")
        ));
    }
}

/// Gives a log's requests the workloads of `rules`, and says so if it did not have them.
pub(crate) fn assign_workloads(log: &mut Log, rules: &Ruleset) -> miette::Result<()> {
    let changed = reader::assign_workloads(log, rules).map_err(text::replay::error)?;
    if changed > 0 {
        terminal::note(format_args!(
            "note: the ruleset's criteria classified {}, for which the log names none of the \
             ruleset's own workloads",
            counted(changed, "request")
        ));
    }
    Ok(())
}
