//! Random draws that depend only on what they are for.
//!
//! A draw is a function of the seed, the request, the step and the purpose, never of a shared
//! sequence. So a changed rule meets the same workload, on any number of threads.

use rand::{Rng, RngCore, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use rand_xoshiro::SplitMix64;

use crate::model::Amount;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Purpose {
    Arrival,
    Job,
    Amps,
    Cpu,
    Io,
    FixedTime,
    Spool,
    HotAmp,
    Spread,
}

/// A node in the tree of draws.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Draw(u64);

impl Draw {
    pub(crate) fn new(seed: u64) -> Self {
        Self(0).child(seed)
    }

    /// Hashes text in a way that is the same in every run.
    pub(crate) fn from_text(text: &str) -> Self {
        text.bytes().fold(Self::new(0), |hash, byte| hash.child(byte.into()))
    }

    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    /// Returns the draws of one stream, request, step or AMP under this node.
    #[inline]
    pub(crate) fn child(self, index: u64) -> Self {
        // An odd multiplier spreads small indices over all the bits.
        Self(Self(self.0 ^ index.wrapping_mul(0xD6E8_FEB8_6659_FD93)).generator().next_u64())
    }

    pub(crate) fn on(self, purpose: Purpose) -> Self {
        self.child(u64::MAX - purpose as u64)
    }

    fn generator(self) -> SplitMix64 {
        SplitMix64::seed_from_u64(self.0)
    }

    /// Returns a uniform number from 0 up to 1.
    pub(crate) fn unit(self) -> f64 {
        (self.0 >> 11) as i64 as f64 / (1u64 << 53) as f64
    }

    /// Returns a uniform whole number below `count`.
    pub(crate) fn below(self, count: u32) -> u32 {
        (self.unit() * f64::from(count)) as u32
    }

    #[inline]
    pub(crate) fn amount(self, purpose: Purpose, amount: Amount) -> f64 {
        match amount {
            Amount::Fixed(value) => value,
            Amount::Exponential { mean } => {
                mean * self.on(purpose).generator().sample::<f64, _>(Exp1)
            }
            Amount::Uniform { min, max } => min + (max - min) * self.on(purpose).unit(),
            Amount::LogNormal { mean, sigma } => {
                let normal: f64 = self.on(purpose).generator().sample(StandardNormal);
                mean * (sigma * normal - sigma * sigma / 2.0).exp()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case(Amount::Exponential { mean: 2.0 }, 2.0, 4.0)]
    #[case(Amount::Uniform { min: 1.0, max: 7.0 }, 4.0, 3.0)]
    #[case(Amount::LogNormal { mean: 2.0, sigma: 0.5 }, 2.0, 4.0 * (0.25f64.exp() - 1.0))]
    fn draws_have_their_distributions_moments(
        #[case] amount: Amount,
        #[case] mean: f64,
        #[case] variance: f64,
    ) {
        let draws: Vec<f64> =
            (0..40_000).map(|n| Draw::new(1).child(n).amount(Purpose::Cpu, amount)).collect();
        let average =
            |f: &dyn Fn(f64) -> f64| draws.iter().map(|&x| f(x)).sum::<f64>() / draws.len() as f64;
        assert!((average(&|x| x) - mean).abs() < 4.0 * (variance / draws.len() as f64).sqrt());
        assert!((average(&|x| (x - mean).powi(2)) / variance - 1.0).abs() < 0.06);
        assert_eq!(amount.mean(), mean);
    }
}
