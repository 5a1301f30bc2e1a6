//! The sink that writes a file.

use std::fs::File;
use std::io;
use std::path::Path;

use ampgate_dbql::{Record, binary};

use super::Sink;

/// A sink that writes a binary log, which can be replayed. The file also counts any lost records.
///
/// Each batch is handed to the operating system at once, so it survives a crash of this process.
#[derive(Debug)]
pub struct BinaryLog(binary::Writer<File>);

impl BinaryLog {
    /// Starts a log in a new file.
    ///
    /// # Errors
    /// Fails if the file cannot be written or already exists. An earlier log is never overwritten.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        binary::Writer::new(File::create_new(path)?).map(Self)
    }
}

impl Sink for BinaryLog {
    fn write(&mut self, records: &[Record]) -> io::Result<()> {
        // An error loses one block, which the file counts. Later blocks may still be written.
        let mut result = Ok(());
        for record in records {
            result = result.and(self.0.write(record));
        }
        result.and(self.0.flush())
    }

    fn lost(&mut self, records: u64) -> io::Result<()> {
        self.0.skip(records)
    }

    fn close(self: Box<Self>) -> io::Result<()> {
        self.0.finish()?.sync_all()
    }
}
