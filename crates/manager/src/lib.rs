//! Rule-based admission control: classify, filter and throttle requests through one delay queue.

pub mod file;

pub use file::Mistake;
