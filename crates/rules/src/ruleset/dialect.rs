//! The two kinds of system that a ruleset can be written for.

use std::fmt;

use ampgate_classify::Case;

use crate::file::Word;

/// The kind of system that a ruleset is written for, which chooses its defaults.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// A Teradata system. DBC and TDWM bypass the rules, letter case is ignored, utility jobs have
    /// built-in limits, and the delay queue is in order of arrival and has no bound.
    Teradata,
    /// A service whose clients choose their own names. Nobody bypasses the rules, names match in
    /// their exact case, no limit is built in, and the delay queue is fair and bounded.
    Service,
}

impl Dialect {
    /// Returns the dialect of the rules behind a log, given whether the live manager wrote it.
    pub fn of_log(is_of_service: bool) -> Self {
        if is_of_service { Self::Service } else { Self::Teradata }
    }

    /// Returns how the names that a request carries are compared.
    #[inline]
    pub fn case(self) -> Case {
        match self {
            Self::Teradata => Case::Ignored,
            Self::Service => Case::Exact,
        }
    }
}

impl Word for Dialect {
    const WHAT: &str = "dialect";
    const WORDS: &[(&str, Self)] = &[("teradata", Self::Teradata), ("service", Self::Service)];
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}
