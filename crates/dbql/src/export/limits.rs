//! The limits on what the reader accepts.

/// The length of the longest row, including any line breaks inside its quotes.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The header must come within this many lines.
pub const MAX_TITLE_LINES: usize = 1000;
/// The most fields that a header may have.
pub const MAX_COLUMNS: usize = 16_384;
/// The most rows of one kind that all files may have together.
pub const MAX_ROWS: usize = 50_000_000;
/// The most bad rows that may be skipped in a file.
pub const MAX_SKIPPED_ROWS: usize = 1_000_000;
/// The largest size that a gzip file may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 64 << 30;
/// The largest size that a workbook may unpack to. A workbook is kept in memory.
pub const MAX_WORKBOOK_BYTES: u64 = 2 << 30;
/// Once past 16 MiB, a packed file may unpack to at most this many times its size.
pub const MAX_PACKING_RATIO: u64 = 500;
