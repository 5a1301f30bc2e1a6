//! Puts a set of files into a folder: all of them whole or none, and never over a file that is not ours.
//!
//! The folder's ledger, `.ampgate`, is only ever added to. It has the name, length and checksum of each file that
//! was written there, which is how a later run knows its own. Its lock keeps two runs apart.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::FolderError;

const LEDGER: &str = ".ampgate";
/// The ledger's last line while drafts are being renamed.
const REPLACING: &str = "replacing\n";
const BUFFER_BYTES: usize = 1 << 18;

type Writer<'a> = dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'a;

/// A file's name and the function that writes it.
pub struct Content<'a> {
    name: &'a str,
    write: Box<Writer<'a>>,
}

impl<'a> Content<'a> {
    /// `write` gets a buffered writer, perhaps on another thread.
    pub fn new(
        name: &'a str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'a,
    ) -> Self {
        Self { name, write: Box::new(write) }
    }

    /// A value as indented JSON.
    pub fn json(name: &'a str, value: &'a (impl serde::Serialize + Sync)) -> Self {
        Self::new(name, move |out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }
}

/// A folder that this process alone may write to. Claim it before the work, so that a refusal comes at once.
#[derive(Debug)]
pub struct Output {
    folder: PathBuf,
    names: Vec<String>,
    ledger: File,
}

impl Output {
    /// Makes the folder if need be, and checks that files with these `names` would replace none of `inputs` and
    /// nothing but earlier output.
    pub fn claim(folder: &Path, names: &[&str], inputs: &[PathBuf]) -> Result<Self, FolderError> {
        let failed = |source| FolderError::Write { path: folder.to_owned(), source };
        if folder.is_file() {
            return Err(failed(io::Error::other("it is a file, not a folder")));
        }
        let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
        let written = fs::read_to_string(folder.join(LEDGER)).unwrap_or_default();
        for name in names {
            let path = folder.join(name);
            let Ok(found) = path.symlink_metadata() else { continue };
            if path.canonicalize().is_ok_and(|path| inputs.contains(&path)) {
                return Err(FolderError::IsInput(path));
            }
            let is_listed = |entry: String| written.lines().any(|line| line == entry);
            if !(found.is_file() && entry_of(&path, name).is_ok_and(is_listed)) {
                return Err(FolderError::NotOurs(path));
            }
        }
        fs::create_dir_all(folder).map_err(failed)?;
        let ledger =
            File::options().append(true).create(true).open(folder.join(LEDGER)).map_err(failed)?;
        // Some network file systems have no locks, and are still worth writing to.
        if let Err(TryLockError::WouldBlock) = ledger.try_lock() {
            return Err(FolderError::Busy(folder.to_owned()));
        }
        let output = Self {
            folder: folder.to_owned(),
            names: names.iter().map(|&name| name.into()).collect(),
            ledger,
        };
        output.remove_drafts();
        Ok(output)
    }

    /// How the paths of its drafts begin, for a signal handler to remove them.
    pub fn draft_prefix(&self) -> PathBuf {
        self.folder.join(format!("{LEDGER}-"))
    }

    /// Writes every file as a draft, side by side, and only then gives them their names.
    ///
    /// # Panics
    /// If a file's name was not claimed.
    pub fn write(mut self, contents: Vec<Content>) -> Result<(), FolderError> {
        let names: Vec<_> = contents.iter().map(|content| content.name).collect();
        assert!(
            names.iter().all(|name| self.names.iter().any(|claimed| claimed == name)),
            "an unclaimed file"
        );
        let failed = |name, source| FolderError::Write { path: self.folder.join(name), source };
        // All at the start, so that none appears behind a signal handler that is removing them.
        let files =
            names.iter().map(|&name| self.create(name).map_err(|source| failed(name, source)));
        let files: Vec<_> = files.collect::<Result<_, _>>()?;
        let drafts = contents.into_par_iter().zip(files).with_max_len(1).map(|(content, file)| {
            let name = content.name;
            draft(content, file).map_err(|source| failed(name, source))
        });
        let entries: Vec<_> = drafts.collect::<Result<_, _>>()?;
        self.replace(&names, &entries)
            .map_err(|source| FolderError::Write { path: self.folder.clone(), source })
    }

    fn create(&self, name: &str) -> io::Result<File> {
        File::create_new(self.draft_path(name))
    }

    fn replace(&mut self, names: &[&str], entries: &[String]) -> io::Result<()> {
        self.ledger.write_all(format!("\n{}\n{REPLACING}", entries.join("\n")).as_bytes())?;
        self.ledger.sync_data()?;
        // Freeing a large file takes a while. Holding the old ones open puts that off until all are renamed.
        let _old: Vec<_> = names.iter().map(|name| File::open(self.folder.join(name))).collect();
        names
            .iter()
            .try_for_each(|name| fs::rename(self.draft_path(name), self.folder.join(name)))?;
        self.ledger.write_all(b"done\n")
    }

    fn draft_path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{LEDGER}-{name}.part"))
    }

    /// Our own after an error, or those that a killed run left.
    fn remove_drafts(&self) {
        self.names.iter().for_each(|name| _ = fs::remove_file(self.draft_path(name)));
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.remove_drafts();
    }
}

