//! How figures are written for people.

pub(crate) use ampgate_what_if::words::*;
