//! The ruleset, as a user writes it.

mod ruleset_file;
