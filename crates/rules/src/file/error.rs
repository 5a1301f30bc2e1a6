//! An error in a ruleset or scenario, with its position and its likely cure.

use std::fmt::Display;

use ampgate_classify::{IpPatternError, UnknownKind};

use super::key_path::{KeyPath, Step};

/// A position in a file's text, in bytes.
pub type Span = std::ops::Range<usize>;

/// The most names that a help text lists.
const MAX_LISTED: usize = 30;
/// The most characters of a user's text that a message repeats.
const MAX_QUOTED: usize = 80;

/// An error in a ruleset or scenario, whether it came from a file or was built in code.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    /// Says what is wrong.
    pub message: String,
    /// The keys that lead to the value at fault. An error of parsing has only a span.
    pub path: KeyPath,
    /// The position of that value in the file, if it is known.
    pub span: Option<Span>,
    /// Says what to write instead.
    pub help: Option<String>,
}

impl ConfigError {
    /// Makes an error with no key path, span or help.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), path: KeyPath::default(), span: None, help: None }
    }

    /// Reports a name that is not `known`. The help suggests the nearest name, or else lists them.
    pub fn unknown<S: AsRef<str>>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(S::as_ref).collect();
        let name = shortened(name);
        let help = match (nearest(&name, &known), known.len()) {
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, 0) => format!("no {what} is defined"),
            (None, 1) => format!("the only one is `{}`", known[0]),
            (None, ..=MAX_LISTED) => format!("expected one of `{}`", known.join("`, `")),
            (None, _) => format!("expected one of `{}`, ...", known[..MAX_LISTED].join("`, `")),
        };
        Self::new(format!("unknown {what} `{name}`")).with_help(help)
    }

    /// Reports the value under `key`. The message is the key followed by `predicate`.
    pub(crate) fn for_key(key: &str, predicate: impl Display) -> Self {
        Self::new(format!("`{key}` {predicate}")).under(key)
    }

    pub(crate) fn over_limit(key: &str, limit: impl Display) -> Self {
        Self::for_key(key, format_args!("is over the limit of {limit}"))
    }

    /// Sets the span.
    #[must_use]
    pub fn at(self, span: Span) -> Self {
        Self { span: Some(span), ..self }
    }

    /// Sets the key path.
    #[must_use]
    pub fn with_path(self, path: KeyPath) -> Self {
        Self { path, ..self }
    }

    /// Puts a key or an index at the start of the key path.
    #[must_use]
    pub fn under(self, step: impl Into<Step>) -> Self {
        Self { path: self.path.under(step), ..self }
    }

    /// Sets the help.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Returns the number of the line in `text` on which the span begins, counted from 1.
    pub fn line(&self, text: &str) -> Option<usize> {
        let before = text.as_bytes().get(..self.span.as_ref()?.start)?;
        Some(1 + before.iter().filter(|&&byte| byte == b'\n').count())
    }
}

/// Builds an error's key path as the error is passed up, so that valid data needs no path.
pub trait Under {
    /// Puts a key or an index at the start of the key path, if this is an error.
    #[must_use]
    fn under(self, step: impl Into<Step>) -> Self;
}

impl<T> Under for Result<T, ConfigError> {
    fn under(self, step: impl Into<Step>) -> Self {
        self.map_err(|error| error.under(step))
    }
}

impl From<UnknownKind> for ConfigError {
    fn from(error: UnknownKind) -> Self {
        Self::unknown(error.what, &error.given, error.choices)
    }
}

impl From<IpPatternError> for ConfigError {
    fn from(error: IpPatternError) -> Self {
        Self::new(error.to_string())
    }
}

/// Cuts off a text that is too long to repeat in a message.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Finds the known name of which `name` is most likely a misspelling or a part.
fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let mut best = None;
    for &candidate in known {
        let lower = candidate.to_lowercase();
        let distance = strsim::damerau_levenshtein(&name, &lower);
        let is_slip = distance <= name.len().max(lower.len()).div_ceil(3);
        let is_part =
            name.len().min(lower.len()) >= 3 && (lower.contains(&name) || name.contains(&lower));
        if (is_slip || is_part) && best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}
