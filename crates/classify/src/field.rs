//! The facts about a request that criteria can test.

use std::fmt;
use std::ops::BitOr;

/// One fact about a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "each names the field of `Source` or `Query` that documents it")]
pub enum Field {
    User,
    Account,
    Profile,
    Application,
    ClientId,
    Ip,
    QueryBand,
    Targets,
    Statement,
    AllAmp,
    Amps,
    EstimatedTime,
    FinalRows,
    StepRows,
    Join,
    FullScan,
    TablePercent,
    Utility,
}

impl Field {
    /// Every field.
    pub const ALL: [Self; 18] = [
        Self::User,
        Self::Account,
        Self::Profile,
        Self::Application,
        Self::ClientId,
        Self::Ip,
        Self::QueryBand,
        Self::Targets,
        Self::Statement,
        Self::AllAmp,
        Self::Amps,
        Self::EstimatedTime,
        Self::FinalRows,
        Self::StepRows,
        Self::Join,
        Self::FullScan,
        Self::TablePercent,
        Self::Utility,
    ];

    /// The criterion's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Account => "account",
            Self::Profile => "profile",
            Self::Application => "application",
            Self::ClientId => "client_id",
            Self::Ip => "ip",
            Self::QueryBand => "query_band",
            Self::Targets => "targets",
            Self::Statement => "statement",
            Self::AllAmp => "all_amp",
            Self::Amps => "amps",
            Self::EstimatedTime => "estimated_time",
            Self::FinalRows => "final_rows",
            Self::StepRows => "step_rows",
            Self::Join => "join",
            Self::FullScan => "full_scan",
            Self::TablePercent => "table_percent",
            Self::Utility => "utility",
        }
    }

    /// Whether it says who asks, rather than what is asked.
    pub fn is_source(self) -> bool {
        self <= Self::QueryBand
    }

    /// Whether it stays the same for a whole session. A transaction can override the query band.
    pub(crate) fn is_fixed_at_logon(self) -> bool {
        self < Self::QueryBand
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of fields.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fields(u32);

impl Fields {
    /// Adds a field.
    pub fn insert(&mut self, field: Field) {
        self.0 |= 1 << field as u32;
    }

    /// Whether the field is in the set.
    #[inline]
    pub fn contains(self, field: Field) -> bool {
        self.0 & (1 << field as u32) != 0
    }

    /// Whether the set has no field.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether the sets share a field.
    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The fields, in the order of [`Field::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Field> {
        Field::ALL.into_iter().filter(move |&field| self.contains(field))
    }
}

impl BitOr for Fields {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<Field> for Fields {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        let mut set = Self::default();
        fields.into_iter().for_each(|field| set.insert(field));
        set
    }
}

impl fmt::Debug for Fields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
