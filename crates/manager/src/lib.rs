//! Rule-based admission control: classify, filter and throttle requests through one delay queue.

pub mod advice;
pub mod core;
pub mod file;
pub mod ruleset;

pub use crate::core::{Core, Site};
pub use ampgate_classify::{Query, Source};
pub use ampgate_throttle::Cause;
pub use file::Mistake;
pub use ruleset::{Priority, Ruleset, RulesetFile};
