//! Writes and reads `events.csv`, `slots.csv` and `limits.csv`.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Event, Timestamp, csv_text, from_csv_text};
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use jiff::civil::DateTime;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::summary::time_between;

const EVENTS: &str = "Time,Kind,QueryID,Rule,Detail";
const SLOTS: &str = "QueryID,Rule,Key,Weight,FromSeconds,GrantedSeconds,UntilSeconds";
const LIMITS: &str = "Seconds,Rule,Limit";

pub(super) fn write_events(
    out: &mut dyn Write,
    events: &[Event],
    start: DateTime,
) -> io::Result<()> {
    let rows = events.iter().map(|Event { at, kind, query_id, rule, detail }| {
        let time = Timestamp(start.saturating_add(*at)).to_string();
        (time, <&str>::from(kind), query_id, rule.as_deref().map(csv_text), csv_text(detail))
    });
    write(out, EVENTS, rows)
}

pub(super) fn read_events(file: File, start: DateTime) -> io::Result<Reading<Event>> {
    type Row = (DateTime, String, Option<u64>, Option<Name>, String);
    read(file, EVENTS, move |(time, kind, query_id, rule, detail): Row| {
        Some(Event {
            at: time_between(start, time),
            kind: kind.parse().ok()?,
            query_id,
            rule: rule.map(|rule| rule.0),
            detail: from_csv_text(&detail).to_owned(),
        })
    })
}

pub(super) fn write_slots(out: &mut dyn Write, slots: &[SlotUse]) -> io::Result<()> {
    let rows = slots.iter().map(|slot| {
        let times = (Seconds(slot.from), slot.granted.map(Seconds), Seconds(slot.until));
        (slot.request, csv_text(&slot.rule), slot.key.as_deref().map(csv_text), slot.weight, times)
    });
    write(out, SLOTS, rows)
}

pub(super) fn read_slots(file: File) -> io::Result<Reading<SlotUse>> {
    type Row = (u64, Name, Option<Name>, u32, Seconds, Option<Seconds>, Seconds);
    read(file, SLOTS, |(request, Name(rule), key, weight, from, granted, until): Row| {
        let key = key.map(|key| key.0);
        let granted = granted.map(|granted| granted.0);
        Some(SlotUse { request, rule, key, weight, from: from.0, granted, until: until.0 })
    })
}

pub(super) fn write_limits(out: &mut dyn Write, limits: &[LimitChange]) -> io::Result<()> {
    write(out, LIMITS, limits.iter().map(|new| (Seconds(new.at), csv_text(&new.rule), new.limit)))
}

pub(super) fn read_limits(file: File) -> io::Result<Reading<LimitChange>> {
    read(file, LIMITS, |(Seconds(at), Name(rule), limit)| Some(LimitChange { at, rule, limit }))
}

fn write(
    out: &mut dyn Write,
    header: &str,
    rows: impl Iterator<Item: Serialize>,
) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    csv.write_record(header.split(','))?;
    for row in rows {
        csv.serialize(row)?;
    }
    csv.flush()
}

/// The rows of a file that is being read.
pub(super) type Reading<T> = Box<dyn Iterator<Item = io::Result<T>>>;

/// Checks a file's header, and converts each row. `convert` returns `None` for a bad row.
pub(super) fn read<Row: DeserializeOwned, T>(
    file: File,
    header: &str,
    convert: impl Fn(Row) -> Option<T> + 'static,
) -> io::Result<Reading<T>> {
    let mut csv = csv::Reader::from_reader(file);
    if !csv.headers()?.iter().eq(header.split(',')) {
        return Err(io::Error::other(format!("its header is not {header}")));
    }
    let mut row = csv::StringRecord::new();
    Ok(Box::new(std::iter::from_fn(move || match csv.read_record(&mut row) {
        Ok(false) => None,
        Ok(true) => Some(row.deserialize(None).ok().and_then(&convert).ok_or_else(|| {
            let line = row.position().map_or(0, csv::Position::line);
            io::Error::other(format!("line {line} is not in the form that a run writes"))
        })),
        Err(error) => Some(Err(error.into())),
    })))
}

/// A field that is not empty, without the apostrophe that kept it from being a formula.
struct Name(Arc<str>);

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match <&str>::deserialize(input)? {
            "" => Err(Error::custom("expected a name")),
            field => Ok(Self(from_csv_text(field).into())),
        }
    }
}

/// An exact time, which is written as seconds with nine decimals.
struct Seconds(Duration);

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{}.{:09}", self.0.as_secs(), self.0.subsec_nanos()))
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let parse = |field: &str| {
            let (whole, nanos) = field.split_once('.').filter(|(_, nanos)| nanos.len() == 9)?;
            Some(Self(Duration::new(whole.parse().ok()?, nanos.parse().ok()?)))
        };
        parse(<&str>::deserialize(input)?).ok_or_else(|| Error::custom("expected nine decimals"))
    }
}
