//! Choices spelled as words.

use serde::de::{Deserialize, Deserializer};

use super::ConfigError;

/// A type whose values are written as words.
pub trait Word: Copy + PartialEq + 'static {
    /// What a message calls such a word: "unknown {WHAT}".
    const WHAT: &'static str;
    /// Each word with its value.
    const WORDS: &'static [(&'static str, Self)];

    /// The first word for this value; empty if it has none.
    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|pair| pair.1 == self).map_or("", |pair| pair.0)
    }

    /// Finds a word, whatever its letter case, spaces, hyphens and underscores.
    fn from_word(text: &str) -> Result<Self, ConfigError> {
        fn letters(word: &str) -> impl Iterator<Item = u8> {
            word.bytes().filter(|byte| !b" -_".contains(byte)).map(|b| b.to_ascii_lowercase())
        }
        match Self::WORDS.iter().find(|(word, _)| letters(word).eq(letters(text))) {
            Some(&(_, value)) => Ok(value),
            None => {
                Err(ConfigError::unknown(Self::WHAT, text, Self::WORDS.iter().map(|pair| pair.0)))
            }
        }
    }
}

/// A [`Word`] in a file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AnyCase<T>(pub T);

impl<'de, T: Word> Deserialize<'de> for AnyCase<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::from_word(&String::deserialize(deserializer)?).map(Self).map_err(ConfigError::into_serde)
    }
}
