//! Dense storage whose slots are used again, and which never allocates to free one.

use std::ops::{Index, IndexMut};

/// The slot number that stands for none, in links between slots.
pub(crate) const NONE: u32 = u32::MAX;

/// A freed slot keeps its value, so that the next user inherits the buffers in it.
#[derive(Debug, Clone)]
pub(crate) struct Slab<T> {
    slots: Vec<T>,
    free: Vec<u32>,
}

impl<T> Slab<T> {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::new(), free: Vec::new() }
    }

    /// Takes a freed slot as it was left, or else a new slot filled with `blank()`.
    #[inline]
    pub(crate) fn take(&mut self, blank: impl FnOnce() -> T) -> u32 {
        self.free.pop().unwrap_or_else(|| self.grow(blank()))
    }

    #[cold]
    fn grow(&mut self, value: T) -> u32 {
        let slot = u32::try_from(self.slots.len()).expect("fewer than 2^32 slots");
        self.slots.push(value);
        self.free.reserve(self.slots.len());
        slot
    }

    #[inline]
    pub(crate) fn free(&mut self, slot: u32) {
        self.free.push(slot);
    }

    #[inline]
    pub(crate) fn get(&self, slot: u32) -> Option<&T> {
        self.slots.get(slot as usize)
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Lists every slot, freed ones included.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.slots)
    }
}

impl<T> Index<u32> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: u32) -> &T {
        &self.slots[slot as usize]
    }
}

impl<T> IndexMut<u32> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        &mut self.slots[slot as usize]
    }
}
