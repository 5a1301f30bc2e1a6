//! The database objects that a request uses, and patterns over them.

use std::fmt;

use crate::{Pattern, TargetKind};

/// An object that a request uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// What it is.
    pub kind: TargetKind,
    /// `database.object`, or one name for a database or where the database is not known.
    pub name: String,
}

impl Target {
    /// An object by its full name, such as `sales.orders`.
    pub fn new(kind: TargetKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }

    /// A table by its full name.
    pub fn table(name: impl Into<String>) -> Self {
        Self::new(TargetKind::Table, name)
    }

    /// The database that it is, or is in.
    pub(crate) fn database(&self) -> Option<&str> {
        match self.kind {
            TargetKind::Database => Some(&self.name),
            _ => self.dot().map(|dot| &self.name[..dot]),
        }
    }

    /// Its name without its database, if that differs from its full name.
    pub(crate) fn short_name(&self) -> Option<&str> {
        self.dot().map(|dot| &self.name[dot + 1..])
    }

    /// Names are too short for `str::find` to repay its set-up.
    fn dot(&self) -> Option<usize> {
        self.name.bytes().position(|byte| byte == b'.')
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// A pattern over objects of one kind. It is tried on the full name, and if it has no dot also on
/// the name without the database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetPattern {
    /// A database pattern takes every object in the database.
    pub kind: TargetKind,
    /// The name.
    pub name: Pattern,
}

impl TargetPattern {
    /// A pattern such as `sales.order*`.
    pub fn new(kind: TargetKind, name: &str) -> Self {
        Self { kind, name: Pattern::new(name) }
    }

    /// The name of the object that matched: the target, or for a database pattern its database.
    pub(crate) fn matched<'t>(&self, target: &'t Target) -> Option<&'t str> {
        if self.kind == TargetKind::Database {
            return target.database().filter(|database| self.name.matches(database));
        }
        let by_short_name = || {
            !self.name.as_str().contains('.')
                && target.short_name().is_some_and(|name| self.name.matches(name))
        };
        (self.kind == target.kind && (self.name.matches(&target.name) || by_short_name()))
            .then_some(&target.name)
    }
}

#[cfg(feature = "prover")]
impl TargetPattern {
    /// True only if a request that `other` matches always matches this too.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        let written = other.name.as_str();
        if self.kind == other.kind {
            return self.name.covers(&other.name);
        }
        // A wildcard before the first dot could itself match a dot, and so move the database's end.
        let database = written.split_once('.').filter(|(name, _)| !name.contains(['*', '?']));
        self.kind == TargetKind::Database
            && database.is_some_and(|(database, _)| self.name.matches(database))
    }
}

impl fmt::Display for TargetPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
