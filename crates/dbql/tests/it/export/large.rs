//! Files of many chunks, which threads share.

use std::fmt::Write as _;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::{assert_refused, read, read_with, skipping};

const ROWS: u64 = 6000;

/// Returns about 2 MB with two lines to a row. Only the last row can show the conventions.
fn file(last_row: &str) -> String {
    let mut file = "QueryID;StartTime;AMPCPUTime;QueryText\n".to_owned();
    for id in 0..ROWS {
        let text = "a;\"\"".repeat(id as usize % 150);
        writeln!(file, "{id};01/02/2024 09:00:01;1,{:03};\"{text}\n7;x\"", id % 1000).unwrap();
    }
    format!("{file}{ROWS};{last_row};\n")
}

#[test]
fn the_last_row_settles_all_before_it() {
    let log = read(file("13/02/2024 09:00:00;0,5"));
    assert_eq!(log.records.len() as u64, ROWS + 1);
    for (id, record) in (0..ROWS).zip(&log.records) {
        assert_eq!((record.query_id, record.start.month()), (id, 2));
        assert_eq!(record.cpu.or_zero().as_millis() as u64, 1000 + id % 1000);
    }
    assert_refused(file("13/02/2024 09:00:00;1"), "line 2, column AMPCPUTime");
}

#[test]
fn lines_are_counted_across_chunks() {
    let file = file("13/02/2024 09:00:00;0,5").replace(";1,999;", ";x;");
    assert_refused(&file, "line 2000, column AMPCPUTime");
    let lines: Vec<_> =
        read_with(&[file], &skipping()).unwrap().skipped.iter().map(|row| row.line).collect();
    assert_eq!(lines, [2000, 4000, 6000, 8000, 10_000, 12_000]);
}

#[test]
fn a_gzip_bomb_is_refused() {
    let pack = |text: String| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::best());
        packer.write_all(text.as_bytes()).unwrap();
        packer.finish().unwrap()
    };
    let row = pack(format!("2024-01-31 09:30:00,1,{}\n", " ".repeat(1 << 20)));
    assert_refused(
        [pack("StartTime,AMPCPUTime,Note\n".into()), row.repeat(10_000)].concat(),
        "unpacked size",
    );
}

#[test]
fn backslashed_quotes_are_followed_across_chunks() {
    let mut file = "QueryID,QueryText,StartTime\n".to_owned();
    for id in 0..ROWS {
        let text = "\\\"a\\\",\n".repeat(id as usize % 90);
        writeln!(file, "{id},\"{text}\\\"\",2024-01-31 09:00:01").unwrap();
    }
    assert!(read(file).records.iter().map(|record| record.query_id).eq(0..ROWS));
}

#[test]
fn rows_keep_the_files_order_even_if_some_wait_for_its_last_row() {
    let mut text = "QueryID;StartTime;AMPCPUTime;Note\n".to_owned();
    for id in 0..ROWS {
        let cpu = match id {
            _ if id == ROWS - 1 => "0,5",
            _ if id % 2000 == 1000 => "1,500",
            _ => "1",
        };
        writeln!(text, "{id};2024-01-31 09:00:01;{cpu};{:400}", "").unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let log = ampgate_dbql::export::read_unsorted(&[&file], &Default::default()).unwrap();
    assert!(log.records.iter().map(|record| record.query_id).eq(0..ROWS));
}

#[test]
fn a_key_that_json_first_has_far_down_is_read() {
    let line =
        |more: &str| format!(r#"{{"StartTime": 1706693400, "UserName": "ann"{more}}}"#) + "\n";
    let log = read(line("").repeat(ROWS as usize) + &line(r#", "AMPCPUTime": 2.400"#));
    assert_eq!(log.records[ROWS as usize].cpu.or_zero().as_millis(), 2400);
    assert!(log.columns.contains(ampgate_dbql::Column::AMPCPUTime));
    assert!(!log.columns.contains(ampgate_dbql::Column::DelayTime));
}

#[test]
fn each_row_keeps_its_own_user_and_band_among_many_and_beside_bad_rows() {
    let (user, band) = (|id| format!("u{}", id % 701), |id| format!("report={};", id % 997));
    let is_good = |id: &u64| !id.is_multiple_of(13);
    let mut file = "QueryID,StartTime,UserName,QueryBand\n".to_owned();
    for id in 0..ROWS {
        let start = if is_good(&id) { "2024-01-31 09:00:01" } else { "2024-01-31 09:00:0x" };
        writeln!(file, "{id},{start},{},{}", user(id), band(id)).unwrap();
    }
    let log = read_with(&[file], &skipping()).unwrap();
    assert!(log.records.iter().map(|record| record.query_id).eq((0..ROWS).filter(is_good)));
    for record in &log.records {
        assert_eq!(record.user(), Some(&*user(record.query_id)));
        assert_eq!(record.query_band.as_deref(), Some(&*band(record.query_id)));
    }
}
