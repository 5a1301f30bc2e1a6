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

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), free: Vec::new() }
    }
}

impl<T> Slab<T> {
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
        (0..).zip(&self.entries).inspect(|_| count_step())
    }

    pub(crate) fn map<U>(&self, convert: impl Fn(&T) -> U) -> Slab<U> {
        Slab { entries: self.entries.iter().map(convert).collect(), free: self.free.clone() }
    }

    pub(crate) fn entries_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().inspect(|_| count_step())
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: u32) -> &T {
        count_step();
        &self.entries[index as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut T {
        count_step();
        &mut self.entries[index as usize]
    }
}

/// A value for each entry of some slab. It grows as far as it is asked to reach.
#[derive(Debug, Clone, Default)]
pub(crate) struct Table<T>(Vec<T>);

impl<T: Default> Table<T> {
    #[inline]
    pub(crate) fn reach(&mut self, index: u32) -> &mut T {
        if self.0.len() <= index as usize {
            self.grow(index);
        }
        &mut self[index]
    }

    #[cold]
    fn grow(&mut self, index: u32) {
        self.0.resize_with(index as usize + 1, T::default);
    }

    pub(crate) fn get(&self, index: u32) -> Option<&T> {
        self.0.get(index as usize)
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    fn index(&self, index: u32) -> &T {
        count_step();
        &self.0[index as usize]
    }
}

impl<T> IndexMut<u32> for Table<T> {
    fn index_mut(&mut self, index: u32) -> &mut T {
        count_step();
        &mut self.0[index as usize]
    }
}

/// Tests measure a queue's work by the entries that it reads in slabs, tables and heaps.
#[inline(always)]
pub(crate) fn count_step() {
    #[cfg(test)]
    crate::steps::STEPS.with(|steps| steps.set(steps.get() + 1));
}
