//! The residual: what is left of a logged run time when CPU, I/O and contention are taken out.

use super::demand::CLOCK_ERROR;
use super::trial::Observation;

/// A shortfall of more than this many times its uncertainty is real, and not noise.
const LARGEST_CUT: f64 = 4.0;

/// Returns the index of each observed row, with its residual in seconds.
///
/// A trial gives some requests too much time and others too little, because timestamps are rounded
/// and a log does not say on which AMP or in which step the work was. Keeping every shortfall and
/// dropping every excess would turn that noise into demand. So within each kind of request, the
/// excess is set against the shortfalls, in proportion to how uncertain each of them is.
pub(super) fn residuals(observations: &mut [Observation]) -> impl Iterator<Item = (usize, f64)> {
    observations.sort_unstable_by_key(|seen| (seen.kind, seen.row));
    observations.chunk_by(|a, b| a.kind == b.kind).flat_map(|kind| {
        let cut = cut(kind);
        kind.iter().map(move |seen| {
            (seen.row as usize, (seen.unexplained - cut * uncertainty(seen)).max(0.0))
        })
    })
}

fn uncertainty(seen: &Observation) -> f64 {
    seen.contention + CLOCK_ERROR
}

/// Returns the multiple of its uncertainty by which each shortfall is cut, so that the cuts add up
/// to the excess. The multiple is at most [`LARGEST_CUT`].
fn cut(kind: &[Observation]) -> f64 {
    let mut excess: f64 =
        kind.iter().map(|seen| (-seen.unexplained).clamp(0.0, uncertainty(seen))).sum();
    let short = kind.iter().filter(|seen| seen.unexplained > 0.0);
    let mut short: Vec<_> =
        short.map(|seen| (seen.unexplained / uncertainty(seen), uncertainty(seen))).collect();
    short.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut uncertain: f64 = short.iter().map(|&(_, own)| own).sum();
    for (used_up_at, own) in short {
        if excess <= used_up_at * uncertain {
            return (excess / uncertain).min(LARGEST_CUT);
        }
        excess -= used_up_at * own;
        uncertain -= own;
    }
    LARGEST_CUT
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::nothing_to_set_off(&[(3.0, 1.0), (2.0, 0.0)], &[3.0, 2.0])]
    #[case::by_contention(&[(-3.0, 5.0), (4.0, 1.0), (4.0, 2.0)], &[0.0, 3.0, 2.0])]
    #[case::one_is_used_up(&[(-3.0, 5.0), (0.5, 1.0), (4.0, 1.0)], &[0.0, 0.0, 1.5])]
    #[case::uncontended_is_not_cut(&[(-9.0, 9.0), (1.0, 1.0), (4.0, 0.0)], &[0.0, 0.0, 4.0])]
    #[case::a_slow_model_is_no_noise(&[(-3.0, 0.0), (4.0, 1.0)], &[0.0, 4.0])]
    fn excess_is_set_against_shortfalls(#[case] seen: &[(f64, f64)], #[case] expected: &[f64]) {
        let observe = |(&(unexplained, contention), row)| Observation {
            row,
            kind: 0,
            alone: 1.0,
            contention,
            unexplained,
        };
        let mut observations: Vec<_> = seen.iter().zip(0..).map(observe).collect();
        let to_tenths = residuals(&mut observations).map(|(_, time)| (time * 10.0).round() / 10.0);
        assert_eq!(to_tenths.collect::<Vec<_>>(), expected);
    }
}
