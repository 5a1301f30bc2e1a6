//! Reads the rows of one chunk of text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::cell::{Cache, Conventions, ROWS_AHEAD, Row};
use super::error::{BadRow, Fault, quote};
use super::header::Header;
use super::kind::Kind;
use super::note::Flaw;
use super::report;
use super::requests::fetch_ahead;
use super::rows::Rows;
use super::split::{Quotes, Split, unquote};
use super::surplus::{FreeText, Mended};
use crate::{Column, Columns, Record};

/// What a chunk, or a whole table, has given.
#[derive(Default)]
pub(super) struct Batch {
    pub rows: Rows,
    pub bad: Vec<BadRow>,
    pub counts: Counts,
}

#[derive(Default)]
pub(super) struct Counts {
    /// The rows that were read, whether or not they were kept.
    pub good: u64,
    /// The rows that the column map marks as no requests.
    pub skipped_by_map: usize,
    /// The sum of the counts of rows in BTEQ's banners and psql's footers.
    pub promised: Option<u64>,
    /// The number of the cells with each flaw, and the line of the first.
    pub flaws: BTreeMap<(Column, Flaw), (usize, u64)>,
    /// The header's late columns that some row has.
    pub late: Columns,
    /// The indexes of the column map's nested values that some row has.
    pub nested: BTreeSet<usize>,
}

impl Counts {
    pub(super) fn promise(&mut self, rows: Option<u64>) {
        self.promised = self.promised.into_iter().chain(rows).reduce(u64::saturating_add);
    }

    fn add_flaw(&mut self, key: (Column, Flaw), (count, line): (usize, u64)) {
        self.flaws.entry(key).or_insert((0, line)).0 += count;
    }
}

impl Batch {
    /// Moves all of `later` to the end, and leaves it empty.
    pub(super) fn append(&mut self, later: &mut Self) -> Result<(), Fault> {
        self.bad.append(&mut later.bad);
        let Counts { good, skipped_by_map, promised, flaws, late, nested } =
            std::mem::take(&mut later.counts);
        self.counts.good += good;
        self.counts.skipped_by_map += skipped_by_map;
        self.counts.promise(promised);
        self.counts.late |= late;
        self.counts.nested.extend(nested);
        flaws.into_iter().for_each(|(key, cells)| self.counts.add_flaw(key, cells));
        self.rows.append(&mut later.rows)
    }
}

/// Reads rows into a batch. Each thread has one.
pub(super) struct RowReader<'a> {
    file: &'a Arc<str>,
    header: &'a Header,
    free_text: FreeText,
    cache: Cache,
    pub conventions: Conventions,
    pub batch: Batch,
    /// The first value of the chunk that had two readings.
    doubt: Option<BadRow>,
}

impl<'a> RowReader<'a> {
    pub(super) fn new(file: &'a Arc<str>, header: &'a Header, conventions: Conventions) -> Self {
        let (cache, batch) = Default::default();
        let free_text = FreeText::new(header);
        Self { file, header, free_text, cache, conventions, batch, doubt: None }
    }

    /// Reads whole rows, which start on `line`. Returns the first value that had two readings.
    pub(super) fn read(&mut self, mut text: &[u8], mut line: u64) -> Option<BadRow> {
        let syntax = &self.header.syntax;
        let mut fields: [Vec<_>; ROWS_AHEAD] = Default::default();
        let mut rows = Vec::with_capacity(ROWS_AHEAD);
        while !text.is_empty() {
            while let Some((&first, after)) = text.split_first().filter(|_| rows.len() < ROWS_AHEAD)
            {
                if first == syntax.newline {
                    (text, line) = (after, line + 1);
                    continue;
                }
                let split = syntax.split(text, &mut fields[rows.len()]);
                let (row, rest) = text.split_at(split.length);
                let next_line = line + 1 + split.inner_lines;
                rows.push((row, split, line));
                (text, line) = (rest, next_line);
            }
            fetch_ahead(self.header, &fields[..rows.len()], &mut self.cache);
            for ((row, split, line), fields) in rows.drain(..).zip(&fields) {
                self.read_row(row, &split, fields, line);
            }
        }
        self.doubt.take()
    }

