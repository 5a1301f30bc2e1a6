//! Query log records, a checksummed binary log, and readers for DBQL exports.
//!
//! - [`Record`] is one request's row, with the columns of Teradata's `DBQLogTbl`.
//! - [`Event`] is a row of the event log, and [`codes`] lists the error codes.
//! - `binary` stores records so that a crash loses only the block being written (feature `binary`).
//! - `write_csv` and `write_json_lines` write records for other programs (feature `text`).
//! - `export::read` reads a DBQL export as it was saved, another database's log, or one of these
//!   logs (feature `export`, and `parquet` for that format).
//!
//! The features `binary` and `text` are on by default.
//!
//! ```
//! use std::sync::Arc;
//! use std::time::Duration;
//!
//! use ampgate_dbql::{Origin, Outcome, Record, binary};
//!
//! let ann = Arc::new(Origin { user: Some("ann".into()), ..Origin::default() });
//! let mut record = Record::new(1, jiff::civil::date(2024, 1, 1).at(9, 0, 0, 0), ann);
//! record.delay = Duration::from_millis(400).into();
//! record.response = Duration::from_secs(3).into();
//! record.outcome = Outcome::Completed;
//! assert_eq!(record.delay.delay_time(), Some(0)); // delayed, but for less than a second
//!
//! let mut log = binary::Writer::new(Vec::new())?;
//! log.write(&record)?;
//! let bytes = log.finish()?;
//!
//! let mut reader = binary::Reader::new(&bytes[..])?;
//! assert_eq!(reader.next_block()?, Some(vec![record]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "binary")]
pub mod binary;
pub mod codes;
#[cfg(feature = "text")]
mod column;
mod delay;
mod event;
#[cfg(feature = "export")]
pub mod export;
mod interventions;
mod nullable;
mod record;
#[cfg(feature = "text")]
mod text;

#[cfg(feature = "text")]
pub use column::Column;
#[cfg(feature = "export")]
pub use column::Columns;
pub use delay::Delay;
pub use event::{Event, EventKind};
pub use interventions::Interventions;
pub use nullable::{Nullable, saturating_nanos};
pub use record::{
    Failure, LoggedTimes, NameAndId, Object, ObjectKind, Origin, Outcome, Record, Statement,
};
#[cfg(feature = "text")]
pub use text::{Timestamp, csv_text, from_csv_text, write_csv, write_json_lines};
