//! Questions asked of Ampgate's simulation: replay, compare, explain, sweep and tune.

pub mod folder;
pub mod replay;
pub mod summary;
pub mod words;

pub use summary::Summary;
