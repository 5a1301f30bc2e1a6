//! Tools that read the TOML which people write, and say where it is wrong.
//!
//! A file is read in two stages. `parse` turns the text into plain data, and its errors have a
//! span. Validation then works on that data alone, so its errors have a [`KeyPath`] instead, which
//! a `Locator` turns into a span. Use the same tools for your own file that embeds a ruleset.
//!
//! ```
//! # #[cfg(feature = "toml")] {
//! use ampgate_rules::file::{self, TimeSpan, Under};
//! use ampgate_rules::{Ruleset, RulesetSpec};
//!
//! #[derive(Debug, serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct Job {
//!     timeout: TimeSpan,
//!     rules: RulesetSpec,
//! }
//!
//! let error = file::parse::<Job>(r#"timeuot = "1h""#).unwrap_err();
//! assert_eq!(error.span, Some(0..7));
//! assert_eq!(error.help.as_deref(), Some("did you mean `timeout`?"));
//!
//! let text = "timeout = '1h30m'\nrules.settings.block_cycles = 0";
//! let job: Job = file::parse(text)?;
//! assert_eq!(job.timeout.0.as_secs(), 5400);
//! let error = Ruleset::compile(job.rules).under("rules").unwrap_err();
//! assert_eq!(error.locate(text).line(text), Some(2));
//! # }
//! # Ok::<(), ampgate_rules::ConfigError>(())
//! ```

mod error;
mod key_path;
#[cfg(feature = "toml")]
mod parse;
#[cfg(feature = "serde")]
pub(crate) mod shape;
#[cfg(feature = "serde")]
pub(crate) mod text;
mod value;

#[cfg(feature = "serde")]
pub(crate) use error::shortened;
pub use error::{ConfigError, Span, Under};
pub use key_path::{KeyPath, Step};
#[cfg(feature = "toml")]
pub use parse::{Locator, parse, table_past};
#[cfg(feature = "serde")]
pub use shape::{OneOrMore, PlainOr, Table};
#[cfg(feature = "serde")]
pub use text::AnyCase;
pub use value::{Size, TimeSpan, Word};
