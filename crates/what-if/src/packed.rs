//! A list that keeps millions of values in few bytes each.
//!
//! A value is stored as a row of flags and whole numbers. A flag takes one bit, as does the number
//! zero, and any other number takes as few bytes as it needs. What many values share through an
//! `Arc` is stored once, and the row has its number. The bytes never leave the process, so they
//! have no version and are not checked.

mod fields;
mod requests;
mod results;

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use foldhash::HashMap;

pub(crate) use fields::pack_fields;
pub(crate) use requests::{Estimates, PackedRequests, with_jobs_of};

/// The list grows and is rewritten in chunks of this many values, so it is never in memory twice.
const CHUNK: usize = 256;

/// A number is read as a whole word, so this many bytes follow a chunk's last value.
const PADDING: usize = 8;

/// A value that a [`Packed`] list can hold. `unpack` must read exactly what `pack` wrote.
pub(crate) trait Pack: Sized {
    fn pack(&self, out: &mut Packer<'_>);

    fn unpack(input: &mut Unpacker<'_>) -> Self;
}

/// A list of packed values. Reading one makes a copy of it.
#[derive(Clone)]
pub(crate) struct Packed<T> {
    chunks: Vec<Chunk>,
    shared: SharedValues,
    len: usize,
    values: PhantomData<fn() -> T>,
}

#[derive(Clone)]
struct Chunk {
    /// Where each value begins.
    starts: Box<[u32; CHUNK]>,
    bytes: Vec<u8>,
    /// How many values have been written.
    written: usize,
}

/// The `Arc`s that the values refer to. Keeping them also keeps their addresses in use.
#[derive(Clone, Default)]
struct SharedValues {
    all: Vec<Arc<dyn Any + Send + Sync>>,
    numbers: HashMap<usize, u32>,
}

impl<T: Pack> Packed<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn push(&mut self, value: &T) {
        self.set(self.len, value);
    }

    /// Stores a value at any index. Each gap that this leaves must be filled before it is read.
    /// The bytes of a replaced value stay in memory, so use [`Self::change_all`] to replace many.
    pub(crate) fn set(&mut self, index: usize, value: &T) {
        if index >= self.len {
            self.len = index + 1;
            self.chunks.resize_with(self.len.div_ceil(CHUNK), Chunk::new);
        }
        let chunk = &mut self.chunks[index / CHUNK];
        chunk.write(index % CHUNK, value, &mut self.shared);
        chunk.written += 1;
        if chunk.written == CHUNK {
            // A copy frees the whole buffer for the next chunk, where shrinking would leave a gap.
            chunk.bytes = chunk.bytes.clone();
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> T {
        assert!(index < self.len, "index {index} is past the end of {} values", self.len);
        self.chunks[index / CHUNK].read(index % CHUNK, &self.shared)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = T> + Clone {
        (0..self.len).map(|index| self.get(index))
    }

    pub(crate) fn change(&mut self, index: usize, change: impl FnOnce(&mut T)) {
        let mut value = self.get(index);
        change(&mut value);
        self.set(index, &value);
    }

    /// Calls `change` with each index and its value, in order.
    pub(crate) fn change_all(&mut self, mut change: impl FnMut(usize, &mut T)) {
        let mut changed = Chunk::new();
        for (first, chunk) in (0..).step_by(CHUNK).zip(&mut self.chunks) {
            changed.bytes.clear();
            for place in 0..CHUNK.min(self.len - first) {
                let mut value = chunk.read(place, &self.shared);
                change(first + place, &mut value);
                changed.write(place, &value, &mut self.shared);
            }
            // The chunk keeps its buffer, which the allocator may hold for another thread if freed.
            chunk.bytes.clear();
            chunk.bytes.reserve_exact(changed.bytes.len());
            chunk.bytes.extend_from_slice(&changed.bytes);
            *chunk.starts = *changed.starts;
        }
    }
}

impl Chunk {
    fn new() -> Self {
        Self { starts: Box::new([0; CHUNK]), bytes: Vec::new(), written: 0 }
    }

    fn write(&mut self, place: usize, value: &impl Pack, shared: &mut SharedValues) {
        self.bytes.truncate(self.bytes.len().saturating_sub(PADDING));
        self.starts[place] = self.bytes.len().try_into().expect("a value is far below 16 MiB");
        value.pack(&mut Packer { bytes: &mut self.bytes, shared, flags_at: 0, next_flag: 0 });
        self.bytes.extend_from_slice(&[0; PADDING]);
    }

    #[inline]
    fn read<T: Pack>(&self, place: usize, shared: &SharedValues) -> T {
        let bytes = &self.bytes[self.starts[place] as usize..];
        T::unpack(&mut Unpacker { bytes, shared, flags: 1 })
    }
}

impl<T> Default for Packed<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), shared: SharedValues::default(), len: 0, values: PhantomData }
    }
}

