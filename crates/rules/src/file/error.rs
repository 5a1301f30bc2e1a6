//! An error in a file, with its place and its likely cure.

use ampgate_classify::{IpPatternError, PlanError, UnknownKind};

use super::key_path::{KeyPath, Step};

/// A position in a file's text, in bytes.
pub type Span = std::ops::Range<usize>;

/// Separates a message from its help while both travel through serde as one string.
const HELP_MARK: &str = "\0help: ";
/// The most names that a help text lists.
const MAX_LISTED: usize = 30;
/// The most characters of a user's text that a message repeats.
const MAX_QUOTED: usize = 80;

/// Something wrong in a ruleset or scenario.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    /// What is wrong.
    pub message: String,
    /// The keys that lead to the value at fault.
    pub path: KeyPath,
    /// Where, in bytes from the start of the text.
    pub span: Option<Span>,
    /// What to write instead.
    pub help: Option<String>,
}

impl ConfigError {
    /// A mistake with no known place.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), path: KeyPath::default(), span: None, help: None }
    }

    /// A name that is none of the `known` ones. The help gives the nearest, or else lists them.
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

    /// Sets the place.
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

    /// The number of the line in `text` on which the mistake begins, counting from 1.
    pub fn line(&self, text: &str) -> Option<usize> {
        let before = text.as_bytes().get(..self.span.as_ref()?.start)?;
        Some(1 + before.iter().filter(|&&byte| byte == b'\n').count())
    }

    /// For a `Deserialize` implementation: [`parse`](super::parse) restores the help and adds the place.
    pub(crate) fn into_serde<E: serde::de::Error>(self) -> E {
        match self.help {
            Some(help) => E::custom(format_args!("{}{HELP_MARK}{help}", self.message)),
            None => E::custom(self.message),
        }
    }

    pub(super) fn from_toml(mut error: toml::de::Error, text: &str) -> Self {
        let mut own = match unknown_to_serde(error.message()) {
            Some(own) => own,
            None => reworded(error.message()),
        };
        // The keys that lead to the value are given out only as the last line of this form.
        error.set_input(None);
        let shown = error.to_string();
        let keys = shown.get(error.message().len()..).and_then(|rest| quoted(rest).next());
        if let Some(keys) = keys {
            own.message = format!("{} in `{}`", own.message, shortened(keys));
        }
        let pasted = || look_alike(text.get(error.span()?.start..)?.lines().next()?);
        let help = own.help.or_else(|| backslash(error.message())).or_else(pasted);
        Self { span: error.span(), help, ..own }
    }
}

/// Builds an error's key path as the error travels outwards, so that success costs nothing.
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

impl From<PlanError> for ConfigError {
    fn from(error: PlanError) -> Self {
        Self::new(error.message).at(error.offset..error.offset)
    }
}

/// The start of a text that may be too long to repeat.
pub(crate) fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// A Windows path or account name between double quotes.
fn backslash(message: &str) -> Option<String> {
    (message.contains("escaped value") || message.contains("unicode value")).then(|| {
        r"a backslash is special between double quotes; use single ones, as in 'rules\day.toml'"
            .into()
    })
}

/// Mail and word processors put in characters that look like TOML's own.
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

/// serde hands the known keys to the format's error type, and toml's keeps them only as text.
fn unknown_to_serde(message: &str) -> Option<ConfigError> {
    let (what, rest) = [("key", "unknown field `"), ("choice", "unknown variant `")]
        .into_iter()
        .find_map(|(what, start)| Some((what, message.strip_prefix(start)?)))?;
    let (name, known) = rest.rsplit_once("`, expected ")?;
    Some(ConfigError::unknown(what, name, quoted(known)))
}

/// Says in TOML's terms what serde says in Rust's.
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

/// The known name that `name` is most likely a slip or a part of.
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
