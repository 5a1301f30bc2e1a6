//! A best-first search of a grid, for scores that are costly to get.
//!
//! A point's score is its worst over several trials, so one trial gives a bound that the others can
//! only worsen. The other trials are run only for a point whose bound beats the best so far.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use itertools::Itertools;

use super::score::{Rank, Score};
use super::space::{Point, Space};

#[derive(Debug, PartialEq)]
pub(super) struct SearchResult {
    pub point: Point,
    pub score: Score,
    /// Whether every point that could rank higher was tried.
    pub exhaustive: bool,
}

/// Scores a batch of points, each in the trial with the given index.
pub(super) type Scorer<'a, E> = dyn FnMut(&[(&Point, usize)]) -> Result<Vec<Score>, E> + 'a;

/// Returns the best of at most `budget` points, or the start if that meets the goals.
pub(super) fn search<E>(
    space: &Space,
    trials: usize,
    budget: usize,
    scorer: &mut Scorer<'_, E>,
) -> Result<SearchResult, E> {
    // Scores a point in every trial. Its hardest trial gives the tightest bounds for points nearby.
    let in_full = |point: &Point, scorer: &mut Scorer<'_, E>| {
        let scores = scorer(&(0..trials).map(|trial| (point, trial)).collect::<Vec<_>>())?;
        let hardest = (0..trials).max_by_key(|&trial| scores[trial].rank(0)).unwrap_or(0);
        Ok((scores.into_iter().fold(Score::default(), Score::worst), hardest))
    };
    let rank = |point: &Point, score: Score| (score.rank(space.change(point)), point.clone());

    let (score, mut hardest) = in_full(&space.start(), scorer)?;
    let mut best = SearchResult { point: space.start(), score, exhaustive: true };
    if best.score.passes() {
        return Ok(best);
    }
    let mut seen = BTreeSet::from([best.point.clone()]);
    let mut frontier = BinaryHeap::from([Reverse(rank(&best.point, best.score))]);
    let mut leap = None;
    while best.exhaustive {
        let (mut points, from) = match leap.take() {
            Some(leap) => (vec![leap], None),
            None => match frontier.pop() {
                Some(Reverse(from)) => (space.moves(&from.1), Some(from)),
                None => break,
            },
        };
        // Once the goals are met with a margin, no larger change can rank higher. Every smaller one
        // has a path from the start on which the change only grows, so it is still reached.
        let largest = if best.score.has_margin() { space.change(&best.point) } else { u64::MAX };
        points.retain(|point| space.change(point) <= largest && !seen.contains(point));
        let room = budget.saturating_sub(seen.len());
        best.exhaustive = points.len() <= room;
        points.truncate(room);
        seen.extend(points.iter().cloned());

        let scores = scorer(&points.iter().map(|point| (point, hardest)).collect::<Vec<_>>())?;
        let bounds = points.iter().zip(scores).map(|(point, score)| rank(point, score));
        let bounds = bounds.sorted().collect_vec();
        leap = from.map(|from| combined(&from, &bounds));
        for mut ranked in bounds {
            let to_beat = rank(&best.point, best.score);
            if ranked < to_beat {
                let (score, its_hardest) = in_full(&ranked.1, scorer)?;
                ranked = rank(&ranked.1, score);
                if ranked < to_beat {
                    best = SearchResult { point: ranked.1.clone(), score, ..best };
                    hardest = its_hardest;
                }
            }
            frontier.push(Reverse(ranked));
        }
    }
    Ok(best)
}

/// Combines the best move of each setting that helped by itself. `moves` has the best first.
fn combined(from: &(Rank, Point), moves: &[(Rank, Point)]) -> Point {
    let mut point = from.1.clone();
    for (_, to) in moves.iter().take_while(|&ranked| ranked < from) {
        let changed = (0..to.len()).filter(|&setting| to[setting] != from.1[setting]);
        if let Ok(setting) = changed.exactly_one()
            && point[setting] == from.1[setting]
        {
            point[setting] = to[setting];
        }
    }
    point
}
