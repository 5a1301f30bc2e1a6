//! The fixed time that is left of a run time when CPU, I/O and contention are taken out.

use super::trial::Observation;

/// The place of each observed row, and its hold in seconds.
///
/// A trial gives some requests too much contention and others too little, since a log does not say on which AMP or
/// in which step the work was. Keeping every shortfall as hold and dropping every excess would turn that noise into
/// demand. So within each kind the excess is set against the shortfalls, in proportion to their contention.
pub(super) fn holds(observations: &mut [Observation]) -> impl Iterator<Item = (usize, f64)> {
    observations.sort_unstable_by_key(|seen| (seen.kind, seen.row));
    observations.chunk_by(|a, b| a.kind == b.kind).flat_map(|kind| {
        let doubt = doubt(kind);
        kind.iter().map(move |seen| {
            (seen.row as usize, (seen.unexplained - doubt * seen.contention).max(0.0))
        })
    })
}

/// The multiple of its contention by which each shortfall is cut, so that the cuts add up to the excess.
fn doubt(kind: &[Observation]) -> f64 {
    let mut excess: f64 =
        kind.iter().map(|seen| (-seen.unexplained).clamp(0.0, seen.contention)).sum();
    let short = kind.iter().filter(|seen| seen.unexplained > 0.0 && seen.contention > 0.0);
    let mut short: Vec<_> =
        short.map(|seen| (seen.unexplained / seen.contention, seen.contention)).collect();
    short.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut contention: f64 = short.iter().map(|&(_, contention)| contention).sum();
    for (used_up_at, own_contention) in short {
        if excess <= used_up_at * contention {
            return excess / contention;
        }
        excess -= used_up_at * own_contention;
        contention -= own_contention;
    }
    f64::MAX
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::nothing_to_set_off(&[(3.0, 1.0), (2.0, 0.0)], &[3.0, 2.0])]
    #[case::by_contention(&[(-3.0, 5.0), (4.0, 1.0), (4.0, 2.0)], &[0.0, 3.0, 2.0])]
    #[case::one_is_used_up(&[(-3.0, 5.0), (0.5, 1.0), (4.0, 1.0)], &[0.0, 0.0, 1.5])]
    #[case::an_uncontended_request_keeps_its_hold(&[(-9.0, 9.0), (1.0, 1.0), (4.0, 0.0)], &[0.0, 0.0, 4.0])]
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
        assert_eq!(holds(&mut observations).map(|(_, hold)| hold).collect::<Vec<_>>(), expected);
    }
}
