//! The binary log: exact, compact, and readable after a crash.
//!
//! ```text
//! file    = version (one byte, 1)  "AMPGLOG"  block...  end
//! block   = "ABLK"  length: u32  before: u64  payload's CRC: u32  CRC of those 20 bytes: u32  payload
//! end     = a block of length 0
//! ```
//!
//! Numbers here are little-endian, the checksum is CRC-32 (IEEE), and `before` counts the records of
//! all earlier blocks. A payload needs no other block to be read. `docs/logs.md` gives its bytes.

mod reader;
mod version1;
mod writer;

use std::io;

pub use reader::{Loss, Reader};
pub use writer::Writer;

/// The version that [`Writer`] writes, and the newest that [`Reader`] reads.
pub const VERSION: u8 = 1;

/// The largest payload of a block, and so the most text in one record.
pub const MAX_BLOCK_BYTES: usize = 64 << 20;

const MAGIC: &[u8; 7] = b"AMPGLOG";
const BLOCK_MARK: &[u8; 4] = b"ABLK";

/// Why a binary log cannot be read. Damage is no error: see [`Reader::loss`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file does not start as a binary log does.
    #[error("this is not an Ampgate binary log")]
    NotALog,
    /// A later release wrote it.
    #[error(
        "this binary log has version {0}, which is newer than version {VERSION}: upgrade Ampgate to read it"
    )]
    NewerVersion(u8),
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Whether a file with these first bytes is a binary log of any version, even one cut inside its header.
pub fn starts_a_log(start: &[u8]) -> bool {
    match start {
        [version, rest @ ..] if rest.len() >= MAGIC.len() => {
            *version > 0 && rest.starts_with(MAGIC)
        }
        [version, rest @ ..] => *version == VERSION && MAGIC.starts_with(rest),
        [] => false,
    }
}

struct BlockHeader {
    length: u32,
    records_before: u64,
    payload_crc: u32,
}

impl BlockHeader {
    const BYTES: usize = 24;

    fn to_bytes(&self) -> Vec<u8> {
        let (length, before) = (self.length.to_le_bytes(), self.records_before.to_le_bytes());
        let mut bytes =
            [&BLOCK_MARK[..], &length, &before, &self.payload_crc.to_le_bytes()].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The header that `bytes` start with, if it is sound.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (length, rest) = bytes.strip_prefix(BLOCK_MARK)?.split_first_chunk()?;
        let (before, rest) = rest.split_first_chunk()?;
        let header = Self {
            length: u32::from_le_bytes(*length),
            records_before: u64::from_le_bytes(*before),
            payload_crc: u32::from_le_bytes(*rest.first_chunk()?),
        };
        (header.length as usize <= MAX_BLOCK_BYTES && bytes.starts_with(&header.to_bytes()))
            .then_some(header)
    }
}
