//! Rule-based admission control: classify, filter and throttle requests through one delay queue.

pub mod file;
pub mod ruleset;

pub use file::Mistake;
pub use ruleset::{Priority, Ruleset, RulesetFile};
