//! Where log records go.

use std::io;

use ampgate_dbql::{Event, Record};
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
