//! Opens an argument that may name a text file or a log.

use std::path::{Path, PathBuf};

use super::kind::{has_extension, means_built_in};
use super::text_file::TextFile;

/// What an argument names.
#[derive(Debug)]
pub(crate) enum Input {
    /// A `.toml` file or a built-in scenario, which has been read.
    Text(TextFile),
    /// One file of a query log, or a run's folder. It has not been read, because it may be a pipe.
    Log(PathBuf),
}

impl Input {
    /// Tells by its name what `path` is, and reads it if it is text.
    pub(crate) fn open(path: &Path) -> miette::Result<Self> {
        if has_extension(path, &["toml"]) || means_built_in(path) {
            TextFile::open(path).map(Self::Text)
        } else {
            Ok(Self::Log(path.to_owned()))
        }
    }

    /// Opens every path, and returns the text files and the logs apart, each in the given order.
    pub(crate) fn open_all(paths: &[PathBuf]) -> miette::Result<(Vec<TextFile>, Vec<PathBuf>)> {
        let mut texts = Vec::new();
        let mut logs = Vec::new();
        for path in paths {
            match Self::open(path)? {
                Self::Text(file) => texts.push(file),
                Self::Log(path) => logs.push(path),
            }
        }
        Ok((texts, logs))
    }
}
