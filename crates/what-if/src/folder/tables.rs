//! Writes and reads `events.csv`, `slots.csv`, `limits.csv` and `awt.csv`.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Arc;
use std::time::Duration;

use ampgate_awt_core::{ByWorkType, Peaks, WorkType};
use ampgate_dbql::{Event, Timestamp, csv_text, from_csv_text};
use ampgate_sim_driver::run::{AmpInterval, AwtLog, AwtRow, LimitChange, SlotUse};
use foldhash::HashMap;
use jiff::civil::DateTime;
use serde::{Serialize, Serializer};

use crate::reader::AwtLogRow;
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
    write_rows(out, EVENTS, rows)
}

pub(super) fn read_events(file: File, start: DateTime) -> Reading<Event> {
    read(file, EVENTS, move |row| {
        let (time, kind, query_id, rule, detail): (_, &str, _, _, _) =
            row.deserialize(None).ok()?;
        let (kind, detail) = (kind.parse().ok()?, from_csv_text(detail).to_owned());
        Some(Event { at: time_between(start, time), kind, query_id, rule: name(rule), detail })
    })
}

pub(super) fn write_slots(
    out: &mut dyn Write,
    slots: impl Iterator<Item = SlotUse> + Clone,
) -> io::Result<()> {
    let rows = slots.clone().map(
        |SlotUse { request, rule, key, weight, from, granted, until, .. }| {
            let times = (seconds(from), granted.map(seconds), seconds(until));
            (request, Name(rule), key.map(Name), weight, times)
        },
    );
    write_with_names(out, SLOTS, rows, "Replica", slots.map(|slot| slot.replica))
}

pub(super) fn read_slots(file: File) -> Reading<SlotUse> {
    // A million rows name only a few rules, so the rows share those names.
    let mut rules = HashMap::<Box<str>, _>::default();
    read_with_names(file, SLOTS, "Replica", move |row, replica| {
        let (request, rule, key, weight, from, granted, until) = row.deserialize(None).ok()?;
        let (from, until) = (parse_seconds(from)?, parse_seconds(until)?);
        let granted = if str::is_empty(granted) { None } else { Some(parse_seconds(granted)?) };
        let rule = match rules.get(rule) {
            Some(known) => Arc::clone(known),
            None => Arc::clone(rules.entry(Box::from(rule)).or_insert(name(rule)?)),
        };
        Some(SlotUse { request, rule, key: name(key), replica, weight, from, granted, until })
    })
}

pub(super) fn write_limits(out: &mut dyn Write, limits: &[LimitChange]) -> io::Result<()> {
    let rows = limits.iter().map(|new| (seconds(new.at), csv_text(&new.rule), new.limit));
    write_with_names(out, LIMITS, rows, "Key", limits.iter().map(|new| new.key.clone()))
}

pub(super) fn read_limits(file: File) -> Reading<LimitChange> {
    read_with_names(file, LIMITS, "Key", |row, key| {
        let (at, rule, limit) = row.deserialize(None).ok()?;
        Some(LimitChange { at: parse_seconds(at)?, rule: name(rule)?, key, limit })
    })
}

/// A name that is written so that a spreadsheet does not take it for a formula.
struct Name(Arc<str>);

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&csv_text(&self.0))
    }
}

/// Writes the rows with a last `column` of names, which is left out if it would be empty.
fn write_with_names(
    out: impl Write,
    header: &str,
    rows: impl Iterator<Item: Serialize>,
    column: &str,
    names: impl Iterator<Item = Option<Arc<str>>> + Clone,
) -> io::Result<()> {
    if names.clone().all(|name| name.is_none()) {
        return write_rows(out, header, rows);
    }
    let names = names.map(|name| name.map(Name));
    write_rows(out, &format!("{header},{column}"), rows.zip(names))
}

/// Reads what [`write_with_names`] wrote. `convert` gets each row and its name.
fn read_with_names<T>(
    mut file: File,
    header: &str,
    column: &str,
    mut convert: impl FnMut(&csv::StringRecord, Option<Arc<str>>) -> Option<T> + 'static,
) -> Reading<T> {
    let (longer, place) = (format!("{header},{column}"), header.split(',').count());
    let has_names = csv::Reader::from_reader(&file).headers()?.iter().eq(longer.split(','));
    file.rewind()?;
    let header = if has_names { &longer } else { header };
    read(file, header, move |row| convert(row, row.get(place).and_then(name)))
}

