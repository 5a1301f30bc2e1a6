//! Writing the files and folders that the user has named.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ampgate_what_if::folder::{Content, Output};
use miette::{IntoDiagnostic, WrapErr, bail};

/// A path that may be written.
#[derive(Debug)]
pub(crate) struct NewFile<'a>(&'a Path);

impl<'a> NewFile<'a> {
    /// Refuses an input always, and any other file that exists unless `force` is given.
    pub(crate) fn claim(path: &'a Path, inputs: &[PathBuf], force: bool) -> miette::Result<Self> {
        if path.is_file() {
            let real = path.canonicalize().ok();
            if inputs.iter().any(|input| input.canonicalize().ok() == real) {
                bail!("{} is an input, and is never overwritten", path.display());
            } else if !force {
                bail!(
                    help = "name another file, or give `--force` to replace it",
                    "{} exists already",
                    path.display()
                );
            }
        }
        Ok(Self(path))
    }

    /// The file appears whole or not at all.
    pub(crate) fn write(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> miette::Result<()> {
        crate::interrupt::remove_on_signal(ampgate_dbql::draft_prefix(self.0));
        let written = ampgate_dbql::write_whole(self.0, write);
        written.into_diagnostic().wrap_err_with(|| format!("cannot write {}", self.0.display()))
    }
}

/// All the files appear whole, or none does.
pub(crate) fn write_folder(output: Output, contents: Vec<Content>) -> miette::Result<()> {
    crate::interrupt::remove_on_signal(output.draft_prefix());
    output.write(contents).into_diagnostic()
}
