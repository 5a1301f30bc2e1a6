//! Choices that are written as words.

use super::error::ConfigError;

/// A type whose values are written as words.
pub trait Word: Clone + PartialEq + 'static {
    /// The noun for such a word in the message "unknown {WHAT}".
    const WHAT: &'static str;
    /// Each word with its value.
    const WORDS: &'static [(&'static str, Self)];

    /// Returns the first word for this value, or an empty text if it has none.
    fn word(&self) -> &'static str {
        Self::WORDS.iter().find(|pair| pair.1 == *self).map_or("", |pair| pair.0)
    }

    /// Finds a word's value, ignoring letter case, spaces, hyphens and underscores.
    ///
    /// # Errors
    /// Fails if the word is unknown.
    fn from_word(text: &str) -> Result<Self, ConfigError> {
        fn letters(word: &str) -> impl Iterator<Item = u8> {
            word.bytes().filter(|byte| !b" -_".contains(byte)).map(|b| b.to_ascii_lowercase())
        }
        match Self::WORDS.iter().find(|(word, _)| letters(word).eq(letters(text))) {
            Some((_, value)) => Ok(value.clone()),
            None => {
                Err(ConfigError::unknown(Self::WHAT, text, Self::WORDS.iter().map(|pair| pair.0)))
            }
        }
    }
}
