//! Writes a single file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use miette::bail;

use super::draft::{Draft, write_summed, writing};

/// A path that the user has named, and that may be written.
#[derive(Debug)]
pub(crate) struct NewFile<'a>(&'a Path);

impl<'a> NewFile<'a> {
    /// Refuses to replace an input. It refuses any other existing file unless `force` is true.
    pub(crate) fn claim(path: &'a Path, inputs: &[PathBuf], force: bool) -> miette::Result<Self> {
        if path.is_file() && is_input(path, inputs) {
            bail!("{} is an input, and is never overwritten", path.display());
        }
        if path.is_file() && !force {
            let help = "name another file, or give `--force` to replace it";
            bail!(help = help, "{} exists already", path.display());
        }
        Ok(Self(path))
    }

    pub(crate) fn write(
        self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> miette::Result<()> {
        write_file(self.0, write)
    }
}

/// Replaces the file at `path` with all that `write` writes, or else leaves it as it was.
///
/// A device or a pipe cannot be replaced, so it is written directly.
pub(crate) fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> miette::Result<()> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        let device = writing(path, File::options().write(true).open(path))?;
        return writing(path, write_summed(device, write)).map(drop);
    }
    Draft::commit(vec![Draft::write(path, write)?])
}

/// Creates a folder and its parents, unless they exist.
pub(crate) fn create_folder(path: &Path) -> miette::Result<()> {
    if path.is_file() {
        return writing(path, Err(io::Error::other("it is a file, not a folder")));
    }
    writing(path, fs::create_dir_all(path))
}

/// Returns whether `path` leads to the same file as one of `inputs`.
pub(super) fn is_input(path: &Path, inputs: &[PathBuf]) -> bool {
    let Ok(path) = path.canonicalize() else { return false };
    inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        write_file(&path, |out| out.write_all(b"old")).unwrap();

        let failed = write_file(&path, |out| {
            out.write_all(&vec![b'x'; 1 << 19])?;
            assert_eq!(fs::read(&path)?, b"old");
            Err(io::Error::other("the disk is full"))
        });
        assert_eq!(failed.unwrap_err().root_cause().to_string(), "the disk is full");
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn the_longest_name_leaves_room_for_its_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("n".repeat(255));
        write_file(&path, |out| out.write_all(b"new")).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
    }
}
