//! Excel workbooks. Each sheet is spelled out as CSV, a line to a row, and then read as any other.

use std::error::Error as StdError;
use std::fmt::Write;
use std::io::{Cursor, Read};
use std::sync::Arc;

use calamine::{DataRef, Reader, SheetType, Xlsx};

use super::table::TextTable;
use super::{Input, Table, check_unpacked_size};
use crate::export::{Error, MAX_COLUMNS, MAX_WORKBOOK_BYTES};

type Workbook = Xlsx<Cursor<Vec<u8>>>;

/// Excel's own limit.
const MAX_SHEET_ROWS: u32 = 1 << 20;

pub(super) fn for_each_sheet(
    file: &Arc<str>,
    input: Input,
    mut each: impl FnMut(&Arc<str>, Table) -> Result<(), Error>,
) -> Result<(), Error> {
    let unreadable = |error| {
        Error::file(file, format!("this zip file cannot be read as an .xlsx workbook: {error}"))
    };
    let (mut workbook, packed) = open(input).map_err(unreadable)?;
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let sheets: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
    let (mut first_problem, mut any_read) = (None, false);
    for sheet in sheets {
        let text = format_sheet(&mut workbook, &sheet, packed).map_err(unreadable)?;
        if text.is_empty() {
            continue;
        }
        let name = format!("{file}, sheet {sheet:?}").into();
        let table = TextTable::open(Box::new(Cursor::new(text)));
        any_read |= table.is_ok();
        first_problem = first_problem.or_else(|| Some(Error::file(&name, table.as_ref().err()?)));
        each(&name, table.map_or(Table::Unknown, |table| Table::Text(Box::new(table))))?;
    }
    if any_read {
        Ok(())
    } else {
        Err(first_problem.unwrap_or_else(|| Error::file(file, "the workbook is empty")))
    }
}

/// The workbook, and its packed size.
fn open(input: Input) -> Result<(Workbook, u64), Box<dyn StdError>> {
    let mut bytes = Vec::new();
    input.take(MAX_WORKBOOK_BYTES).read_to_end(&mut bytes)?;
    let mut archive = zip::ZipArchive::new(Cursor::new(&bytes))?;
    // The zip library holds each part to the size that it states.
    let mut unpacked = 0_u64;
    for entry in 0..archive.len() {
        unpacked = unpacked.saturating_add(archive.by_index_raw(entry)?.size());
    }
    let packed = bytes.len() as u64;
    check_unpacked_size(packed, unpacked, MAX_WORKBOOK_BYTES)?;
    Ok((Xlsx::new(Cursor::new(bytes))?, packed))
}

fn format_sheet(
    workbook: &mut Workbook,
    sheet: &str,
    packed: u64,
) -> Result<String, Box<dyn StdError>> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let mut text = String::new();
    let (mut row, mut column, mut width) = (0, 0, 0);
    // A sheet leaves out a row's last cells if they are empty, but a short line would look cut off.
    let pad = |text: &mut String, fields: u32| text.extend((0..fields).map(|_| ','));
    while let Some(cell) = cells.next_cell()? {
        let (cell_row, cell_column) = cell.get_position();
        if matches!(cell.get_value(), DataRef::Empty) {
            continue;
        }
        if cell_row >= MAX_SHEET_ROWS
            || cell_column as usize >= MAX_COLUMNS
            || (cell_row, cell_column) < (row, column)
        {
            return Err("a cell is out of place".into());
        }
        if cell_row > row {
            pad(&mut text, width - column);
            text.extend((row..cell_row).map(|_| '\n'));
            (row, column) = (cell_row, 0);
        }
        pad(&mut text, cell_column - column);
        (column, width) = (cell_column, width.max(cell_column));
        format_cell(cell.get_value(), &mut text)?;
        // Shared strings and empty cells are spelled out here, so this can be far more than the XML.
        check_unpacked_size(packed, text.len() as u64, MAX_WORKBOOK_BYTES)?;
        text.try_reserve(1 << 20)?;
    }
    pad(&mut text, width - column);
    Ok(text)
}

fn format_cell(value: &DataRef<'_>, text: &mut String) -> std::fmt::Result {
    let mut quoted =
        |value: &str| write!(text, "\"{}\"", value.replace('"', "\"\"").replace(['\n', '\r'], " "));
    match value {
        DataRef::Empty => Ok(()),
        DataRef::String(value) | DataRef::DateTimeIso(value) | DataRef::DurationIso(value) => {
            quoted(value)
        }
        DataRef::SharedString(value) => quoted(value),
        DataRef::Int(value) => write!(text, "{value}"),
        // A cell holds 15 digits. Spelled with no more, a long id is seen to have lost its end.
        DataRef::Float(value) if value.abs() >= 1e15 => write!(text, "{value:.14e}"),
        // A fourth place keeps `1.234` from looking like a group of thousands.
        DataRef::Float(value) if value.fract() != 0.0 => write!(text, "{value}0000"),
        DataRef::Float(value) => write!(text, "{value}"),
        DataRef::Bool(value) => write!(text, "{value}"),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::DateTime(value) => {
            const EXCEL_EPOCH: jiff::civil::DateTime =
                jiff::civil::datetime(1899, 12, 30, 0, 0, 0, 0);
            let days = value.as_f64();
            if !(0.0..2_900_000.0).contains(&days) {
                return write!(text, "{days:e}");
            }
            // The date comes from calamine, which knows the workbook's epoch. Days as a float are good to
            // about a microsecond, and calamine would round them to milliseconds.
            let time = std::time::Duration::from_micros((days.fract() * 86_400e6).round() as u64);
            let (year, month, day, hour, ..) = value.to_ymd_hms_milli();
            let rounded_up = i64::from(hour == 0 && days.fract() > 0.5);
            match jiff::civil::Date::new(year as i16, month as i8, day as i8) {
                Ok(date) if days >= 1.0 => {
                    let midnight = date
                        .at(0, 0, 0, 0)
                        .saturating_sub(jiff::SignedDuration::from_hours(24 * rounded_up));
                    write!(text, "{}", midnight.saturating_add(time))
                }
                _ => write!(text, "{}", EXCEL_EPOCH.saturating_add(time).time()),
            }
        }
    }
}
