//! Ampgate's ruleset: its validation, its TOML form and advice on it.

pub mod advice;
pub mod file;
pub mod route;
pub mod ruleset;

pub use file::ConfigError;
pub use ruleset::Ruleset;
