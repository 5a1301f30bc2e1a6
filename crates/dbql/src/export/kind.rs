//! The four kinds of export, and the columns by which each is recognized.

use strum::VariantArray;

use crate::Column::{self, *};
use crate::Columns;

/// What the rows of a file describe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, VariantArray)]
pub enum Kind {
    /// Rows of `DBQLogTbl`, or of Ampgate's own log.
    #[strum(to_string = "a query log")]
    Requests,
    /// Rows of `DBQLStepTbl`.
    #[strum(to_string = "a step export")]
    Steps,
    /// Rows of `DBQLObjTbl`.
    #[strum(to_string = "an object export")]
    Objects,
    /// Rows of `LogOnOff`.
    #[strum(to_string = "a LogOnOff export")]
    Logons,
}

impl Kind {
    /// Returns the columns that this kind requires. The first is the most telling.
    fn needs(self) -> &'static [Column] {
        match self {
            Self::Requests => &[StartTime],
            Self::Steps => &[StepLev1Num, QueryID],
            Self::Objects => &[ObjectDatabaseName, ObjectType, QueryID],
            Self::Logons => &[LogonTime, LogTime, LogonDate, SessionNo],
        }
    }

    /// Returns a column that a header lacks to be of this kind.
    pub(super) fn missing_from(self, columns: Columns) -> Option<Column> {
        // A lone `StartTime` is more likely a word in a title than a header.
        let second = (columns.len() < 2).then_some(FirstRespTime);
        self.needs().iter().copied().find(|&column| !columns.contains(column)).or(second)
    }

    /// Returns the kinds for which a header has all the required columns.
    pub(super) fn all_in(columns: Columns) -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied().filter(move |kind| kind.missing_from(columns).is_none())
    }

    /// Returns a header's kind or, if it is of none, the kind that it was most likely meant as.
    pub(super) fn from_columns(columns: Columns) -> Self {
        let likely = Self::VARIANTS.iter().copied().find(|kind| columns.contains(kind.needs()[0]));
        Self::all_in(columns).next().or(likely).unwrap_or(Self::Requests)
    }
}
