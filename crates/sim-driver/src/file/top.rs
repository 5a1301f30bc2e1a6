//! TOP N: the work that a limit on the rows of an answer saves.

use ampgate_classify::Query;
use serde::Deserialize;

use crate::model::check::{Checked, within};
use crate::model::{Amps, Split, Step, System};

const MAX_ROWS: u64 = 1_000_000_000_000_000;

/// How the database carries out a TOP N.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(super) struct TopSettings {
    /// Up to this many unordered rows are read on one AMP.
    one_amp_rows: u64,
    /// The table is sorted if at least this many ordered rows are asked for.
    sort_from_rows: u64,
    /// The CPU time of sorting the table, as a multiple of the scan's.
    pub sort_cost: f64,
}

impl Default for TopSettings {
    fn default() -> Self {
        Self { one_amp_rows: 5000, sort_from_rows: 1000, sort_cost: 0.5 }
    }
}

/// A limit on the rows of a scan's answer.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct TopKeys {
    /// The number of rows that are asked for.
    n: u64,
    /// The number of rows in the table.
    of: u64,
    /// Whether the query has an ORDER BY.
    #[serde(default)]
    order_by: bool,
    /// Whether the client sets the limit, as RETLIMIT does, so that the whole answer is built.
    #[serde(default)]
    client_side: bool,
}

impl TopKeys {
    /// Turns a full scan into what the database does for this limit. If it starts on one AMP and
    /// finds too few rows there, this returns the all-AMP step that reads the rest.
    pub(super) fn apply(
        &self,
        scan: &mut Step,
        query: &mut Query,
        settings: &TopSettings,
        system: &System,
    ) -> Checked<Option<Step>> {
        within("n", self.n, 0..=MAX_ROWS)?;
        within("of", self.of, 1..=MAX_ROWS)?;
        let answer = if self.client_side { self.of } else { self.n.min(self.of) };
        let read = if self.order_by { self.of } else { answer };
        let fraction = |rows: f64| rows / self.of as f64;
        query.final_rows = answer;
        query.step_rows = query.step_rows.max(read);
        query.note_scan(fraction(read as f64));

        if self.order_by && (self.client_side || self.n >= settings.sort_from_rows) {
            scan.cpu = scan.cpu.scaled(1.0 + settings.sort_cost);
        } else if self.order_by {
            // The best rows so far are kept in memory during the scan, and only they are spooled.
            scan.spool = partial(scan, fraction(answer as f64)).spool;
        } else if self.client_side || self.n > settings.one_amp_rows {
            *scan = partial(scan, fraction(read as f64));
        } else {
            let on_one_amp = self.of as f64 / f64::from(system.amps());
            let rest = (read as f64 - on_one_amp).max(0.0);
            let sequel = Step { lock: None, ..partial(scan, fraction(rest)) };
            let first = partial(scan, fraction(read as f64 - rest));
            *scan = Step { amps: Amps::BySession, split: Split::Even, ..first };
            return Ok((self.n as f64 > on_one_amp).then_some(sequel));
        }
        Ok(None)
    }
}

/// Returns a scan that stops after a fraction of the table.
fn partial(scan: &Step, fraction: f64) -> Step {
    let mut step =
        Step { cpu: scan.cpu.scaled(fraction), io: scan.io.scaled(fraction), ..scan.clone() };
    if let Some(spool) = &mut step.spool {
        spool.bytes = spool.bytes.scaled(fraction);
    }
    step
}