impl<T: Pack> FromIterator<T> for Packed<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut list = Self::default();
        values.into_iter().for_each(|value| list.push(&value));
        list
    }
}

impl<T: Pack + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Writes the parts of one value.
pub(crate) struct Packer<'a> {
    bytes: &'a mut Vec<u8>,
    shared: &'a mut SharedValues,
    /// The index of the byte that takes the flags, and the next one's bit. That is 0 if it is full.
    flags_at: usize,
    next_flag: u8,
}

impl Packer<'_> {
    #[inline(always)]
    fn flag(&mut self, is_set: bool) {
        if self.next_flag == 0 {
            (self.flags_at, self.next_flag) = (self.bytes.len(), 1);
            self.bytes.push(0);
        }
        if is_set {
            self.bytes[self.flags_at] |= self.next_flag;
        }
        self.next_flag <<= 1;
    }

    #[inline(always)]
    fn number(&mut self, number: u64) {
        self.flag(number != 0);
        if number != 0 {
            self.digits(number);
        }
    }

    /// Writes seven bits to a byte. The trailing zeros of the first byte count the bytes that
    /// follow it, so that reading needs no loop. A first byte of zero is followed by all 64 bits.
    fn digits(&mut self, number: u64) {
        let more = number.ilog2() as usize / 7;
        if more < 8 {
            self.bytes.extend_from_slice(&((number << 1 | 1) << more).to_le_bytes());
            self.bytes.truncate(self.bytes.len() - 7 + more);
        } else {
            self.bytes.push(0);
            self.bytes.extend_from_slice(&number.to_le_bytes());
        }
    }

    fn text(&mut self, text: &str) {
        self.number(text.len() as u64);
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn shared<T: ?Sized + Send + Sync + 'static>(&mut self, value: &Arc<T>) {
        let SharedValues { all, numbers } = self.shared;
        let number = *numbers.entry(Arc::as_ptr(value).addr()).or_insert_with(|| {
            all.push(Arc::new(value.clone()));
            all.len() as u32 - 1
        });
        self.number(number.into());
    }
}

/// Reads the parts of one value.
pub(crate) struct Unpacker<'a> {
    bytes: &'a [u8],
    shared: &'a SharedValues,
    /// The flags that are left of the last byte of them, below a 1 that marks their end.
    flags: u32,
}

impl<'a> Unpacker<'a> {
    #[inline(always)]
    fn flag(&mut self) -> bool {
        if self.flags == 1 {
            self.flags = 1 << 8 | u32::from(self.bytes[0]);
            self.bytes = &self.bytes[1..];
        }
        let is_set = self.flags & 1 == 1;
        self.flags >>= 1;
        is_set
    }

    #[inline(always)]
    fn number(&mut self) -> u64 {
        if !self.flag() {
            return 0;
        }
        let word = |bytes: &[u8]| u64::from_le_bytes(*bytes.first_chunk().expect("it is padded"));
        let first = word(self.bytes);
        let (number, length) = match first.trailing_zeros() + 1 {
            length @ ..=8 => (first << (64 - 8 * length) >> (64 - 7 * length), length as usize),
            _ => (word(&self.bytes[1..]), 9),
        };
        self.bytes = &self.bytes[length..];
        number
    }

    fn text(&mut self) -> &'a str {
        let length = self.number() as usize;
        let (text, rest) = self.bytes.split_at(length);
        self.bytes = rest;
        str::from_utf8(text).expect("it was written from text")
    }

    #[inline]
    fn shared<T: ?Sized + 'static>(&mut self) -> Arc<T> {
        let value = &self.shared.all[self.number() as usize];
        value.downcast_ref::<Arc<T>>().expect("it was written as this type").clone()
    }
}

#[cfg(test)]
mod tests;
