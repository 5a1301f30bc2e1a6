//! Enums whose values are written as words.

/// A word that names none of an enum's values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} {given:?}; the choices are {}", choices.join(", "))]
#[non_exhaustive]
pub struct UnknownKind {
    /// What the word should have named, such as "statement type".
    pub what: &'static str,
    /// The word that was given.
    pub given: String,
    /// The words that are understood.
    pub choices: Vec<&'static str>,
}

/// Whether two words are the same apart from case, spaces, hyphens and underscores.
pub(crate) fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| !b" -_".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// Declares an enum with a word for each value, and gives it `ALL`, `name`, `FromStr` and
/// `Display`. The literal after the enum's name says what an error calls such a word.
macro_rules! word_enum {
    ($(#[$doc:meta])* $kind:ident, $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)*
    }) => {
        $(#[$doc])*
        ///
        /// Parsing ignores case, spaces, hyphens and underscores.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $kind {
            $($(#[$variant_doc])* $variant,)*
        }

        impl $kind {
            /// Every value, in order.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// Returns the word for this value, as files spell it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::str::FromStr for $kind {
            type Err = $crate::word::UnknownKind;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                let is_named = |kind: &Self| $crate::word::same_word(kind.name(), word);
                Self::ALL.into_iter().find(is_named).ok_or_else(|| Self::Err {
                    what: $what,
                    given: word.to_owned(),
                    choices: vec![$($name),*],
                })
            }
        }

        impl std::fmt::Display for $kind {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use word_enum;
