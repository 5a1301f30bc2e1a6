//! The frame of every report, and the pieces of text and tables that they share.

use std::io::{self, Write};

use crate::words;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::terminal;

/// The page needs no script and no network, so the browser is told to allow neither.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// A longer name is cut. It is the longest that Teradata allows.
const LONGEST_NAME: usize = 128;
/// A longer sentence is cut.
const LONGEST_SENTENCE: usize = 600;

/// The rows of a table that are in sight before it is unfolded.
pub(super) const OPEN_ROWS: usize = 16;
/// The most rows of a table.
pub(super) const MOST_ROWS: usize = 400;

/// How a finding bears on the reader, most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tone {
    Bad,
    Warning,
    Good,
    Plain,
}

impl Tone {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Plain => "plain",
            Self::Warning => "warning",
            Self::Bad => "bad",
        }
    }
}

/// A sentence or two, with which a report opens.
pub(super) type Finding = (Tone, String);

/// A whole report.
pub(super) struct Page<'a> {
    /// `Run`, `Replay`, `Comparison` or `Sweep`.
    pub kind: &'a str,
    pub subject: &'a str,
    /// What was simulated, in a line for each run.
    pub setting: Vec<String>,
    /// The first is the headline.
    pub findings: Vec<Finding>,
    pub caveats: &'a [String],
    pub sections: Vec<Section>,
}

/// A part of a report, under a heading.
pub(super) struct Section {
    pub title: &'static str,
    /// How to read it, and what it leaves out.
    pub guide: String,
    pub body: Markup,
}

impl Page<'_> {
    pub(super) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let anchor = |section: &Section| section.title.to_lowercase().replace(' ', "-");
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=1180";
                    title { (name(self.subject)) " · " (self.kind) " · Ampgate" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(include_str!("../document/style.css"))) }
                }
                body {
                    header {
                        p.kind { "Ampgate · " (self.kind) }
                        h1 { (sentence(self.subject)) }
                        @for line in &self.setting { p.setting { (sentence(line)) } }
                    }
                    (self.opening())
                    nav { @for section in &self.sections { a href={ "#" (anchor(section)) } { (section.title) } } }
                    @for section in &self.sections {
                        section id=(anchor(section)) {
                            h2 { (section.title) }
                            p.guide { (section.guide) }
                            (section.body)
                        }
                    }
                    footer {
                        "Simulated by Ampgate " (env!("CARGO_PKG_VERSION"))
                        ". These figures are a model's prediction, not measurements of a database."
                    }
                }
            }
        };
        writeln!(out, "{}", page.0)
    }

    fn opening(&self) -> Markup {
        let rest = self.findings.get(1..).unwrap_or_default();
        let (open, folded) = split(rest);
        let items = |findings: &[Finding]| html! { ul { @for (tone, text) in findings { li class=(tone.class()) { (sentence(text)) } } } };
        html! {
            @if let Some((tone, headline)) = self.findings.first() {
                div class={ "findings " (tone.class()) } {
                    p.headline { (sentence(headline)) }
                    (items(open))
                    @if !folded.is_empty() {
                        details { summary { (words::counted(folded.len() as u64, "more finding")) } (items(folded)) }
                    }
                    (left_off(rest.len() - open.len() - folded.len(), "more finding", "The output of --json"))
                }
            }
            @if !self.caveats.is_empty() {
                aside {
                    h3 { "What these figures rest on" }
                    ul { @for caveat in self.caveats { li { (sentence(caveat)) } } }
                }
            }
        }
    }
}

/// A user's name for something, of bounded length and with its control characters spelled out.
pub(super) fn name(text: &str) -> String {
    cut(text, LONGEST_NAME)
}

/// As [`name`], for text that holds several.
pub(super) fn sentence(text: &str) -> String {
    cut(text, LONGEST_SENTENCE)
}

fn cut(text: &str, longest: usize) -> String {
    let text = terminal::name(text);
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// `a`, `a and b`, `a, b and c`, and past five `a, b, c, d and 12 more`.
pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > 5 {
        let more = format!("{} more", words::count(items.len() as u64 - 4));
        items.splice(4.., [more]);
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Says that `count` things are not on the page, and which file has them.
pub(super) fn left_off(count: usize, noun: &str, file: &str) -> Markup {
    html! {
        @if count > 0 {
            p.left-off { "Not shown: " (words::counted(count as u64, noun)) ". " (file) " has them all." }
        }
    }
}

/// The items that are in sight, and those that are folded away. Any others are left off.
fn split<T>(items: &[T]) -> (&[T], &[T]) {
    let shown = &items[..items.len().min(MOST_ROWS)];
    // Folding away a row or two would save nothing.
    shown.split_at(if shown.len() > OPEN_ROWS + 4 { OPEN_ROWS } else { shown.len() })
}

/// A table with a row for each of `items`, which are each a `noun`. A long one is folded, and a very long one cut.
///
/// A heading that starts with `>` stands over figures.
pub(super) fn table<T>(
    headings: &[&str],
    items: &[T],
    (noun, file): (&str, &str),
    row: impl Fn(&T) -> Markup,
) -> Markup {
    let (open, folded) = split(items);
    html! {
        div.table {
            table {
                thead { tr {
                    @for heading in headings {
                        th.n[heading.starts_with('>')] { (heading.strip_prefix('>').unwrap_or(heading)) }
                    }
                } }
                tbody { @for item in open { (row(item)) } }
                @if !folded.is_empty() { tbody.folded { @for item in folded { (row(item)) } } }
            }
            @if !folded.is_empty() {
                details { summary { (words::counted(folded.len() as u64, &format!("more {noun}"))) } }
            }
            (left_off(items.len() - open.len() - folded.len(), &format!("more {noun}"), file))
        }
    }
}

/// A swatch of the colour that `class` has in the style sheet, and what it means.
pub(super) fn key(class: &str, meaning: &str) -> Markup {
    html! { span.key { i class=(class) {} (meaning) } }
}

/// A piece of a bar, `fraction` of its full width.
pub(super) fn bar(class: &str, fraction: f64) -> Markup {
    html! { @if fraction > 0.0 { i class=(class) style=(format!("width:{:.1}%", 100.0 * fraction.min(1.0))) {} } }
}

/// A count, or a faint dash for none.
pub(super) fn count(number: u64) -> Markup {
    html! { @if number > 0 { (words::count(number)) } @else { span.faint { "–" } } }
}

/// A time, or a faint dash for none.
pub(super) fn time(seconds: f64) -> Markup {
    html! { @if seconds == 0.0 { span.faint { "–" } } @else { (words::seconds(seconds)) } }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(0, "")]
    #[case(1, "1")]
    #[case(2, "1 and 2")]
    #[case(5, "1, 2, 3, 4 and 5")]
    #[case(6, "1, 2, 3, 4 and 2 more")]
    fn lists(#[case] length: u32, #[case] text: &str) {
        assert_eq!(list((1..=length).map(|item| item.to_string())), text);
    }

    #[test]
    fn a_long_name_is_cut_between_characters() {
        assert_eq!(name(&"é".repeat(200)), "é".repeat(128) + "…");
    }

    #[test]
    fn a_table_says_what_it_folds_and_what_it_leaves_off() {
        let items: Vec<_> = (0..1000).collect();
        let table =
            table(&["Item"], &items, ("item", "items.csv"), |item| html! { tr { td { (item) } } })
                .0;
        assert_eq!(table.matches("<td>").count(), 400);
        assert!(
            table.contains("384 more items")
                && table.contains("Not shown: 600 more items. items.csv")
        );
    }
}
