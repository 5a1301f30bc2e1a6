//! How a limit is divided among the replicas that ask for it. Each of them works out the same.

use smallvec::SmallVec;

use super::Holding;

pub(super) type Parts = SmallVec<[u32; 8]>;

/// Returns the part that is due to each holding. They are in the order of their line for turns.
///
/// First each gets the least that it can use, for as long as the limit lasts. Then those that were
/// served get what they need, evenly. What is left goes evenly to those that want it in advance.
pub(super) fn divide(limit: u32, line: &[Holding]) -> Parts {
    let mut left = limit;
    let serve = |holding: &Holding| {
        let part = if holding.need > 0 && holding.least <= left { holding.least } else { 0 };
        left -= part;
        part
    };
    let mut parts: Parts = line.iter().map(serve).collect();
    let was_passed: SmallVec<[bool; 8]> =
        line.iter().zip(&parts).map(|(holding, &part)| holding.need > 0 && part == 0).collect();
    for asked in [|it: &Holding| it.need, |it: &Holding| it.want] {
        let most =
            line.iter().zip(&was_passed).map(|(it, &passed)| if passed { 0 } else { asked(it) });
        raise_evenly(limit, &mut parts, &most.collect::<Parts>());
    }
    parts
}

/// Returns the part of the holding at `place`, while others have more than their `parts` because
/// their work has yet to end. Until then, the rest divide what those leave.
pub(super) fn part_for_now(limit: u32, line: &[Holding], parts: &[u32], place: usize) -> u32 {
    let is_over = |at: usize| line[at].need > 0 && line[at].slots > parts[at];
    let over = || (0..line.len()).filter(|&at| is_over(at));
    if is_over(place) || over().next().is_none() {
        return parts[place];
    }
    let left = over().map(|at| line[at].slots).fold(limit, u32::saturating_sub);
    let rest = (0..line.len()).map(|at| if is_over(at) { Holding::default() } else { line[at] });
    let part = divide(left, &rest.collect::<SmallVec<[_; 8]>>())[place];
    part.max(line[place].least).min(parts[place])
}

/// Raises the lowest parts first, none past its `most`, until they add up to `limit`.
fn raise_evenly(limit: u32, parts: &mut [u32], most: &[u32]) {
    let raised = |part: u32, most: u32, level: u32| part.max(level.min(most));
    let total = |parts: &[u32], level| -> u64 {
        parts.iter().zip(most).map(|(&part, &most)| u64::from(raised(part, most, level))).sum()
    };
    // The level `fits` is within the limit. The level `high` is not, unless the two are equal.
    let mut high = most.iter().copied().max().unwrap_or(0);
    let mut fits = if total(parts, high) <= limit.into() { high } else { 0 };
    while high - fits > 1 {
        let middle = fits.midpoint(high);
        *(if total(parts, middle) <= limit.into() { &mut fits } else { &mut high }) = middle;
    }
    let mut left = u64::from(limit) - total(parts, fits);
    for (part, &most) in parts.iter_mut().zip(most) {
        *part = raised(*part, most, fits);
        if left > 0 && *part == fits && *part < most {
            (*part, left) = (*part + 1, left - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;
    use rstest::rstest;

    use super::*;

    fn asking((least, need, want): (u32, u32, u32)) -> Holding {
        Holding { least, need, want, ..Holding::default() }
    }

    #[rstest]
    #[case::all_busy(10, &[(1, 10, 10), (1, 10, 10), (1, 10, 10)], &[4, 3, 3])]
    #[case::one_needs_little(10, &[(1, 10, 10), (1, 2, 4), (1, 10, 10)], &[4, 2, 4])]
    #[case::a_need_beats_a_want(10, &[(1, 0, 1), (1, 10, 10)], &[0, 10])]
    #[case::the_rest_is_spare(10, &[(1, 0, 1), (1, 4, 7)], &[1, 7])]
    #[case::fewer_slots_than_replicas(2, &[(1, 2, 2), (1, 2, 2), (1, 2, 2)], &[1, 1, 0])]
    #[case::heavy_ones_take_turns(64, &[(40, 40, 60), (40, 64, 64), (1, 64, 64)], &[40, 0, 24])]
    fn a_limit_is_divided(
        #[case] limit: u32,
        #[case] line: &[(u32, u32, u32)],
        #[case] parts: &[u32],
    ) {
        let line: Vec<_> = line.iter().copied().map(asking).collect();
        assert_eq!(divide(limit, &line)[..], *parts);
    }

    #[test]
    fn raising_is_like_handing_out_one_slot_at_a_time() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..2000 {
            let count = random.random_range(1..6);
            let mut parts: Vec<u32> = (0..count).map(|_| random.random_range(0..8)).collect();
            let most: Vec<u32> = (0..count).map(|_| random.random_range(0..20)).collect();
            let spare = random.random_range(0..40);
            let mut plain = parts.clone();
            for _ in 0..spare {
                let lowest =
                    (0..count).filter(|&at| plain[at] < most[at]).min_by_key(|&at| plain[at]);
                lowest.into_iter().for_each(|at| plain[at] += 1);
            }
            raise_evenly(parts.iter().sum::<u32>() + spare, &mut parts, &most);
            assert_eq!(parts, plain);
        }
    }
}
