//! Finds where the value at a key path is written.

use toml::de::{DeTable, DeValue};

use super::error::{ConfigError, Span};
use super::key_path::{KeyPath, Step};

/// Finds where the value at `path` is written in a TOML text.
///
/// If that value is left out, the span is that of the nearest value around it, or `None` if there
/// is no such value. Index 0 also finds a single value that stands for a list. Each call parses
/// the text, so use a [`Locator`] for many paths.
pub fn locate(text: &str, path: &KeyPath) -> Option<Span> {
    // An error without a path may say that the text is too large to parse.
    path.steps().first()?;
    Locator::new(text).locate(path)
}

/// A TOML text that is parsed once, in order to locate many paths in it.
#[derive(Debug)]
pub struct Locator<'t>(DeValue<'t>);

impl<'t> Locator<'t> {
    /// Parses the text. No path is found in a text that is not TOML.
    pub fn new(text: &'t str) -> Self {
        Self(DeValue::Table(DeTable::parse(text).map(|root| root.into_inner()).unwrap_or_default()))
    }

    /// Finds where the value at `path` is written, as [`locate`] does.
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
        Self { span: self.span.or_else(|| locate(text, &self.path)), ..self }
    }
}
