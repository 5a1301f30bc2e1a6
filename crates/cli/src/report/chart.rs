//! Draws charts as inline SVG, all in one style.

use std::ops::Range;

use maud::{Markup, html};

/// A colour as CSS writes it.
pub(super) type Colour = &'static str;
pub(super) type Point = (f64, f64);

pub(super) const INK: Colour = "#1c2430";
pub(super) const GRID: Colour = "#e6e9ee";
pub(super) const RUNNING: Colour = "#6ca2db";
pub(super) const DELAYED: Colour = "#f0a23c";
pub(super) const BAD: Colour = "#c6322d";
/// Okabe and Ito's colours, which readers with colour blindness can tell apart.
pub(super) const SERIES: [Colour; 7] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bd2e"];
/// The colour of everything that has none of its own.
pub(super) const OTHERS: Colour = "#b4bbc5";

// The margins around a plot, in pixels. The vertical scale has its labels in the left one.
const LEFT: u32 = 62;
const RIGHT: u32 = 26;
const TOP: u32 = 7;

/// What an axis spans, and the values that get a grid line and a label.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Scale {
    pub range: Range<f64>,
    pub marks: Vec<(f64, String)>,
}

impl Scale {
    /// Returns a scale from zero to a round number that is at least `most`. It has about four
    /// steps, each at least `least_step`.
    pub(super) fn up_to(most: f64, least_step: f64, label: impl Fn(f64) -> String) -> Self {
        let rough = (most / 4.0).max(least_step);
        let power = 10_f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= rough);
        Self::in_steps(most, step.unwrap_or(10.0 * power), label)
    }

    /// Returns a scale from zero to the first multiple of `step` that is at least `most`.
    pub(super) fn in_steps(most: f64, step: f64, label: impl Fn(f64) -> String) -> Self {
        let steps = (most / step).ceil().max(1.0);
        let values = (0..=steps as u32).map(|index| f64::from(index) * step);
        Self { range: 0.0..steps * step, marks: values.map(|at| (at, label(at))).collect() }
    }

    pub(super) fn unmarked(range: Range<f64>) -> Self {
        Self { range, marks: Vec::new() }
    }

    /// Keeps the grid lines and removes their labels.
    pub(super) fn unlabelled(mut self) -> Self {
        for (_, label) in &mut self.marks {
            label.clear();
        }
        self
    }

    /// Returns how far along an axis of so many pixels a value lies.
    fn pixels(&self, value: f64, length: u32) -> u32 {
        let fraction = (value - self.range.start) / (self.range.end - self.range.start);
        (fraction.clamp(0.0, 1.0) * f64::from(length)).round() as u32
    }
}

/// The inside of a chart. Points are in the scales' units. One outside is drawn at the edge.
pub(super) struct Plot<'a> {
    to_pixels: &'a dyn Fn(Point) -> (u32, u32),
    shapes: Vec<Markup>,
}

/// Draws a chart that is `width` pixels wide, with a plot that is `height` pixels high.
pub(super) fn chart(size: (u32, u32), x: Scale, y: Scale, draw: impl FnOnce(&mut Plot)) -> Markup {
    let (width, height) = size;
    let (right, bottom) = (width - RIGHT, TOP + height);
    let across = |value| LEFT + x.pixels(value, right - LEFT);
    let down = |value| bottom - y.pixels(value, height);
    let mut plot = Plot { to_pixels: &|(x, y)| (across(x), down(y)), shapes: Vec::new() };
    draw(&mut plot);
    let below = if x.marks.iter().all(|(_, label)| label.is_empty()) { TOP } else { 22 };
    html! {
        svg width=(width) height=(bottom + below) {
            @for (value, label) in &x.marks {
                line x1=(across(*value)) x2=(across(*value)) y1=(TOP) y2=(bottom) {}
                @if !label.is_empty() { text x=(across(*value)) y=(bottom + 12) { (label) } }
            }
            @for (value, label) in &y.marks {
                line x1=(LEFT) x2=(right) y1=(down(*value)) y2=(down(*value)) {}
                text.left x=(LEFT - 6) y=(down(*value)) { (label) }
            }
            @for shape in plot.shapes { (shape) }
        }
    }
}

impl Plot<'_> {
    pub(super) fn area(&mut self, outline: Vec<Point>, colour: &str) {
        self.shapes.push(html! { polygon points=(self.path(outline)) fill=(colour) {} });
    }

    pub(super) fn rectangle(&mut self, [(left, top), (right, bottom)]: [Point; 2], colour: &str) {
        self.area(vec![(left, top), (right, top), (right, bottom), (left, bottom)], colour);
    }

    pub(super) fn line(&mut self, points: Vec<Point>, colour: &str, width: u32) {
        let points = self.path(points);
        self.shapes
            .push(html! { polyline points=(points) stroke=(colour) stroke-width=(width) {} });
    }

    pub(super) fn dot(&mut self, at: Point, colour: &str) {
        let (x, y) = (self.to_pixels)(at);
        self.shapes.push(html! { circle cx=(x) cy=(y) r="3" fill=(colour) {} });
    }

    /// Draws text centred on a point.
    pub(super) fn label(&mut self, at: Point, text: &str) {
        let (x, y) = (self.to_pixels)(at);
        self.shapes.push(html! { text.inside x=(x) y=(y) { (text) } });
    }

    fn path(&self, points: Vec<Point>) -> String {
        points.into_iter().map(self.to_pixels).map(|(x, y)| format!("{x},{y} ")).collect()
    }
}

/// Draws an entry of a legend: a swatch of `colour`, and its meaning.
pub(super) fn key(colour: &str, meaning: &str) -> Markup {
    html! { span.key { i style={ "background:" (colour) } {} (meaning) } }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(0.0, 1.0, "0 1")]
    #[case(3.0, 1.0, "0 1 2 3")]
    #[case(62.0, 1.0, "0 20 40 60 80")]
    #[case(100.0, 1.0, "0 50 100")]
    #[case(3000.0, 1.0, "0 1000 2000 3000")]
    fn a_scale_ends_on_a_round_number(
        #[case] most: f64,
        #[case] least_step: f64,
        #[case] labels: &str,
    ) {
        let scale = Scale::up_to(most, least_step, |value| value.to_string());
        assert_eq!(
            scale.marks.into_iter().map(|mark| mark.1).collect::<Vec<_>>().join(" "),
            labels
        );
    }

    #[test]
    fn points_are_scaled_into_the_plot_and_kept_inside_it() {
        let scale = || Scale::unmarked(0.0..10.0);
        let points = vec![(0.0, 0.0), (5.0, 2.0), (99.0, 99.0)];
        let svg = chart((LEFT + 100 + RIGHT, 50), scale(), scale(), |plot| plot.area(points, INK));
        assert!(svg.0.contains(r#"points="62,57 112,47 162,7 ""#), "{}", svg.0);
    }

    #[test]
    fn text_in_a_chart_stays_text() {
        let scale = || Scale { range: 0.0..1.0, marks: vec![(0.5, "<i>".into())] };
        let svg =
            chart((200, 100), scale(), scale(), |plot| plot.label((0.5, 0.5), "</text><b>&")).0;
        assert_eq!(svg.matches("&lt;i&gt;").count(), 2);
        assert!(svg.contains("&lt;/text&gt;&lt;b&gt;&amp;") && svg.trim_end().ends_with("</svg>"));
    }
}
