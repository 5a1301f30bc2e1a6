//! A map whose keys are names, which match with any padding, and by default in any letter case.

use std::sync::Arc;

use ampgate::ruleset::Dialect;
use ampgate_classify::Case;
use foldhash::HashMap;

/// Values by name, in order of first mention. By default a name keeps its first spelling.
///
/// Each spelling is folded only once, because a log repeats a few names millions of times.
#[derive(Debug, Clone)]
pub(crate) struct ByName<T> {
    /// Each name with its value. Do not look up a name after removing or reordering any.
    pub entries: Vec<(Arc<str>, T)>,
    by_spelling: HashMap<Box<str>, usize>,
    by_key: HashMap<Box<str>, usize>,
    case: Case,
    keeps_least_spelling: bool,
}

/// Returns how the users, applications and other names in a log's requests are compared.
pub(crate) fn case_of(is_of_service: bool) -> Case {
    Dialect::of_log(is_of_service).case()
}

impl<T> Default for ByName<T> {
    fn default() -> Self {
        Self::new(Case::Ignored)
    }
}

impl<T> ByName<T> {
    pub(crate) fn new(case: Case) -> Self {
        let (entries, by_spelling, by_key) = Default::default();
        Self { entries, by_spelling, by_key, case, keeps_least_spelling: false }
    }

    /// Creates a map that keeps the spelling that sorts first, whatever the order of a log's rows.
    pub(crate) fn with_least_spelling(case: Case) -> Self {
        Self { keeps_least_spelling: true, ..Self::new(case) }
    }

    /// Returns the index of a name in `entries`. If the name is new, `make` gives its value.
    pub(crate) fn index(&mut self, name: &str, make: impl FnOnce() -> T) -> usize {
        if let Some(&index) = self.by_spelling.get(name) {
            return index;
        }
        let index = *self.by_key.entry(self.case.key(name).into()).or_insert_with(|| {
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
    #[case(ByName::with_least_spelling(Case::Ignored), "WEB ")]
    fn spellings_of_one_name_share_a_value(#[case] mut counts: ByName<u32>, #[case] kept: &str) {
        for name in ["web", "Batch", "WEB ", "Web", "web"] {
            *counts.get_or_insert_with(name, || 0) += 1;
        }
        assert_eq!(counts.entries, [(kept.into(), 4), ("Batch".into(), 1)]);
    }
}
