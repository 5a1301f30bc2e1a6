//! Each AMP's fraction of a step, and the neighbouring AMPs that have the same fraction.

use std::ops::Range;
use std::sync::Arc;

use crate::draw::{Draw, Purpose};
use crate::model::Split;

/// A [`Split`] with its draws made, or ready to be made on any node.
#[derive(Debug, Clone)]
pub(crate) enum AmpFractions {
    Equal(f64),
    Uneven { hot_amp: u32, hot: f64, other: f64, spread: f64, draw: Draw },
    Listed { first_amp: u32, fractions: Arc<[f64]>, spread: f64, draw: Draw },
}

impl AmpFractions {
    pub(crate) fn new(
        split: &Split,
        amps: Range<u32>,
        hot_amp: impl FnOnce() -> u32,
        step: Draw,
    ) -> Self {
        let count = amps.len() as f64;
        match *split {
            Split::Even => Self::Equal(count.recip()),
            Split::Uneven { skew, spread } => {
                let hot = if amps.len() == 1 { 1.0 } else { (skew / count).min(1.0) };
                Self::Uneven {
                    hot_amp: hot_amp(),
                    hot,
                    other: (1.0 - hot) / (count - 1.0).max(1.0),
                    spread,
                    draw: step.on(Purpose::Spread),
                }
            }
            Split::Listed { ref fractions, spread } => Self::Listed {
                first_amp: amps.start,
                fractions: fractions.clone(),
                spread,
                draw: step.on(Purpose::Spread),
            },
        }
    }

    /// Returns the fraction that all AMPs or all but one have, if there is one, and that one AMP.
    pub(crate) fn usual(&self) -> Option<(f64, Option<u32>)> {
        match *self {
            Self::Equal(fraction) => Some((fraction, None)),
            Self::Uneven { hot_amp, other, spread: 0.0, .. } => Some((other, Some(hot_amp))),
            Self::Uneven { .. } | Self::Listed { .. } => None,
        }
    }

    /// Returns the fraction of the first of `amps`, and the end of the run of AMPs that have it.
    #[inline]
    pub(crate) fn run(&self, amps: Range<u32>) -> (f64, u32) {
        let first = amps.start;
        let alone = |fraction: f64, spread: f64, draw: Draw| {
            (fraction * (1.0 + spread * (2.0 * draw.child(first.into()).unit() - 1.0)), first + 1)
        };
        match *self {
            Self::Equal(fraction) => (fraction, amps.end),
            Self::Uneven { hot_amp, hot, other, spread, draw } => {
                let fraction = if first == hot_amp { hot } else { other };
                if spread > 0.0 {
                    alone(fraction, spread, draw)
                } else if first < hot_amp {
                    (fraction, amps.end.min(hot_amp))
                } else {
                    (fraction, if first == hot_amp { first + 1 } else { amps.end })
                }
            }
            Self::Listed { first_amp, ref fractions, spread, draw } => {
                let rest = &fractions[(first - first_amp) as usize..][..amps.len()];
                if spread > 0.0 {
                    return alone(rest[0], spread, draw);
                }
                let equal = rest.iter().take_while(|&&fraction| fraction == rest[0]).count();
                (rest[0], first + equal as u32)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spread_varies_listed_fractions_as_it_does_even_ones() {
        let drawn = |split| AmpFractions::new(&split, 0..4, || 1, Draw::new(2));
        let fractions = [0.5, 0.25, 0.25, 0.0];
        let listed = drawn(Split::Listed { fractions: fractions.into(), spread: 0.5 });
        let even = drawn(Split::Uneven { skew: 1.0, spread: 0.5 });
        for (amp, fraction) in (0..).zip(fractions) {
            let factor = 4.0 * even.run(amp..4).0;
            assert!(factor != 1.0 && (0.5..=1.5).contains(&factor));
            assert_eq!(listed.run(amp..4), (fraction * factor, amp + 1));
        }
    }
}
