//! Replays of a large log on 1,008 AMPs. A size is a number of rows.

mod log;

use anyhow::Result;

use crate::case::Check::{All, Any, Is};
use crate::case::{Case, Input};
use crate::folder::Folder;

const PLAIN: Input =
    Input { unit: "requests", name: "plain", write: |folder, rows| write(folder, rows, false) };
const BANDS: Input =
    Input { unit: "requests", name: "bands", write: |folder, rows| write(folder, rows, true) };
const REPLAY: &str = "replay log.csv --rules rules.toml --system system.toml --out out --json";

pub const CASES: &[Case] = &[
    Case {
        name: "`replay --out` on 1,008 AMPs",
        size: 100_000,
        input: PLAIN,
        arguments: REPLAY,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "`replay --out` with a query band of its own on each row",
        size: 100_000,
        input: BANDS,
        arguments: REPLAY,
        checks: &[All("/total/completed")],
    },
    Case {
        name: "`replay --scale 8` with no throttles, into flow control",
        size: 300,
        input: PLAIN,
        arguments: "replay log.csv --system system.toml --scale 8 --json",
        checks: &[
            Any("/total/completed"),
            Is("/total/unfinished", 0),
            Any("/awts/flow_control_entries"),
        ],
    },
];

fn write(folder: &Folder, rows: usize, has_bands: bool) -> Result<usize> {
    folder.save("rules.toml", include_str!("../inputs/replay-rules.toml"))?;
    folder.save("system.toml", include_str!("../inputs/replay-system.toml"))?;
    folder.write_once("log.csv", |out| Ok(log::write(out, rows, has_bands)?))?;
    Ok(rows)
}
