//! `events.csv`, `slots.csv` and `limits.csv`, in both directions.

use std::fs::File;
use std::io::{self, Write};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::Event;
use ampgate_dbql::{Timestamp, csv_text, from_csv_text};
use ampgate_sim_driver::Run;
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use jiff::civil::DateTime;

const EVENTS: [&str; 5] = ["Time", "Kind", "QueryID", "Rule", "Detail"];
const SLOTS: [&str; 7] =
    ["QueryID", "Rule", "Key", "Weight", "FromSeconds", "GrantedSeconds", "UntilSeconds"];
const LIMITS: [&str; 3] = ["Seconds", "Rule", "Limit"];

/// A field on its way out. `None` is an empty one.
enum Cell<'a> {
    Number(Option<u64>),
    Seconds(Option<Duration>),
    Time(DateTime),
    Text(Option<&'a str>),
}

pub(super) fn write_events(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let rows = run.events.iter().map(|event| {
        [
            Cell::Time(run.start.saturating_add(event.at)),
            Cell::Text(Some(event.kind.into())),
            Cell::Number(event.query_id),
            Cell::Text(event.rule.as_deref()),
            Cell::Text(Some(&event.detail)),
        ]
    });
    write(out, EVENTS, rows)
}

pub(super) fn read_events(
    file: File,
    start: DateTime,
) -> io::Result<impl Iterator<Item = io::Result<Event>>> {
    read(file, EVENTS, move |[time, kind, request, rule, detail]| {
        Some(Event {
            at: time.parse::<DateTime>().ok()?.duration_since(start).try_into().unwrap_or_default(),
            kind: kind.parse().ok()?,
            query_id: optional(request, number)?,
            rule: optional(rule, name)?,
            detail: from_csv_text(detail).to_owned(),
        })
    })
}

pub(super) fn write_slots(out: &mut dyn Write, slots: &[SlotUse]) -> io::Result<()> {
    let rows = slots.iter().map(|slot| {
        [
            Cell::Number(Some(slot.request)),
            Cell::Text(Some(&slot.rule)),
            Cell::Text(slot.key.as_deref()),
            Cell::Number(Some(slot.weight.into())),
            Cell::Seconds(Some(slot.from)),
            Cell::Seconds(slot.granted),
            Cell::Seconds(Some(slot.until)),
        ]
    });
    write(out, SLOTS, rows)
}

pub(super) fn read_slots(file: File) -> io::Result<impl Iterator<Item = io::Result<SlotUse>>> {
    read(file, SLOTS, |[request, rule, key, weight, from, granted, until]| {
        Some(SlotUse {
            request: number(request)?,
            rule: name(rule)?,
            key: optional(key, name)?,
            weight: number(weight)?,
            from: seconds(from)?,
            granted: optional(granted, seconds)?,
            until: seconds(until)?,
        })
    })
}

pub(super) fn write_limits(out: &mut dyn Write, limits: &[LimitChange]) -> io::Result<()> {
    let rows = limits.iter().map(|change| {
        [
            Cell::Seconds(Some(change.at)),
            Cell::Text(Some(&change.rule)),
            Cell::Number(change.limit.map(u64::from)),
        ]
    });
    write(out, LIMITS, rows)
}

pub(super) fn read_limits(file: File) -> io::Result<impl Iterator<Item = io::Result<LimitChange>>> {
    read(file, LIMITS, |[at, rule, limit]| {
        Some(LimitChange { at: seconds(at)?, rule: name(rule)?, limit: optional(limit, number)? })
    })
}

fn write<'a, const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl Iterator<Item = [Cell<'a>; N]>,
) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    csv.write_record(header)?;
    let mut field = Vec::new();
    for row in rows {
        for cell in row {
            field.clear();
            match cell {
                Cell::Number(Some(number)) => write!(field, "{number}")?,
                Cell::Seconds(Some(time)) => {
                    write!(field, "{}.{:09}", time.as_secs(), time.subsec_nanos())?
                }
                Cell::Time(time) => write!(field, "{}", Timestamp(time))?,
                Cell::Text(Some(text)) => field.extend_from_slice(csv_text(text).as_bytes()),
                Cell::Number(None) | Cell::Seconds(None) | Cell::Text(None) => {}
            }
            csv.write_field(&field)?;
        }
        csv.write_record(None::<&[u8]>)?;
    }
    csv.flush()
}

fn read<T, const N: usize>(
    file: File,
    header: [&'static str; N],
    parse: impl Fn([&str; N]) -> Option<T>,
) -> io::Result<impl Iterator<Item = io::Result<T>>> {
    let mut csv = csv::Reader::from_reader(file);
    if !csv.headers()?.iter().eq(header) {
        return Err(io::Error::other(format!("its header is not {}", header.join(","))));
    }
    let mut row = csv::StringRecord::new();
    Ok(std::iter::from_fn(move || match csv.read_record(&mut row) {
        Ok(false) => None,
        Ok(true) => Some(parse(std::array::from_fn(|index| &row[index])).ok_or_else(|| {
            let line = row.position().map_or(0, csv::Position::line);
            io::Error::other(format!("line {line} is not as a run writes it"))
        })),
        Err(error) => Some(Err(error.into())),
    }))
}

/// The outer `None` is a field that cannot be read.
fn optional<T>(field: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    if field.is_empty() { Some(None) } else { parse(field).map(Some) }
}

fn number<T: FromStr>(field: &str) -> Option<T> {
    field.parse().ok()
}

fn name(field: &str) -> Option<Arc<str>> {
    (!field.is_empty()).then(|| from_csv_text(field).into())
}

fn seconds(field: &str) -> Option<Duration> {
    let (whole, nanos) = field.split_once('.').filter(|(_, nanos)| nanos.len() == 9)?;
    Some(Duration::new(number(whole)?, number(nanos)?))
}