    #[inline]
    fn read_row(&mut self, row: &[u8], split: &Split, fields: &[&[u8]], line: u64) {
        self.conventions.backslashes |= split.quotes == Quotes::Backslashed;
        let is_no_data = || report::is_no_data(self.header, row, fields);
        let read = match split.flaw {
            Some(flaw) => Err(flaw.into()),
            None if self.may_pass_for_data(fields) && is_no_data() => Err("".into()),
            None if fields.len() > self.header.syntax.width => self.read_mended(row, fields, line),
            None => self.read_fields(fields, line),
        };
        match read {
            Ok(()) => self.batch.counts.good += 1,
            Err(_) if report::is_no_data(self.header, row, fields) => {
                self.batch.counts.promise(report::banner_rows(row).or(report::footer_rows(row)));
            }
            Err(fault) => self.batch.bad.push(bad_row(fault.at(self.file, line), row, split)),
        }
    }

    /// Returns whether a heading could be read as a row, because the row may be nothing but words.
    #[inline]
    fn may_pass_for_data(&self, fields: &[&[u8]]) -> bool {
        let id = match self.header.kind {
            Kind::Requests | Kind::Steps | Kind::Summaries => return false,
            Kind::Dependencies => return true,
            Kind::Objects => Column::QueryID,
            Kind::Logons => Column::SessionNo,
        };
        !unquote(self.header.field(fields, id)).iter().all(u8::is_ascii_digit)
    }

    #[inline]
    fn read_fields(&mut self, fields: &[&[u8]], line: u64) -> Result<(), Fault> {
        self.header.check_width(fields.len())?;
        let Some(mapping) = self.header.mapping() else { return self.push(fields, line) };
        let nested = mapping.nested_values(fields);
        self.batch.counts.nested.extend((0..nested.len()).filter(|&at| !nested[at].is_empty()));
        let mut all = fields.to_vec();
        all.resize(self.header.syntax.width, b"");
        all.extend(nested.iter().map(|value| &**value));
        if mapping.skips(&all) {
            self.batch.counts.skipped_by_map += 1;
            return Ok(());
        }
        self.push(&all, line)
    }

    #[inline(always)]
    fn push(&mut self, fields: &[&[u8]], line: u64) -> Result<(), Fault> {
        let mut row = Row::new(self.header, fields, line, self.conventions);
        let pushed = self.batch.rows.push(&mut row, &mut self.cache);
        if pushed.is_ok() {
            self.conventions = row.conventions;
            let counts = &mut self.batch.counts;
            row.flaws.iter().for_each(|&flaw| counts.add_flaw(flaw, (1, line)));
            counts.late.extend(self.header.late.iter().filter(|&late| !row.field(late).is_empty()));
        }
        // A row with a doubt is read again, so its fault does not count yet.
        let Some(doubt) = row.doubt else { return pushed };
        self.doubt.get_or_insert_with(|| doubt.at(self.file, line));
        Ok(())
    }

    /// Reads a row with too many fields, if its free text accounts for them in only one way.
    #[cold]
    fn read_mended(&mut self, row: &[u8], fields: &[&[u8]], line: u64) -> Result<(), Fault> {
        let mut ways: Vec<_> = self.free_text.mend(row, fields, self.header.syntax.width).collect();
        if ways.len() > 1 {
            let mut readings: Vec<_> =
                ways.into_iter().filter_map(|way| Some((self.trial(&way, line)?, way))).collect();
            if readings.iter().any(|(_, way)| way.is_likely) {
                readings.retain(|(_, way)| way.is_likely);
            }
            // The shortest text that is whole wins. With none, the readings must agree.
            let agree = readings.windows(2).all(|pair| pair[0].0 == pair[1].0);
            let usable = readings.into_iter().filter(|(_, way)| agree || way.is_likely);
            ways = usable.map(|(_, way)| way).collect();
        }
        self.read_fields(ways.first().map_or(fields, |way| &way.fields), line)
    }

    /// Returns the records that these fields would give, without their errors, or `None` if the
    /// fields cannot be read. Nothing is kept.
    fn trial(&self, way: &Mended<'_>, line: u64) -> Option<Vec<Record>> {
        let mut scratch = Self::new(self.file, self.header, self.conventions);
        scratch.read_fields(&way.fields, line).ok()?;
        let records = scratch.batch.rows.requests.records.into_iter();
        Some(records.map(|record| Record { error: None, ..record }).collect())
    }
}

/// Adds what helps to find a row's fault.
#[cold]
fn bad_row(mut bad: BadRow, row: &[u8], split: &Split) -> BadRow {
    if bad.column.is_none() {
        bad.problem += &format!("; it starts {}", quote(row.trim_ascii()));
    }
    if split.inner_lines > 0 {
        bad.problem += &format!(" (the row runs on to line {})", bad.line + split.inner_lines);
    }
    bad
}
