//! Groups that are found by a name in any letter case.

use std::borrow::Cow;

use ampgate_classify::fold;
use foldhash::HashMap;

/// Each spelling is folded only once, since a log repeats a few names millions of times.
pub(crate) struct ByName<'a, T> {
    /// In order of first mention.
    pub groups: Vec<T>,
    by_spelling: HashMap<&'a str, usize>,
    by_folded_name: HashMap<Cow<'a, str>, usize>,
}

impl<'a, T> ByName<'a, T> {
    pub(crate) fn new() -> Self {
        Self {
            groups: Vec::new(),
            by_spelling: HashMap::default(),
            by_folded_name: HashMap::default(),
        }
    }

    /// The group of this name, made by `new` if this is its first mention.
    pub(crate) fn get_or_insert_with(&mut self, name: &'a str, new: impl FnOnce() -> T) -> &mut T {
        let index = *self.by_spelling.entry(name).or_insert_with(|| {
            *self.by_folded_name.entry(fold(name)).or_insert_with(|| {
                self.groups.push(new());
                self.groups.len() - 1
            })
        });
        &mut self.groups[index]
    }
}
