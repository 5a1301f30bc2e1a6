//! The groups that have requests. Most of the time there is only one.

use super::class::Class;
use super::group::{Group, RequestProgress, lesser};
use super::hierarchy::{self, Supply};

#[derive(Debug, Default)]
pub(super) struct Groups {
    /// All the node's cores, of which a hard limit is a fraction.
    all_cores: f64,
    /// They are ordered by partition and then by tier. The last to be emptied stays here.
    active: Vec<Group>,
    /// Empty groups, kept so that their allocations can be used again.
    spare: Vec<Group>,
}

impl Groups {
    pub(super) fn new(all_cores: f64) -> Self {
        Self { all_cores, ..Self::default() }
    }

    #[inline]
    pub(super) fn all(&mut self) -> &mut [Group] {
        &mut self.active
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, elapsed: f64) {
        match &mut self.active[..] {
            [only] => only.advance(elapsed),
            several => several.iter_mut().for_each(|group| group.advance(elapsed)),
        }
    }

    pub(super) fn have_no_tasks(&self) -> bool {
        self.active.iter().all(Group::is_empty)
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = usize> {
        self.active.iter().flat_map(Group::requests)
    }

    /// Makes groups that have no tasks like others, whose requests have another index here.
    pub(super) fn copy_from(&mut self, other: &Self, index_of: impl Fn(usize) -> usize) {
        self.active.resize_with(other.active.len(), || self.spare.pop().unwrap_or_default());
        for (own, other) in self.active.iter_mut().zip(&other.active) {
            own.copy_from(other, &index_of);
        }
    }

    pub(super) fn find(&self, class: &Class) -> Option<&Group> {
        self.active.iter().find(|group| group.serves(class))
    }

    /// Returns the group of a class, which is added if there is none.
    #[inline(always)]
    pub(super) fn open(&mut self, class: &Class) -> &mut Group {
        let position = self.active.iter().position(|group| group.serves(class));
        let position = position.unwrap_or_else(|| self.add(class));
        &mut self.active[position]
    }

    #[inline(never)]
    fn add(&mut self, class: &Class) -> usize {
        if let [only] = &mut self.active[..]
            && only.is_empty()
        {
            only.reopen(*class, self.all_cores);
            return 0;
        }
        let position = self.active.partition_point(|other| other.class.order() <= class.order());
        self.active.insert(position, self.spare.pop().unwrap_or_default());
        self.active[position].reopen(*class, self.all_cores);
        position
    }

    /// Divides the supply. Returns the cores in use, and the time until a request is due.
    #[inline(always)]
    pub(super) fn divide(&mut self, supply: &Supply, states: &mut [RequestProgress]) -> (f64, f64) {
        let [only] = &mut self.active[..] else { return self.divide_among_several(supply, states) };
        let cores = hierarchy::allot_alone(supply, only);
        only.level(states);
        (cores, only.wait())
    }

    #[inline(never)]
    fn divide_among_several(
        &mut self,
        supply: &Supply,
        states: &mut [RequestProgress],
    ) -> (f64, f64) {
        while self.active.len() > 1
            && let Some(empty) = self.active.iter().position(Group::is_empty)
        {
            self.spare.push(self.active.remove(empty));
        }
        let cores = hierarchy::allot(supply, &mut self.active);
        let waits = self.active.iter_mut().map(|group| {
            group.level(states);
            group.wait()
        });
        (cores, waits.fold(f64::INFINITY, lesser))
    }
}
