//! The rulesets that a search may try.

use std::iter;

use crate::sweep::{Axis, Setting, Value};

/// For each setting, the index of its value.
pub(super) type Point = Vec<usize>;

/// The limits tried when none are given: round numbers about a quarter apart. Larger ones continue the last ten.
const ROUND_LIMITS: [u32; 17] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80];

/// Limits are tried up to this, or to `HEADROOM` times the present one if that is more.
const USUAL_TOP: u32 = 100;
const HEADROOM: u32 = 4;

/// Changing one more setting weighs as much as doubling or halving a limit.
const COST_OF_A_SETTING: f64 = std::f64::consts::LN_2;

/// One setting's values in rising order, with the present one among them.
#[derive(Debug)]
pub(super) struct AxisValues {
    pub setting: Setting,
    pub values: Vec<Value>,
    pub start: usize,
}

impl AxisValues {
    pub(super) fn new(axis: Axis, present: Value) -> Self {
        let mut values = if axis.values.is_empty() { round_limits(present) } else { axis.values };
        values.push(present);
        values.sort_by(|a, b| a.number().total_cmp(&b.number()));
        values.dedup();
        let start = values.partition_point(|value| value.number() < present.number());
        Self { setting: axis.setting, values, start }
    }

    fn change(&self, index: usize) -> f64 {
        // No limit stands a little above the largest, so that the loosest limit is the smallest change from it.
        let largest =
            self.values.iter().rev().map(|value| value.number()).find(|number| number.is_finite());
        let size = |index: usize| {
            self.values[index].number().min(2.0 * largest.unwrap_or(0.0) + 1.0).max(0.5).ln()
        };
        if index == self.start {
            0.0
        } else {
            COST_OF_A_SETTING + (size(index) - size(self.start)).abs()
        }
    }

    fn step(&self, index: usize, by: isize) -> usize {
        index.saturating_add_signed(by).min(self.values.len() - 1)
    }
}

fn round_limits(present: Value) -> Vec<Value> {
    let top = match present {
        Value::Count(limit) => USUAL_TOP.max(limit.saturating_mul(HEADROOM)),
        _ => USUAL_TOP,
    };
    let larger = (1..8)
        .flat_map(|power| ROUND_LIMITS[7..].iter().map(move |limit| limit * 10_u32.pow(power)));
    ROUND_LIMITS
        .into_iter()
        .chain(larger)
        .take_while(|&limit| limit <= top)
        .map(Value::Count)
        .collect()
}

/// Every combination of the ladders' values.
#[derive(Debug)]
pub(super) struct Space(pub Vec<AxisValues>);

impl Space {
    pub(super) fn size(&self) -> u64 {
        self.0
            .iter()
            .fold(1, |size, axis_values| size.saturating_mul(axis_values.values.len() as u64))
    }

    pub(super) fn start(&self) -> Point {
        self.0.iter().map(|axis_values| axis_values.start).collect()
    }

    pub(super) fn settings(&self, point: &Point) -> Vec<(&Setting, Value)> {
        iter::zip(&self.0, point)
            .map(|(axis_values, &index)| (&axis_values.setting, axis_values.values[index]))
            .collect()
    }

    /// How far a point is from the start, in millionths.
    pub(super) fn change(&self, point: &Point) -> u64 {
        iter::zip(&self.0, point)
            .map(|(axis_values, &index)| (axis_values.change(index) * 1e6) as u64)
            .sum()
    }

    /// Steps of 1, 3, 9... rungs on each ladder and on all together, and each ladder back to its start.
    ///
    /// Long steps cross the plateau on which a limit never binds. Joint ones help where one workload would take up
    /// whatever another gives away.
    pub(super) fn moves(&self, from: &Point) -> Vec<Point> {
        let with = |axis_values: usize, index: usize| {
            let mut point = from.clone();
            point[axis_values] = index;
            point
        };
        let longest =
            self.0.iter().map(|axis_values| axis_values.values.len()).max().unwrap_or(0) as isize;
        let steps =
            iter::successors(Some(1), |step| Some(step * 3)).take_while(|&step| step < 3 * longest);
        let mut points: Vec<_> = self
            .0
            .iter()
            .enumerate()
            .map(|(at, axis_values)| with(at, axis_values.start))
            .collect();
        for by in steps.flat_map(|step| [-step, step]) {
            points.push(
                iter::zip(&self.0, from)
                    .map(|(axis_values, &index)| axis_values.step(index, by))
                    .collect(),
            );
            points.extend(
                self.0
                    .iter()
                    .enumerate()
                    .map(|(at, axis_values)| with(at, axis_values.step(from[at], by))),
            );
        }
        let mut seen = std::collections::BTreeSet::from([from.clone()]);
        points.retain(|point| seen.insert(point.clone()));
        points
    }
}
