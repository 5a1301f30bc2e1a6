//! Converts between what the rules see of a request (a source and a query) and a log record.
//!
//! A [`Recorder`] writes records. With the feature `decode`, a `RecordDecoder` reads them back.

#[cfg(feature = "decode")]
mod decode;
mod encode;

#[cfg(feature = "decode")]
pub use decode::{RecordDecoder, column_of};
pub use encode::Recorder;
