//! `awt.csv`: a row for each AMP in each interval, as in `ResUsageSawt`.

use std::fs::File;
use std::io::{self, Write};
use std::time::Duration;

use ampgate_awt_core::{ByWorkType, Peaks, WorkType};
use ampgate_dbql::Timestamp;
use ampgate_sim_driver::Run;
use ampgate_sim_driver::run::{AmpInterval, AwtRow};
use jiff::civil::DateTime;

pub(super) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let amps =
        run.awts.rows().enumerate().take_while(|(index, row)| *index == row.amp as usize).count();
    write!(out, "Time,NodeID,VprId,InuseMax,AvailableMin,MailBoxDepth,FlowControlled,FlowCtlCnt")?;
    for column in ["WorkTypeInuse", "WorkTypeMax"] {
        WorkType::all()
            .try_for_each(|work_type| write!(out, ",{column}{:02}", work_type.number()))?;
    }
    writeln!(out)?;

    // Most rows repeat their AMP's last, so each AMP's text is kept until its figures change.
    let mut last: Vec<(Option<AmpInterval>, Vec<u8>)> = vec![(None, Vec::new()); amps];
    let mut time = String::new();
    for row in run.awts.rows() {
        if row.amp == 0 {
            time = Timestamp(run.start.saturating_add(row.at)).to_string();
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

/// All of a row but its time.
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
    in_use.0.into_iter().chain(peaks.by_type.0).for_each(|count| push(text, count));
    text.push(b'\n');
}

pub(super) fn read(
    file: File,
    start: DateTime,
) -> impl Iterator<Item = io::Result<(Duration, u32, AmpInterval)>> {
    type Counts = [u16; WorkType::COUNT];
    type Row = (DateTime, u32, u32, u16, u16, u32, Option<char>, u32, Counts, Counts);
    csv::Reader::from_reader(file).into_deserialize::<Row>().map(move |row| {
        let (
            time,
            _node,
            amp,
            most,
            least_free,
            queued,
            flag,
            flow_control_entries,
            in_use,
            by_type,
        ) = row?;
        let peaks = Peaks { in_use: most, by_type: ByWorkType(by_type), least_free };
        let figures = AmpInterval {
            peaks,
            in_use: ByWorkType(in_use),
            queued,
            flow_controlled: flag.is_some(),
            flow_control_entries,
        };
        Ok((time.duration_since(start).try_into().unwrap_or_default(), amp, figures))
    })
}
