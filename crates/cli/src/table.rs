//! Tables that fit the terminal.

use std::fmt::{self, Display};

use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, TableComponent, Width, presets,
};
use textwrap::core::display_width;

use crate::terminal;

/// A word up to this long is never split, even if the table then overflows.
const LONGEST_WHOLE_WORD: usize = 30;

/// Rows under a heading. Text wraps between words to fit the terminal; figures never do.
pub(crate) struct Table(comfy_table::Table);

impl Table {
    /// A heading that starts with `>` marks a column of figures, which is aligned right.
    pub(crate) fn new(headings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let headings: Vec<_> = headings.into_iter().collect();
        let mut table = comfy_table::Table::new();
        table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.set_style(TableComponent::HeaderLines, '─');
        table.remove_style(TableComponent::LeftBorder).remove_style(TableComponent::RightBorder);
        table.set_width(table.width().filter(|&width| width > 0).unwrap_or(terminal::WIDTH));
        table.set_header(
            headings.iter().map(|heading| terminal::name(heading.as_ref().trim_start_matches('>'))),
        );
        for (column, heading) in table.column_iter_mut().zip(&headings) {
            column.set_padding((0, 0));
            if heading.as_ref().starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
                column.set_constraint(ColumnConstraint::ContentWidth);
            } else {
                column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(8)));
            }
        }
        table.column_iter_mut().skip(1).for_each(|column| _ = column.set_padding((1, 0)));
        table
            .set_style(TableComponent::VerticalLines, ' ')
            .set_style(TableComponent::MiddleHeaderIntersections, '─');
        let mut table = Self(table);
        table.widen_for(&headings);
        table
    }

    /// Adds a row.
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let cells: Vec<_> =
            cells.into_iter().map(|cell| terminal::name(&cell.to_string()).into_owned()).collect();
        self.widen_for(&cells);
        self.0.add_row(cells);
    }

    fn widen_for(&mut self, cells: &[impl AsRef<str>]) {
        for (column, cell) in self.0.column_iter_mut().zip(cells) {
            if let Some(&ColumnConstraint::LowerBoundary(Width::Fixed(least))) = column.constraint()
            {
                let word = cell.as_ref().split(' ').map(display_width).max().unwrap_or(0);
                let needed = word.min(LONGEST_WHOLE_WORD) as u16 + column.padding_width();
                column.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(
                    least.max(needed),
                )));
            }
        }
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.trim_fmt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_align_right_and_names_stay_on_their_line() {
        let mut table = Table::new(["Workload", ">Requests"]);
        table.row(["a\nb", "7"]);
        assert_eq!(
            table.to_string(),
            "Workload  Requests\n──────────────────\na\\nb             7"
        );
    }

    #[test]
    fn a_narrow_terminal_splits_no_name() {
        let mut table = Table::new(["Workload", "Application", ">Requests"]);
        table.0.set_width(20);
        table.row(["dashboards", "tableau", "1"]);
        let text = table.to_string();
        assert!(text.contains("dashboards") && text.contains("Application"), "{text}");
    }

    #[test]
    fn text_wraps_to_fit() {
        let mut table = Table::new(["Why", ">Requests"]);
        table.0.set_width(40);
        table.row(["word ".repeat(50), "1,000,000".into()]);
        let text = table.to_string();
        assert!(
            text.lines().all(|line| line.chars().count() <= 40) && text.contains("1,000,000"),
            "{text}"
        );
    }
}
