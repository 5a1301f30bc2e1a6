//! The keys that lead to a value.

use std::fmt;

/// The keys and list indexes that lead to a value, such as `workload[2].limit`.
///
/// A path uses the keys of the file, even if the value was built in code.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyPath(Vec<Step>);

/// One step of a [`KeyPath`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// The value under a key of a table.
    Key(String),
    /// An item of a list, counted from 0.
    Index(usize),
    /// A key itself rather than its value, for a table whose keys are names.
    Name(String),
}

impl KeyPath {
    /// Makes a path of one step.
    pub fn new(first: impl Into<Step>) -> Self {
        Self(vec![first.into()])
    }

    /// Returns this path with one more step at its end.
    #[must_use]
    pub fn join(&self, last: impl Into<Step>) -> Self {
        Self(self.0.iter().cloned().chain([last.into()]).collect())
    }

    /// Returns this path with one more step at its start.
    #[must_use]
    pub fn under(mut self, first: impl Into<Step>) -> Self {
        self.0.insert(0, first.into());
        self
    }

    /// The steps, from the outermost table inwards.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, step)| match step {
            Step::Index(index) => write!(f, "[{index}]"),
            Step::Key(key) | Step::Name(key) if depth == 0 => f.write_str(key),
            Step::Key(key) | Step::Name(key) => write!(f, ".{key}"),
        })
    }
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}
