//! A quantity that is fixed or drawn at random.

/// Seconds or bytes, as the field that holds it says. No parameter is negative.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Amount {
    /// Always this much.
    Fixed(f64),
    /// Exponentially distributed.
    Exponential {
        /// The mean.
        mean: f64,
    },
    /// Evenly distributed between two bounds.
    Uniform {
        /// The lower bound.
        min: f64,
        /// The upper bound.
        max: f64,
    },
    /// Its logarithm is normally distributed.
    LogNormal {
        /// The mean of the amount itself.
        mean: f64,
        /// The standard deviation of its logarithm.
        sigma: f64,
    },
}

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self::Fixed(0.0);

    /// The mean of many draws.
    pub fn mean(self) -> f64 {
        match self {
            Self::Fixed(mean) | Self::Exponential { mean } | Self::LogNormal { mean, .. } => mean,
            Self::Uniform { min, max } => min.midpoint(max),
        }
    }

    /// The same distribution with every draw multiplied by `factor`.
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