/// Returns the file's line in the ledger.
fn draft(content: Content, file: File) -> io::Result<String> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, Checksummed::new(&file));
    (content.write)(&mut out)?;
    out.flush()?;
    file.sync_data()?;
    Ok(out.get_ref().entry(content.name))
}

pub(super) fn was_interrupted(folder: &Path) -> bool {
    fs::read_to_string(folder.join(LEDGER)).is_ok_and(|ledger| ledger.ends_with(REPLACING))
}

fn entry_of(path: &Path, name: &str) -> io::Result<String> {
    let mut sum = Checksummed::new(io::sink());
    io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, File::open(path)?), &mut sum)?;
    Ok(sum.entry(name))
}

struct Checksummed<W> {
    out: W,
    length: u64,
    crc: crc32fast::Hasher,
}

impl<W> Checksummed<W> {
    fn new(out: W) -> Self {
        Self { out, length: 0, crc: crc32fast::Hasher::new() }
    }

    fn entry(&self, name: &str) -> String {
        format!("{name} {} {:08x}", self.length, self.crc.clone().finalize())
    }
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.crc.update(&bytes[..written]);
        self.length += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use rstest::{fixture, rstest};
    use tempfile::TempDir;

    use super::*;

    const NAMES: [&str; 2] = ["a", "b"];

    fn saying(text: &str) -> Vec<Content<'_>> {
        NAMES.map(|name| Content::new(name, move |out| out.write_all(text.as_bytes()))).into()
    }

    fn claim(folder: &TempDir) -> Result<Output, FolderError> {
        Output::claim(folder.path(), &NAMES, &[])
    }

    /// Every file but the ledger, as `name=content`.
    fn listing(folder: &TempDir) -> Vec<String> {
        let entries = fs::read_dir(folder)
            .unwrap()
            .map(Result::unwrap)
            .filter(|entry| entry.file_name() != LEDGER);
        let show = |entry: fs::DirEntry| {
            format!("{}={}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap())
        };
        let mut files: Vec<_> = entries.map(show).collect();
        files.sort();
        files
    }

    #[fixture]
    fn used() -> TempDir {
        let folder = TempDir::new().unwrap();
        claim(&folder).unwrap().write(saying("old")).unwrap();
        folder
    }

    #[rstest]
    fn replaces_its_own_files_and_leaves_others(used: TempDir) {
        fs::write(used.path().join("notes"), "mine").unwrap();
        claim(&used).unwrap().write(saying("new")).unwrap();
        assert_eq!(listing(&used), ["a=new", "b=new", "notes=mine"]);
        assert!(!was_interrupted(used.path()));
    }

    #[rstest]
    fn a_full_disk_in_one_file_keeps_all_the_old_ones(used: TempDir) {
        let mut contents = saying("new");
        contents[1] = Content::new("b", |out| {
            out.write_all(b"ne").and(Err(io::ErrorKind::StorageFull.into()))
        });
        let error = claim(&used).unwrap().write(contents).unwrap_err();
        assert!(matches!(error, FolderError::Write { path, .. } if path.ends_with("b")));
        assert_eq!(listing(&used), ["a=old", "b=old"]);
    }

    #[rstest]
    fn a_panic_on_a_writing_thread_keeps_all_the_old_files(used: TempDir) {
        let write = || {
            let mut contents = saying("new");
            contents[1] = Content::new("b", |_| panic!("in mid-write"));
            claim(&used).unwrap().write(contents)
        };
        assert!(std::panic::catch_unwind(write).is_err());
        assert_eq!(listing(&used), ["a=old", "b=old"]);
    }

    #[rstest]
    fn clears_what_a_killed_run_left(used: TempDir) {
        fs::write(used.path().join(".ampgate-a.part"), "ne").unwrap();
        claim(&used).unwrap().write(saying("new")).unwrap();
        assert_eq!(listing(&used), ["a=new", "b=new"]);
    }

    #[rstest]
    fn a_kill_between_renames_is_known_and_mended(used: TempDir) {
        let mut output = claim(&used).unwrap();
        let entry = draft(saying("new").remove(0), output.create("a").unwrap()).unwrap();
        output.replace(&NAMES, &[entry]).unwrap_err();
        drop(output);
        assert!(was_interrupted(used.path()) && listing(&used) == ["a=new", "b=old"]);
        claim(&used).unwrap().write(saying("newer")).unwrap();
        assert!(!was_interrupted(used.path()));
    }

    #[rstest]
    fn refuses_an_edited_file(used: TempDir) {
        fs::write(used.path().join("b"), "odd").unwrap();
        assert!(matches!(claim(&used), Err(FolderError::NotOurs(path)) if path.ends_with("b")));
    }

    #[rstest]
    fn refuses_an_input_however_it_is_spelled(used: TempDir) {
        let input = used.path().join("..").join(used.path().file_name().unwrap()).join("a");
        assert!(matches!(
            Output::claim(used.path(), &NAMES, &[input]),
            Err(FolderError::IsInput(_))
        ));
    }

    #[rstest]
    fn refuses_a_second_writer(used: TempDir) {
        let _first = claim(&used).unwrap();
        assert!(matches!(claim(&used), Err(FolderError::Busy(_))));
    }
}
