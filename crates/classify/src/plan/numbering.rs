//! Splits a plan at its step numbers, and finds the groups of parallel steps.
//!
//! A plan that is pasted on one line has no indentation, so the groups are found by their numbers.

use super::prose::{Passage, PlanError, squeeze};

const OPENINGS: &[&str] = &["first", "next", "finally", "we", "thenwe", "afterthat"];
const PARALLEL: &str = "stepsinparallel";
const CLOSINGS: &[&str] = &["endtransaction", "totheuser", "totalestimatedtime"];

struct Numbered<'p> {
    number: usize,
    text: Passage<'p>,
}

impl Numbered<'_> {
    fn opens_group(&self) -> bool {
        self.text.has(PARALLEL)
    }

    /// Returns the step's indentation, if the step starts a line.
    fn indent(&self) -> Option<usize> {
        let before = self.text.original_before();
        let trimmed = before.trim_end_matches([' ', '\t']);
        (trimmed.is_empty() || trimmed.ends_with('\n')).then_some(before.len() - trimmed.len())
    }
}

/// Finds the offset of step 1, which may follow the SQL or a client's banner.
pub(super) fn first_step(text: &str) -> Result<usize, PlanError> {
    let is_step_one = |&at: &usize| {
        let start: String = squeeze(&text[at + 1..]).take(12).collect();
        let opening = start.strip_prefix([')', '.']).unwrap_or_default();
        !text[..at].ends_with(char::is_alphanumeric)
            && ["first", "wedo", "welock", "weexecute"].iter().any(|word| opening.starts_with(word))
    };
    let found = text.match_indices('1').map(|(at, _)| at).find(is_step_one);
    let skipped: String = squeeze(&text[..found.unwrap_or(text.len())]).collect();
    if skipped.contains("timeforthisstep") || skipped.contains(PARALLEL) {
        let message = "the plan has no step 1; copy it whole, with its step numbers";
        return Err(PlanError::new(text, 0, message));
    }
    let message =
        r#"this is not Teradata EXPLAIN text, which has steps like "1) First, we lock ...""#;
    found.ok_or_else(|| PlanError::new(text, 0, message))
}

/// Finds `3)` where it closes no bracket, and `3.` between a sentence and a step's opening word.
fn numbered(plan: Passage<'_>) -> Vec<Numbered<'_>> {
    let text = plan.as_str();
    let mut starts = Vec::new();
    let mut open_brackets = 0_usize;
    for (at, mark) in text.match_indices(['(', ')', '.']) {
        let before = text[..at].trim_end_matches(|c: char| c.is_ascii_digit());
        let between_sentences = (before.is_empty() || before.ends_with(['.', ':', '>']))
            && OPENINGS.iter().any(|word| text[at + 1..].starts_with(word));
        let starts_step = between_sentences || (mark == ")" && open_brackets == 0);
        match (mark, text[before.len()..at].parse()) {
            ("(", _) => open_brackets += 1,
            (_, Ok(number)) if starts_step => {
                starts.push((before.len(), number));
                open_brackets = 0;
            }
            (")", _) => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
    }
    let ends = starts.iter().skip(1).map(|&(start, _)| start).chain([text.len()]);
    let steps = starts.iter().zip(ends);
    steps
        .map(|(&(start, number), end)| Numbered { number, text: plan.take(end).skip(start) })
        .collect()
}

/// Counts the steps after `header` that belong to its group.
fn group_size(header: &Numbered<'_>, rest: &[Numbered<'_>]) -> usize {
    let counting_up =
        |(i, step): &(usize, &Numbered<'_>)| step.number == i + 1 && !step.opens_group();
    let run = rest.iter().enumerate().take_while(counting_up).count();
    // If a group has as many members as its header's number, the outer steps continue its count.
    let outer_resumes = rest.get(run).is_some_and(|step| step.number == header.number + 1);
    let could_run_on = !outer_resumes && header.number >= 2 && run > header.number;
    let indented_alike = || {
        let indent = rest[header.number].indent();
        indent == rest[0].indent() && header.indent().is_some_and(|outer| indent > Some(outer))
    };
    if could_run_on && !indented_alike() { header.number } else { run }
}

pub(super) fn stages(plan: Passage<'_>) -> Result<Vec<Vec<Passage<'_>>>, PlanError> {
    let steps = numbered(plan);
    let mut stages = Vec::new();
    let mut rest = steps.as_slice();
    while let [step, after @ ..] = rest {
        let expected = stages.len() + 1;
        if step.number != expected {
            return Err(step.text.error(match step.number {
                1 => "a second plan starts here; give one plan at a time".to_owned(),
                found => format!("expected step {expected}, not step {found}; a part is missing"),
            }));
        }
        let members = if step.opens_group() { group_size(step, after) } else { 0 };
        stages.push(match &after[..members] {
            [] if step.opens_group() => {
                return Err(step.text.error("no parallel step 1 follows; a part is missing"));
            }
            [] => vec![step.text],
            group => group.iter().map(|member| member.text).collect(),
        });
        rest = &after[members..];
    }
    let last = steps.last().map_or(plan, |step| step.text);
    if !last.has_any(CLOSINGS) && !last.as_str().ends_with('.') {
        return Err(last.error("the plan stops in the middle of this step; copy it whole"));
    }
    Ok(stages)
}
