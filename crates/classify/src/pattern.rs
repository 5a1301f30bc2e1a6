//! Wildcard patterns over names.

use std::borrow::Cow;
use std::fmt;

/// Returns a name in the form in which names are compared: in lower case and without padding. Use
/// it for keys, so that `Ann` and `ANN ` have the same counter.
pub fn fold(name: &str) -> Cow<'_, str> {
    let name = name.trim();
    if name.chars().all(|c| fold_char(c) == c) {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(folded(name).collect())
    }
}

/// How names are compared. Padding is ignored either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// `Ann` and `ANN` are one name, as they are in Teradata.
    Ignored,
    /// `Ann` and `ANN` are two names.
    Exact,
}

impl Case {
    /// Returns a name in the form in which it is compared.
    #[inline]
    pub fn key(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Ignored => fold(name),
            Self::Exact => Cow::Borrowed(name.trim()),
        }
    }
}

#[inline]
fn fold_char(c: char) -> char {
    #[cold]
    fn beyond_ascii(c: char) -> char {
        c.to_lowercase().next().unwrap_or(c)
    }
    if c.is_ascii() { c.to_ascii_lowercase() } else { beyond_ascii(c) }
}

#[inline]
pub(crate) fn folded(name: &str) -> impl DoubleEndedIterator<Item = char> + Clone {
    // Few names have padding, and this test is much cheaper than `trim`.
    let is_bare = |end: Option<&u8>| end.is_some_and(u8::is_ascii_graphic);
    let has_none = is_bare(name.as_bytes().first()) && is_bare(name.as_bytes().last());
    if has_none { name } else { name.trim() }.chars().map(fold_char)
}

#[inline]
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a == b || folded(a).eq(folded(b))
}

/// A pattern over a whole name, without its padding. `*` is any text and `?` one character.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    written: Box<str>,
    symbols: Box<[char]>,
    case: Case,
}

impl Pattern {
    /// Makes a pattern that ignores letter case. Any text is valid.
    pub fn new(text: &str) -> Self {
        Self::with_case(text, Case::Ignored)
    }

    /// Makes a pattern that treats letter case as `case` says.
    pub fn with_case(text: &str, case: Case) -> Self {
        let mut symbols: Vec<char> = case.key(text).chars().collect();
        symbols.dedup_by(|a, b| (*a, *b) == ('*', '*'));
        Self { written: text.trim().into(), symbols: symbols.into(), case }
    }

    /// Returns how the pattern treats letter case.
    pub fn case(&self) -> Case {
        self.case
    }

    /// Whether the whole name matches.
    #[inline]
    pub fn matches(&self, name: &str) -> bool {
        let fits = |symbol, c| symbol == c || symbol == '?';
        match self.case {
            Case::Ignored => self.accepts(folded(name), fits),
            Case::Exact => self.accepts(name.trim().chars(), fits),
        }
    }

    /// Only the latest `*` is ever retried, so the time is at worst the product of the lengths.
    #[inline]
    fn accepts(
        &self,
        mut text: impl Iterator<Item = char> + Clone,
        fits: impl Fn(char, char) -> bool,
    ) -> bool {
        let mut rest = &*self.symbols;
        let mut retry = None;
        loop {
            match rest {
                ['*'] => return true,
                ['*', after @ ..] => {
                    rest = after;
                    retry = Some((after, text.clone()));
                }
                _ => {}
            }
            let Some(c) = text.next() else { return rest.is_empty() };
            match (rest, &mut retry) {
                ([symbol, after @ ..], _) if fits(*symbol, c) => rest = after,
                (_, Some((after_star, from))) => {
                    from.next();
                    (rest, text) = (*after_star, from.clone());
                }
                (_, None) => return false,
            }
        }
    }

    pub(crate) fn matches_all(&self) -> bool {
        *self.symbols == ['*']
    }

    /// Returns the letters that every matching name starts with, once it is folded.
    pub(crate) fn prefix(&self) -> impl Iterator<Item = char> {
        self.symbols.iter().copied().take_while(|&c| !is_wildcard(c)).map(fold_char)
    }

    /// Returns the letters that every matching name ends with once it is folded, last one first.
    pub(crate) fn suffix(&self) -> impl Iterator<Item = char> {
        self.symbols.iter().rev().copied().take_while(|&c| !is_wildcard(c)).map(fold_char)
    }

    /// Returns the pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.written
    }

    /// Returns the pattern in lower case.
    #[cfg(feature = "prover")]
    pub(crate) fn folded(&self) -> String {
        self.symbols.iter().copied().map(fold_char).collect()
    }

    /// Returns true only if this pattern matches every name that `other` matches. `other` is read
    /// as a name, in which a wildcard can be matched only by a wildcard that is at least as wide.
    #[cfg(feature = "prover")]
    pub(crate) fn covers(&self, other: &Self) -> bool {
        match (self.case, other.case) {
            (Case::Ignored, Case::Exact) => return self.covers(&Self::new(&other.written)),
            (Case::Exact, Case::Ignored) => return self.matches_all(),
            _ => {}
        }
        self.accepts(other.symbols.iter().copied(), |symbol, c| {
            symbol == c || (symbol == '?' && c != '*')
        })
    }

    /// Whether some name matches both.
    #[cfg(feature = "prover")]
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        fn agree<'p>(pairs: impl Iterator<Item = (&'p char, &'p char)>) -> bool {
            let mut before_a_star = pairs.take_while(|&(&a, &b)| a != '*' && b != '*');
            before_a_star.all(|(&a, &b)| a == b || a == '?' || b == '?')
        }
        if self.case != other.case {
            return Self::new(&self.written).overlaps(&Self::new(&other.written));
        }
        let (own, theirs) = (self.symbols.iter(), other.symbols.iter());
        if !agree(own.clone().zip(theirs.clone())) || !agree(own.rev().zip(theirs.rev())) {
            return false;
        }
        // If both have a star, each star can match the middle of the other pattern. Otherwise one
        // pattern has a fixed length, and can be read as a name in which `?` matches anything.
        let as_name = |name: &Self, pattern: &Self| {
            pattern.accepts(name.symbols.iter().copied(), |symbol, c| {
                symbol == c || symbol == '?' || c == '?'
            })
        };
        match (self.symbols.contains(&'*'), other.symbols.contains(&'*')) {
            (true, true) => true,
            (false, _) => as_name(self, other),
            (true, false) => as_name(other, self),
        }
    }
}

fn is_wildcard(c: char) -> bool {
    c == '*' || c == '?'
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.written)
    }
}
