//! The times and counts in a plan, read from squeezed text.

use std::time::Duration;

use super::prose::{Passage, PlanError};

/// A century, which also stands for the `***` that EXPLAIN prints for a figure too large to show.
const MAX_STEP_TIME: Duration = Duration::from_secs(100 * 365 * 86_400);

const NUMBER_WORDS: [&str; 13] = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve",
];

const UNIT_SECONDS: [(&str, f64); 7] = [
    ("microsecond", 1e-6),
    ("millisecond", 1e-3),
    ("second", 1.0),
    ("minute", 60.0),
    ("hour", 3_600.0),
    ("day", 86_400.0),
    ("year", 365.0 * 86_400.0),
];

/// Returns the number at the start of `text`, and the text after it. `***` is infinite.
fn number(text: &str) -> Option<(f64, &str)> {
    if text.starts_with("***") {
        return Some((f64::INFINITY, text.trim_start_matches(['*', ','])));
    }
    let mut words = (0_u8..).zip(NUMBER_WORDS);
    if let Some(found) = words.find_map(|(n, word)| Some((n.into(), text.strip_prefix(word)?))) {
        return Some(found);
    }
    let length = text.bytes().take_while(|b| b.is_ascii_digit() || b".,".contains(b)).count();
    let digits = text[..length].trim_end_matches(['.', ',']);
    let whole = digits.split('.').next()?;
    let in_thousands = !whole.starts_with('0') && whole.split(',').skip(1).all(|g| g.len() == 3);
    let value = digits.replace(',', if in_thousands { "" } else { "." }).parse().ok()?;
    Some((value, &text[digits.len()..]))
}

/// Reads a time written as `hh:mm:ss.ss`.
fn clock_seconds(text: &str) -> Option<f64> {
    let (hours, text) = number(text)?;
    let (minutes, text) = number(text.strip_prefix(':')?)?;
    let (seconds, _) = number(text.strip_prefix(':')?)?;
    Some(hours * 3_600.0 + minutes * 60.0 + seconds)
}

/// Reads a time such as `2 hours and 5 minutes` or `0.03 seconds`.
fn worded_seconds(mut text: &str) -> Option<f64> {
    let mut seconds = 0.0;
    loop {
        let (count, rest) = number(text)?;
        if count.is_infinite() {
            return Some(count);
        }
        let (unit, rest) =
            UNIT_SECONDS.iter().find_map(|&(name, unit)| Some((unit, rest.strip_prefix(name)?)))?;
        seconds += count * unit;
        let rest = rest.strip_prefix('s').unwrap_or(rest);
        text = rest.trim_start_matches(',').trim_start_matches("and");
        if text.starts_with('.') || number(text).is_none() {
            return Some(seconds);
        }
    }
}

pub(super) fn time(passage: Passage<'_>) -> Result<Duration, PlanError> {
    let text = passage.as_str();
    let message =
        r#"expected a time like "0.03 seconds", "2 hours and 5 minutes" or "00:01:30.25""#;
    let seconds = clock_seconds(text).or_else(|| worded_seconds(text));
    let seconds = seconds.ok_or_else(|| passage.error(message))?;
    // Rounding to microseconds keeps 0.15 from becoming 0.149999999.
    Ok(Duration::from_micros((seconds * 1e6).round() as u64).min(MAX_STEP_TIME))
}

/// Reads `1,200 rows (30,000 bytes)` or `one row`. Of `2 to 12 rows`, it takes the upper figure.
pub(super) fn rows_and_bytes(text: &str) -> Option<(u64, Option<u64>)> {
    let (rows, text) = counted(text, "row")?;
    let bytes = text.trim_start_matches('s').strip_prefix('(').and_then(|b| counted(b, "byte"));
    Some((rows, bytes.map(|(bytes, _)| bytes)))
}

fn counted<'t>(text: &'t str, unit: &str) -> Option<(u64, &'t str)> {
    let least = number(text)?;
    let (count, text) = least.1.strip_prefix("to").and_then(number).unwrap_or(least);
    Some((count as u64, text.strip_prefix(unit)?))
}
