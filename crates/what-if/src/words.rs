//! How figures are written for people, in tables and in sentences.

use std::time::Duration;

/// A length of time to about three digits: `0s`, `850µs`, `12.5ms`, `3.20s`, `2m 05s`, `1h 20m`, `3d 04h`.
pub fn duration(time: Duration) -> String {
    seconds(time.as_secs_f64())
}

/// As [`duration`], for seconds that may be negative. An infinite time is `never`.
pub fn seconds(seconds: f64) -> String {
    let pair = |small: f64, per_large: u64, large_unit: &str, small_unit: &str| {
        let small = small.round() as u64;
        format!("{}{large_unit} {:02}{small_unit}", small / per_large, small % per_large)
    };
    match seconds {
        ..0.0 => format!("-{}", self::seconds(-seconds)),
        0.0 => "0s".into(),
        ..0.000_999_5 => format!("{:.0}µs", seconds * 1e6),
        ..0.999_5 => format!("{}ms", figure(seconds * 1e3)),
        ..59.95 => format!("{}s", figure(seconds)),
        ..3_599.5 => pair(seconds, 60, "m", "s"),
        ..172_770.0 => pair(seconds / 60.0, 60, "h", "m"),
        ..f64::INFINITY => pair(seconds / 3600.0, 24, "d", "h"),
        _ => "never".into(),
    }
}

/// A number that is not negative, to three digits or to its whole part: `0.25`, `3.20`, `12.5`, `1,235`.
pub fn figure(value: f64) -> String {
    match value {
        0.0 => "0".into(),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => count(value.round() as u64),
    }
}

/// A whole number with its thousands marked: `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// A count and its noun, which takes an `s` in the plural: `1 request`, `1,200 requests`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `part` of `whole` as a [`percent`]. Of nothing it is `0%`.
pub fn share(part: f64, whole: f64) -> String {
    percent(if whole > 0.0 { 100.0 * (part / whole) } else { 0.0 })
}

/// A percentage. Only none is `0%` and only all is `100%`.
pub fn percent(percent: f64) -> String {
    match percent {
        0.0 | 100.0 => format!("{percent}%"),
        0.0..0.1 => "<0.1%".into(),
        99.9..100.0 => "99.9%".into(),
        _ => format!("{percent:.1}%"),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(0.0, "0s")]
    #[case(0.000_85, "850µs")]
    #[case(0.012_5, "12.5ms")]
    #[case(0.999_7, "1.00s")]
    #[case(-3.2, "-3.20s")]
    #[case(59.96, "1m 00s")]
    #[case(125.0, "2m 05s")]
    #[case(3_599.7, "1h 00m")]
    #[case(86_400.0, "24h 00m")]
    #[case(273_600.0, "3d 04h")]
    #[case(f64::INFINITY, "never")]
    fn times(#[case] value: f64, #[case] text: &str) {
        assert_eq!(seconds(value), text);
    }

    #[rstest]
    #[case(0.0, "0%")]
    #[case(0.01, "<0.1%")]
    #[case(94.96, "95.0%")]
    #[case(99.99, "99.9%")]
    #[case(100.0, "100%")]
    fn percentages(#[case] value: f64, #[case] text: &str) {
        assert_eq!(percent(value), text);
    }

    #[rstest]
    #[case(1.0, 8.0, "12.5%")]
    #[case(0.07, 0.07, "100%")]
    #[case(0.0, 0.0, "0%")]
    fn shares(#[case] part: f64, #[case] whole: f64, #[case] text: &str) {
        assert_eq!(share(part, whole), text);
    }

    #[test]
    fn counts() {
        assert_eq!([counted(1, "AMP"), counted(1_002_003, "AMP")], ["1 AMP", "1,002,003 AMPs"]);
    }
}
