//! Reads the TOML that people write, and says where it is wrong.
//!
//! The ruleset is read with these types. Use them for a file of your own that embeds a ruleset.
//!
//! ```
//! use ampgate_rules::file::{self, TimeSpan};
//!
//! #[derive(Debug, serde::Deserialize)]
//! #[serde(deny_unknown_fields)]
//! struct Job {
//!     timeout: TimeSpan,
//! }
//!
//! let job: Job = file::parse(r#"timeout = "1h30m""#)?;
//! assert_eq!(job.timeout.0.as_secs(), 5400);
//!
//! let error = file::parse::<Job>(r#"timeuot = "1h""#).unwrap_err();
//! assert_eq!(error.span, Some(0..7));
//! assert_eq!(error.help.as_deref(), Some("did you mean `timeout`?"));
//! # Ok::<(), ampgate_rules::ConfigError>(())
//! ```

mod error;
mod key_path;
mod locate;
mod quantity;
#[cfg(feature = "schema")]
mod schema;
mod shape;
mod spanned;
mod word;

use toml_parser::lexer::TokenKind;

pub(crate) use error::shortened;
pub use error::{ConfigError, Span, Under};
pub use key_path::{KeyPath, Step};
pub use locate::{Locator, locate};
pub use quantity::{Size, TimeSpan};
#[cfg(feature = "schema")]
pub(crate) use schema::inline_schema;
pub use shape::{OneOrMore, PlainOr, Table};
// What is hidden is shared with the scenario file, and is no part of the interface.
#[doc(hidden)]
pub use spanned::{OneOrMany, Spanned};
#[doc(hidden)]
pub use word::{AnyCase, Word};

/// Reads a TOML document. Spans are byte offsets into `text`, which may begin with a BOM.
pub fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
    toml::from_str(text).map_err(|error| ConfigError::from_toml(error, text))
}

/// Where the first table past `most` begins, counting each dot outside quotes as one.
///
/// Ask this before [`parse`], which takes over a kilobyte for each table before it looks at any key.
#[doc(hidden)]
pub fn table_past(most: usize, text: &str) -> Option<Span> {
    let tokens =
        toml_parser::Source::new(text).lex().filter(|token| token.kind() != TokenKind::Whitespace);
    let mut previous = TokenKind::Newline;
    let mut tables = tokens.filter(|token| {
        matches!(
            (std::mem::replace(&mut previous, token.kind()), token.kind()),
            (_, TokenKind::LeftCurlyBracket | TokenKind::Dot)
                | (TokenKind::Newline, TokenKind::LeftSquareBracket)
        )
    });
    tables.nth(most).map(|token| token.span().start()..token.span().end())
}
