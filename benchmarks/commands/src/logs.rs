//! Every command that reads a log or a run. A size is a number of minutes of the warehouse's life.

mod formats;
mod warehouse;

use anyhow::Result;

use crate::case::Check::{All, Any, Is, Lines};
use crate::case::{Case, Input};
use crate::folder::Folder;
use warehouse::MINUTES_A_DAY;

const RULES: &str = include_str!("../inputs/warehouse-rules.toml");

const LOG: Input = Input { unit: "requests", name: "warehouse", write: usual };
const BUSY: Input =
    Input { name: "busy", write: |folder, minutes| write(folder, minutes, 175_000), ..LOG };
const PARQUET: Input = Input { write: with_parquet, ..LOG };
const JSON_LINES: Input = Input { write: with_json_lines, ..LOG };

const TUNE: &str = "tune log.csv --logged-rules logged.toml --system scenario.toml \
                    --rules logged.toml --out out --json";

pub const CASES: &[Case] = &[
    Case {
        name: "`run --out` of the warehouse",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "run scenario.toml --rules logged.toml --out out --json",
        checks: &[All("/total/completed"), Any("/total/delayed")],
    },
    Case {
        name: "`inspect`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "inspect log.csv --json",
        checks: &[All("/requests")],
    },
    Case {
        name: "`inspect` of Parquet",
        size: MINUTES_A_DAY,
        input: PARQUET,
        arguments: "inspect log.parquet --json",
        checks: &[All("/requests")],
    },
    Case {
        name: "`inspect` of JSON Lines",
        size: MINUTES_A_DAY,
        input: JSON_LINES,
        arguments: "inspect log.jsonl --json",
        checks: &[All("/requests")],
    },
    Case {
        name: "`inspect` of a folder",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "inspect run:logged --json",
        checks: &[All("/requests")],
    },
    Case {
        name: "`inspect --rules --out`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "inspect log.csv --rules logged.toml --out out --json",
        checks: &[All("/requests")],
    },
    Case {
        name: "`inspect --write-rules`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "inspect log.csv --write-rules out --json",
        checks: &[All("/requests")],
    },
    Case {
        name: "`classify`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "classify logged.toml log.csv --json",
        checks: &[All("/total/requests")],
    },
    Case {
        name: "`replay --out` under the logged rules",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "replay log.csv --logged-rules logged.toml --system scenario.toml \
                    --rules logged.toml --out out --json",
        checks: &[All("/total/completed")],
    },
    Case {
        name: "`replay --out` under a lower limit",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "replay log.csv --logged-rules logged.toml --system scenario.toml \
                    --rules changed.toml --out out --json",
        checks: &[All("/total/completed")],
    },
    Case {
        name: "`replay --scale 1.1 --grow 1.05`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "replay log.csv --logged-rules logged.toml --system scenario.toml \
                    --rules logged.toml --scale 1.1 --grow 1.05 --json",
        checks: &[Any("/total/completed"), Is("/total/unfinished", 0)],
    },
    Case {
        name: "`sweep` of three values of a limit",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "sweep log.csv --logged-rules logged.toml --system scenario.toml \
                    --rules logged.toml --limit Dashboards=2,4,8 --json",
        checks: &[Any("/points/2")],
    },
    Case {
        name: "`tune`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: TUNE,
        checks: &[Any("/written")],
    },
    Case {
        name: "`tune` of a day with 175,000 lookups",
        size: MINUTES_A_DAY / 10,
        input: BUSY,
        arguments: TUNE,
        checks: &[Any("/written")],
    },
    Case {
        name: "`explain` of a folder",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "explain run:logged --json",
        checks: &[Any("/timeline/0")],
    },
    Case {
        name: "`explain` of the log",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "explain log.csv --json",
        checks: &[Any("/timeline/0")],
    },
    Case {
        name: "`compare --out` of two folders",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "compare run:logged run:changed --out out --json",
        checks: &[Any("/paired"), All("/before/total/completed")],
    },
    Case {
        name: "`compare` of the log and a folder",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "compare log.csv run:changed --json",
        checks: &[All("/before/total/completed")],
    },
    Case {
        name: "`export`",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "export run:logged --out out",
        checks: &[Lines(1)],
    },
    Case {
        name: "`export` as JSON Lines",
        size: MINUTES_A_DAY,
        input: LOG,
        arguments: "export run:logged --format jsonl --out out",
        checks: &[Lines(0)],
    },
];

/// Simulates the warehouse, and exports its log as `log.csv`.
fn write(folder: &Folder, minutes: usize, lookups: usize) -> Result<usize> {
    folder.save("scenario.toml", &warehouse::scenario(minutes, lookups))?;
    folder.save("logged.toml", RULES)?;
    folder.save("changed.toml", &RULES.replace("default = 8", "default = 2"))?;
    let log = own_log(folder)?;
    folder.write_once("log.csv", |out| formats::csv(&log, out))?;
    Ok(log.lines().count() - 1)
}

fn usual(folder: &Folder, minutes: usize) -> Result<usize> {
    write(folder, minutes, 35_000)
}

fn with_parquet(folder: &Folder, minutes: usize) -> Result<usize> {
    let count = usual(folder, minutes)?;
    folder.write_once("log.parquet", |out| formats::parquet(&own_log(folder)?, out))?;
    Ok(count)
}

fn with_json_lines(folder: &Folder, minutes: usize) -> Result<usize> {
    let count = usual(folder, minutes)?;
    folder.write_once("log.jsonl", |out| formats::json_lines(&own_log(folder)?, out))?;
    Ok(count)
}

/// Returns the log that Ampgate writes under the logged rules, from which each export is made.
fn own_log(folder: &Folder) -> Result<String> {
    folder.read(&format!("{}/dbql.csv", folder.simulate_once(folder.ours, "logged")?))
}
