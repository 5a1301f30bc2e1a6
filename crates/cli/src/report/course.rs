//! The course of a run, from which the charts over time are drawn.

use std::ops::Range;
use std::time::Duration;

use ampgate_dbql::Event;
use ampgate_what_if::Summary;
use maud::{Markup, html};

use super::activity::Lane;
use super::pressure::HeatMap;

/// One run over time.
pub(super) struct RunTimeline<'a> {
    /// What tells it from another run on the same page, or nothing.
    pub label: &'a str,
    pub summary: &'a Summary,
    /// It starts with the summary's workloads.
    pub lanes: Vec<Lane>,
    /// Each state's name, and when it was entered.
    pub states: Vec<(Duration, String)>,
    /// `None` if no step ran on an AMP.
    pub heat_map: Option<HeatMap>,
}

/// How much of a run its charts span. They go a little past a stall, to show what is stuck.
pub(super) fn seconds_shown(summary: &Summary) -> f64 {
    if summary.stall.is_empty() { summary.seconds } else { 1.1 * summary.seconds }
}

/// The state at the start and each that followed.
pub(super) fn states(events: &[Event]) -> Vec<(Duration, String)> {
    let changes = events
        .iter()
        .filter(|event| event.kind == ampgate_dbql::EventKind::StateChange)
        .filter_map(|event| Some((event.at, event.rule.as_deref()?)));
    std::iter::once((Duration::ZERO, "Base"))
        .chain(changes)
        .map(|(at, state)| (at, state.to_owned()))
        .collect()
}

impl RunTimeline<'_> {
    /// The label, to follow a heading.
    pub(super) fn tag(&self) -> Markup {
        html! { @if !self.label.is_empty() { " " span.tag { (self.label) } } }
    }

    /// Each stay in a state, in order of time.
    pub(super) fn stays(&self) -> impl Iterator<Item = (&str, Range<Duration>)> {
        let ends = self
            .states
            .iter()
            .skip(1)
            .map(|next| next.0)
            .chain([Duration::from_secs_f64(self.summary.seconds)]);
        self.states
            .iter()
            .zip(ends)
            .map(|((from, state), until)| (&**state, *from..until))
            .filter(|stay| !stay.1.is_empty())
    }

    /// Each state with its time in force, longest first. Empty if the state never changed.
    pub(super) fn time_in_states(&self) -> Vec<(&str, Duration)> {
        let mut totals: Vec<(&str, Duration)> = Vec::new();
        for (state, span) in self.stays().filter(|_| self.states.len() > 1) {
            match totals.iter_mut().find(|total| total.0 == state) {
                Some(total) => total.1 += span.end - span.start,
                None => totals.push((state, span.end - span.start)),
            }
        }
        totals.sort_by_key(|total| std::cmp::Reverse(total.1));
        totals
    }
}
