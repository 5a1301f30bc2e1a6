//! Draws charts as inline SVG, all in one style.

use std::ops::Range;

use maud::{Markup, PreEscaped};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::element::{Drawable, PointCollection};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(super) type Colour = RGBColor;
pub(super) type Point = (f64, f64);

pub(super) const INK: Colour = RGBColor(0x1c, 0x24, 0x30);
pub(super) const FAINT: Colour = RGBColor(0x66, 0x70, 0x7d);
pub(super) const GRID: Colour = RGBColor(0xe6, 0xe9, 0xee);
pub(super) const RUNNING: Colour = RGBColor(0x6c, 0xa2, 0xdb);
pub(super) const DELAYED: Colour = RGBColor(0xf0, 0xa2, 0x3c);
pub(super) const BAD: Colour = RGBColor(0xc6, 0x32, 0x2d);

/// Okabe and Ito's colours, which readers with colour blindness can tell apart.
pub(super) const SERIES: [Colour; 7] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0xc9, 0xbd, 0x2e),
];
/// The colour of everything that has none of its own.
pub(super) const OTHERS: Colour = RGBColor(0xb4, 0xbb, 0xc5);

/// The pixels left of the plot, where the vertical scale has its labels, and those right of it.
const MARGINS: (u32, u32) = (62, 26);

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
        let marks = (0..=steps as u32)
            .map(|index| f64::from(index) * step)
            .map(|value| (value, label(value)));
        Self { range: 0.0..steps * step, marks: marks.collect() }
    }

    /// Returns a scale with no grid lines and no labels.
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

    fn has_labels(&self) -> bool {
        self.marks.iter().any(|(_, label)| !label.is_empty())
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let fraction =
            ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0);
        first + (fraction * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.marks
            .iter()
            .filter(|_| !hint.weight().allow_light_points())
            .map(|mark| mark.0)
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.marks
            .iter()
            .find(|mark| mark.0 == *value)
            .map(|mark| mark.1.clone())
            .unwrap_or_default()
    }
}

/// The inside of a chart. Points are in the scales' units. One outside is drawn at the edge.
pub(super) struct Plot<'a>(DrawingArea<SVGBackend<'a>, Cartesian2d<Scale, Scale>>);

/// Draws a chart that is `width` pixels wide, with a plot that is `height` pixels high.
pub(super) fn chart(
    (width, height): (u32, u32),
    x: Scale,
    y: Scale,
    draw: impl FnOnce(&Plot),
) -> Markup {
    const PADDING: u32 = 7;
    let below = if x.has_labels() { 22 } else { PADDING };
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, (width, PADDING + height + below))
            .into_drawing_area();
        let mut builder = ChartBuilder::on(&root);
        builder
            .margin_top(PADDING)
            .margin_right(MARGINS.1)
            .y_label_area_size(MARGINS.0)
            .x_label_area_size(below);
        let mut chart = builder.build_cartesian_2d(x, y).expect(INFALLIBLE);
        let mut mesh = chart.configure_mesh();
        mesh.bold_line_style(GRID)
            .axis_style(TRANSPARENT)
            .set_all_tick_mark_size(3)
            .label_style(font(FAINT));
        mesh.draw().expect(INFALLIBLE);
        draw(&Plot(chart.plotting_area().clone()));
    }
    // plotters has escaped all text.
    PreEscaped(svg)
}

const INFALLIBLE: &str = "drawing into a string cannot fail";

fn font(colour: Colour) -> TextStyle<'static> {
    ("sans-serif", 14).into_font().color(&colour)
}

impl<'a> Plot<'a> {
    pub(super) fn area(&self, outline: Vec<Point>, colour: Colour) {
        self.draw(Polygon::new(outline, colour));
    }

    pub(super) fn line(&self, points: Vec<Point>, colour: Colour, width: u32) {
        self.draw(PathElement::new(points, colour.stroke_width(width)));
    }

    /// `corners` are the top left and the bottom right.
    pub(super) fn rectangle(&self, corners: [Point; 2], colour: Colour) {
        self.draw(Rectangle::new(corners, colour.filled()));
    }

    pub(super) fn dot(&self, at: Point, colour: Colour) {
        self.draw(Circle::new(at, 3, colour.filled()));
    }

    /// Draws text centred on a point.
    pub(super) fn label(&self, at: Point, text: String, colour: Colour) {
        self.draw(Text::new(text, at, font(colour).pos(Pos::new(HPos::Center, VPos::Center))));
    }

    fn draw<E: Drawable<SVGBackend<'a>>>(&self, element: E)
    where
        for<'e> &'e E: PointCollection<'e, Point>,
    {
        self.0.draw(&element).expect(INFALLIBLE);
    }
}

/// Mixes a colour halfway with white, so that text can be read on it.
pub(super) fn pale(RGBColor(red, green, blue): Colour) -> Colour {
    RGBColor(red.midpoint(255), green.midpoint(255), blue.midpoint(255))
}

/// Draws an entry of a legend: a swatch of `colour`, and its meaning.
pub(super) fn key(RGBColor(red, green, blue): Colour, meaning: &str) -> Markup {
    let style = format!("background:#{red:02x}{green:02x}{blue:02x}");
    maud::html! { span.key { i style=(style) {} (meaning) } }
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
    fn text_in_a_chart_stays_text() {
        let scale = || Scale { range: 0.0..1.0, marks: vec![(0.5, "<i>".into())] };
        let svg = chart((200, 100), scale(), scale(), |plot| {
            plot.label((0.5, 0.5), "</text><b>&".into(), INK)
        })
        .0;
        assert_eq!(svg.matches("&lt;i&gt;").count(), 2);
        assert!(svg.contains("&lt;/text&gt;&lt;b&gt;&amp;") && svg.trim_end().ends_with("</svg>"));
    }
}
