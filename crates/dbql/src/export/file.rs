//! From a path to the tables in it: unpacking and decoding.

pub(super) mod header;
mod split;
pub(super) mod table;
mod workbook;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::{Error, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES, Options};
use crate::binary;
use table::TextTable;

type Input = Box<dyn Read + Send>;

/// The rows of one file, or of one sheet.
pub(super) enum Table {
    Text(Box<TextTable>),
    Binary(binary::Reader<Input>),
    /// A sheet with no header of ours, in a workbook where another has one.
    Unknown,
}

pub(super) fn for_each_table(
    path: &Path,
    options: &Options,
    mut each: impl FnMut(&Arc<str>, Table) -> Result<(), Error>,
) -> Result<(), Error> {
    let name: Arc<str> = path.display().to_string().into();
    let failed = |error: io::Error| Error::file(&name, error);
    let (mut start, mut input) =
        peek(Box::new(File::open(path).map_err(failed)?)).map_err(failed)?;
    if start.starts_with(b"\x1f\x8b") {
        (start, input) = peek(Box::new(Gzip::new(input))).map_err(failed)?;
    }
    if binary::starts_a_log(&start) {
        each(
            &name,
            Table::Binary(binary::Reader::new(input).map_err(|error| Error::file(&name, error))?),
        )
    } else if start.starts_with(b"PK\x03\x04") {
        workbook::for_each_sheet(&name, input, each)
    } else if start.starts_with(b"\xd0\xcf\x11\xe0") {
        Err(Error::file(&name, "this is an old or encrypted Excel file: save it as plain .xlsx"))
    } else {
        // UTF-8 passes unchecked, so that stray bytes in a column that we do not use do no harm.
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(options.encoding.map(|encoding| encoding.0))
            .utf8_passthru(true)
            .strip_bom(true);
        let table = TextTable::open(Box::new(decoder.build(input)))
            .map_err(|problem| Error::file(&name, problem))?;
        each(&name, Table::Text(Box::new(table)))
    }
}

/// The first bytes of an input, and the whole of it. This works on a pipe too.
fn peek(mut input: Input) -> io::Result<(Vec<u8>, Input)> {
    let mut start = Vec::new();
    input.by_ref().take(8).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// Refuses what no real log unpacks to.
fn check_unpacked_size(packed: u64, unpacked: u64, limit: u64) -> io::Result<()> {
    if unpacked > limit {
        Err(io::Error::other(format!("its unpacked size passes the limit of {} GiB", limit >> 30)))
    } else if unpacked > 16 << 20 && unpacked / MAX_PACKING_RATIO > packed {
        Err(io::Error::other(format!(
            "its unpacked size passes the limit of {MAX_PACKING_RATIO} times its packed size"
        )))
    } else {
        Ok(())
    }
}

struct Gzip {
    /// `Take` is there to count the packed bytes.
    decoder: MultiGzDecoder<io::Take<Input>>,
    unpacked: u64,
}

impl Gzip {
    fn new(input: Input) -> Self {
        Self { decoder: MultiGzDecoder::new(input.take(u64::MAX)), unpacked: 0 }
    }
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error| io::Error::other(format!("its gzip data is damaged or cut short ({error})"));
        let length = self.decoder.read(buffer).map_err(damaged)?;
        self.unpacked += length as u64;
        check_unpacked_size(
            u64::MAX - self.decoder.get_ref().limit(),
            self.unpacked,
            MAX_UNPACKED_BYTES,
        )?;
        Ok(length)
    }
}
