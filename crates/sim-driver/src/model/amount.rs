//! A quantity that is fixed or drawn at random.

/// A number of seconds or bytes, as each field of this type says. No parameter may be negative.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Amount {
    /// The amount is always this much.
    Fixed(f64),
    /// The amount is exponentially distributed.
    Exponential {
        /// The mean.
        mean: f64,
    },
    /// The amount is evenly distributed between two bounds.
    Uniform {
        /// The lower bound.
        min: f64,
        /// The upper bound.
        max: f64,
    },
    /// The amount's logarithm is normally distributed.
    LogNormal {
        /// The mean of the amount itself.
        mean: f64,
        /// The standard deviation of the logarithm, at most 4.
        sigma: f64,
    },
}

impl Amount {
    /// A fixed amount of zero.
    pub const ZERO: Self = Self::Fixed(0.0);

    /// Returns the mean of many draws.
    pub fn mean(self) -> f64 {
        match self {
            Self::Fixed(mean) | Self::Exponential { mean } | Self::LogNormal { mean, .. } => mean,
            Self::Uniform { min, max } => min.midpoint(max),
        }
    }

    /// Returns the same distribution with every draw multiplied by `factor`.
    #[must_use]
    pub fn scaled(self, factor: f64) -> Self {
        match self {
            Self::Fixed(value) => Self::Fixed(value * factor),
            Self::Exponential { mean } => Self::Exponential { mean: mean * factor },
            Self::Uniform { min, max } => Self::Uniform { min: min * factor, max: max * factor },
            Self::LogNormal { mean, sigma } => Self::LogNormal { mean: mean * factor, sigma },
        }
    }
}

impl Default for Amount {
    fn default() -> Self {
        Self::ZERO
    }
}
