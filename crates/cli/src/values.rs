//! Parsers for the kinds of value that several options take.

use std::ops::RangeInclusive;

use ampgate_what_if::scale::MAX_SCALE;
use clap::builder::RangedU64ValueParser;

pub(crate) fn count(range: RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

/// Parses a number of threads. No machine has use for more than 1,024.
pub(crate) fn threads() -> RangedU64ValueParser<usize> {
    count(1..=1024)
}

/// Parses a percentage from `least` to 100, with or without a percent sign.
pub(crate) fn percent_from(least: f64, text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    let percent = number.filter(|number| (least..=100.0).contains(number));
    percent.ok_or_else(|| format!("expected a percentage from {least} to 100"))
}

pub(crate) fn percent(text: &str) -> Result<f64, String> {
    percent_from(0.0, text)
}

/// Parses a factor on the load.
pub(crate) fn scale(text: &str) -> Result<f64, String> {
    let factor = text.parse().ok().filter(|&factor| factor > 0.0 && factor <= MAX_SCALE);
    factor.ok_or_else(|| format!("expected a factor such as 1.3, above 0 and at most {MAX_SCALE}"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("12.5", Some(12.5))]
    #[case(" 100% ", Some(100.0))]
    #[case("-1", None)]
    #[case("101", None)]
    #[case("NaN", None)]
    fn percentages(#[case] text: &str, #[case] expected: Option<f64>) {
        assert_eq!(percent(text).ok(), expected);
    }
}
