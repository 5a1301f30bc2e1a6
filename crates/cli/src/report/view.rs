//! One of the runs on a page.

use ampgate_what_if::Summary;
use ampgate_what_if::timeline::Timeline;
use maud::{Markup, html};

/// A run, with all that its charts are drawn from.
#[derive(Clone, Copy)]
pub(super) struct RunView<'a> {
    /// Tells this run from another on the same page. It is empty if the run is alone.
    pub label: &'a str,
    pub summary: &'a Summary,
    pub timeline: &'a Timeline,
}

impl RunView<'_> {
    /// Draws the label, to follow a heading.
    pub(super) fn tag(&self) -> Markup {
        html! { @if !self.label.is_empty() { " " span.tag { (self.label) } } }
    }
}
