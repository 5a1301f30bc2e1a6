//! Query log records, a checksummed binary log, and readers for DBQL exports.

mod delay;
mod nullable;
mod record;

pub use delay::Delay;
pub use nullable::Nullable;
pub use record::{Failure, Named, Object, ObjectKind, Origin, Outcome, Record, Statement};
