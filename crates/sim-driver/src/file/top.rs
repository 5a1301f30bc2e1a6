//! TOP N: what a limit on the rows of an answer saves.

use ampgate::ConfigError;
use ampgate::file::Spanned;
use ampgate_classify::Query;
use serde::Deserialize;

use super::quantity::{within, within_or};
use crate::model::{Amps, Split, Step, System};

/// How TOP N is carried out.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct TopSettings {
    /// Up to this many unordered rows are read on one AMP. Default: 5000.
    one_amp_rows: Option<u64>,
    /// From this many ordered rows up, the table is sorted. Default: 1000.
    sort_from_rows: Option<u64>,
    /// The CPU of that sort, as a multiple of the scan's. Default: 0.5.
    sort_cost: Option<Spanned<f64>>,
}

/// A limit on the rows of a scan's answer.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct TopKeys {
    /// The rows asked for.
    n: Spanned<u64>,
    /// The rows in the table.
    of: Spanned<u64>,
    /// Whether it has an ORDER BY.
    #[serde(default)]
    order_by: bool,
    /// The client sets the limit, as with BTEQ's RETLIMIT, so the database builds the whole answer.
    #[serde(default)]
    client_side: bool,
}

/// [`TopSettings`] with their defaults.
#[derive(Debug, Clone, Copy)]
pub(super) struct TopRules {
    one_amp_rows: u64,
    sort_from_rows: u64,
    sort_cost: f64,
}

impl TopSettings {
    pub(super) fn compile(&self) -> Result<TopRules, ConfigError> {
        Ok(TopRules {
            one_amp_rows: self.one_amp_rows.unwrap_or(5000),
            sort_from_rows: self.sort_from_rows.unwrap_or(1000),
            sort_cost: within_or("sort_cost", &self.sort_cost, 0.0..=1000.0, 0.5)?,
        })
    }
}

const MAX_ROWS: u64 = 1_000_000_000_000_000;

impl TopKeys {
    /// Turns a full scan into what the database does for this limit, and returns the step that follows, if any.
    pub(super) fn apply(
        &self,
        scan: &mut Step,
        query: &mut Query,
        rules: &TopRules,
        system: &System,
    ) -> Result<Option<Step>, ConfigError> {
        let (asked, table) =
            (within("n", &self.n, 0..=MAX_ROWS)?, within("of", &self.of, 1..=MAX_ROWS)?);
        let answer = if self.client_side { table } else { asked.min(table) };
        let read = if self.order_by { table } else { answer };
        let part = |rows: f64| rows / table as f64;
        query.final_rows = answer;
        query.step_rows = query.step_rows.max(read);
        query.full_scan |= read == table;
        query.table_percent = query.table_percent.max(100.0 * part(read as f64));

        if self.order_by && (self.client_side || asked >= rules.sort_from_rows) {
            scan.cpu = scan.cpu.scaled(1.0 + rules.sort_cost);
        } else if self.order_by {
            // The best rows so far are kept in memory during the scan, and only they are spooled.
            scan.spool
                .iter_mut()
                .for_each(|spool| spool.bytes = spool.bytes.scaled(part(answer as f64)));
        } else if self.client_side || asked > rules.one_amp_rows {
            *scan = reading(scan, part(read as f64));
        } else {
            let on_one_amp = table as f64 / f64::from(system.amps());
            let rest = (read as f64 - on_one_amp).max(0.0);
            let sequel = (asked as f64 > on_one_amp)
                .then(|| Step { lock: None, ..reading(scan, part(rest)) });
            *scan = Step {
                amps: Amps::BySession,
                split: Split::Even,
                ..reading(scan, part(read as f64 - rest))
            };
            return Ok(sequel);
        }
        Ok(None)
    }
}

/// A scan that stops after `part` of the table.
fn reading(scan: &Step, part: f64) -> Step {
    let mut step = Step { cpu: scan.cpu.scaled(part), io: scan.io.scaled(part), ..scan.clone() };
    step.spool.iter_mut().for_each(|spool| spool.bytes = spool.bytes.scaled(part));
    step
}
