//! Reading the rows under a header, in chunks that the machine's cores share.
//!
//! Chunks are merged in the file's order, so the result and the first error are the same on any machine.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::{mem, thread};

use parking_lot::Mutex;

use super::Input;
use super::header::{self, Header};
use super::split::Syntax;
use crate::export::cell::{Conventions, Row};
use crate::export::error::{Fault, quote};
use crate::export::kind::Rows;
use crate::export::{BadRow, Error, MAX_ROW_BYTES, MAX_ROWS, MAX_SKIPPED_ROWS, Options};

/// Small enough for a chunk and its records to stay in a core's cache.
const CHUNK_BYTES: usize = 256 << 10;
/// With more, they only wait for the file and for each other.
const MAX_THREADS: usize = 8;

/// A text file whose header has been read.
pub(in crate::export) struct TextTable {
    pub header: Header,
    chunks: Chunks,
}

impl TextTable {
    pub(super) fn open(mut input: Input) -> Result<Self, String> {
        let mut start = Vec::new();
        let mut ended =
            read_more(&mut input, &mut start, CHUNK_BYTES).map_err(|error| error.to_string())?;
        let mut found = header::find(&start);
        if !ended && found.as_ref().ok().is_none_or(|found| found.bytes == start.len()) {
            ended = read_more(&mut input, &mut start, MAX_ROW_BYTES)
                .map_err(|error| error.to_string())?;
            if !ended && memchr::memchr2(b'\n', b'\r', &start).is_none() {
                return Err(too_long(1).to_string());
            }
            found = header::find(&start);
        }
        let found = found?;
        start.drain(..found.bytes);
        let syntax = found.header.syntax.clone();
        Ok(Self {
            header: found.header,
            chunks: Chunks { input, syntax, rest: start, ended, index: 0, line: found.lines + 1 },
        })
    }

    /// Reads every row. Bad ones go to `skipped`, if the options allow.
    pub(in crate::export) fn read<R: Rows>(
        self,
        file: &Arc<str>,
        options: &Options,
        skipped: &mut Vec<BadRow>,
    ) -> Result<R, Error> {
        let conventions = Conventions::new(options);
        let reading = Reading {
            file,
            header: &self.header,
            skip_bad_rows: options.skip_bad_rows,
            chunks: Mutex::new(self.chunks),
            merged: Mutex::new(Merged {
                all: Batch::default(),
                conventions,
                next: 0,
                early: BTreeMap::new(),
            }),
        };
        // The first chunk nearly always shows the conventions, and the others then start from them.
        let mut first = Worker::new(conventions);
        if reading.step(&mut first) && !reading.chunks.lock().is_done() {
            let (reading, conventions) = (&reading, first.conventions);
            thread::scope(|scope| {
                for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
                {
                    scope.spawn(move || reading.finish(Worker::new(conventions)));
                }
                reading.finish(first);
            });
        }
        let mut all = reading.settle()?;
        all.bad.sort_by_key(|row| row.line);
        skipped.append(&mut all.bad);
        Ok(all.rows)
    }
}

