//! Questions asked of Ampgate's simulation: replay, compare, explain, sweep and tune.

pub mod words;
