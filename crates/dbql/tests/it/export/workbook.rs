//! Excel workbooks.

use std::io::{Cursor, Write};

use ampgate_dbql::export::FileNote;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::forms::CLEAN;
use super::{assert_refused, file_notes, read};

/// Builds a workbook from sheets of rows of cells, which start at B3. The prefix `n:` marks a
/// number, and `d:` a number that is shown as a date.
fn workbook(sheets: &[&[&[&str]]]) -> Vec<u8> {
    let xml = |rows: &&[&[&str]]| {
        rows.iter().zip(3..).map(|(cells, number)| row(cells, number)).collect()
    };
    packed(&sheets.iter().map(xml).collect::<Vec<_>>())
}

/// Builds a workbook from the XML of each sheet's rows.
fn packed(sheets: &[String]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: &str| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let (mut names, mut links) = (String::new(), String::new());
    for (index, rows) in sheets.iter().enumerate() {
        names += &format!(r#"<sheet name="S{index}" sheetId="{index}" r:id="r{index}"/>"#);
        links += &format!(
            r#"<Relationship Id="r{index}" Type="/worksheet" Target="worksheets/{index}.xml"/>"#
        );
        add(
            &format!("xl/worksheets/{index}.xml"),
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        );
    }
    let document =
        r#"<Relationship Type="/relationships/officeDocument" Target="xl/workbook.xml"/>"#;
    add("_rels/.rels", &format!("<Relationships>{document}</Relationships>"));
    add("xl/workbook.xml", &format!("<workbook><sheets>{names}</sheets></workbook>"));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>"));
    add(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#,
    );
    zip.finish().unwrap().into_inner()
}

fn row(cells: &[&str], number: u32) -> String {
    let cells = cells.iter().zip('B'..).filter(|(cell, _)| !cell.is_empty()).map(
        |(cell, letter)| match cell.split_at_checked(2).unwrap_or_default() {
            ("n:", value) => format!(r#"<c r="{letter}{number}"><v>{value}</v></c>"#),
            ("d:", value) => format!(r#"<c r="{letter}{number}" s="1"><v>{value}</v></c>"#),
            _ => format!(r#"<c r="{letter}{number}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
        },
    );
    format!(r#"<row r="{number}">{}</row>"#, cells.collect::<String>())
}

const HEADER: &[&str] =
    &["QueryID", "UserName", "StartTime", "FirstRespTime", "AMPCPUTime", "DelayTime"];

/// 31 January 2024 is day 45,322, and 09:30 is 34,200 s into it.
fn after_half_past_nine(seconds: f64) -> String {
    format!("d:{}", 45_322.0 + (34_200.0 + seconds) / 86_400.0)
}

#[test]
fn a_sheet_that_spells_out_to_far_more_than_its_size_is_refused() {
    let rows = r#"<row><c r="XFD1"><v>1</v></c></row>"#.to_owned()
        + &"<row><c><v>1</v></c></row>".repeat(2000);
    assert_refused(packed(&[rows]), "unpacked size");
}

#[test]
fn a_cell_far_outside_any_sheet_is_refused() {
    assert_refused(packed(&[r#"<row><c r="AAAAAAAAAA1"><v>1</v></c></row>"#.into()]), "workbook");
}

#[test]
fn a_workbook_that_understates_its_size_is_refused() {
    let mut book = workbook(&[&[HEADER]]);
    let listed = book.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    book[listed + 24..listed + 28].copy_from_slice(&10_u32.to_le_bytes());
    assert_refused(book, "uncompressed size");
}

#[test]
fn a_workbook_reads_as_the_clean_form() {
    let [a, b, c] = [0.25, 10.25, 1.0].map(after_half_past_nine);
    let requests: &[&[&str]] = &[
        &["A day's log"],
        HEADER,
        &["307190123456789012", "Müller", &a, &b, "n:1204.5"],
        &[],
        &["307190123456789013", "bob", &c, "2024-01-31 09:30:03", "n:0.02", "n:0"],
    ];
    let steps: &[&[&str]] = &[&["QueryID", "StepLev1Num"], &["307190123456789013", "n:1"]];
    let log = read(workbook(&[&[&["Notes"]], steps, &[], requests]));
    assert_eq!((&log.records, log.steps.len()), (&read(CLEAN).records, 1));
    assert_eq!(file_notes(&log), [("0, sheet \"S0\"", FileNote::NoHeader)]);
}

#[test]
fn a_sheets_faults_are_named_by_row() {
    let start = after_half_past_nine(0.0);
    let rounded = workbook(&[&[HEADER, &["n:307190123456789012", "ann", &start]]]);
    assert_refused(&rounded, "sheet \"S0\", line 4, column QueryID");
    assert_refused(&rounded, "lost its last digits");
    assert_refused(workbook(&[&[&["QueryID", "UserName"]]]), "no `StartTime`");
    assert_refused(&rounded[..100], "cannot be read as an .xlsx");
}