/// Appends up to `more` bytes, and tells whether the input has ended.
fn read_more(input: &mut Input, text: &mut Vec<u8>, more: usize) -> io::Result<bool> {
    // Zeroed and filled in place: `read_to_end` would go to the file in much smaller pieces.
    let mut filled = text.len();
    text.resize(filled + more, 0);
    while filled < text.len() {
        match input.read(&mut text[filled..]) {
            Ok(0) => {
                text.truncate(filled);
                return Ok(true);
            }
            Ok(length) => filled += length,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

fn too_long(line: u64) -> io::Error {
    let limit = MAX_ROW_BYTES >> 20;
    io::Error::other(format!(
        "line {line} passes the limit of {limit} MiB on line length, or opens a quote that is not closed"
    ))
}

/// Whole rows of a file.
#[derive(Default)]
struct Chunk {
    text: Vec<u8>,
    first_line: u64,
}

struct Chunks {
    input: Input,
    syntax: Syntax,
    /// What has been read past the last chunk.
    rest: Vec<u8>,
    ended: bool,
    index: usize,
    line: u64,
}

impl Chunks {
    fn is_done(&self) -> bool {
        self.ended && self.rest.is_empty()
    }

    fn stop(&mut self) {
        (self.ended, self.rest) = (true, Vec::new());
    }

    fn fill(&mut self, chunk: &mut Chunk) -> io::Result<()> {
        chunk.text.clear();
        chunk.text.append(&mut self.rest);
        let mut whole = 0;
        while whole == 0 && !self.ended {
            if chunk.text.len() > MAX_ROW_BYTES + CHUNK_BYTES {
                return Err(too_long(self.line));
            }
            let more = CHUNK_BYTES.max(chunk.text.len().min(MAX_ROW_BYTES / 16));
            self.ended = read_more(&mut self.input, &mut chunk.text, more)?;
            whole = self.syntax.whole_rows(&chunk.text);
        }
        if !self.ended {
            self.rest.extend(chunk.text.drain(whole..));
        }
        chunk.first_line = self.line;
        self.line += memchr::memchr_iter(self.syntax.newline, &chunk.text).count() as u64;
        Ok(())
    }
}

/// What some chunks gave.
#[derive(Default)]
struct Batch<R> {
    rows: R,
    bad: Vec<BadRow>,
    /// Chunks with a value that had two readings. They wait until the whole file has been seen.
    doubtful: Vec<Chunk>,
    error: Option<Error>,
}

impl<R: Rows> Batch<R> {
    fn append(&mut self, other: &mut Self, file: &Arc<str>) {
        if self.error.is_some() {
            return;
        }
        if let Err(full) = self.rows.append(&mut other.rows) {
            self.error = Some(Error::file(file, full));
            return;
        }
        self.bad.append(&mut other.bad);
        self.doubtful.append(&mut other.doubtful);
        self.error = other.error.take();
        if self.rows.count() > MAX_ROWS {
            self.error = Some(Error::file(file, format!("it passes the limit of {MAX_ROWS} rows")));
        } else if self.bad.len() > MAX_SKIPPED_ROWS {
            let problem = format!(
                "it passes the limit of {MAX_SKIPPED_ROWS} skipped rows; the first is {}",
                self.bad[0]
            );
            self.error = Some(Error::file(file, problem));
        }
    }
}

struct Merged<R> {
    all: Batch<R>,
    conventions: Conventions,
    /// The index of the chunk whose turn it is, and the batches that were ready before theirs.
    next: usize,
    early: BTreeMap<usize, Batch<R>>,
}

struct Worker<R: Rows> {
    chunk: Chunk,
    batch: Batch<R>,
    cache: R::Cache,
    conventions: Conventions,
}

impl<R: Rows> Worker<R> {
    fn new(conventions: Conventions) -> Self {
        Self {
            chunk: Chunk::default(),
            batch: Batch::default(),
            cache: R::Cache::default(),
            conventions,
        }
    }
}

struct Reading<'a, R> {
    file: &'a Arc<str>,
    header: &'a Header,
    skip_bad_rows: bool,
    chunks: Mutex<Chunks>,
    merged: Mutex<Merged<R>>,
}

impl<R: Rows> Reading<'_, R> {
    fn finish(&self, mut worker: Worker<R>) {
        while self.step(&mut worker) {}
    }

    /// Reads one more chunk, if there is one.
    fn step(&self, worker: &mut Worker<R>) -> bool {
        let mut chunks = self.chunks.lock();
        if chunks.is_done() {
            return false;
        }
        let index = chunks.index;
        chunks.index += 1;
        let filled = chunks.fill(&mut worker.chunk).inspect_err(|_| chunks.stop());
        drop(chunks);

        if let Err(error) = filled {
            worker.batch.error = Some(Error::file(self.file, error));
        } else if self.parse(worker).is_some() && worker.batch.error.is_none() {
            worker.batch =
                Batch { doubtful: vec![mem::take(&mut worker.chunk)], ..Batch::default() };
        }

        let merged = &mut *self.merged.lock();
        merged.conventions.learn_from(worker.conventions);
        if index == merged.next {
            merged.all.append(&mut worker.batch, self.file);
            merged.next += 1;
        } else {
            merged.early.insert(index, mem::take(&mut worker.batch));
        }
        while let Some(mut batch) = merged.early.remove(&merged.next) {
            merged.all.append(&mut batch, self.file);
            merged.next += 1;
        }
        if merged.all.error.is_some() {
            self.chunks.lock().stop();
        }
        true
    }

    /// Reads the worker's chunk into its batch. Returns the first value that had two readings.
    fn parse(&self, worker: &mut Worker<R>) -> Option<BadRow> {
        let Worker { chunk, batch, cache, conventions } = worker;
        let (mut text, mut line) = (&chunk.text[..], chunk.first_line);
        let (mut fields, mut first_doubt) = (Vec::new(), None);
        while let Some((&first, after)) = text.split_first() {
            if first == self.header.syntax.newline {
                (text, line) = (after, line + 1);
                continue;
            }
            let split = self.header.syntax.split(text, &mut fields);
            let fitted = split
                .flaw
                .map_or_else(|| self.header.fit(&mut fields), |flaw| Err(Fault::new(None, flaw)));
            let mut row = Row {
                header: self.header,
                fields: &fields,
                line,
                conventions: *conventions,
                doubt: None,
            };
            let read = fitted.and_then(|()| batch.rows.push(&mut row, cache));
            match (read, row.doubt) {
                (read, Some(doubt)) => {
                    first_doubt = first_doubt.or_else(|| Some(doubt.at(self.file, line)));
                    *conventions = if read.is_ok() { row.conventions } else { *conventions };
                }
                (Ok(()), None) => *conventions = row.conventions,
                (Err(_), None) if self.header.is_non_data_row(&text[..split.length], &fields) => {}
                (Err(fault), None) => {
                    let mut bad = fault.at(self.file, line);
                    if bad.column.is_none() {
                        bad.problem +=
                            &format!("; it starts {}", quote(text[..split.length].trim_ascii()));
                    }
                    if split.inner_lines > 0 {
                        bad.problem +=
                            &format!(" (the row runs on to line {})", line + split.inner_lines);
                    }
                    if !self.skip_bad_rows {
                        batch.error = Some(Error::BadRow(bad));
                        break;
                    }
                    batch.bad.push(bad);
                }
            }
            (text, line) = (&text[split.length..], line + 1 + split.inner_lines);
        }
        first_doubt
    }

    /// Reads the doubtful chunks by what the whole file has shown.
    fn settle(&self) -> Result<Batch<R>, Error> {
        let merged = &mut *self.merged.lock();
        let mut all = mem::take(&mut merged.all);
        let conventions = merged.conventions.concluded();
        let mut worker = Worker::new(*conventions.as_ref().unwrap_or(&merged.conventions));
        all.error =
            all.error.or_else(|| conventions.err().map(|problem| Error::file(self.file, problem)));
        for chunk in mem::take(&mut all.doubtful) {
            if all.error.is_some() {
                break;
            }
            worker.chunk = chunk;
            if let Some(doubt) = self.parse(&mut worker) {
                return Err(Error::Ambiguous(doubt));
            }
            all.append(&mut worker.batch, self.file);
        }
        all.error.take().map_or(Ok(all), Err)
    }
}
