//! Where a request stands in the priority hierarchy.

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Class {
    #[default]
    Tactical,
    /// Its workload gets `fraction` of what reaches the tier.
    Slg { tier: u8, workload: u32, fraction: f64 },
    /// It gets what is left, in proportion to `weight`.
    Timeshare { weight: u8 },
}

impl Class {
    /// A lower tier is served first.
    pub(super) fn tier(self) -> u8 {
        match self {
            Self::Tactical => 0,
            Self::Slg { tier, .. } => tier,
            Self::Timeshare { .. } => u8::MAX,
        }
    }

    /// The fraction of what reaches its tier that the class's group may take.
    pub(super) fn fraction(self) -> f64 {
        match self {
            Self::Slg { fraction, .. } => fraction,
            Self::Tactical | Self::Timeshare { .. } => 1.0,
        }
    }

    /// A request's weight within its group.
    #[inline]
    pub(super) fn weight(self) -> u32 {
        match self {
            Self::Timeshare { weight } => weight.into(),
            Self::Tactical | Self::Slg { .. } => 1,
        }
    }
}
