//! Where log records go.

use std::fs::File;
use std::io;
use std::path::Path;

use ampgate_dbql::{Event, Record, binary};
use jiff::civil::DateTime;

/// Receives a record of every request. A sink is called on a thread of its own, and may block.
///
/// A closure that takes `&[Record]` is a sink.
///
/// An error or a panic in any method is reported by [`close_log`](crate::Manager::close_log), and
/// the entries of that call count as lost. The sink still gets later entries.
#[allow(clippy::missing_errors_doc)]
pub trait Sink: Send + 'static {
    /// Takes the records of some requests, in the order in which the requests ended.
    fn write(&mut self, records: &[Record]) -> io::Result<()>;

    /// Takes something that a rule or an administrator did, with its local time.
    fn event(&mut self, _time: DateTime, _event: &Event) -> io::Result<()> {
        Ok(())
    }

    /// Learns that this many records, after the last one written, did not fit in the backlog.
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
