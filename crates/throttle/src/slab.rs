//! Dense storage whose entries are used again, and which never allocates to free one.

use std::ops::{Index, IndexMut};

/// The index that stands for none, in links between entries.
pub(crate) const NONE: u32 = u32::MAX;

/// A freed entry keeps its value, so that the next user inherits the buffers in it.
#[derive(Debug, Clone)]
pub(crate) struct Slab<T> {
    entries: Vec<T>,
    free: Vec<u32>,
}

impl<T> Slab<T> {
    pub(crate) fn new() -> Self {
        Self { entries: Vec::new(), free: Vec::new() }
    }

    /// Takes a freed entry as it was left, or else a new entry filled with `blank()`.
    #[inline]
    pub(crate) fn take(&mut self, blank: impl FnOnce() -> T) -> u32 {
        self.free.pop().unwrap_or_else(|| self.grow(blank()))
    }

    #[cold]
    fn grow(&mut self, value: T) -> u32 {
        let index = u32::try_from(self.entries.len()).expect("fewer than 2^32 entries");
        self.entries.push(value);
        self.free.reserve(self.entries.len());
        index
    }

    #[inline]
    pub(crate) fn free(&mut self, index: u32) {
        self.free.push(index);
    }

    #[inline]
    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        self.entries.get(index as usize)
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len() - self.free.len()
    }

    /// Lists every entry, freed ones included.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.entries)
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        &self.entries[index as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        &mut self.entries[index as usize]
    }
}
