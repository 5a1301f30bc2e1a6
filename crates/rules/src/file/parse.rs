//! Reads a TOML text, words its errors for the person who wrote it, and finds values in it.
//!
//! toml keeps what serde tells it only as text, so this file takes that text apart again. The
//! tests of errors pin each phrase that is looked for here.

use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

use super::error::{ConfigError, Span, shortened};
use super::key_path::{KeyPath, Step};
use super::text::HELP_MARK;

/// Reads a TOML document, which may begin with a byte order mark.
///
/// # Errors
/// Fails if the text is not TOML, or does not have the keys and values of a `T`. The error's span
/// counts bytes from the start of `text`.
pub fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, ConfigError> {
    toml::from_str(text).map_err(|error| explained(error, text))
}

/// Finds the first table beyond the number `most`, counting each dot outside quotes as a table.
///
/// Call this before [`parse`], which needs over a kilobyte for each table before it checks a key.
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

/// A TOML text that is parsed once, in order to locate many paths in it.
#[derive(Debug)]
pub struct Locator<'t>(DeValue<'t>);

impl<'t> Locator<'t> {
    /// Parses the text. No path is found in a text that is not TOML.
    pub fn new(text: &'t str) -> Self {
        Self(DeValue::Table(DeTable::parse(text).map(|root| root.into_inner()).unwrap_or_default()))
    }

    /// Finds where the value at `path` is written.
    ///
    /// If that value is left out, the span is that of the nearest value around it, or `None` if
    /// there is no such value. Index 0 also finds a single value that stands for a list.
    pub fn locate(&self, path: &KeyPath) -> Option<Span> {
        let mut value = &self.0;
        let mut span = None;
        for step in path.steps() {
            let inner = match (step, value) {
                (Step::Name(name), DeValue::Table(table)) => {
                    return table.get_key_value(name.as_str()).map(|(key, _)| key.span()).or(span);
                }
                (Step::Key(key), DeValue::Table(table)) => table.get(key.as_str()),
                (Step::Index(index), DeValue::Array(list)) => list.get(*index),
                (Step::Index(0), _) => continue,
                _ => None,
            };
            let Some(inner) = inner else { break };
            value = inner.get_ref();
            span = Some(inner.span());
        }
        span
    }
}

impl ConfigError {
    /// Sets the span from the key path, unless the error has a span already.
    #[must_use]
    pub fn locate(self, text: &str) -> Self {
        // An error without a path may say that the text is too large to parse.
        if self.span.is_some() || self.path.steps().is_empty() {
            return self;
        }
        Self { span: Locator::new(text).locate(&self.path), ..self }
    }
}

fn explained(mut error: toml::de::Error, text: &str) -> ConfigError {
    let mut own = unknown_to_serde(error.message()).unwrap_or_else(|| reworded(error.message()));
    // toml gives out the keys that lead to the value only when it displays an error without input.
    error.set_input(None);
    let shown = error.to_string();
    let keys = shown.get(error.message().len()..).and_then(|rest| quoted(rest).next());
    if let Some(keys) = keys {
        own.message = format!("{} in `{}`", own.message, shortened(keys));
    }
    let pasted = || look_alike(text.get(error.span()?.start..)?.lines().next()?);
    let help = own.help.or_else(|| backslash(error.message())).or_else(pasted);
    ConfigError { span: error.span(), help, ..own }
}

/// Gives help for a Windows path or account name that stands between double quotes.
fn backslash(message: &str) -> Option<String> {
    (message.contains("escaped value") || message.contains("unicode value")).then(|| {
        r"a backslash is special between double quotes; use single ones, as in 'rules\day.toml'"
            .into()
    })
}

/// Gives help for the look-alike characters that mail programs and word processors put in.
fn look_alike(rest_of_line: &str) -> Option<String> {
    let what = rest_of_line.chars().find_map(|character| match character {
        '\u{2018}'..='\u{201f}' => Some("a curly quote"),
        '\u{a0}' => Some("a no-break space"),
        _ => None,
    })?;
    Some(format!("this line has {what}; type a plain one in its place"))
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Turns serde's list of the known keys or choices into a suggestion.
fn unknown_to_serde(message: &str) -> Option<ConfigError> {
    let (what, rest) = [("key", "unknown field `"), ("choice", "unknown variant `")]
        .into_iter()
        .find_map(|(what, start)| Some((what, message.strip_prefix(start)?)))?;
    let (name, known) = rest.rsplit_once("`, expected ")?;
    Some(ConfigError::unknown(what, name, quoted(known)))
}

/// Says in TOML's terms what serde says in Rust's terms.
fn reworded(message: &str) -> ConfigError {
    if let Some((message, help)) = message.rsplit_once(HELP_MARK) {
        return ConfigError::new(message).with_help(help);
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return ConfigError::new(format!("missing key {key}"));
    }
    let mismatch = ["invalid type: ", "invalid value: "]
        .into_iter()
        .find_map(|start| message.strip_prefix(start)?.rsplit_once(", expected "));
    let Some((found, expected)) = mismatch else { return ConfigError::new(message) };
    let found = match found {
        "map" => "a table".to_owned(),
        "sequence" => "a list".to_owned(),
        _ => shortened(found).replace("floating point", "the number"),
    };
    let expected = match expected {
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number from 0 up",
        "f64" => "a number",
        "a boolean" => "true or false",
        "a string" => "text in quotes",
        "a sequence" => "a list",
        table if table == "a map" || table.starts_with("struct ") => "a table",
        other => other,
    };
    ConfigError::new(format!("expected {expected} but found {found}"))
}
