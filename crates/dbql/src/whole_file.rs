//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Writes a file under a temporary name beside `path`, and renames it once all of it is on disk.
///
/// After an error or a kill, whatever was at `path` before is still there. A device or a pipe, which
/// cannot be replaced, is written directly.
pub fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out)?;
        out.flush()
    };
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return fill(&File::options().write(true).open(path)?);
    }
    let folder = path.parent().unwrap_or(path);
    // `create_new` gives the file the user's usual permissions, where tempfile's own would be private.
    let draft = tempfile::Builder::new()
        .prefix(&own_prefix())
        .suffix(".part")
        .make_in(folder, |path| File::create_new(path))?;
    fill(draft.as_file())?;
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

/// How the paths of this process's drafts for `path` begin, for a signal handler to remove them.
pub fn draft_prefix(path: &Path) -> PathBuf {
    path.with_file_name(own_prefix())
}

fn own_prefix() -> String {
    format!(".ampgate.{}.", std::process::id())
}
