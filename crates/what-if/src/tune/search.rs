//! A best-first search of a grid, for scores that are costly to get.
//!
//! A point's score is its worst over several trials, so one trial gives a bound that the others can only worsen.
//! The rest are therefore run only for a point whose bound beats the best so far.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::score::{Rank, Score};
use super::space::{Point, Space};

/// What a search ends with.
#[derive(Debug, PartialEq)]
pub(super) struct Found {
    pub point: Point,
    pub score: Score,
    /// Whether every point that could rank higher was tried.
    pub exhaustive: bool,
}

/// Scores a batch of points, each with the number of a trial.
pub(super) type Scorer<'a, E> = dyn FnMut(&[(&Point, usize)]) -> Result<Vec<Score>, E> + 'a;

/// The best of at most `budget` points. The start stays if it meets the goals.
pub(super) fn search<E>(
    space: &Space,
    trials: usize,
    budget: usize,
    scorer: &mut Scorer<'_, E>,
) -> Result<Found, E> {
    let in_full = |point: &Point, scorer: &mut Scorer<'_, E>| {
        let batch: Vec<_> = (0..trials).map(|trial| (point, trial)).collect();
        Ok(scorer(&batch)?.into_iter().fold(Score::default(), Score::worst))
    };
    let rank = |point: &Point, score: Score| -> (Rank, Point) {
        (score.rank(space.change(point)), point.clone())
    };

    let start = space.start();
    let mut best = Found { score: in_full(&start, scorer)?, point: start, exhaustive: true };
    if best.score.passes() {
        return Ok(best);
    }
    let mut seen = BTreeSet::from([best.point.clone()]);
    let mut frontier = BinaryHeap::from([Reverse(rank(&best.point, best.score))]);
    while let Some(Reverse((_, from))) = frontier.pop() {
        // Once the goals are met with a margin, only a change that is no larger can rank higher. Each such point
        // has a path from the start on which the change only grows, so leaving the others out loses none.
        let largest =
            if best.score.is_comfortable() { space.change(&best.point) } else { u64::MAX };
        let mut points = space.moves(&from);
        points.retain(|point| space.change(point) <= largest && !seen.contains(point));
        let room = budget.saturating_sub(seen.len());
        best.exhaustive = points.len() <= room;
        points.truncate(room);
        seen.extend(points.iter().cloned());

        let scores = scorer(&points.iter().map(|point| (point, 0)).collect::<Vec<_>>())?;
        let mut bounds: Vec<_> =
            points.iter().zip(scores).map(|(point, score)| rank(point, score)).collect();
        bounds.sort_unstable();
        for mut ranked in bounds {
            let to_beat = rank(&best.point, best.score);
            if ranked < to_beat {
                let score = in_full(&ranked.1, scorer)?;
                ranked = rank(&ranked.1, score);
                if ranked < to_beat {
                    (best.point, best.score) = (ranked.1.clone(), score);
                }
            }
            frontier.push(Reverse(ranked));
        }
        if !best.exhaustive {
            break;
        }
    }
    Ok(best)
}
