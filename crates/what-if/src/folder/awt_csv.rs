//! Writes and reads `awt.csv`, which has a row for each AMP in each interval, as in `ResUsageSawt`.

use std::fs::File;
use std::io::{self, Write};

use ampgate_awt_core::{ByWorkType, Peaks, WorkType};
use ampgate_dbql::Timestamp;
use ampgate_sim_driver::run::{AmpInterval, AwtLog, AwtRow};
use jiff::civil::DateTime;

use super::tables::{self, Reading};
use crate::reader::AwtLogRow;
use crate::summary::time_between;

fn header() -> String {
    let mut header =
        "Time,NodeID,VprId,InuseMax,AvailableMin,MailBoxDepth,FlowControlled,FlowCtlCnt".to_owned();
    for column in ["WorkTypeInuse", "WorkTypeMax"] {
        header.extend(WorkType::all().map(|kind| format!(",{column}{:02}", kind.number())));
    }
    header
}

pub(super) fn write(out: &mut dyn Write, log: &AwtLog, start: DateTime) -> io::Result<()> {
    let amps = log.rows().enumerate().take_while(|(index, row)| *index == row.amp as usize).count();
    writeln!(out, "{}", header())?;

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
            format(text, row);
        }
        out.write_all(time.as_bytes())?;
        out.write_all(text)?;
    }
    Ok(())
}

/// Replaces `text` with all the fields of a row except its time.
fn format(text: &mut Vec<u8>, row: AwtRow) {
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

pub(super) fn read(file: File, start: DateTime) -> io::Result<Reading<AwtLogRow>> {
    type Counts = [u16; WorkType::COUNT];
    type Row = (DateTime, u32, u32, (u16, u16), u32, (Option<char>, u32), [Counts; 2]);
    tables::read(file, &header(), move |row| {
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
