//! Questions asked of Ampgate's simulation: replay, compare, explain, sweep and tune.

pub mod classification;
pub mod compare;
pub mod explain;
pub mod folder;
pub mod inspect;
pub mod replay;
pub mod summary;
pub mod sweep;
pub mod tune;
pub mod words;

pub use summary::Summary;
