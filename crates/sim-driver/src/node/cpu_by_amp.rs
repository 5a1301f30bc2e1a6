//! The CPU that a request has used on each AMP of a node.

use std::ops::Range;

/// Most cohorts are a whole node, so what all AMPs have used alike is kept once.
#[derive(Debug, Default)]
pub(super) struct CpuByAmp {
    on_all: f64,
    /// What each AMP has used beyond that. It is empty until a cohort leaves out an AMP.
    own: Box<[f64]>,
}

impl CpuByAmp {
    /// Adds CPU to some of a node's `all` AMPs.
    #[inline]
    pub(super) fn add(&mut self, amps: Range<usize>, all: usize, each: f64) {
        if amps.len() == all {
            self.on_all += each;
            return;
        }
        if self.own.is_empty() {
            self.own = std::iter::repeat_n(0.0, all).collect();
        }
        self.own[amps].iter_mut().for_each(|own| *own += each);
    }

    pub(super) fn on(&self, amp: usize) -> f64 {
        self.on_all + self.own.get(amp).unwrap_or(&0.0)
    }

    #[inline]
    pub(super) fn largest(&self) -> f64 {
        if self.own.is_empty() {
            return self.on_all;
        }
        // The bits of floats that are not negative sort as the floats do.
        self.on_all + f64::from_bits(self.own.iter().map(|own| own.to_bits()).fold(0, u64::max))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_a_sum_for_each_amp() {
        let mut random = rand_xoshiro::SplitMix64::seed_from_u64(1);
        for _ in 0..200 {
            let (mut used, mut plain) = (CpuByAmp::default(), [0.0; 3]);
            for _ in 0..5 {
                let first = random.random_range(0..3);
                let amps = first..random.random_range(first..3) + 1;
                let each = f64::from(random.random_range(0..100));
                used.add(amps.clone(), 3, each);
                amps.for_each(|amp| plain[amp] += each);
                assert_eq!([0, 1, 2].map(|amp| used.on(amp)), plain);
                assert_eq!(used.largest(), plain.into_iter().fold(0.0, f64::max));
            }
        }
    }
}
