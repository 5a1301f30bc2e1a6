//! The kinds of rule.

use std::fmt;

use crate::file::KeyPath;

/// A kind of rule. Each kind has a list of its own in a ruleset.
///
/// Match it without a wildcard, so that the compiler finds your code when a kind is added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the lists of `RulesetSpec` describe the kinds")]
pub enum RuleKind {
    Workload,
    Throttle,
    UtilityLimit,
    SessionLimit,
    Filter,
    Exception,
    Event,
    Health,
    Environment,
    State,
}

impl RuleKind {
    /// Returns the key under which a file lists the rules of this kind.
    pub fn key(self) -> &'static str {
        match self {
            Self::Workload => "workload",
            Self::Throttle => "throttle",
            Self::UtilityLimit => "utility_limit",
            Self::SessionLimit => "session_limit",
            Self::Filter => "filter",
            Self::Exception => "exception",
            Self::Event => "event",
            Self::Health => "health",
            Self::Environment => "environment",
            Self::State => "state",
        }
    }

    /// Returns the key path of the rule at `index` in the spec's list of this kind.
    pub fn path(self, index: usize) -> KeyPath {
        KeyPath::new(self.key()).join(index)
    }
}

/// Writes the kind in words, such as "session limit".
impl fmt::Display for RuleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.key().replace('_', " "))
    }
}
