//! Turns the CSV log of a run into the exports of a real system. Every cell stays text.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde_json::{Map, Value};

/// The first of the columns that only Ampgate writes.
const FIRST_OWN_COLUMN: &str = "DelaySeconds";

/// Splits each line into the cells of DBQL's columns. In these logs, none of them has a comma.
fn rows(log: &str) -> impl Iterator<Item = Vec<&str>> {
    let width = log.split(',').take_while(|&name| name != FIRST_OWN_COLUMN).count();
    log.lines().map(move |line| line.split(',').take(width).collect())
}

pub fn csv(log: &str, out: &mut impl Write) -> Result<()> {
    Ok(rows(log).try_for_each(|row| writeln!(out, "{}", row.join(",")))?)
}

pub fn json_lines(log: &str, out: &mut impl Write) -> Result<()> {
    let mut rows = rows(log);
    let names = rows.next().unwrap_or_default();
    for row in rows {
        let values = row.iter().map(|&cell| Value::from((!cell.is_empty()).then_some(cell)));
        let object = Map::from_iter(names.iter().map(|&name| name.into()).zip(values));
        writeln!(out, "{}", Value::from(object))?;
    }
    Ok(())
}

pub fn parquet(log: &str, out: &mut (impl Write + Send)) -> Result<()> {
    let rows = Vec::from_iter(rows(log));
    let fields = rows[0].iter().map(|name| format!("optional binary {name} (UTF8);"));
    let schema = parse_message_type(&format!("message log {{ {} }}", String::from_iter(fields)))?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
    let mut group = file.next_row_group()?;
    for index in 0..rows[0].len() {
        let cells = rows[1..].iter().map(|row| row[index]);
        let levels = Vec::from_iter(cells.clone().map(|cell| i16::from(!cell.is_empty())));
        let values = Vec::from_iter(cells.filter(|cell| !cell.is_empty()).map(ByteArray::from));
        let mut column = group.next_column()?.expect("the schema has a column for each name");
        column.typed::<ByteArrayType>().write_batch(&values, Some(&levels), None)?;
        column.close()?;
    }
    group.close()?;
    file.close()?;
    Ok(())
}
