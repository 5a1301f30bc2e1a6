//! Opens a file, tells its format from its first bytes, and unpacks and decodes it.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::error::Fault;
use super::options::Encoding;
use crate::binary;

const MAX_UNPACKED_BYTES: u64 = 64 << 30;
const MAX_PACKING_RATIO: u64 = 500;

pub(super) type Input = Box<dyn Read + Send>;

/// A file's content, after any gzip layer has been taken off.
pub(super) enum Format {
    /// Text, decoded to UTF-8.
    Text(Input),
    Binary(Input),
    Workbook(Input),
}

pub(super) fn open(path: &Path, encoding: Option<Encoding>) -> Result<Format, Fault> {
    let (mut start, mut input) = peek(Box::new(File::open(path)?))?;
    if start.starts_with(b"\x1f\x8b") {
        let decoder = MultiGzDecoder::new(input.take(u64::MAX));
        (start, input) = peek(Box::new(Gzip { decoder, unpacked: 0 }))?;
    }
    if binary::starts_a_log(&start) {
        Ok(Format::Binary(input))
    } else if start.starts_with(b"PK\x03\x04") {
        Ok(Format::Workbook(input))
    } else if start.starts_with(b"\xd0\xcf\x11\xe0") {
        Err("this is an old or encrypted Excel file; save it as plain .xlsx".into())
    } else {
        // UTF-8 passes unchecked, so that stray bytes in an unused column do no harm.
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding.map(|encoding| encoding.0)).utf8_passthru(true).strip_bom(true);
        Ok(Format::Text(Box::new(decoder.build(input))))
    }
}

/// Returns the first bytes of an input, and the whole input again. This works on a pipe too.
fn peek(mut input: Input) -> io::Result<(Vec<u8>, Input)> {
    let mut start = Vec::new();
    input.by_ref().take(8).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

/// Refuses a size that no real log unpacks to.
pub(super) fn check_unpacked_size(packed: u64, unpacked: u64, limit: u64) -> io::Result<()> {
    let passed = if unpacked > limit {
        format!("{} GiB", limit >> 30)
    } else if unpacked > 16 << 20 && unpacked / MAX_PACKING_RATIO > packed {
        format!("{MAX_PACKING_RATIO} times its packed size")
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("its unpacked size passes the limit of {passed}")))
}

struct Gzip {
    /// `Take` is there to count the packed bytes.
    decoder: MultiGzDecoder<io::Take<Input>>,
    unpacked: u64,
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged =
            |error| io::Error::other(format!("its gzip data is damaged or cut short ({error})"));
        let length = self.decoder.read(buffer).map_err(damaged)?;
        self.unpacked += length as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        check_unpacked_size(packed, self.unpacked, MAX_UNPACKED_BYTES)?;
        Ok(length)
    }
}
