//! A map whose keys are names, which match in any letter case and with any padding.

use std::sync::Arc;

use ampgate_classify::fold;
use foldhash::HashMap;

/// Values by name, in order of first mention. By default a name keeps its first spelling.
///
/// Each spelling is folded only once, because a log repeats a few names millions of times.
#[derive(Debug, Clone, Default)]
pub(crate) struct ByName<T> {
    /// Each name with its value. Do not look up a name after removing or reordering any.
    pub entries: Vec<(Arc<str>, T)>,
    by_spelling: HashMap<Box<str>, usize>,
    by_folded_name: HashMap<Box<str>, usize>,
    keeps_least_spelling: bool,
}

impl<T: Default> ByName<T> {
    /// Creates a map that keeps the spelling that sorts first, whatever the order of a log's rows.
    pub(crate) fn with_least_spelling() -> Self {
        Self { keeps_least_spelling: true, ..Self::default() }
    }

    /// Returns the index of a name in `entries`. If the name is new, `make` gives its value.
    pub(crate) fn index(&mut self, name: &str, make: impl FnOnce() -> T) -> usize {
        if let Some(&index) = self.by_spelling.get(name) {
            return index;
        }
        let index = *self.by_folded_name.entry(fold(name).into()).or_insert_with(|| {
            self.entries.push((name.into(), make()));
            self.entries.len() - 1
        });
        self.by_spelling.insert(name.into(), index);
        if self.keeps_least_spelling && name < &*self.entries[index].0 {
            self.entries[index].0 = name.into();
        }
        index
    }

    /// Returns the value of a name. If the name is new, `make` gives its value.
    pub(crate) fn get_or_insert_with(&mut self, name: &str, make: impl FnOnce() -> T) -> &mut T {
        let index = self.index(name, make);
        &mut self.entries[index].1
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(ByName::default(), "web")]
    #[case(ByName::with_least_spelling(), "WEB ")]
    fn spellings_of_one_name_share_a_value(#[case] mut counts: ByName<u32>, #[case] kept: &str) {
        for name in ["web", "Batch", "WEB ", "Web", "web"] {
            *counts.get_or_insert_with(name, || 0) += 1;
        }
        assert_eq!(counts.entries, [(kept.into(), 4), ("Batch".into(), 1)]);
    }
}
