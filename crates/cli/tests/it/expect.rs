//! Runs a scenario and checks its output folder against lines such as these:
//!
//! ```text
//! 1-50: end=100 DelayTime=NULL
//! amp 0: InuseMax>=50
//! event: Kind=deadlock at=240
//! ```
//!
//! The first checks rows of dbql.csv by `QueryID`. `first`, `end` and `at` are in seconds from the
//! start. The second checks an AMP's rows of awt.csv: the least value of a column that ends in
//! `Min`, and the greatest of any other. The third must be true of some row of events.csv.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;

use ampgate_what_if::Summary;
use ampgate_what_if::folder::Folder;
use ampgate_what_if::reader::RunReader;
use jiff::civil::DateTime;
use tempfile::TempDir;

use crate::ampgate;
use crate::dir::text;

const TOLERANCE: f64 = 1e-4;

pub(crate) type Row = HashMap<String, String>;

/// A finished `ampgate run --out`.
pub(crate) struct Ran {
    pub folder: TempDir,
    pub summary: Summary,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub(crate) fn new(scenario: impl AsRef<OsStr>, flags: &[&str], status: i32) -> Self {
        let folder = TempDir::new().unwrap();
        let ran = ampgate()
            .arg("run")
            .arg(scenario)
            .args(flags)
            .arg("--out")
            .arg(folder.path())
            .assert()
            .code(status);
        let summary = Folder::open(folder.path()).unwrap().summary().clone();
        Self {
            folder,
            summary,
            stdout: text(&ran.get_output().stdout),
            stderr: text(&ran.get_output().stderr),
        }
    }

    #[track_caller]
    pub(crate) fn from_text(scenario: &str, flags: &[&str], status: i32) -> Self {
        let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
        fs::write(&file, scenario).unwrap();
        Self::new(file.path(), flags, status)
    }

    pub(crate) fn rows(&self, file: &str) -> Vec<Row> {
        let mut csv = csv::Reader::from_path(self.folder.path().join(file)).unwrap();
        let mut rows: Vec<Row> = csv.deserialize().map(Result::unwrap).collect();
        for row in &mut rows {
            for (short, column) in
                [("first", "FirstStepTime"), ("end", "FirstRespTime"), ("at", "Time")]
            {
                let time = row.get(column).and_then(|text| text.parse::<DateTime>().ok());
                let seconds = time
                    .map(|time| time.duration_since(self.summary.start).as_secs_f64().to_string());
                row.insert(short.into(), seconds.unwrap_or_default());
            }
        }
        rows
    }

    #[track_caller]
    pub(crate) fn expect(&self, line: &str) -> &Self {
        let (subject, terms) = line.split_once(": ").unwrap();
        let all_true = |row: &Row| terms.split(' ').all(|term| is_true(row, term));
        if subject == "event" {
            let events = self.rows("events.csv");
            assert!(events.iter().any(all_true), "no {line} in {events:#?}");
        } else if let Some(amp) = subject.strip_prefix("amp ") {
            let row = self
                .rows("awt.csv")
                .into_iter()
                .filter(|row| row["VprId"] == amp)
                .reduce(extremes)
                .unwrap();
            assert!(all_true(&row), "not {line} in {row:?}");
        } else {
            let (first, last) = subject.split_once('-').unwrap_or((subject, subject));
            let rows = self.rows("dbql.csv");
            for id in first.parse::<u64>().unwrap()..=last.parse().unwrap() {
                let row = rows.iter().find(|row| row["QueryID"] == id.to_string());
                assert!(row.is_some_and(all_true), "not {line} in {row:?}");
            }
        }
        self
    }
}

fn extremes(mut all: Row, row: Row) -> Row {
    let size = |text: &str| text.parse().unwrap_or(text.len());
    for (column, value) in row {
        if (size(&value) < size(&all[&column])) == column.ends_with("Min") {
            all.insert(column, value);
        }
    }
    all
}

fn is_true(row: &Row, term: &str) -> bool {
    let (left, wanted) = term.split_once('=').unwrap();
    let got = &row[left.trim_end_matches(['<', '>'])];
    match (got.parse::<f64>(), wanted.parse::<f64>()) {
        (Ok(got), Ok(wanted)) if left.ends_with('<') => got <= wanted + TOLERANCE,
        (Ok(got), Ok(wanted)) if left.ends_with('>') => got >= wanted - TOLERANCE,
        (Ok(got), Ok(wanted)) => (got - wanted).abs() <= TOLERANCE,
        _ => got == if wanted == "NULL" { "" } else { wanted },
    }
}
