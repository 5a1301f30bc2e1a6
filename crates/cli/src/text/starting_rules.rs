//! The commented ruleset that `inspect --write-rules` writes.

pub(crate) use ampgate_what_if::inspect::starting_rules as file;
