//! Tests the search alone, on made-up scores.

use std::convert::Infallible;

use proptest::prelude::*;

use super::score::Score;
use super::search::{SearchResult, search};
use super::space::{AxisValues, Point, Space};
use crate::sweep::{Axis, Value};

fn space(limits: &[(&str, u32)]) -> Space {
    Space(
        limits
            .iter()
            .map(|&(axis, present)| {
                AxisValues::new(&Axis::limit(axis).unwrap(), Value::Count(present))
            })
            .collect(),
    )
}

/// Returns the score of responses that are these multiples of their goals.
fn score(ratios: &[f64]) -> Score {
    Score {
        work_lost: 0.0,
        missed: ratios.iter().map(|ratio| ratio.max(1.0).ln()).sum(),
        margin_shortfall: ratios.iter().map(|ratio| (ratio.min(1.0) - 0.9).max(0.0)).sum(),
        nearest: ratios.iter().copied().fold(0.0, f64::max),
    }
}

fn run(
    space: &Space,
    trials: usize,
    budget: usize,
    score: impl Fn(&Point, usize) -> Score,
) -> SearchResult {
    let mut scorer = |batch: &[(&Point, usize)]| {
        Ok::<_, Infallible>(batch.iter().map(|&(point, trial)| score(point, trial)).collect())
    };
    search(space, trials, budget, &mut scorer).unwrap()
}

fn numbers(space: &Space, point: &Point) -> Vec<f64> {
    space.settings(point).into_iter().map(|(_, value)| value.number()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    /// The scores have no shape at all, so only a search that leaves out nothing better can pass.
    #[test]
    fn on_a_small_space_it_matches_exhaustive_search(
        ratios in prop::collection::vec([0.6..1.6, 0.6..1.6_f64], 36),
        (a, b) in (1..=6_u32, 1..=6_u32),
    ) {
        let space = space(&[("A=1..6", a), ("B=1..6", b)]);
        let in_trial = |at: &Point, trial: usize| score(&[ratios[at[0] * 6 + at[1]][trial]]);
        let overall = |point: &Point| in_trial(point, 0).worst(in_trial(point, 1));
        let all = (0..36).map(|index| vec![index / 6, index % 6]);
        let best = match overall(&space.start()).passes() {
            true => space.start(),
            false => all.min_by_key(|point| overall(point).rank(space.change(point))).unwrap(),
        };
        let expected = SearchResult { score: overall(&best), point: best, exhaustive: true };
        prop_assert_eq!(run(&space, 2, 36, in_trial), expected);
    }
}

#[test]
fn in_a_large_space_it_finds_the_smallest_change_that_has_a_margin() {
    // There are 1,000,000 points. The margins need A + B <= 27, A >= 20 and B >= 7.
    let space = space(&[("A=1..100", 90), ("B=1..100", 90), ("C=1..100", 50)]);
    let found = run(&space, 1, 200, |point, _| {
        let [a, b, _] = numbers(&space, point)[..] else { unreachable!() };
        score(&[(a + b) / 30.1, 17.9 / a, 6.2 / b])
    });
    assert_eq!((numbers(&space, &found.point), found.exhaustive), (vec![20.0, 7.0, 50.0], false));
}

#[test]
fn limits_that_do_not_interact_are_moved_together() {
    // The goals need three limits down to 2 and three up to 40.
    let space = space(&["A", "B", "C", "D", "E", "F"].map(|name| (name, 10)));
    let found = run(&space, 1, 200, |point, _| {
        let limits = numbers(&space, point).into_iter().enumerate();
        score(
            &limits
                .map(|(at, limit)| if at % 2 == 0 { limit / 2.5 } else { 35.0 / limit })
                .collect::<Vec<_>>(),
        )
    });
    assert!(found.score.has_margin(), "{found:?}");
}

#[test]
fn a_start_that_meets_the_goals_stays_even_without_a_margin() {
    let space = space(&[("A", 10)]);
    let found = run(&space, 1, 200, |point, _| score(&[numbers(&space, point)[0] / 10.1]));
    assert_eq!(found.point, space.start());
}

#[test]
fn unnamed_values_are_round_numbers_with_room_above_the_present_one() {
    let values = |present| {
        space(&[("A", present)])
            .0
            .remove(0)
            .values
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(values(7), "1 2 3 4 5 6 7 8 10 12 15 20 25 30 40 50 60 80 100");
    assert!(values(60).ends_with(" 80 100 120 150 200"));
}