fn write_rows(
    out: impl Write,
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

pub(super) type Reading<T> = io::Result<Box<dyn Iterator<Item = io::Result<T>>>>;

/// Checks a file's header, and converts each row. `convert` returns `None` for a bad row.
fn read<T>(
    file: File,
    header: &str,
    mut convert: impl FnMut(&csv::StringRecord) -> Option<T> + 'static,
) -> Reading<T> {
    let mut csv = csv::Reader::from_reader(file);
    if !csv.headers()?.iter().eq(header.split(',')) {
        return Err(io::Error::other(format!("its header is not {header}")));
    }
    let mut row = csv::StringRecord::new();
    Ok(Box::new(std::iter::from_fn(move || match csv.read_record(&mut row) {
        Ok(false) => None,
        Ok(true) => Some(convert(&row).ok_or_else(|| {
            let line = row.position().map_or(0, csv::Position::line);
            io::Error::other(format!("line {line} is not in the form that a run writes"))
        })),
        Err(error) => Some(Err(error.into())),
    })))
}

/// Reads a name, without the apostrophe that kept it from being a formula. Empty text is no name.
fn name(field: &str) -> Option<Arc<str>> {
    (!field.is_empty()).then(|| from_csv_text(field).into())
}

/// Writes a time exactly, as seconds with nine decimals.
fn seconds(time: Duration) -> String {
    format!("{}.{:09}", time.as_secs(), time.subsec_nanos())
}

fn parse_seconds(field: &str) -> Option<Duration> {
    let (whole, nanos) = field.split_once('.').filter(|(_, nanos)| nanos.len() == 9)?;
    Some(Duration::new(whole.parse().ok()?, nanos.parse().ok()?))
}

fn awt_header() -> String {
    let mut header =
        "Time,NodeID,VprId,InuseMax,AvailableMin,MailBoxDepth,FlowControlled,FlowCtlCnt".to_owned();
    for column in ["WorkTypeInuse", "WorkTypeMax"] {
        header.extend(WorkType::all().map(|kind| format!(",{column}{:02}", kind.number())));
    }
    header
}

/// Writes a row for each AMP in each interval, as in `ResUsageSawt`.
pub(super) fn write_awts(out: &mut dyn Write, log: &AwtLog, start: DateTime) -> io::Result<()> {
    let amps = log.rows().enumerate().take_while(|(index, row)| *index == row.amp as usize).count();
    writeln!(out, "{}", awt_header())?;

    // Most rows repeat the AMP's previous row, so its text is kept until its figures change.
    let mut last: Vec<(Option<AmpInterval>, Vec<u8>)> = vec![(None, Vec::new()); amps];
    let mut time = String::new();
    for row in log.rows() {
        if row.amp == 0 {
            time = Timestamp(start.saturating_add(row.at)).to_string();
        }
        let (figures, text) = &mut last[row.amp as usize];
        if figures.as_ref() != Some(row.interval) {
            *figures = Some(*row.interval);
            format_awts(text, row);
        }
        out.write_all(time.as_bytes())?;
        out.write_all(text)?;
    }
    Ok(())
}

/// Replaces `text` with all the fields of a row except its time.
fn format_awts(text: &mut Vec<u8>, row: AwtRow) {
    fn push(text: &mut Vec<u8>, number: impl itoa::Integer) {
        text.push(b',');
        text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
    let AmpInterval { peaks, in_use, queued, flow_controlled, flow_control_entries } =
        *row.interval;
    text.clear();
    push(text, row.node);
    push(text, row.amp);
    push(text, peaks.in_use);
    push(text, peaks.least_free);
    push(text, queued);
    text.extend_from_slice(if flow_controlled { b",T" } else { b"," });
    push(text, flow_control_entries);
    for count in in_use.0.into_iter().chain(peaks.by_type.0) {
        push(text, count);
    }
    text.push(b'\n');
}

pub(super) fn read_awts(file: File, start: DateTime) -> Reading<AwtLogRow> {
    type Counts = [u16; WorkType::COUNT];
    type Row = (DateTime, u32, u32, (u16, u16), u32, (Option<char>, u32), [Counts; 2]);
    read(file, &awt_header(), move |row| {
        let (time, _node, amp, (most, least_free), queued, (flag, entries), [in_use, by_type]) =
            row.deserialize::<Row>(None).ok()?;
        let figures = AmpInterval {
            peaks: Peaks { in_use: most, by_type: ByWorkType(by_type), least_free },
            in_use: ByWorkType(in_use),
            queued,
            flow_controlled: flag.is_some(),
            flow_control_entries: entries,
        };
        Some((time_between(start, time), amp, figures))
    })
}
