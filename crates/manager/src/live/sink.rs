//! Where log records go.

use std::fs::File;
use std::io;
use std::path::Path;

use ampgate_dbql::{Event, Record, binary};
use jiff::civil::DateTime;

/// Takes a record of every request. It is called on a thread of its own, and may block.
///
/// A closure that takes `&[Record]` is one. After an error or a panic it still gets later records.
pub trait Sink: Send + 'static {
    /// Takes the records of some requests, in the order in which those ended.
    fn write(&mut self, records: &[Record]) -> io::Result<()>;

    /// Takes something that a rule or an administrator did, with its local time.
    fn event(&mut self, _time: DateTime, _event: &Event) -> io::Result<()> {
        Ok(())
    }

    /// Learns that this many records, after the last that it took, did not fit in the backlog.
    fn lost(&mut self, _records: u64) -> io::Result<()> {
        Ok(())
    }

    /// Learns that nothing more will come.
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

impl<F: FnMut(&[Record]) -> io::Result<()> + Send + 'static> Sink for F {
    fn write(&mut self, records: &[Record]) -> io::Result<()> {
        self(records)
    }
}

/// The log that `ampgate replay` reads. It holds the records, and counts any that were lost.
///
/// Each batch is handed to the operating system at once, so it survives a crash of this process.
#[derive(Debug)]
pub struct BinaryLog(binary::Writer<File>);

impl BinaryLog {
    /// Starts a log in a new file. An earlier log is never overwritten: that is an error.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        binary::Writer::new(File::create_new(path)?).map(Self)
    }
}

impl Sink for BinaryLog {
    fn write(&mut self, records: &[Record]) -> io::Result<()> {
        // An error loses one block, which the file counts. The blocks after it may yet be written.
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
