//! A file of an output folder, ready to be written.

use std::io::{self, Write};

type Writer<'a> = dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'a;

/// A file's name and the function that writes it.
pub struct Content<'a> {
    /// The file's name in its folder.
    pub name: &'a str,
    /// Writes the whole file. Give it a buffered writer.
    pub write: Box<Writer<'a>>,
}

impl<'a> Content<'a> {
    /// Makes a file from a function, which may be called on another thread.
    pub fn new(
        name: &'a str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'a,
    ) -> Self {
        Self { name, write: Box::new(write) }
    }

    /// Makes a file that contains `value` as indented JSON.
    pub fn json(name: &'a str, value: &'a (impl serde::Serialize + Sync)) -> Self {
        Self::new(name, move |out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }
}
