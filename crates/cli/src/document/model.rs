//! The parts of a document.

use maud::Markup;

use super::table::{Grid, Table, Tone};

/// A command's answer: findings, then sections, then the assumptions behind them.
#[derive(Default)]
pub(crate) struct Document {
    /// The kind of page, such as `Run` or `Sweep`. The terminal does not show it.
    pub kind: &'static str,
    /// What the page is about, such as a scenario's name. The terminal does not show it.
    pub title: String,
    /// What was simulated, in a line for each run. The terminal does not show it.
    pub setting: Vec<String>,
    /// The first finding is the page's headline.
    pub findings: Vec<Finding>,
    pub sections: Vec<Section>,
    /// The assumptions that the figures rest on.
    pub notes: Vec<String>,
}

/// A sentence or two with which a document opens.
pub(crate) type Finding = (Tone, String);

/// A part of a document, under a heading.
#[derive(Default)]
pub(crate) struct Section {
    /// The heading. The terminal shows none if this is empty.
    pub title: String,
    /// How to read the section. Only the page shows it.
    pub guide: String,
    pub blocks: Vec<Block>,
}

/// A piece of a section.
pub(crate) enum Block {
    /// A heading for the next block.
    Heading(String),
    /// A paragraph.
    Text(String),
    Table(Grid),
    /// A chart or a legend. Only the page shows it.
    Chart(Markup),
    /// Blocks that the page folds away under a label. The terminal shows them without the label.
    Folded(String, Vec<Block>),
}

impl Document {
    /// Makes a document for the terminal, where the findings need no tone.
    pub(crate) fn new(
        findings: impl IntoIterator<Item = String>,
        sections: Vec<Section>,
        notes: Vec<String>,
    ) -> Self {
        let findings = findings.into_iter().map(|text| (Tone::Plain, text)).collect();
        Self { findings, sections, notes, ..Self::default() }
    }
}

impl Section {
    /// Starts a section that has no blocks yet. The terminal leaves out an empty section.
    pub(crate) fn new(title: &str, guide: impl Into<String>) -> Self {
        Self { title: title.into(), guide: guide.into(), blocks: Vec::new() }
    }

    /// Adds a block: a table, a paragraph or a chart.
    pub(crate) fn with(mut self, block: impl Into<Block>) -> Self {
        self.blocks.push(block.into());
        self
    }
}

impl<T> From<Table<T>> for Block {
    fn from(table: Table<T>) -> Self {
        Self::Table(table.grid)
    }
}

impl From<String> for Block {
    fn from(paragraph: String) -> Self {
        Self::Text(paragraph)
    }
}

impl From<Markup> for Block {
    fn from(chart: Markup) -> Self {
        Self::Chart(chart)
    }
}

/// A section with no heading and one block.
impl<B: Into<Block>> From<B> for Section {
    fn from(block: B) -> Self {
        Self::default().with(block)
    }
}
