//! The form in which commands answer: findings, then tables, then what they rest on.

use crate::words::seconds;

use crate::terminal;

/// Prints the parts that are not empty.
pub(crate) fn print(
    findings: &[String],
    tables: impl IntoIterator<Item = String>,
    caveats: &[String],
) -> miette::Result<()> {
    let blocks = [sentences("", findings)].into_iter().chain(tables).chain([notes(caveats)]);
    terminal::print(joined(blocks))
}

/// The blocks that are not empty, with a blank line between them.
pub(crate) fn joined(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What some figures rest on.
pub(crate) fn notes(caveats: &[String]) -> String {
    sentences("Note: ", caveats)
}

fn sentences(prefix: &str, sentences: &[String]) -> String {
    let lines = sentences.iter().map(|sentence| terminal::wrap(&format!("{prefix}{sentence}")));
    lines.collect::<Vec<_>>().join("\n")
}

/// `95% in 30.0s`.
pub(crate) fn goal_text(percent: f64, response: f64) -> String {
    format!("{percent}% in {}", seconds(response))
}
