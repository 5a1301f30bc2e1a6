//! Prints the results as a Markdown table, a row at a time.

use anyhow::Result;

use crate::case::Case;
use crate::measure::{TimedOut, Usage};

const OURS: [&str; 5] = ["Case", "Size", "Time", "At a tenth of the size", "Peak memory"];
const THEIRS: [&str; 4] = ["The other's time", "At a tenth", "Its peak memory", "Ratio"];

/// The results of one case. Each list has the usual size first.
pub struct Row<'a> {
    case: &'a Case,
    /// The count of the larger input.
    pub count: usize,
    pub ours: Vec<Usage>,
    /// This is empty if there is no other build.
    pub theirs: Vec<Result<Usage>>,
}

pub fn print_heading(has_other: bool) {
    let theirs = if has_other { &THEIRS[..] } else { &[] };
    let headings = [&OURS, theirs].concat();
    println!("| {} |\n{}|", headings.join(" | "), "|---".repeat(headings.len()));
}

impl<'a> Row<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, count: 0, ours: Vec::new(), theirs: Vec::new() }
    }

    pub fn print(&self) {
        let [usual, large] = [&self.ours[0], &self.ours[1]];
        let size = format!("{} {}", grouped(self.count as u64), self.case.input.unit);
        let mut cells = vec![self.case.name.into(), size, time(large), time(usual), memory(large)];
        if let [their_usual, their_large] = &self.theirs[..] {
            cells.extend([their_large, their_usual].map(|result| match result {
                Ok(usage) => time(usage),
                Err(error) => error.downcast_ref().map_or("fails".into(), TimedOut::to_string),
            }));
            cells.extend(their_large.as_ref().map_or(Default::default(), |theirs| {
                [memory(theirs), format!("{:.2}", theirs.seconds / large.seconds)]
            }));
        }
        println!("| {} |", cells.join(" | "));
    }
}

/// Writes at least two digits, but nothing finer than a millisecond.
fn time(&Usage { seconds, .. }: &Usage) -> String {
    let decimals = [10.0, 1.0, 0.1].iter().filter(|&&bound| seconds < bound).count();
    format!("{seconds:.decimals$} s")
}

fn memory(usage: &Usage) -> String {
    format!("{} MiB", grouped(usage.peak_mib))
}

fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
