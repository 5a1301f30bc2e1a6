//! Reads DBQL exports, and then inspects and replays the log.
//!
//! Form feeds split the input into files. A file that starts with `<row` is put into a workbook.
#![no_main]

use std::io::{Cursor, Write};
use std::time::Duration;

use ampgate_dbql::export::{self, Log, Options};
use ampgate_what_if::inspect::Inspection;
use ampgate_what_if::replay::{Classification, Replay, Settings, infer_system};
use zip::write::SimpleFileOptions;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let files: Vec<_> = (bytes.splitn(4, |&byte| byte == b'\x0c'))
        .map(|part| {
            let mut file = tempfile::NamedTempFile::new().unwrap();
            let book = part.starts_with(b"<row").then(|| workbook(part));
            file.write_all(book.as_deref().unwrap_or(part)).unwrap();
            file
        })
        .collect();
    let options = Options { skip_bad_rows: bytes.len() % 2 == 0, ..Options::default() };
    if let Ok(log) = export::read(&files, &options) {
        ampgate_fuzz::write_everywhere(&log.records);
        Inspection::new(&log);
        replay_if_short(log);
    }
});

fn replay_if_short(log: Log) {
    let times = log.records.iter().flat_map(|record| [record.response, record.cpu]);
    let longest = times.map(|time| time.or_zero()).max().unwrap_or_default();
    if infer_system(&log.records).amps() > 64 || longest > Duration::from_secs(86_400) {
        return;
    }
    let settings = Settings { options: ampgate_sim_driver::Options::LEAN, ..Settings::default() };
    if let Ok(replay) = Replay::prepare(log, &settings)
        && let Ok(experiment) = replay.under_logged_rules(Classification::AsLogged)
    {
        ampgate_fuzz::run_if_short(&experiment.scenario);
    }
}

fn workbook(rows: &[u8]) -> Vec<u8> {
    let sheet = [b"<worksheet><sheetData>", rows, b"</sheetData></worksheet>"].concat();
    let parts: [(&str, &[u8]); 5] = [
        (
            "_rels/.rels",
            br#"<Relationships>
                <Relationship Type="/relationships/officeDocument" Target="xl/workbook.xml"/>
                </Relationships>"#,
        ),
        ("xl/worksheets/1.xml", &sheet),
        (
            "xl/workbook.xml",
            br#"<workbook><sheets><sheet name="S" sheetId="1" r:id="r"/></sheets></workbook>"#,
        ),
        (
            "xl/_rels/workbook.xml.rels",
            br#"<Relationships>
                <Relationship Id="r" Type="/worksheet" Target="worksheets/1.xml"/>
                </Relationships>"#,
        ),
        (
            "xl/styles.xml",
            br#"<styleSheet>
                <cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>
                </styleSheet>"#,
        ),
    ];
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, xml) in parts {
        zip.start_file(name, stored).unwrap();
        zip.write_all(xml).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
