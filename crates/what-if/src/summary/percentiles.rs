//! The mean and the percentiles of a set of times.

use serde::{Deserialize, Deserializer, Serialize};

/// Seconds. A percentile is the least value that so many of the times do not pass. All are 0 for no times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Percentiles {
    /// The mean.
    #[serde(deserialize_with = "null_as_infinite")]
    pub mean: f64,
    /// The median.
    #[serde(deserialize_with = "null_as_infinite")]
    pub p50: f64,
    /// The 95th percentile.
    #[serde(deserialize_with = "null_as_infinite")]
    pub p95: f64,
    /// The 99th percentile.
    #[serde(deserialize_with = "null_as_infinite")]
    pub p99: f64,
    /// The longest.
    #[serde(deserialize_with = "null_as_infinite")]
    pub max: f64,
}

impl Percentiles {
    /// Describes `seconds`, and leaves them in another order.
    pub fn of(seconds: &mut [f64]) -> Self {
        Self {
            mean: mean(seconds.iter().copied()),
            p50: percentile(seconds, 50.0),
            p95: percentile(seconds, 95.0),
            p99: percentile(seconds, 99.0),
            max: seconds.iter().copied().fold(0.0, f64::max),
        }
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / f64::max(count, 1.0)
}

pub(super) fn percentile(seconds: &mut [f64], percent: f64) -> f64 {
    if seconds.is_empty() {
        return 0.0;
    }
    // In whole millionths, or 99.9% of 1,000 would come to a little over 999.
    let rank = ((percent * 1e4).round() as u64 * seconds.len() as u64).div_ceil(1_000_000);
    *seconds.select_nth_unstable_by((rank as usize).clamp(1, seconds.len()) - 1, f64::total_cmp).1
}

/// JSON has no infinity, and `serde_json` writes `null` for it.
pub(super) fn null_as_infinite<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<f64, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(f64::INFINITY))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(1000, 99.9, 999.0)]
    #[case(20, 95.0, 19.0)]
    #[case(21, 95.0, 20.0)]
    #[case(3, 0.0, 1.0)]
    #[case(3, 100.0, 3.0)]
    #[case(0, 50.0, 0.0)]
    fn the_nearest_rank_of_one_to_n(#[case] n: u32, #[case] percent: f64, #[case] value: f64) {
        assert_eq!(
            percentile(&mut (1..=n).rev().map(f64::from).collect::<Vec<_>>(), percent),
            value
        );
    }

    #[test]
    fn infinity_survives_json() {
        let spread = Percentiles::of(&mut [1.0, 2.0, f64::INFINITY]);
        let json = serde_json::to_string(&spread).unwrap();
        assert_eq!(json, r#"{"mean":null,"p50":2.0,"p95":null,"p99":null,"max":null}"#);
        assert_eq!(serde_json::from_str::<Percentiles>(&json).unwrap(), spread);
    }
}
