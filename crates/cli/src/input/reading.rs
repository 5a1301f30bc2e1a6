//! The options of every command that reads a log.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::words::counted;
use ampgate::file::TimeSpan;
use ampgate_dbql::export::{
    self, DateOrder, DecimalMark, Encoding, Error, EstimateUnit, Log, Options,
};
use ampgate_what_if::folder;
use miette::miette;

use super::kind::Kind;
use super::open::Input;
use crate::terminal;

/// How many skipped rows are listed on standard error.
const LISTED_ROWS: usize = 100;

/// What a file cannot always tell about itself.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[group(id = "reading")]
#[command(next_help_heading = "Reading a log")]
pub(crate) struct Flags {
    /// The encoding of text with no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The order in a date such as 01/02/2024: dmy, mdy or ymd [default: told from the file]
    #[arg(long, value_name = "ORDER", value_parser = word::<DateOrder>("dmy, mdy or ymd"))]
    date_order: Option<DateOrder>,
    /// What comes before a fraction: point or comma [default: told from the file]
    #[arg(long, value_name = "MARK", value_parser = word::<DecimalMark>("point or comma"))]
    decimal_mark: Option<DecimalMark>,
    /// The unit of TDWMEstTotalTime: ms as in the table, or s as in QryLogTDWM [default: told from the file]
    #[arg(long, value_name = "UNIT", value_parser = word::<EstimateUnit>("ms or s"))]
    estimate_unit: Option<EstimateUnit>,
    /// In a LogOnOff export, a utility's logon that took longer than this was delayed [default: 10s]
    #[arg(long, value_name = "TIME")]
    logon_threshold: Option<TimeSpan>,
    /// Count and list the rows that cannot be read, instead of stopping at the first
    #[arg(long)]
    skip_bad_rows: bool,
}

/// Makes the parser of a flag that takes one of the `expected` words.
fn word<T: FromStr>(expected: &'static str) -> impl Fn(&str) -> Result<T, String> + Clone {
    move |text| text.parse().map_err(|_| format!("expected {expected}"))
}

impl Flags {
    /// Reads a log in order of arrival, and says on standard error whatever was noted or skipped.
    pub(crate) fn read(&self, paths: &[PathBuf]) -> miette::Result<Log> {
        report(paths, export::read(&files(paths), &self.options()))
    }

    /// As [`read`](Self::read), in no order.
    pub(crate) fn read_unsorted(&self, paths: &[PathBuf]) -> miette::Result<Log> {
        report(paths, export::read_unsorted(&files(paths), &self.options()))
    }

    fn options(&self) -> Options {
        Options {
            encoding: self.encoding,
            date_order: self.date_order,
            decimal_mark: self.decimal_mark,
            estimate_unit: self.estimate_unit,
            skip_bad_rows: self.skip_bad_rows,
            logon_threshold: self
                .logon_threshold
                .map_or(Options::default().logon_threshold, |time| time.0),
        }
    }
}

/// The paths, with a run's folder standing for its binary log.
pub(crate) fn files(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths
        .iter()
        .map(|path| if path.is_dir() { path.join(folder::DBQL_BINARY) } else { path.clone() })
        .collect()
}

fn report(paths: &[PathBuf], read: Result<Log, Error>) -> miette::Result<Log> {
    let log = read.map_err(|error| {
        let message = terminal::name(&error.to_string()).into_owned();
        match error {
            Error::BadRow(_) => miette!(
                help = "`--skip-bad-rows` leaves such rows out, and lists them",
                "{message}"
            ),
            _ => paths
                .iter()
                .find_map(|path| misplaced(path))
                .unwrap_or_else(|| miette!("{message}")),
        }
    })?;
    for note in &log.notes {
        terminal::note(format_args!("note: {}", terminal::name(note)));
    }
    if !log.skipped.is_empty() {
        terminal::warn(format_args!("skipped {}:", counted(log.skipped.len() as u64, "bad row")));
    }
    for row in log.skipped.iter().take(LISTED_ROWS) {
        terminal::note(format_args!("  {}", terminal::name(&row.to_string())));
    }
    if log.skipped.len() > LISTED_ROWS {
        terminal::note("  and more: `ampgate inspect --skip-bad-rows --json` lists them all");
    }
    Ok(log)
}

/// Makes the error for a text file that was given in the place of a log.
fn misplaced(path: &Path) -> Option<miette::Report> {
    match Input::open(path) {
        // A run's folder may have the name of a built-in scenario.
        Ok(Input::Text(file)) if !path.is_dir() => Some(file.kind()?.misplaced(path, Kind::Log)),
        _ => None,
    }
}
