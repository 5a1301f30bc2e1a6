//! The log's formats, written and read as a user would.

mod binary;
#[cfg(feature = "export")]
mod export;
mod samples;
mod text;
#[cfg(feature = "files")]
mod whole_file;
