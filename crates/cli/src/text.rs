//! The sentences in which the command tells the libraries' facts, with a module for each topic.

pub(crate) mod compare;
pub(crate) mod gaps;
pub(crate) mod replay;
pub(crate) mod starting_rules;
pub(crate) mod summary;
pub(crate) mod sweep;
pub(crate) mod tune;
