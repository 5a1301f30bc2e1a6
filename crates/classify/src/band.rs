//! Query bands: the name and value pairs with which an application labels its work.

use std::fmt;
use std::str::FromStr;

use crate::pattern::{Pattern, same_name};

/// One level of a query band: a list of pairs, written like `job=close; region=emea;`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct QueryBand(Vec<(Box<str>, Box<str>)>);

/// The error for a part of a query band that is not a `name=value` pair.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(r#"{0:?} is not a name=value pair; write a query band like "job=close; region=emea;""#)]
pub struct BandError(String);

impl QueryBand {
    /// Returns the value of a name, in any letter case. If the name is repeated, the first counts.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(own, _)| same_name(own, name)).map(|(_, value)| value)
    }

    /// Returns each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Whether there is no pair.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn push(&mut self, pair: &str) -> Result<(), BandError> {
        match pair.trim().split_once('=') {
            Some((name, value)) if !name.is_empty() => {
                self.0.push((name.trim().into(), value.trim().into()));
            }
            None if pair.trim().is_empty() => {}
            _ => return Err(BandError(pair.trim().to_owned())),
        }
        Ok(())
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for QueryBand {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let own = |text: &str| Box::from(text.trim());
        Self(pairs.into_iter().map(|(n, v)| (own(n.as_ref()), own(v.as_ref()))).collect())
    }
}

impl FromStr for QueryBand {
    type Err = BandError;

    fn from_str(text: &str) -> Result<Self, BandError> {
        let mut band = Self::default();
        text.split(';').try_for_each(|pair| band.push(pair))?;
        Ok(band)
    }
}

impl fmt::Display for QueryBand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(name, value)| format!("{name}={value};")).collect();
        f.write_str(&pairs.join(" "))
    }
}

/// All three levels of a query band, written as in a log: `=T> a=1; =S> b=2; =P> c=3;`. Pairs
/// before the first mark belong to the session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BandLevels {
    /// The transaction's band, which overrides the other two.
    pub transaction: QueryBand,
    /// The session's band, which overrides the profile's.
    pub session: QueryBand,
    /// The profile's band, which supplies the names that the other two leave out.
    pub profile: QueryBand,
}

/// The marks of the transaction, session and profile levels.
pub(crate) const MARKS: [&str; 3] = ["=T>", "=S>", "=P>"];

impl FromStr for BandLevels {
    type Err = BandError;

    fn from_str(text: &str) -> Result<Self, BandError> {
        let mut levels = <[QueryBand; 3]>::default();
        let mut level = 1;
        for part in text.split(';') {
            let mut pair = part.trim_start();
            while let Some(marked) = MARKS.iter().position(|mark| {
                pair.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark))
            }) {
                level = marked;
                pair = pair[MARKS[marked].len()..].trim_start();
            }
            levels[level].push(pair)?;
        }
        let [transaction, session, profile] = levels;
        Ok(Self { transaction, session, profile })
    }
}

/// A query band name and the values that it may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BandPattern {
    /// The name. It has no wildcards, and its case is ignored.
    pub name: String,
    /// The band's value must match one of these patterns.
    pub values: Vec<Pattern>,
}
