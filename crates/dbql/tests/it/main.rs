//! The log's formats, written and read as a user would.

#[cfg(feature = "binary")]
mod binary;
#[cfg(feature = "export")]
mod export;
mod record;
#[cfg(any(feature = "binary", feature = "text"))]
mod samples;
#[cfg(feature = "text")]
mod text;
